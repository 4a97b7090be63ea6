"""The rules of the operators that compute each element from the elements at the same place."""

from math import copysign, isfinite

import numpy as np

from smv.table import TABLE_BYTES
from smvc.functions import true_function
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.rules.checks import Asked, Result, Rules, constant, holds, operand, require, zero_point
from smvc.ir.text import format_type
from smvc.ir.types import BOOL, FLOAT16, FLOAT32, FLOATS, INT8, INT16, INT32, INTEGERS, NUMBERS, Shape


def _kin(x: Tensor, allowed: tuple[np.dtype, ...] = NUMBERS) -> tuple[np.dtype, ...]:
    """The types that mix with that of `x`, which comes first."""
    operand(x, allowed)
    return x.dtype, *(dtype for dtype in allowed if dtype.kind == x.dtype.kind and dtype != x.dtype)


def _broadcast(a: Tensor, b: Tensor) -> Shape:
    fits = len(a.shape) == len(b.shape) and all(m == n or 1 in (m, n) for m, n in zip(a.shape, b.shape, strict=True))
    require(fits, f"{a.name} is {format_type(a)}, but {b.name} is {format_type(b)}")
    return tuple(map(max, a.shape, b.shape))


def _scale(op: ops.Scale, _: Asked, x: Tensor, scale: Tensor, offset: Tensor) -> Result:
    constant(scale, FLOAT32, x.shape[-1])
    constant(offset, FLOAT32, x.shape[-1])
    return Result(x.shape, _kin(x, FLOATS))


def _batch_norm(op: ops.BatchNorm, _: Asked, x: Tensor, mean: Tensor, v: Tensor, gamma: Tensor, beta: Tensor) -> Result:
    for tensor in mean, v, gamma, beta:
        fits = tensor.size == x.shape[-1] and tensor.dtype in FLOATS
        require(fits, f"{tensor.name} is {format_type(tensor)}, but must hold {x.shape[-1]} floats")
    return Result(x.shape, _kin(x, FLOATS))


def _clamp(op: ops.Clamp, _: Asked, x: Tensor) -> Result:
    dtypes, numbers = _kin(x), not np.isnan([op.low, op.high]).any()
    representable = numbers and holds(x.dtype, op.low, op.high)
    require(representable, f"the limits {op.low} and {op.high} must be values of {x.dtype}")
    in_order = (op.low, copysign(1, op.low)) <= (op.high, copysign(1, op.high))
    require(in_order, f"the lower limit {op.low} is above the upper limit {op.high}")
    return Result(x.shape, dtypes)


def _leaky_relu(op: ops.LeakyRelu, _: Asked, x: Tensor) -> Result:
    require(isfinite(op.slope), f"the slope {op.slope} must be finite")
    return Result(x.shape, _kin(x, FLOATS))


def _function(op: ops.Function, _: Asked, x: Tensor) -> Result:
    true_function(op)
    return Result(x.shape, _kin(x, FLOATS))


def _tabulated(op: ops.Tabulated, _: Asked, x: Tensor) -> Result:
    require(len(op.table) == TABLE_BYTES, f"its table has {len(op.table)} bytes, not {TABLE_BYTES}")
    return Result(x.shape, _kin(x, FLOATS))


def _unit(op: ops.UnaryUnit | ops.BinaryUnit, _: Asked, x: Tensor, *others: Tensor) -> Result:
    count = 1 + len(others)
    require(count == op.slot.inputs == 1 + isinstance(op, ops.Binary), f"{op.slot.name} cannot take {count} inputs")
    operand(x, FLOATS)
    return _pair(x, others[0] if others else x, (x.dtype,))


def _table(op: ops.Table, _: Asked, x: Tensor, entries: Tensor) -> Result:
    operand(x, [INT8, INT16])
    if x.dtype == INT16:
        constant(entries, INT16, 513)
        return Result(x.shape, (INT32,))
    operand(entries, INTEGERS)
    constant(entries, entries.dtype, 256)
    return Result(x.shape, (entries.dtype,))


def _abs(op: ops.Abs, _: Asked, x: Tensor) -> Result:
    return Result(x.shape, _kin(x))


def _whole(op: ops.Floor | ops.Ceil, _: Asked, x: Tensor) -> Result:
    operand(x, FLOATS)
    return Result(x.shape, (x.dtype,))


