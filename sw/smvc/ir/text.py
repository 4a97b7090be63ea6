"""Graphs as text, for people to read."""

from dataclasses import fields

import numpy as np

from smvc.ir.graph import Graph, Node, Tensor


def format_type(tensor: Tensor | np.ndarray) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"


def format_node(node: Node) -> str:
    """One line. Constants show their type, and attributes at their defaults are left out."""
    operands = [
        tensor.name if tensor.value is None else f"{tensor.name}: const {format_type(tensor)}" for tensor in node.inputs
    ]
    attributes = [
        f"{field.name}={value!r}"
        for field in fields(node.op)
        if field.repr and (value := getattr(node.op, field.name)) != field.default
    ]
    call = f"{type(node.op).__name__}({', '.join(operands + attributes)})"
    remark = "" if node.name == node.output.name else f"  # {node.name}"
    return f"{node.output.name}: {format_type(node.output)} = {call}{remark}"


def format_graph(graph: Graph) -> str:
    def port(name: str, tensor: Tensor) -> str:
        return name if name == tensor.name else f"{tensor.name} as {name}"

    lines = [f"input {port(name, tensor)}: {format_type(tensor)}" for name, tensor in graph.inputs.items()]
    lines += map(format_node, graph.nodes)
    lines += [f"output {port(name, tensor)}" for name, tensor in graph.outputs.items()]
    return "\n  ".join([f"graph {graph.name}", *lines])
