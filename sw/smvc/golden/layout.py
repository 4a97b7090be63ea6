"""Operators that move elements and change no bit."""

import numpy as np

from smvc.ir import ops
from smvc.ir.graph import Tensor


def reshape(op: ops.Reshape, out: Tensor, x: np.ndarray) -> np.ndarray:
    return x.ravel().view(out.dtype).reshape(out.shape)


def transpose(op: ops.Transpose, out: Tensor, x: np.ndarray) -> np.ndarray:
    return x.transpose(op.axes)


def concat(op: ops.Concat, out: Tensor, *pieces: np.ndarray) -> np.ndarray:
    return np.concatenate(pieces, op.axis)


def slice_(op: ops.Slice, out: Tensor, x: np.ndarray) -> np.ndarray:
    steps = op.step or (1,) * x.ndim
    from_start = x[tuple(slice(first, None, step) for first, step in zip(op.start, steps, strict=True))]
    return from_start[tuple(map(slice, out.shape))]


def pad(op: ops.Pad, out: Tensor, x: np.ndarray) -> np.ndarray:
    padded = np.full(out.shape, op.value, out.dtype)
    padded[tuple(slice(first, first + size) for first, size in zip(op.start, x.shape, strict=True))] = x
    return padded


def tile(op: ops.Tile, out: Tensor, x: np.ndarray) -> np.ndarray:
    return np.tile(x, np.floor_divide(out.shape, x.shape))


def gather(op: ops.Gather, out: Tensor, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return x[_rows(x, indices)]


def scatter(op: ops.Scatter, out: Tensor, x: np.ndarray, indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    result = x.copy()
    result[_rows(x, indices)] = rows  # of repeated indices, numpy keeps the last
    return result


def first(op: ops.Switch | ops.Merge, out: Tensor, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    return x


def _rows(x: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(len(x))[:, None], np.clip(indices, 0, x.shape[1] - 1)
