"""Layout operators as strided copies."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from smvc.compiler.layers import Move
from smvc.ir import ops
from smvc.ir.graph import Node, Tensor

_ZEROS = 2048  # elements of padding that are stored; more are repeats of these


def strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _move(source: Tensor, sizes: Sequence[int], reading: Sequence[int], writing: Sequence[int], at: int = 0) -> Move:
    return Move(source, 0, at, tuple(zip(sizes, reading, writing, strict=True)))


def moves(node: Node, sources: Sequence[Tensor]) -> Iterator[Move]:
    """`sources` are the tensors that hold the node's inputs."""
    source, given, shape = sources[0], node.inputs[0].shape, node.output.shape
    reading, writing = strides(given), strides(shape)
    match node.op:
        case ops.Transpose(axes):
            yield _move(source, shape, [reading[axis] for axis in axes], writing)
        case ops.Slice(start):
            yield Move(source, int(np.dot(start, reading)), 0, _move(source, shape, reading, writing).axes)
        case ops.Concat(axis):
            done = 0
            for part, holder in zip(node.inputs, sources, strict=True):
                yield _move(holder, part.shape, strides(part.shape), writing, done * writing[axis])
                done += part.shape[axis]
        case ops.Tile():
            repeats = [total // size for total, size in zip(shape, given, strict=True)]
            outer = [size * stride for size, stride in zip(given, writing, strict=True)]
            yield _move(source, [*repeats, *given], [0] * len(given) + reading, outer + writing)
        case ops.Pad(start):
            yield _move(source, given, reading, writing, int(np.dot(start, writing)))
            yield from _borders(node, start)
        case _:
            raise NotImplementedError(node.op)


def _borders(node: Node, start: Sequence[int]) -> Iterator[Move]:
    """On each axis, the slabs before and after the input, within the input's extent on the earlier axes."""
    given, shape = node.inputs[0].shape, node.output.shape
    writing = strides(shape)
    for axis, (before, size, total) in enumerate(zip(start, given, shape, strict=True)):
        corner = sum(offset * stride for offset, stride in zip(start[:axis], writing, strict=False))
        for first, count in ((0, before), (before + size, total - before - size)):
            if count:
                sizes = [*given[:axis], count, *shape[axis + 1 :]]
                stored = next((n for n in range(len(sizes)) if prod(sizes[n:]) <= _ZEROS), len(sizes) - 1)
                value = np.zeros(sizes[stored:], node.output.dtype)
                zeros = Tensor(f"{node.name}:zeros", value.shape, value.dtype, value)
                yield _move(zeros, sizes, [0] * stored + strides(value.shape), writing, corner + first * writing[axis])
