"""The golden model: what each operator of the IR computes, bit for bit. It knows nothing of tiles or commands."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from smvc.errors import InputError
from smvc.functions import true_function
from smvc.golden import custom, elementwise, layout, windows
from smvc.golden.floats import rounded
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor
from smvc.ir.text import format_type
from smvc.lowering import expand

Compute = Callable[..., np.ndarray]  # as `apply`
Values = dict[Tensor, np.ndarray]

OPERATORS: dict[type[ops.Op], elementwise.Operator] = {
    ops.MatMul: windows.mat_mul,
    ops.Conv: windows.conv,
    ops.Depthwise: windows.depthwise,
    ops.MaxPool: windows.extreme_pool,
    ops.MinPool: windows.extreme_pool,
    ops.SumPool: windows.sum_pool,
    **elementwise.OPERATORS,
    ops.Tabulated: custom.tabulated,
    ops.UnaryUnit: custom.unit,
    ops.BinaryUnit: custom.unit,
    ops.Reshape: layout.reshape,
    ops.Transpose: layout.transpose,
    ops.Concat: layout.concat,
    ops.Slice: layout.slice_,
    ops.Pad: layout.pad,
    ops.Tile: layout.tile,
    ops.Gather: layout.gather,
    ops.Scatter: layout.scatter,
    ops.Switch: layout.first,
    ops.Merge: layout.first,
}


@np.errstate(all="ignore")
def apply(node: Node, *arrays: np.ndarray) -> np.ndarray:
    """The output of a live `node`, in row-major order, given an array for each of its live inputs (constants too)."""
    if isinstance(node.op, ops.Composite):
        return _run(expand(node), dict(zip(node.inputs, arrays, strict=True)), [node.output], apply)[node.output]
    return np.asarray(OPERATORS[type(node.op)](node.op, node.output, *arrays), order="C")


@np.errstate(all="ignore")
def reference(node: Node, *arrays: np.ndarray) -> np.ndarray:
    """As `apply`, but with true functions where the hardware has tables: what a float32 model means on the host."""
    if isinstance(node.op, ops.Function):
        return rounded(true_function(node.op)(arrays[0].astype(np.float32)), node.output.dtype)
    if isinstance(node.op, ops.Softmax):
        terms = np.exp(arrays[0].astype(np.float32) - arrays[0].max(axis=-1, keepdims=True))
        return rounded(terms / terms.sum(axis=-1, keepdims=True), node.output.dtype)
    return apply(node, *arrays)


def evaluate(
    graph: Graph, inputs: Mapping[str, np.ndarray], *, keep: Iterable[Tensor] = (), compute: Compute = apply
) -> Values:
    """The values of the graph's outputs, then of the live tensors in `keep`. Others are freed after their last use.

    Inputs that are left out take their defaults. `compute` is `apply`, `reference`, or a wrapper that watches them.
    """
    return _run(graph.nodes, _bind(graph, inputs), [*graph.outputs.values(), *keep], compute)


def _run(nodes: Sequence[Node], values: Values, wanted: Sequence[Tensor], compute: Compute) -> Values:
    """A tensor without a value is dead."""

    def live(tensors: Iterable[Tensor]) -> list[tuple[Tensor, np.ndarray]]:
        return [(tensor, value) for tensor in tensors if (value := values.get(tensor, tensor.value)) is not None]

    last_user = {tensor: node for node in nodes for tensor in (*node.inputs, node.output)}
    kept = set(wanted)
    for node in nodes:
        arrays = [value for _, value in live(node.inputs)]
        if _runs(node, arrays):
            values[node.output] = compute(node, *arrays)
        for tensor in (*node.inputs, node.output):
            if last_user[tensor] is node and tensor not in kept:
                values.pop(tensor, None)
    return dict(live(wanted))


def _runs(node: Node, live_inputs: Sequence[np.ndarray]) -> bool:
    if isinstance(node.op, ops.Merge):
        return bool(live_inputs)
    if len(live_inputs) < len(node.inputs):
        return False
    return not isinstance(node.op, ops.Switch) or live_inputs[1].item() == node.op.when


def _bind(graph: Graph, inputs: Mapping[str, np.ndarray]) -> Values:
    if unknown := inputs.keys() - graph.inputs.keys():
        raise InputError(f"{graph.name} has no input {min(unknown)}; its inputs are {', '.join(graph.inputs)}")
    arrays = {**graph.defaults, **inputs}
    for name, tensor in graph.inputs.items():
        if name not in arrays:
            raise InputError(f"input {name} has no value")
        if (arrays[name].shape, arrays[name].dtype) != (tensor.shape, tensor.dtype):
            raise InputError(f"input {name} is {format_type(arrays[name])}, but must be {format_type(tensor)}")
    return {tensor: arrays[name] for name, tensor in graph.inputs.items()}
