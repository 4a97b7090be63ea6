"""SMAUG's own flags, and the formats in which they answer."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from smaug.core import types_pb2
from smaug.core.tensor_pb2 import TensorProto
from smaug.files import NUMPY_TYPES, pack
from smvc import golden
from smvc.disassembler import disassemble
from smvc.errors import InputError
from smvc.files import write_bytes
from smvc.float32 import for_hardware
from smvc.inputs import Arrays
from smvc.ir.graph import Graph
from smvc.models import Model
from smvc.program import Program
from smvc.verification import golden_results


class _Vertex(NamedTuple):
    kind: str
    parents: list[str]


def answer_gem5_flags(options: Namespace) -> None:
    if options.use_systolic_array:
        raise InputError("--use-systolic-array selects a gem5 model; the hardware generated here is the SMV array")
    if options.gem5:
        print("smaug: note: --gem5 is not needed: the cycles come from the RTL", file=sys.stderr)
    if options.num_threads is not None:
        print("smaug: note: --num-threads is not needed: the hardware copies its own tiles", file=sys.stderr)


def last_output_path(options: Namespace) -> str | None:
    return {"stdout": None, "proto": "output.pb"}.get(options.print_last_output, options.print_last_output)


def print_last_output(options: Namespace, model: Model, outputs: Arrays) -> None:
    name, values = next(iter(outputs.items()))
    if options.print_last_output == "proto":
        content = _tensor_proto(model, name, values).SerializeToString()
    else:
        content = f"Final network output:\n{_tensor_text(name, values)}\n".encode()
    if (path := last_output_path(options)) is None:
        print(content.decode(), end="")
    else:
        write_bytes(path, content)


def dump_graph(model: Model) -> None:
    """Write a GraphViz file into the current folder, whatever the graph's name holds."""
    outline = _outline(model)
    numbers = {name: number for number, name in enumerate(outline)}
    lines = [f"  {number} [label={_dot_string(name)}];" for name, number in numbers.items()]
    lines += [f"  {numbers[parent]} -> {numbers[name]};" for name in outline for parent in outline[name].parents]
    stem = re.sub(r"[/\\\x00-\x1f]", "_", model.graph.name)
    write_bytes(f"{stem}_dataflow_graph.dot", "\n".join(["digraph G {", *lines, "}", ""]).encode())


def debug_lines(level: int, model: Model, graph: Graph, inputs: Arrays, program: Program | None) -> Iterator[str]:
    if level < 0:
        return
    added = {name: vertex.kind for name, vertex in _outline(model).items()}
    kinds = {node.name: type(node.op).__name__ for node in graph.nodes} | added
    steps = [name for layer in program.layers for name in layer.nodes] if program else [it.name for it in graph.nodes]
    for verb, names in (("Adding", added), ("Tiling", steps if program else ()), ("Scheduling", steps)):
        yield from (f"{verb} {name} ({kinds[name]})." for name in names if name in kinds)
    if level >= 1 and program:
        yield from disassemble(program)
    if level >= 2:
        values = golden_results(graph, inputs, golden.apply if for_hardware(graph) is graph else golden.reference)
        yield from (
            _tensor_text(node.output.name, values[node.output]) for node in graph.nodes if node.output in values
        )


def _outline(model: Model) -> dict[str, _Vertex]:
    """The nodes by name, as the user wrote them where that is known."""
    if model.topology:
        return {node.name: _Vertex(types_pb2.OpType.Name(node.op), list(node.parents)) for node in model.topology.nodes}
    makers = {tensor: name for name, tensor in model.graph.inputs.items()}
    outline = {name: _Vertex("Data", []) for name in model.graph.inputs}
    for node in model.graph.nodes:
        outline[node.name] = _Vertex(type(node.op).__name__, [makers[it] for it in node.inputs if it in makers])
        makers[node.output] = node.name
    return outline


def _dot_string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("&", "&amp;")
    return f'"{escaped}"'


def _tensor_text(name: str, values: np.ndarray) -> str:
    """A heading, then each matrix of the last two axes below its first index."""
    lines = [f"{name}, shape = ({', '.join(map(str, values.shape))})"]
    for outer in np.ndindex(values.shape[:-2]):
        first = outer + (0,) * (values.ndim - len(outer))
        rows = ("".join(f"{value:g} " for value in row) for row in np.atleast_2d(values[outer]).tolist())
        lines += [f"( {''.join(f'{index} ' for index in first)})", "[ " + "\n  ".join(rows) + " ]"]
    return "\n".join(lines) + "\n"


def _tensor_proto(model: Model, name: str, values: np.ndarray) -> TensorProto:
    """Layout and alignment are those that the topology declares."""
    data_types = {dtype: data_type for data_type, dtype in NUMPY_TYPES.items()}
    if values.dtype not in data_types:
        values = values.astype(np.int32)  # SMAUG has no narrower integer
    tensor = TensorProto(name=name, data_type=data_types[values.dtype], data_format=types_pb2.Uncompressed)
    declared = (it for node in model.topology.nodes for it in node.output_tensors) if model.topology else ()
    if shape := next((it.shape for it in declared if it.name == name), None):
        tensor.shape.CopyFrom(shape)
    tensor.shape.dims[:] = values.shape
    tensor.data.CopyFrom(pack(values, tensor))
    return tensor
