"""Operators that compute each element from the elements at the same place.

Each gets its operands widened to float32 or int64, and its result is rounded or wrapped to the output's type.
"""

from collections.abc import Callable

import numpy as np

from smvc.golden.floats import flushed, from_rank, rounded, to_rank
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.tables import function_table, look_up

Operator = Callable[..., np.ndarray]  # takes the operator, the output tensor and an array for each input


def _in_lanes(operator: Operator) -> Operator:
    def compute(op: ops.Op, out: Tensor, *arrays: np.ndarray) -> np.ndarray:
        result = operator(op, out, *(flushed(x) if x.dtype.kind == "f" else x.astype(np.int64) for x in arrays))
        return rounded(flushed(result), out.dtype) if out.dtype.kind == "f" else result.astype(out.dtype)

    return compute


def _plain(function: Callable[..., np.ndarray]) -> Operator:
    return lambda op, out, *arrays: function(*arrays)


def _scale(x: np.ndarray, factor: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return flushed(x * factor) + offset


def _leaky_relu(op: ops.LeakyRelu, out: Tensor, x: np.ndarray) -> np.ndarray:
    return np.where(np.signbit(x), x * flushed(np.array(op.slope)), x)


def _clamp(op: ops.Clamp, out: Tensor, x: np.ndarray) -> np.ndarray:
    low, high = to_rank(np.array([op.low, op.high], x.dtype))
    return from_rank(np.clip(to_rank(x), low, high), x.dtype, nan=np.isnan(x))


def _extreme(op: ops.Maximum | ops.Minimum, out: Tensor, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    choose = np.maximum if isinstance(op, ops.Maximum) else np.minimum
    return from_rank(choose(to_rank(a), to_rank(b)), a.dtype, nan=np.isnan(a) | np.isnan(b))


def _function(op: ops.Function, out: Tensor, x: np.ndarray) -> np.ndarray:
    return look_up(function_table(op), x, out.dtype)


def _table(x: np.ndarray, entries: np.ndarray) -> np.ndarray:
    if len(entries) == 256:
        return entries[x + 128]
    index, fraction = np.divmod(x + 32768, 128)
    return entries[index] * (128 - fraction) + entries[index + 1] * fraction


def _leading_zeros(x: np.ndarray) -> np.ndarray:
    return 32 - np.frexp(x.astype(np.uint32))[1]


def _cast(op: ops.Cast, out: Tensor, x: np.ndarray) -> np.ndarray:
    if x.dtype.kind == "f" and out.dtype.kind == "i":
        return _saturated(np.rint(np.where(np.isnan(x), np.inf, x.astype(np.float64))), out.dtype)
    return x


def _mul(op: ops.Mul, out: Tensor, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _shift_rounding(a * b, op.shift) if op.shift else a * b


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    magnitude = np.where(b == 0, -1, np.abs(a) // np.maximum(np.abs(b), 1))
    return np.where((a < 0) != (b < 0), -magnitude, magnitude)


def _compare(op: ops.Compare, out: Tensor, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (op.less & (a < b)) | (op.equal & (a == b)) | (op.greater & (a > b))


def _shift_right(op: ops.ShiftRight, out: Tensor, x: np.ndarray, count: np.ndarray) -> np.ndarray:
    x = x & 0xFFFFFFFF if op.logical else x
    return _shift_rounding(x, count & 31) if op.round else x >> (count & 31)


def _keep(op: ops.Keep, out: Tensor, x: np.ndarray, condition: np.ndarray) -> np.ndarray:
    return np.where(condition == op.when, x, x.dtype.type(-0.0))


def _rescale(op: ops.Rescale, out: Tensor, x: np.ndarray, multiplier: np.ndarray, shift: np.ndarray) -> np.ndarray:
    value, rounding = x - op.input_zero, 1 << (shift - 1)
    if op.double_round:
        rounding = rounding + (shift > 31) * np.where(value >= 0, 1 << 30, -1 << 30)
    return _saturated((((value * multiplier + rounding) >> shift) + op.output_zero).astype(np.int32), out.dtype)


def _wide_rescale(
    op: ops.WideRescale, out: Tensor, low: np.ndarray, multiplier: np.ndarray, shift: np.ndarray, high: np.ndarray
) -> np.ndarray:
    return _rescale(op, out, (high << 48 >> 16) | (low & 0xFFFFFFFF), multiplier, shift)


def _shift_rounding(x: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """Adds the last bit that is shifted out. Adding a half first could overflow."""
    return (x >> count) + ((x << 1 >> count) & 1)


def _saturated(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max)


_WIDENED: dict[type[ops.Op], Operator] = {
    ops.Scale: _plain(_scale),
    ops.Clamp: _clamp,
    ops.LeakyRelu: _leaky_relu,
    ops.Table: _plain(_table),
    ops.Abs: _plain(np.abs),
    ops.Floor: _plain(np.floor),
    ops.Ceil: _plain(np.ceil),
    ops.LeadingZeros: _plain(_leading_zeros),
    ops.Cast: _cast,
    ops.Add: _plain(np.add),
    ops.Sub: _plain(np.subtract),
    ops.Mul: _mul,
    ops.Divide: _plain(_divide),
    ops.Maximum: _extreme,
    ops.Minimum: _extreme,
    ops.Compare: _compare,
    ops.And: _plain(np.bitwise_and),
    ops.Or: _plain(np.bitwise_or),
    ops.Xor: _plain(np.bitwise_xor),
    ops.ShiftLeft: _plain(lambda x, count: x << (count & 31)),
    ops.ShiftRight: _shift_right,
    ops.Keep: _keep,
    ops.Rescale: _rescale,
    ops.WideRescale: _wide_rescale,
}
# A float16 is looked up by its bits, which is quicker than widening it.
OPERATORS = {kind: _in_lanes(operator) for kind, operator in _WIDENED.items()} | {ops.Function: _function}
