"""The definition of a legal graph."""

from dataclasses import replace

import numpy as np

from smvc.errors import InputError
from smvc.ir.graph import Graph, Tensor
from smvc.ir.infer import infer
from smvc.ir.liveness import mortal_tensors
from smvc.ir.ops import Reshape
from smvc.ir.text import format_type
from smvc.ir.types import TYPES


def verify(graph: Graph) -> None:
    """Raise `InputError`, naming the node or tensor at fault, unless all of this holds:

    - Tensors have unique names, a supported type and at least one element.
    - Tensors have at least one axis, but for a model's scalar inputs and outputs, which only a Reshape reads or makes.
    - Nodes have unique names, obey their operator's rules, and read only constants, inputs and earlier results.
    - There is an output, and every output is the result of a node and cannot be dead.
    - Each default belongs to an input and has its shape and type.
    """
    known: dict[str, Tensor] = {}

    def define(owner: str, tensor: Tensor, *, constant: bool = False) -> None:
        if tensor.name in known:
            raise InputError(f"{owner}: the tensor name {tensor.name} is already taken")
        if tensor.value is not None and not constant:
            raise InputError(f"{owner}: {tensor.name} cannot be a constant")
        check_tensor(owner, tensor if constant else replace(tensor, shape=tensor.shape or (1,)))
        known[tensor.name] = tensor

    for name, tensor in graph.inputs.items():
        define(f"input {name}", tensor)
    for name, value in graph.defaults.items():
        if name not in graph.inputs:
            raise InputError(f"{graph.name}: there is a default for {name}, which is not an input")
        _check_value(f"input {name}", graph.inputs[name], value)

    node_names = set()
    for node in graph.nodes:
        if node.name in node_names:
            raise InputError(f"{node.name}: two nodes have this name")
        node_names.add(node.name)
        for tensor in node.inputs:
            if known.get(tensor.name) is not tensor:
                if tensor.value is None:
                    raise InputError(f"{node.name}: {tensor.name} is neither an input nor an earlier result")
                define(node.name, tensor, constant=True)
        define(node.name, node.output)
        if not isinstance(node.op, Reshape) and not all(it.shape for it in (*node.inputs, node.output)):
            raise InputError(f"{node.name}: only a Reshape can read or make a tensor without axes")
        infer(node.name, node.op, node.inputs, node.output.shape or (1,), node.output.dtype)

    if not graph.outputs:
        raise InputError(f"{graph.name}: the graph has no output")
    results, mortal = {node.output for node in graph.nodes}, mortal_tensors(graph.nodes)
    for name, tensor in graph.outputs.items():
        if tensor not in results:
            raise InputError(f"output {name}: {tensor.name} is not the result of a node")
        if tensor in mortal:
            raise InputError(f"output {name}: {tensor.name} can be dead; merge it with a tensor that is live then")


def check_tensor(owner: str, tensor: Tensor) -> None:
    if tensor.dtype not in TYPES:
        raise InputError(f"{owner}: {tensor.name} is {tensor.dtype}; the types are {', '.join(map(str, TYPES))}")
    if min(tensor.shape, default=0) < 1:
        raise InputError(f"{owner}: {tensor.name} is {format_type(tensor)}, but needs an axis and an element")
    if tensor.value is not None:
        _check_value(owner, tensor, tensor.value)


def _check_value(owner: str, tensor: Tensor, value: np.ndarray) -> None:
    if (value.shape, value.dtype) != (tensor.shape, tensor.dtype):
        raise InputError(f"{owner}: {tensor.name} is {format_type(tensor)}, but its value is {format_type(value)}")
