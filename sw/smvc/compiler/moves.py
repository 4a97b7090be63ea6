"""Layout operators as strided copies."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from smvc.compiler.layers import Move
from smvc.compiler.view import View
from smvc.ir import ops
from smvc.ir.graph import Node

_FILL = 2048  # elements of padding that are stored; more are repeats of these


def strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _move(source: View, sizes: Sequence[int], reading: Sequence[int], writing: Sequence[int], at: int = 0) -> Move:
    return Move(source, 0, at, tuple(zip(sizes, reading, writing, strict=True)))


def whole_move(source: View) -> Move:
    return _move(source, [source.size], [1], [1])


def contiguous_view(node: Node, sources: Sequence[View]) -> View | None:
    """The node's result, if its bytes already lie one after the other among those of its inputs."""
    if isinstance(node.op, ops.Reshape):
        return sources[0].as_tensor(node.output)
    if not isinstance(node.op, ops.Layout) or isinstance(node.op, ops.Gather | ops.Scatter):
        return None
    size = node.output.dtype.itemsize
    views = {
        move.source.as_tensor(node.output, (move.source_offset - move.target_offset) * size)
        if move.is_contiguous
        else None
        for move in moves(node, sources)
    }
    return views.pop() if len(views) == 1 else None


def moves(node: Node, sources: Sequence[View]) -> Iterator[Move]:
    source, given, shape = sources[0], node.inputs[0].shape, node.output.shape
    reading, writing = strides(given), strides(shape)
    match node.op:
        case ops.Transpose(axes):
            yield _move(source, shape, [reading[axis] for axis in axes], writing)
        case ops.Slice(start, step):
            stepped = np.multiply(reading, step or 1).tolist()
            yield Move(source, int(np.dot(start, reading)), 0, _move(source, shape, stepped, writing).axes)
        case ops.Concat(axis):
            done = 0
            for part, holder in zip(node.inputs, sources, strict=True):
                yield _move(holder, part.shape, strides(part.shape), writing, done * writing[axis])
                done += part.shape[axis]
        case ops.Tile():
            repeats = [total // size for total, size in zip(shape, given, strict=True)]
            outer = [size * stride for size, stride in zip(given, writing, strict=True)]
            yield _move(source, [*repeats, *given], [0] * len(given) + reading, outer + writing)
        case ops.Pad(start, value):
            yield _move(source, given, reading, writing, int(np.dot(start, writing)))
            yield from _borders(node, start, value)
        case _:
            raise NotImplementedError(node.op)


def _borders(node: Node, start: Sequence[int], value: float) -> Iterator[Move]:
    """On each axis, the slabs before and after the input, within the input's extent on the earlier axes."""
    given, shape = node.inputs[0].shape, node.output.shape
    writing = strides(shape)
    for axis, (before, size, total) in enumerate(zip(start, given, shape, strict=True)):
        corner = sum(offset * stride for offset, stride in zip(start[:axis], writing, strict=False))
        for first, count in ((0, before), (before + size, total - before - size)):
            if count:
                sizes = [*given[:axis], count, *shape[axis + 1 :]]
                stored = next((n for n in range(len(sizes)) if prod(sizes[n:]) <= _FILL), len(sizes) - 1)
                fill = View.constant(f"{node.name}:fill", np.full(sizes[stored:], value, node.output.dtype))
                yield _move(fill, sizes, [0] * stored + strides(fill.shape), writing, corner + first * writing[axis])
