"""The rules of the operators that move elements, or pass them on."""

from math import prod

import numpy as np

from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.rules.checks import Asked, Result, Rules, at_least, holds, operand, require
from smvc.ir.text import format_type
from smvc.ir.types import BOOL, INT32, Shape


def _given(asked: Asked, rank: int | None = None) -> Shape:
    if asked.shape is None:
        raise InputError("the result's shape must be given")
    at_least("the result's shape", asked.shape, rank or max(len(asked.shape), 1), 1)
    return asked.shape


def _box(start: Shape, inner: Shape, outer: Shape, step: Shape = ()) -> None:
    at_least("start", start, len(outer), 0)
    require(len(step) in (0, len(outer)) and all(step), f"step {step} must be {len(outer)} numbers other than 0")
    last = np.add(start, np.multiply(np.subtract(inner, 1), step or 1))
    inside = last.min() >= 0 and (np.maximum(start, last) < outer).all()
    stepping = f" in steps of {list(step)}" if step else ""
    require(inside, f"a box of {list(inner)} at {list(start)}{stepping} does not fit in {list(outer)}")


def _reshape(op: ops.Reshape, asked: Asked, x: Tensor) -> Result:
    shape, dtype = _given(asked), x.dtype if asked.dtype is None else asked.dtype
    same_bytes = prod(shape) * dtype.itemsize == x.nbytes
    require(same_bytes, f"{format_type(x)} and {dtype}{list(shape)} differ in their number of bytes")
    return Result(shape, (dtype,))


def _transpose(op: ops.Transpose, _: Asked, x: Tensor) -> Result:
    require(sorted(op.axes) == list(range(len(x.shape))), f"{op.axes} is not an order of {len(x.shape)} axes")
    return Result(tuple(x.shape[axis] for axis in op.axes), (x.dtype,))


def _concat(op: ops.Concat, _: Asked, first: Tensor, *others: Tensor) -> Result:
    require(0 <= op.axis < len(first.shape), f"{format_type(first)} has no axis {op.axis}")
    before, after = first.shape[: op.axis], first.shape[op.axis + 1 :]
    for other in others:
        operand(other, [first.dtype], len(first.shape))
        joins = other.shape == (*before, other.shape[op.axis], *after)
        require(joins, f"{list(first.shape)} and {list(other.shape)} cannot be joined along axis {op.axis}")
    return Result((*before, sum(piece.shape[op.axis] for piece in (first, *others)), *after), (first.dtype,))


def _slice(op: ops.Slice, asked: Asked, x: Tensor) -> Result:
    shape = _given(asked, len(x.shape))
    _box(op.start, shape, x.shape, op.step)
    return Result(shape, (x.dtype,))


def _pad(op: ops.Pad, asked: Asked, x: Tensor) -> Result:
    shape = _given(asked, len(x.shape))
    _box(op.start, x.shape, shape)
    require(holds(x.dtype, op.value), f"the padding {op.value} must be a value of {x.dtype}")
    return Result(shape, (x.dtype,))


def _tile(op: ops.Tile, asked: Asked, x: Tensor) -> Result:
    shape = _given(asked, len(x.shape))
    require(not np.mod(shape, x.shape).any(), f"{list(shape)} is not a multiple of {list(x.shape)}")
    return Result(shape, (x.dtype,))


def _gather(op: ops.Layout, _: Asked, x: Tensor, indices: Tensor) -> Result:
    operand(x, [x.dtype], 3)
    operand(indices, [INT32], 2)
    same_batch = x.shape[0] == indices.shape[0]
    require(same_batch, f"{x.name} has a batch of {x.shape[0]}, but {indices.name} has one of {indices.shape[0]}")
    return Result((*indices.shape, x.shape[2]), (x.dtype,))


def _scatter(op: ops.Scatter, asked: Asked, x: Tensor, indices: Tensor, rows: Tensor) -> Result:
    _exactly(rows, _gather(op, asked, x, indices).shape, x.dtype)
    return Result(x.shape, (x.dtype,))


def _switch(op: ops.Switch, _: Asked, x: Tensor, predicate: Tensor) -> Result:
    one_bool = (predicate.size, predicate.dtype) == (1, BOOL)
    require(one_bool, f"{predicate.name} is {format_type(predicate)}, but must be one bool")
    return Result(x.shape, (x.dtype,))


def _merge(op: ops.Merge, _: Asked, first: Tensor, *others: Tensor) -> Result:
    for other in others:
        _exactly(other, first.shape, first.dtype)
    return Result(first.shape, (first.dtype,))


def _exactly(x: Tensor, shape: Shape, dtype: np.dtype) -> None:
    require((x.shape, x.dtype) == (shape, dtype), f"{x.name} is {format_type(x)}, but must be {dtype}{list(shape)}")


RULES: Rules = {
    ops.Reshape: _reshape,
    ops.Transpose: _transpose,
    ops.Concat: _concat,
    ops.Slice: _slice,
    ops.Pad: _pad,
    ops.Tile: _tile,
    ops.Gather: _gather,
    ops.Scatter: _scatter,
    ops.Switch: _switch,
    ops.Merge: _merge,
}
