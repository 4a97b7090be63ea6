"""The golden model: what each operator of the IR computes, bit for bit. It knows nothing of tiles or commands."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from smvc.errors import InputError
from smvc.golden import elementwise, layout, windows
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor
from smvc.ir.text import format_type

OPERATORS: dict[type[ops.Op], Callable[..., np.ndarray]] = {
    ops.MatMul: windows.mat_mul,
    ops.Conv: windows.conv,
    ops.Depthwise: windows.depthwise,
    ops.MaxPool: windows.max_pool,
    ops.AvgPool: windows.avg_pool,
    ops.Scale: elementwise.scale,
    ops.Clamp: elementwise.clamp,
    ops.LeakyRelu: elementwise.leaky_relu,
    ops.Function: elementwise.function,
    ops.Add: elementwise.add,
    ops.Mul: elementwise.mul,
    ops.Rescale: elementwise.rescale,
    ops.Reshape: layout.reshape,
    ops.Transpose: layout.transpose,
    ops.Concat: layout.concat,
    ops.Slice: layout.slice_,
    ops.Pad: layout.pad,
    ops.Tile: layout.tile,
}


@np.errstate(all="ignore")
def apply(node: Node, *arrays: np.ndarray) -> np.ndarray:
    """The output of `node`, in row-major order, given an array for each of its inputs (constants too)."""
    return np.ascontiguousarray(OPERATORS[type(node.op)](node.op, node.output, *arrays))


def evaluate(
    graph: Graph,
    inputs: Mapping[str, np.ndarray],
    *,
    keep: Iterable[Tensor] = (),
    compute: Callable[..., np.ndarray] = apply,
) -> dict[Tensor, np.ndarray]:
    """The values of the graph's outputs, then of the tensors in `keep`. Others are freed after their last use.

    Inputs that are left out take their defaults. To watch or change each step, pass a wrapper of `apply` as `compute`.
    """
    wanted = dict.fromkeys([*graph.outputs.values(), *keep])
    last_user = {tensor: node for node in graph.nodes for tensor in (*node.inputs, node.output)}
    values = _bind(graph, inputs)
    for node in graph.nodes:
        values[node.output] = compute(node, *(_value(tensor, values) for tensor in node.inputs))
        for tensor in (*node.inputs, node.output):
            if last_user[tensor] is node and tensor not in wanted:
                values.pop(tensor, None)
    return {tensor: _value(tensor, values) for tensor in wanted}


def _value(tensor: Tensor, values: dict[Tensor, np.ndarray]) -> np.ndarray:
    return values[tensor] if tensor.value is None else tensor.value


def _bind(graph: Graph, inputs: Mapping[str, np.ndarray]) -> dict[Tensor, np.ndarray]:
    if unknown := inputs.keys() - graph.inputs.keys():
        raise InputError(f"{graph.name} has no input {min(unknown)}; its inputs are {', '.join(graph.inputs)}")
    arrays = {**graph.defaults, **inputs}
    for name, tensor in graph.inputs.items():
        if name not in arrays:
            raise InputError(f"input {name} has no value")
        if (arrays[name].shape, arrays[name].dtype) != (tensor.shape, tensor.dtype):
            raise InputError(f"input {name} is {format_type(arrays[name])}, but must be {format_type(tensor)}")
    return {tensor: arrays[name] for name, tensor in graph.inputs.items()}
