"""Branches. A Switch leaves one output dead, a node with a dead input does not run, and a Merge takes what is live."""

import math
from collections.abc import Callable, Sequence

from smaug.core.types_pb2 import Bool, Data, Merge, Switch, X
from smaug.python.graph import Graph
from smaug.python.ops.common import add_node
from smaug.python.scope import current_graph
from smaug.python.tensor import Tensor

Branch = Callable[[], Tensor | Sequence[Tensor]]


def switch(input_tensor: Tensor, pred: Tensor, name: str = "switch") -> list[Tensor]:
    """Return [the input if `pred` is false, the input if it is true]."""
    if pred.data_type != Bool or math.prod(pred.shape.dims) != 1:
        raise ValueError(f"{name}: a predicate is a single Bool, not {pred}")
    return add_node(name, Switch, [input_tensor, pred], [input_tensor.shape.dims] * 2, X)


def merge(input_tensors: Sequence[Tensor], name: str = "merge") -> Tensor:
    """The first input that is live."""
    return add_node(name, Merge, input_tensors, [input_tensors[0].shape.dims], X)[0]


def cond(predication: Tensor, true_fn: Branch, false_fn: Branch, name: str = "cond") -> list[Tensor]:
    """The results of the branch that `predication` picks at run time, as a list even if there is one."""
    if_true = _build_branch(true_fn, predication, True, name)
    if_false = _build_branch(false_fn, predication, False, name)
    if len(if_true) != len(if_false):
        raise ValueError(f"{name}: the true branch has {len(if_true)} results, but the false one has {len(if_false)}")
    return [merge(pair) for pair in zip(if_true, if_false, strict=True)]


def _build_branch(build: Branch, predicate: Tensor, side: bool, name: str) -> list[Tensor]:
    """Build a branch, then add switches so that its nodes and results are dead unless `predicate` equals `side`."""
    enclosing = current_graph()
    with Graph(name, enclosing.backend, enclosing.mem_policy) as branch:
        if not enclosing.layout_trans_enabled:
            branch.disable_layout_transform()
        returned = build()
        body = dict.fromkeys(node for node in branch.get_nodes() if node.op != Data)

        def guarded(tensor: Tensor) -> Tensor:
            return tensor if tensor.source in body else switch(tensor, predicate)[side]

        for node in body:
            if node.op != Switch:
                for index, tensor in enumerate(node.inputs):
                    node.update_input(guarded(tensor), index)
            elif node.inputs[1].source not in body:
                # A nested Switch dies with either input, so it needs a guard only if its predicate comes from outside.
                node.update_input(guarded(node.inputs[0]), 0)
        return [guarded(tensor) for tensor in ([returned] if isinstance(returned, Tensor) else returned)]
