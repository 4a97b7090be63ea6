"""Each operator's rules: which operands and attributes it takes, and the shape and type of its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from math import copysign, isfinite, prod

import numpy as np

from smvc.errors import InputError
from smvc.functions import true_function
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.text import format_type

MAX_REDUCTION = 1 << 23  # the most terms that the accumulator is sure to hold

Shape = tuple[int, ...]
FLOAT16, FLOAT32, INT8, INT16, INT32 = map(np.dtype, ("float16", "float32", "int8", "int16", "int32"))
FLOATS = (FLOAT16, FLOAT32)
LANE_TYPES = (*FLOATS, INT8, INT16)
INTEGERS = (INT8, INT16, INT32)
TYPES = (*FLOATS, *INTEGERS, np.dtype("int64"), np.dtype("bool"))


@dataclass(frozen=True)
class Result:
    shape: Shape
    dtypes: tuple[np.dtype, ...]  # the first is the default


def infer(
    name: str, op: ops.Op, inputs: Sequence[Tensor], shape: Shape | None = None, dtype: np.dtype | None = None
) -> tuple[Shape, np.dtype]:
    """The shape and type of the result of node `name`. Those that are given must be ones that the operator allows."""
    try:
        _require(type(op) in RULES, f"{type(op).__name__} is not an operator")
        rule = RULES[type(op)]
        try:
            signature(rule).bind(op, shape, *inputs)
        except TypeError:
            raise InputError(f"{type(op).__name__} cannot take {len(inputs)} inputs") from None
        result = rule(op, shape, *inputs)
        dtype = result.dtypes[0] if dtype is None else dtype
        _require(shape in (None, result.shape), f"the result has shape {list(result.shape)}, not {list(shape or ())}")
        _require(dtype in result.dtypes, f"the result can be {_either(result.dtypes)}, not {dtype}")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return result.shape, dtype


def _require(holds: bool | np.bool_, complaint: str) -> None:
    if not holds:
        raise InputError(complaint)


def _either(dtypes: Sequence[np.dtype]) -> str:
    return " or ".join(map(str, dtypes))


def _operand(tensor: Tensor, dtypes: Sequence[np.dtype], rank: int | None = None) -> None:
    described = f"{tensor.name} is {format_type(tensor)}"
    _require(tensor.dtype in dtypes, f"{described}, but must be {_either(dtypes)}")
    _require(rank in (None, len(tensor.shape)), f"{described}, but must have {rank} axes")


def _constant(tensor: Tensor, dtype: np.dtype, *lengths: int) -> np.ndarray:
    if tensor.value is None:
        raise InputError(f"{tensor.name} must be a constant")
    allowed = " or ".join(f"{dtype}[{length}]" for length in lengths)
    fits = tensor.dtype == dtype and tensor.shape in [(length,) for length in lengths]
    _require(fits, f"{tensor.name} is {format_type(tensor)}, but must be {allowed}")
    return tensor.value


def _at_least(what: str, values: tuple[int, ...], count: int, least: int) -> None:
    _require(len(values) == count and min(values) >= least, f"{what} {values} must be {count} numbers from {least} up")


def _zero_point(what: str, zero: int, dtype: np.dtype) -> None:
    _require(zero == 0 or (dtype == INT8 and -128 <= zero <= 127), f"{what} {zero} is not a zero point for {dtype}")


def _reduction(terms: int) -> None:
    _require(terms <= MAX_REDUCTION, f"a sum of {terms:,} terms is over the limit of {MAX_REDUCTION:,}; split it")


def _slide(
    x: Tensor, window: Shape, stride: ops.Pair, padding: ops.Padding = (0, 0, 0, 0), dilation: ops.Pair = (1, 1)
) -> Shape:
    """The batch, rows and columns of a windowed operator's result."""
    for what, values in ("window", window), ("stride", stride), ("dilation", dilation):
        _at_least(what, values, 2, 1)
    _at_least("padding", padding, 4, 0)
    padded = [x.shape[1] + sum(padding[:2]), x.shape[2] + sum(padding[2:])]
    spans = [(window[axis] - 1) * dilation[axis] + 1 for axis in (0, 1)]
    rows, columns = ((padded[axis] - spans[axis]) // stride[axis] + 1 for axis in (0, 1))
    _require(min(rows, columns) > 0, f"a window that spans {spans} does not fit a padded image of {padded}")
    return x.shape[0], rows, columns


def _product(op: ops.Product, _: Shape | None, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Result:
    depthwise = isinstance(op, ops.Depthwise)
    _operand(x, LANE_TYPES, 2 if isinstance(op, ops.MatMul) else 4)
    _operand(weights, [x.dtype], len(x.shape) - depthwise)
    _require(
        x.shape[-1] == weights.shape[-1],
        f"{x.name} has {x.shape[-1]} channels, but the weights {weights.name} have {weights.shape[-1]}",
    )
    _zero_point("input_zero", op.input_zero, x.dtype)
    _zero_point("weight_zero", op.weight_zero, x.dtype)
    channels = weights.shape[-1 if depthwise else 0]
    _reduction(weights.size // channels)
    dtypes = {FLOAT16: FLOATS, FLOAT32: (FLOAT32,)}.get(x.dtype, (INT32,))
    if bias is not None:
        _constant(bias, dtypes[0], channels)
    if isinstance(op, ops.Convolution):
        return Result((*_slide(x, weights.shape[-3:-1], op.stride, op.padding, op.dilation), channels), dtypes)
    return Result((x.shape[0], channels), dtypes)


def _max_pool(op: ops.MaxPool, _: Shape | None, x: Tensor) -> Result:
    _operand(x, LANE_TYPES, 4)
    places = _slide(x, op.window, op.stride, op.padding)
    no_window_empty = max(op.padding[:2]) < op.window[0] and max(op.padding[2:]) < op.window[1]
    _require(no_window_empty, f"padding {op.padding} must be smaller than the window {op.window}")
    return Result((*places, x.shape[3]), (x.dtype,))


def _avg_pool(op: ops.AvgPool, _: Shape | None, x: Tensor) -> Result:
    _operand(x, FLOATS, 4)
    _reduction(prod(op.window))
    return Result((*_slide(x, op.window, op.stride), x.shape[3]), (x.dtype,))


def _scale(op: ops.Scale, _: Shape | None, x: Tensor, scale: Tensor, offset: Tensor) -> Result:
    _operand(x, FLOATS)
    _constant(scale, FLOAT32, x.shape[-1])
    _constant(offset, FLOAT32, x.shape[-1])
    return Result(x.shape, FLOATS if x.dtype == FLOAT16 else FLOATS[::-1])


def _clamp(op: ops.Clamp, _: Shape | None, x: Tensor) -> Result:
    _operand(x, LANE_TYPES)
    with np.errstate(all="ignore"):
        limits = np.array([op.low, op.high], np.float64).astype(x.dtype).tolist()
    _require(limits == [op.low, op.high], f"the limits {op.low} and {op.high} must be values of {x.dtype}")
    in_order = (op.low, copysign(1, op.low)) <= (op.high, copysign(1, op.high))
    _require(in_order, f"the lower limit {op.low} is above the upper limit {op.high}")
    return Result(x.shape, (x.dtype,))


def _leaky_relu(op: ops.LeakyRelu, _: Shape | None, x: Tensor) -> Result:
    _operand(x, FLOATS)
    _require(isfinite(op.slope), f"the slope {op.slope} must be finite")
    return Result(x.shape, (x.dtype,))


def _function(op: ops.Function, _: Shape | None, x: Tensor) -> Result:
    _operand(x, FLOATS)
    true_function(op)
    return Result(x.shape, (x.dtype,))


def _binary(op: ops.Op, _: Shape | None, a: Tensor, b: Tensor) -> Result:
    _operand(a, (*FLOATS, INT32))
    alike = (a.shape, a.dtype) == (b.shape, b.dtype)
    _require(alike, f"{a.name} is {format_type(a)}, but {b.name} is {format_type(b)}")
    return Result(a.shape, (a.dtype,))


def _rescale(op: ops.Rescale, _: Shape | None, x: Tensor, multiplier: Tensor, shift: Tensor) -> Result:
    _operand(x, INTEGERS)
    _zero_point("input_zero", op.input_zero, x.dtype)
    _zero_point("output_zero", op.output_zero, INT8)
    _require(_constant(multiplier, INT32, 1, x.shape[-1]).min() >= 0, "a multiplier is negative")
    shifts = _constant(shift, INT32, 1, x.shape[-1])
    _require(shifts.min() >= 2 and shifts.max() <= 62, "a shift lies outside 2 to 62")
    return Result(x.shape, (INT8,) if op.output_zero else INTEGERS)


def _given(shape: Shape | None, rank: int | None = None) -> Shape:
    if shape is None:
        raise InputError("the result's shape must be given")
    _at_least("the result's shape", shape, rank or max(len(shape), 1), 1)
    return shape


def _box(start: Shape, inner: Shape, outer: Shape) -> None:
    _at_least("start", start, len(outer), 0)
    inside = all(first + size <= limit for first, size, limit in zip(start, inner, outer, strict=True))
    _require(inside, f"a box of {list(inner)} at {list(start)} does not fit in {list(outer)}")


def _reshape(op: ops.Reshape, shape: Shape | None, x: Tensor) -> Result:
    shape = _given(shape)
    _require(prod(shape) == x.size, f"{list(x.shape)} and {list(shape)} differ in their number of elements")
    return Result(shape, (x.dtype,))


def _transpose(op: ops.Transpose, _: Shape | None, x: Tensor) -> Result:
    _require(sorted(op.axes) == list(range(len(x.shape))), f"{op.axes} is not an order of {len(x.shape)} axes")
    return Result(tuple(x.shape[axis] for axis in op.axes), (x.dtype,))


def _concat(op: ops.Concat, _: Shape | None, first: Tensor, *others: Tensor) -> Result:
    _require(0 <= op.axis < len(first.shape), f"{format_type(first)} has no axis {op.axis}")
    before, after = first.shape[: op.axis], first.shape[op.axis + 1 :]
    for other in others:
        _operand(other, [first.dtype], len(first.shape))
        joins = other.shape == (*before, other.shape[op.axis], *after)
        _require(joins, f"{list(first.shape)} and {list(other.shape)} cannot be joined along axis {op.axis}")
    return Result((*before, sum(piece.shape[op.axis] for piece in (first, *others)), *after), (first.dtype,))


def _slice(op: ops.Slice, shape: Shape | None, x: Tensor) -> Result:
    shape = _given(shape, len(x.shape))
    _box(op.start, shape, x.shape)
    return Result(shape, (x.dtype,))


def _pad(op: ops.Pad, shape: Shape | None, x: Tensor) -> Result:
    shape = _given(shape, len(x.shape))
    _box(op.start, x.shape, shape)
    return Result(shape, (x.dtype,))


def _tile(op: ops.Tile, shape: Shape | None, x: Tensor) -> Result:
    shape = _given(shape, len(x.shape))
    _require(not np.mod(shape, x.shape).any(), f"{list(shape)} is not a multiple of {list(x.shape)}")
    return Result(shape, (x.dtype,))


RULES: dict[type[ops.Op], Callable[..., Result]] = {
    ops.MatMul: _product,
    ops.Conv: _product,
    ops.Depthwise: _product,
    ops.MaxPool: _max_pool,
    ops.AvgPool: _avg_pool,
    ops.Scale: _scale,
    ops.Clamp: _clamp,
    ops.LeakyRelu: _leaky_relu,
    ops.Function: _function,
    ops.Add: _binary,
    ops.Mul: _binary,
    ops.Rescale: _rescale,
    ops.Reshape: _reshape,
    ops.Transpose: _transpose,
    ops.Concat: _concat,
    ops.Slice: _slice,
    ops.Pad: _pad,
    ops.Tile: _tile,
}
