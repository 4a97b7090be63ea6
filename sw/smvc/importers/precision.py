"""Casts float32 models to the float16 that the hardware computes in."""

from dataclasses import replace

import numpy as np

from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor

MASK_MAGNITUDE = 1e9  # values this large mean "never", as in an attention mask
LARGEST_HALF = float(np.finfo(np.float16).max)


def to_float16(graph: Graph) -> Graph:
    """The graph with every float32 tensor in float16, but for the constants of `Scale`. Names stay as they are."""
    halves: dict[Tensor, Tensor] = {}
    factors = {tensor for node in graph.nodes if isinstance(node.op, ops.Scale) for tensor in node.inputs[1:]}

    def half(tensor: Tensor, owner: str) -> Tensor:
        if tensor.dtype == np.float32 and tensor not in halves:
            value = None if tensor.value is None else narrow(tensor.value, f"{owner}: {tensor.name}")
            name = f"{tensor.name}:float16" if tensor in factors else tensor.name  # it is needed in both types
            halves[tensor] = Tensor(name, tensor.shape, np.dtype(np.float16), value)
        return halves.get(tensor, tensor)

    def cast(node: Node) -> Node:
        op, count = node.op, 1 if isinstance(node.op, ops.Scale) else len(node.inputs)
        inputs = (*(half(tensor, node.name) for tensor in node.inputs[:count]), *node.inputs[count:])
        if isinstance(op, ops.Clamp) and node.output.dtype == np.float32:
            op = rounded_clamp(op.low, op.high, np.dtype(np.float16))
        return Node(node.name, op, inputs, half(node.output, node.name))

    return replace(
        graph,
        nodes=tuple(map(cast, graph.nodes)),
        inputs={name: half(tensor, name) for name, tensor in graph.inputs.items()},
        outputs={name: half(tensor, name) for name, tensor in graph.outputs.items()},
        defaults={
            name: narrow(value, f"input {name}") if value.dtype == np.float32 else value
            for name, value in graph.defaults.items()
        },
    )


@np.errstate(over="ignore")
def narrow(values: np.ndarray, what: str) -> np.ndarray:
    """`values` in float16. Masks saturate, and any other overflow is refused."""
    halves = values.astype(np.float16)
    overflowed = np.isinf(halves)
    large = values[overflowed]
    if len(lost := large[np.abs(large) < MASK_MAGNITUDE]):
        raise InputError(f"{what} holds {lost[0]:g}, but float16 ends at {LARGEST_HALF:g}; scale the values down")
    halves[overflowed] = np.copysign(LARGEST_HALF, large)
    return halves


@np.errstate(over="ignore")
def rounded_clamp(low: float, high: float, dtype: np.dtype) -> ops.Clamp:
    """Rounding is monotonic, so clamping to rounded limits equals clamping first and rounding afterwards."""
    return ops.Clamp(*np.array([low, high]).astype(dtype).tolist())
