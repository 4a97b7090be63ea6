"""The rules of the operators that reduce a window or an axis."""

from math import prod

import numpy as np

from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.rules.checks import Asked, Result, Rules, at_least, operand, require, zero_point
from smvc.ir.text import format_type
from smvc.ir.types import BOOL, FLOAT16, FLOAT32, FLOATS, INT32, LANE_TYPES, NUMBERS, Shape

MAX_REDUCTION = 1 << 23  # the most terms that the accumulator is sure to hold


def _sum_types(x: Tensor, terms: int) -> tuple[np.dtype, ...]:
    operand(x, NUMBERS)
    require(terms <= MAX_REDUCTION, f"a sum of {terms:,} terms is over the limit of {MAX_REDUCTION:,}; split it")
    return {FLOAT16: FLOATS, FLOAT32: (FLOAT32,)}.get(x.dtype, (INT32,))


def _extreme_types(x: Tensor) -> tuple[np.dtype, ...]:
    operand(x, (*NUMBERS, BOOL))
    return (x.dtype,)


def _slide(
    x: Tensor, window: Shape, stride: ops.Pair, padding: ops.Padding = (0, 0, 0, 0), dilation: ops.Pair = (1, 1)
) -> Shape:
    """The batch, rows and columns of a windowed operator's result."""
    for what, values in ("window", window), ("stride", stride), ("dilation", dilation):
        at_least(what, values, 2, 1)
    at_least("padding", padding, 4, 0)
    padded = [x.shape[1] + sum(padding[:2]), x.shape[2] + sum(padding[2:])]
    spans = [(window[axis] - 1) * dilation[axis] + 1 for axis in (0, 1)]
    rows, columns = ((padded[axis] - spans[axis]) // stride[axis] + 1 for axis in (0, 1))
    require(min(rows, columns) > 0, f"a window that spans {spans} does not fit a padded image of {padded}")
    return x.shape[0], rows, columns


def _product(op: ops.Product, _: Asked, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Result:
    depthwise = isinstance(op, ops.Depthwise)
    operand(x, LANE_TYPES, 2 if isinstance(op, ops.MatMul) else 4)
    operand(weights, [x.dtype], len(x.shape) - depthwise)
    require(
        x.shape[-1] == weights.shape[-1],
        f"{x.name} has {x.shape[-1]} channels, but the weights {weights.name} have {weights.shape[-1]}",
    )
    zero_point("input_zero", op.input_zero, x.dtype)
    zero_point("weight_zero", op.weight_zero, x.dtype)
    channels = weights.shape[-1 if depthwise else 0]
    dtypes = _sum_types(x, weights.size // channels)
    require(not op.upper or x.dtype.kind == "i", "only a sum of integers has an upper part")
    if bias is not None:
        fits = (bias.shape, bias.dtype) == ((channels,), dtypes[0])
        require(fits, f"{bias.name} is {format_type(bias)}, but must be {dtypes[0]}[{channels}]")
    if isinstance(op, ops.Convolution):
        return Result((*_slide(x, weights.shape[-3:-1], op.stride, op.padding, op.dilation), channels), dtypes)
    return Result((x.shape[0], channels), dtypes)


def _pooled(op: ops.Window | ops.AvgPool, x: Tensor) -> Shape:
    operand(x, [x.dtype], 4)
    places = _slide(x, op.window, op.stride, op.padding)
    no_window_empty = max(op.padding[:2]) < op.window[0] and max(op.padding[2:]) < op.window[1]
    require(no_window_empty, f"padding {op.padding} must be smaller than the window {op.window}")
    return *places, x.shape[3]


def _extreme_pool(op: ops.Window, _: Asked, x: Tensor) -> Result:
    return Result(_pooled(op, x), _extreme_types(x))


def _sum_pool(op: ops.SumPool, _: Asked, x: Tensor) -> Result:
    zero_point("input_zero", op.input_zero, x.dtype)
    return Result(_pooled(op, x), _sum_types(x, prod(op.window)))


def _avg_pool(op: ops.AvgPool, _: Asked, x: Tensor) -> Result:
    operand(x, FLOATS)
    return Result(_pooled(op, x), _sum_types(x, prod(op.window)))


def _softmax(op: ops.Softmax, _: Asked, x: Tensor) -> Result:
    operand(x, FLOATS)
    return Result(x.shape, _sum_types(x, x.shape[-1]))


def _reduce(op: ops.Reduce, _: Asked, x: Tensor) -> Result:
    require(op.kind in ("max", "min", "sum"), f"a reduction is a max, min or sum, not {op.kind!r}")
    require(0 <= op.axis < len(x.shape), f"{format_type(x)} has no axis {op.axis}")
    dtypes = _sum_types(x, x.shape[op.axis]) if op.kind == "sum" else _extreme_types(x)
    return Result((*x.shape[: op.axis], 1, *x.shape[op.axis + 1 :]), dtypes)


RULES: Rules = {
    ops.MatMul: _product,
    ops.Conv: _product,
    ops.Depthwise: _product,
    ops.MaxPool: _extreme_pool,
    ops.MinPool: _extreme_pool,
    ops.SumPool: _sum_pool,
    ops.AvgPool: _avg_pool,
    ops.Softmax: _softmax,
    ops.Reduce: _reduce,
}
