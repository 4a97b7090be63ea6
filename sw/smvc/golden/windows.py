"""Operators that reduce a window: products and pooling."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from smvc.golden.exact import Contraction, exact_sums
from smvc.golden.floats import flushed, from_rank, rounded, to_rank
from smvc.ir import ops
from smvc.ir.graph import Tensor

BLOCK_ELEMENTS = 1 << 21  # bounds the float64 copies of weights and of unrolled windows
UPPER_SHIFT = 24


def mat_mul(op: ops.MatMul, out: Tensor, x: np.ndarray, weights: np.ndarray, *bias: np.ndarray) -> np.ndarray:
    return _by_filters(op, lambda x, weights: x @ weights.T, out.dtype, x, weights, *bias)


def conv(op: ops.Conv, out: Tensor, x: np.ndarray, weights: np.ndarray, *bias: np.ndarray) -> np.ndarray:
    def contract(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        taps = _windows(x, weights.shape[1:3], op.stride, op.padding, op.dilation)
        filters = weights.reshape(len(weights), -1).T
        sums = np.empty((*taps.shape[:3], len(weights)), x.dtype)
        for image, image_sums in zip(taps, sums, strict=True):
            for rows in _blocks(image):
                unrolled = image[rows].reshape(-1, len(filters))
                np.matmul(unrolled, filters, out=image_sums[rows].reshape(-1, len(weights)))
        return sums

    return _by_filters(op, contract, out.dtype, x, weights, *bias)


def depthwise(op: ops.Depthwise, out: Tensor, x: np.ndarray, weights: np.ndarray, *bias: np.ndarray) -> np.ndarray:
    return _product(op, partial(_contract_channels, op), weights[..., 0].size, out.dtype, x, weights, *bias)


def sum_pool(op: ops.SumPool, out: Tensor, x: np.ndarray) -> np.ndarray:
    if x.dtype.kind == "i":
        taps = _windows(x.astype(np.int64) - op.input_zero, op.window, op.stride, op.padding)
        return taps.sum(axis=(3, 4)).astype(out.dtype)
    ones = np.ones((*op.window, x.shape[-1]), x.dtype)
    return depthwise(ops.Depthwise(stride=op.stride, padding=op.padding), out, x, ones)


def extreme_pool(op: ops.MaxPool | ops.MinPool, out: Tensor, x: np.ndarray) -> np.ndarray:
    def largest(values: np.ndarray) -> np.ndarray:
        least = False if values.dtype == bool else np.iinfo(values.dtype).min
        return _windows(values, op.window, op.stride, op.padding, fill=least).max(axis=(3, 4))

    ranks = to_rank(flushed(x) if x.dtype == np.float32 else x)
    extremes = largest(ranks) if isinstance(op, ops.MaxPool) else ~largest(~ranks)
    return from_rank(extremes, out.dtype, nan=largest(np.isnan(x)))


def _windows(
    x: np.ndarray,
    window: tuple[int, ...],
    stride: ops.Pair,
    padding: ops.Padding,
    dilation: ops.Pair = (1, 1),
    fill: int = 0,
) -> np.ndarray:
    """A view [N, OH, OW, KH, KW, C]."""
    if any(padding):
        x = np.pad(x, [(0, 0), padding[:2], padding[2:], (0, 0)], constant_values=fill)
    spans = tuple((taps - 1) * step + 1 for taps, step in zip(window, dilation, strict=True))
    view = np.moveaxis(sliding_window_view(x, spans, axis=(1, 2)), 3, -1)
    return view[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def _blocks(array: np.ndarray) -> Iterator[slice]:
    step = max(BLOCK_ELEMENTS // array[0].size, 1)
    return (slice(start, start + step) for start in range(0, len(array), step))


def _contract_channels(op: ops.Depthwise, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("nhwijc,ijc->nhwc", _windows(x, weights.shape[:2], op.stride, op.padding, op.dilation), weights)


def _by_filters(
    op: ops.Product, contract: Contraction, dtype: np.dtype, x: np.ndarray, weights: np.ndarray, *bias: np.ndarray
) -> np.ndarray:
    """`_product` for weights whose first axis is the output channel, a block of channels at a time."""
    parts = [
        _product(op, contract, weights[0].size, dtype, x, *(operand[block] for operand in (weights, *bias)))
        for block in _blocks(weights)
    ]
    return np.concatenate(parts, axis=-1)


def _product(
    op: ops.Product,
    contract: Contraction,
    terms: int,
    dtype: np.dtype,
    x: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray | None = None,
) -> np.ndarray:
    if x.dtype == np.float16:
        return rounded(exact_sums(contract, x, weights, bias, terms=terms), dtype)
    offset = 0 if bias is None else bias
    if x.dtype == np.float32:
        return rounded(contract(x, weights) + offset, dtype)
    # The longest legal sum of int16 products just fits the 53 bits of a float64.
    sums = contract(x.astype(np.float64) - op.input_zero, weights.astype(np.float64) - op.weight_zero)
    return ((sums.astype(np.int64) + offset) >> (UPPER_SHIFT if op.upper else 0)).astype(dtype)
