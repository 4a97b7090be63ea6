"""Operators that move elements and change none."""

from math import prod

from smvc.importers.compose import replaced
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.ir import ops
from smvc.ir.graph import Tensor


def concat(c: TosaComposer, call: Call) -> Tensor:
    axis, shapes = call.axis(), [operand.shape for operand in call.operator.inputs]
    call.require_ranks(*[len(shapes[0])] * len(shapes))
    joins = len({replaced(shape, axis, 1) for shape in shapes}) == 1
    call.require(joins, f"the inputs' shapes may differ only along axis {axis}")
    call.require_shape(replaced(shapes[0], axis, sum(shape[axis] for shape in shapes)))
    return c.concat(call.operands, axis)


def pad(c: TosaComposer, call: Call) -> Tensor:
    x = _with_axes(call)
    padding, value = call.constant(1, "padding", 2 * len(x.shape)).tolist(), call.constant(2, "pad_const", 1).item()
    call.require(min(padding) >= 0, f"padding {padding} must be at least 0")
    call.require_shape([sum(parts) for parts in zip(padding[::2], x.shape, padding[1::2], strict=True)])
    return c.step(ops.Pad(tuple(padding[::2]), value), x, shape=call.shape)


def reshape(c: TosaComposer, call: Call) -> Tensor:
    x = call.operands[0]
    call.require(
        prod(call.shape) == x.size, f"the output must have the input's {x.size} elements, not {prod(call.shape)}"
    )
    call.require_shape(call.constant(1, "shape", len(call.shape)).tolist())
    y = c.reshape(x, *call.shape or [1])
    c.reshaped[y] = c.reshaped.get(x, x)
    return y


def reverse(c: TosaComposer, call: Call) -> Tensor:
    x, axis = call.operands[0], call.axis()
    call.require_shape(x.shape)
    return c.cut(x, {axis: range(x.shape[axis])[::-1]})


def slice_(c: TosaComposer, call: Call) -> Tensor:
    x = _with_axes(call)
    start, size = call.constant(1, "start", len(x.shape)).tolist(), call.constant(2, "size", len(x.shape)).tolist()
    call.require(min(start) >= 0, f"start {start} must be at least 0")
    call.require(min(size) >= 1, f"size {size} must be at least 1")
    box = [range(first, first + count) for first, count in zip(start, size, strict=True)]
    inside = all(indices.stop <= limit for indices, limit in zip(box, x.shape, strict=True))
    call.require(inside, f"size {size} at start {start} must lie inside the input's {list(x.shape)}")
    call.require_shape(size)
    y = c.cut(x, dict(enumerate(box)))
    if not any(start):
        c.cropped[y] = x
    return y


def tile(c: TosaComposer, call: Call) -> Tensor:
    x = _with_axes(call)
    multiples = call.constant(1, "multiples", len(x.shape)).tolist()
    call.require_shape([size * times for size, times in zip(x.shape, multiples, strict=True)])
    return c.tile(x, *call.shape)


def transpose(c: TosaComposer, call: Call) -> Tensor:
    x, axes = _with_axes(call), call["perms"]
    rank = len(x.shape)
    call.require(sorted(axes) == list(range(rank)), f"perms {list(axes)} must name each of the {rank} axes once")
    call.require_shape([x.shape[axis] for axis in axes])
    return c.transpose(x, *axes)


def gather(c: TosaComposer, call: Call) -> Tensor:
    call.require_shape(_indexed_rows(call))
    return c.step(ops.Gather(), *call.operands)


def scatter(c: TosaComposer, call: Call) -> Tensor:
    rows, given = _indexed_rows(call), list(call.shape_of(2))
    call.require(given == rows, f"the input's shape must be {rows}, not {given}")
    call.require_shape(call.shape_of(0))
    return c.step(ops.Scatter(), *call.operands)


def _indexed_rows(call: Call) -> list[int]:
    """[N, W, C], for values [N, K, C] and indices [N, W]."""
    call.require_ranks(3, 2)
    values, indices = call.shape_of(0), call.shape_of(1)
    call.require(values[0] == indices[0], f"the indices must have the values' batch of {values[0]}, not {indices[0]}")
    return [*indices, values[2]]


def _with_axes(call: Call) -> Tensor:
    call.require(call.shape_of(0), "the input must have a rank of at least 1")
    return call.operands[0]
