"""Finds the tensors that a `Switch` can leave dead."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import and_, or_
from typing import NamedTuple

from smvc.ir import ops
from smvc.ir.graph import Node, Tensor


class _Choice(NamedTuple):
    """A decision tree with its predicates in order and no needless test, so one that always holds is just True."""

    predicate: int
    if_false: "_Condition"
    if_true: "_Condition"


_Condition = bool | _Choice


def mortal_tensors(nodes: Iterable[Node]) -> set[Tensor]:
    """The results that are dead for some values of the predicates, which are taken to be independent."""
    live: dict[Tensor, _Condition] = {}
    origins: dict[Tensor, Tensor] = {}  # a predicate is the same one after it has been switched or reshaped
    numbers: dict[Tensor, int] = {}
    for node in nodes:
        conditions = [live.get(tensor, True) for tensor in node.inputs]
        if isinstance(node.op, ops.Switch | ops.Reshape):
            origins[node.output] = origins.get(node.inputs[0], node.inputs[0])
        if isinstance(node.op, ops.Switch):
            number = numbers.setdefault(origins.get(node.inputs[1], node.inputs[1]), len(numbers))
            conditions.append(_Choice(number, not node.op.when, node.op.when))
        join = or_ if isinstance(node.op, ops.Merge) else and_
        live[node.output] = reduce(partial(_combine, join), conditions)
    return {tensor for tensor, condition in live.items() if condition is not True}


def _combine(join: Callable[[bool, bool], bool], a: _Condition, b: _Condition) -> _Condition:
    if isinstance(a, bool) and isinstance(b, bool):
        return join(a, b)
    first = min(it.predicate for it in (a, b) if isinstance(it, _Choice))
    if_false, if_true = (_combine(join, _given(a, first, value), _given(b, first, value)) for value in (False, True))
    return if_true if if_true == if_false else _Choice(first, if_false, if_true)


def _given(condition: _Condition, predicate: int, value: bool) -> _Condition:
    if isinstance(condition, _Choice) and condition.predicate == predicate:
        return condition.if_true if value else condition.if_false
    return condition
