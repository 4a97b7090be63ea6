"""Operators that move elements and change no bit."""

import numpy as np

from smvc.ir import ops
from smvc.ir.graph import Tensor


def reshape(op: ops.Reshape, out: Tensor, x: np.ndarray) -> np.ndarray:
    return x.reshape(out.shape)


def transpose(op: ops.Transpose, out: Tensor, x: np.ndarray) -> np.ndarray:
    return x.transpose(op.axes)


def concat(op: ops.Concat, out: Tensor, *pieces: np.ndarray) -> np.ndarray:
    return np.concatenate(pieces, op.axis)


def slice_(op: ops.Slice, out: Tensor, x: np.ndarray) -> np.ndarray:
    return x[_box(op.start, out.shape)]


def pad(op: ops.Pad, out: Tensor, x: np.ndarray) -> np.ndarray:
    padded = np.zeros(out.shape, out.dtype)
    padded[_box(op.start, x.shape)] = x
    return padded


def tile(op: ops.Tile, out: Tensor, x: np.ndarray) -> np.ndarray:
    return np.tile(x, np.floor_divide(out.shape, x.shape))


def _box(start: tuple[int, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(first, first + size) for first, size in zip(start, shape, strict=True))
