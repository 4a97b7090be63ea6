"""Operators that compute each element from the elements at the same place."""

import numpy as np

from smvc.functions import true_function
from smvc.golden.floats import flushed, from_rank, rounded, to_rank
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.tables import function_table, look_up


def scale(op: ops.Scale, out: Tensor, x: np.ndarray, factor: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return rounded(flushed(_times(x, factor) + flushed(offset)), out.dtype)


def leaky_relu(op: ops.LeakyRelu, out: Tensor, x: np.ndarray) -> np.ndarray:
    return rounded(np.where(np.signbit(x), _times(x, np.array(op.slope)), x), out.dtype)


def clamp(op: ops.Clamp, out: Tensor, x: np.ndarray) -> np.ndarray:
    low, high = to_rank(np.array([op.low, op.high], x.dtype))
    return from_rank(np.clip(to_rank(x), low, high), out.dtype, nan=np.isnan(x))


def function(op: ops.Function, out: Tensor, x: np.ndarray) -> np.ndarray:
    if x.dtype == np.float16:
        return look_up(function_table(op), x)
    return rounded(true_function(op)(x), out.dtype)


def add(op: ops.Add, out: Tensor, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _binary(np.add, a, b)


def mul(op: ops.Mul, out: Tensor, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _binary(np.multiply, a, b)


def rescale(op: ops.Rescale, out: Tensor, x: np.ndarray, multiplier: np.ndarray, shift: np.ndarray) -> np.ndarray:
    value, shift = x.astype(np.int64) - op.input_zero, shift.astype(np.int64)
    rounding = 1 << (shift - 1)
    if op.double_round:
        rounding = rounding + (shift > 31) * np.where(value >= 0, 1 << 30, -1 << 30)
    wrapped = (((value * multiplier + rounding) >> shift) + op.output_zero).astype(np.int32)
    limits = np.iinfo(out.dtype)
    return np.clip(wrapped, limits.min, limits.max).astype(out.dtype)


def _times(x: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return flushed(flushed(x) * flushed(factor))


def _binary(ufunc: np.ufunc, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return rounded(ufunc(a, b, dtype=np.float32), a.dtype) if a.dtype.kind == "f" else ufunc(a, b)
