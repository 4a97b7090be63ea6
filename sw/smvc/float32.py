"""A float32 model goes to the hardware in float16. This checks that it survives the cast."""

from dataclasses import dataclass

import numpy as np

from smvc import golden
from smvc.errors import InputError
from smvc.importers.precision import LARGEST_HALF, MASK_MAGNITUDE, narrow, to_float16
from smvc.inputs import Arrays
from smvc.ir import ops
from smvc.ir.graph import Graph, Tensor
from smvc.program import Program
from smvc.verification import golden_results


@dataclass(frozen=True, eq=False)
class CastProgram(Program):
    """The program of a float32 model keeps that model, since each new input needs the check anew."""

    float32_graph: Graph


def for_hardware(graph: Graph) -> Graph:
    """`graph` itself, unless it reads a float32 input or sums or pools float32. Elementwise steps can be float32."""
    read = {tensor for node in graph.nodes for tensor in node.inputs}
    factors = [node.inputs[0] for node in graph.nodes if isinstance(node.op, ops.Product | ops.Window | ops.Composite)]
    in_float32 = any(tensor.dtype == np.float32 for tensor in (*read.intersection(graph.inputs.values()), *factors))
    return to_float16(graph) if in_float32 else graph


def reference_outputs(graph: Graph, inputs: Arrays) -> Arrays:
    values = golden.evaluate(graph, inputs, compute=golden.reference)
    return {name: values[tensor] for name, tensor in graph.outputs.items()}


def cast_inputs(inputs: Arrays) -> Arrays:
    return {name: narrow(it, f"input {name!r}") if it.dtype == np.float32 else it for name, it in inputs.items()}


def checked_outputs(cast: Graph, source: Graph, inputs: Arrays, tolerance: float) -> tuple[Arrays, float]:
    """The golden outputs of `cast`, and their greatest distance from those of `source`, whose `inputs` these are."""
    halves = golden_results(cast, cast_inputs(inputs))
    fulls = golden.evaluate(source, inputs, keep=[node.output for node in source.nodes], compute=golden.reference)
    masked = _masked_tensors(source, inputs, fulls)
    distances = {}
    for node, source_node in zip(cast.nodes, source.nodes, strict=True):
        if node.output not in halves or source_node.output not in fulls:
            continue  # a branch that is not taken
        half, full = halves[node.output], fulls[source_node.output]
        counted = np.isfinite(full) & ~(_masks(full) & (source_node.output in masked))
        if len(overflowed := full[counted & ~np.isfinite(half)]):
            raise InputError(
                f"layer {node.name!r} overflows: float32 gives {overflowed[0]:g}, and float16 ends at "
                f"{LARGEST_HALF:g}; scale the model or its inputs down"
            )
        distances[node.output] = _distance(half[counted], full[counted])

    worst = max(cast.outputs, key=lambda name: distances[cast.outputs[name]])
    if (distance := distances[cast.outputs[worst]]) > tolerance:
        first = next(node.name for node in cast.nodes if distances.get(node.output, 0) > tolerance)
        raise InputError(
            f"in float16, output {worst!r} is {distance:.3g} of its peak from the float32 result, and the tolerance "
            f"is {tolerance:g}; layer {first!r} is the first to exceed it"
        )
    return {name: halves[tensor] for name, tensor in cast.outputs.items()}, distance


def _masked_tensors(graph: Graph, inputs: Arrays, results: dict[Tensor, np.ndarray]) -> set[Tensor]:
    """The tensors whose huge values stem from a mask among the constants or inputs, not from an overflow."""
    given = {graph.inputs[name]: array for name, array in inputs.items()}
    given |= {tensor: tensor.value for node in graph.nodes for tensor in node.inputs if tensor.value is not None}
    masked = {tensor for tensor, array in given.items() if _masks(array).any()}
    for node in graph.nodes:
        if node.output in results and masked.intersection(node.inputs) and _masks(results[node.output]).any():
            masked.add(node.output)
    return masked


def _masks(values: np.ndarray) -> np.ndarray:
    """Where a mask stands, even after a score has been added to it or it has been scaled a little."""
    return np.abs(values) >= np.float32(MASK_MAGNITUDE / 100)


def _distance(half: np.ndarray, full: np.ndarray) -> float:
    """The largest error as a share of the peak, or as it is where all should be zero."""
    precise = full.astype(np.float64)
    return float(np.abs(half - precise).max(initial=0) / (np.abs(precise).max(initial=0) or 1))
