"""Operators that compute each element from the elements at the same place."""

from math import copysign, isnan

import numpy as np

from smvc.errors import InputError
from smvc.importers import compose
from smvc.importers.tosa import wide
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.importers.tosa.reader import Declaration, decode
from smvc.ir import ops
from smvc.ir.graph import Tensor


def unary(op: ops.Op, c: TosaComposer, call: Call) -> Tensor:
    return c.step(op, _operand(call), dtype=call.dtype)


def binary(op: ops.Op, c: TosaComposer, call: Call) -> Tensor:
    call.require_broadcast(2)
    return c.step(op, *call.operands[:2], dtype=call.dtype)


def identity(c: TosaComposer, call: Call) -> Tensor:
    return _operand(call)


def invert(c: TosaComposer, call: Call) -> Tensor:
    x = _operand(call)
    return c.step(ops.Xor(), x, c.scalar(-1, x), dtype=x.dtype)


def negate(c: TosaComposer, call: Call) -> Tensor:
    x, zeros = _operand(call), call.zero_point(1, "input1_zp") + call.zero_point(2, "output_zp")
    if x.dtype.kind == "f":
        return c.step(ops.Mul(), x, c.scalar(-1, x))
    negated = c.step(ops.Sub(), c.scalar(zeros, x, np.int32), x, dtype=np.int32)
    return negated if x.dtype == np.int32 else compose.saturate(c, negated, x.dtype)


def clamp(c: TosaComposer, call: Call) -> Tensor:
    x, kind = _operand(call), call.operator.inputs[0].type
    low, high = (
        decode(Declaration(f"{call.operator}: {it}", (), kind, call[it])).item() for it in ("min_val", "max_val")
    )
    call.require(not isnan(low) and not isnan(high), "min_val and max_val must not be NaN")
    call.require(low <= high, f"max_val {high} must not be less than min_val {low}")
    low, high = sorted((low, high), key=lambda limit: (limit, copysign(1, limit)))  # the IR has -0 below +0
    source = c.reshaped.get(x, x)  # before the reshape that ends a fully connected layer, the clamp fuses with it
    if call.ignores_nan():
        source = compose.replace_nan(c, source, low)
    return c.reshape(c.step(ops.Clamp(low, high), source), *x.shape)


def cast(c: TosaComposer, call: Call) -> Tensor:
    x = _operand(call)
    if call.operator.attributes.get("input_unsigned"):
        raise InputError(f"{call.operator}: input_unsigned, from TOSA 1.1, is not supported")
    if call.dtype == np.bool_:
        return c.step(ops.Compare(less=True, greater=True), x, c.scalar(0, x))
    if {x.dtype.name, call.dtype.name} == {"int8", "float32"}:
        x = c.step(ops.Cast(), x, dtype=np.float16)
    return c.step(ops.Cast(), x, dtype=call.dtype)


def table(c: TosaComposer, call: Call) -> Tensor:
    x = _operand(call)
    call.constant(1, "the table", 256 if x.dtype == np.int8 else 513)
    return c.step(ops.Table(), x, call.operands[1])


def mul(c: TosaComposer, call: Call) -> Tensor:
    shift = call.constant(2, "shift", 1).item()
    call.require(0 <= shift <= 63, f"shift {shift} must lie between 0 and 63")
    call.require(
        shift == 0 or call.operands[0].dtype == np.int32, f"shift must be 0 for any type but int32, not {shift}"
    )
    return binary(ops.Mul(shift=shift), c, call)


def arithmetic_right_shift(c: TosaComposer, call: Call) -> Tensor:
    return binary(ops.ShiftRight(round=call["round"]), c, call)


def logical_right_shift(c: TosaComposer, call: Call) -> Tensor:
    call.require_broadcast(2)
    x, amount = call.operands
    if x.dtype != np.int32:
        x = wide.low_bits(c, x, 8 * x.dtype.itemsize)
    return c.step(ops.ShiftRight(logical=True), x, amount, dtype=call.dtype)


def extreme(op: ops.Op, c: TosaComposer, call: Call) -> Tensor:
    call.require_broadcast(2)
    a, b = call.operands
    if call.ignores_nan():
        a, b = compose.select(c, compose.is_number(c, a), a, b), compose.select(c, compose.is_number(c, b), b, a)
    return c.step(op, a, b)


def select(c: TosaComposer, call: Call) -> Tensor:
    call.require_broadcast(3)
    return compose.select(c, *call.operands)


def _operand(call: Call) -> Tensor:
    call.require_shape(call.shape_of(0))
    return call.operands[0]