def _leading_zeros(op: ops.LeadingZeros, _: Asked, x: Tensor) -> Result:
    operand(x, [INT32])
    return Result(x.shape, _kin(x))


def _cast(op: ops.Cast, _: Asked, x: Tensor) -> Result:
    operand(x, (*NUMBERS, BOOL))
    if x.dtype == BOOL:
        return Result(x.shape, INTEGERS)
    return Result(x.shape, _kin(x) + {FLOAT16: INTEGERS, FLOAT32: ()}.get(x.dtype, (FLOAT16,)))


def _pair(a: Tensor, b: Tensor, allowed: tuple[np.dtype, ...] = NUMBERS) -> Result:
    dtypes = _kin(a, allowed)
    operand(b, dtypes)
    return Result(_broadcast(a, b), dtypes)


def _arithmetic(op: ops.Binary, _: Asked, a: Tensor, b: Tensor) -> Result:
    return _pair(a, b)


def _mul(op: ops.Mul, _: Asked, a: Tensor, b: Tensor) -> Result:
    require(0 <= op.shift <= 63, f"the shift {op.shift} lies outside 0 to 63")
    return _pair(a, b, INTEGERS if op.shift else NUMBERS)


def _integer(op: ops.Binary, _: Asked, a: Tensor, b: Tensor) -> Result:
    return _pair(a, b, INTEGERS)


def _bitwise(op: ops.Binary, _: Asked, a: Tensor, b: Tensor) -> Result:
    return _pair(a, b, (*INTEGERS, BOOL))


def _extreme(op: ops.Binary, _: Asked, a: Tensor, b: Tensor) -> Result:
    operand(a, NUMBERS)
    return _pair(a, b, (a.dtype,))


def _compare(op: ops.Compare, _: Asked, a: Tensor, b: Tensor) -> Result:
    return Result(_pair(a, b).shape, (BOOL,))


def _keep(op: ops.Keep, _: Asked, x: Tensor, condition: Tensor) -> Result:
    operand(condition, [BOOL])
    return Result(_broadcast(x, condition), _kin(x))


def _rescale(op: ops.Rescale, _: Asked, x: Tensor, multiplier: Tensor, shift: Tensor) -> Result:
    operand(x, INTEGERS)
    zero_point("input_zero", op.input_zero, x.dtype)
    zero_point("output_zero", op.output_zero, INT8)
    require(constant(multiplier, INT32, 1, x.shape[-1]).min() >= 0, "a multiplier is negative")
    shifts = constant(shift, INT32, 1, x.shape[-1])
    require(shifts.min() >= 2 and shifts.max() <= 62, "a shift lies outside 2 to 62")
    return Result(x.shape, (INT8,) if op.output_zero else INTEGERS)


def _wide_rescale(
    op: ops.WideRescale, asked: Asked, low: Tensor, multiplier: Tensor, shift: Tensor, high: Tensor
) -> Result:
    operand(low, [INT32])
    operand(high, [INT32])
    require(low.shape == high.shape, f"{low.name} is {format_type(low)}, but {high.name} is {format_type(high)}")
    require(not op.double_round, "a 48-bit value is rounded once")
    require(constant(multiplier, INT32, 1, low.shape[-1]).max() < 1 << 15, "a multiplier is 2**15 or more")
    return _rescale(op, asked, low, multiplier, shift)


RULES: Rules = {
    ops.Scale: _scale,
    ops.BatchNorm: _batch_norm,
    ops.Clamp: _clamp,
    ops.LeakyRelu: _leaky_relu,
    ops.Function: _function,
    ops.Tabulated: _tabulated,
    ops.UnaryUnit: _unit,
    ops.BinaryUnit: _unit,
    ops.Table: _table,
    ops.Abs: _abs,
    ops.Floor: _whole,
    ops.Ceil: _whole,
    ops.LeadingZeros: _leading_zeros,
    ops.Cast: _cast,
    ops.Add: _arithmetic,
    ops.Sub: _arithmetic,
    ops.Mul: _mul,
    ops.Divide: _integer,
    ops.Maximum: _extreme,
    ops.Minimum: _extreme,
    ops.Compare: _compare,
    ops.And: _bitwise,
    ops.Or: _bitwise,
    ops.Xor: _bitwise,
    ops.ShiftLeft: _integer,
    ops.ShiftRight: _integer,
    ops.Keep: _keep,
    ops.Rescale: _rescale,
    ops.WideRescale: _wide_rescale,
}
