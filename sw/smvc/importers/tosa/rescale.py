"""RESCALE. An unsigned tensor has the signed type of its width, whose bits are to be read as unsigned."""

import numpy as np

from smvc.importers.tosa import wide
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.ir import ops
from smvc.ir.graph import Tensor


def rescale(c: TosaComposer, call: Call) -> Tensor:
    _check(call)
    x, unsigned_in, unsigned_out = call.operands[0], call["input_unsigned"], call["output_unsigned"]
    scale = _scale(c, call)
    input_zero, output_zero = _zero(call, 3, "input_zp", unsigned_in), _zero(call, 4, "output_zp", unsigned_out)

    # Flipping its top bit makes an unsigned value signed, and lower by half its range. uint16 without a zero point
    # has none that could make up for that, and passes through int32.
    if unsigned_in and x.dtype == np.int16 and not input_zero:
        x = wide.low_bits(c, x, 16)
    elif unsigned_in:
        x, input_zero = _flip_top_bit(c, x), input_zero + np.iinfo(x.dtype).min
    through_int32 = unsigned_out and call.dtype == np.int16 and not output_zero
    if unsigned_out and not through_int32:
        output_zero += np.iinfo(call.dtype).min

    if x.dtype == np.int64:
        low, high = wide.split(c, x)
        return c.step(ops.WideRescale(output_zero=output_zero), low, *scale, high, dtype=call.dtype)
    op = ops.Rescale(input_zero, output_zero, call["rounding_mode"] == "DOUBLE_ROUND")
    if call.dtype == np.int32 and scale[0].size == 1:
        return _to_int32(c, op, x, scale)
    if through_int32:
        clipped = c.step(ops.Clamp(0, 0xFFFF), c.step(op, x, *scale, dtype=np.int32))
        return c.step(ops.Cast(), clipped, dtype=np.int16)
    y = c.step(op, x, *scale, dtype=call.dtype)
    return _flip_top_bit(c, y) if unsigned_out else y


def _check(call: Call) -> None:
    call.require_shape(call.shape_of(0))
    source, multiplier, result = (
        call.operator.inputs[0].type,
        call.operator.inputs[1].type,
        call.operator.outputs[0].type,
    )
    rounding = call.choice("rounding_mode", "SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND")
    call.require(not call["scale32"] or source != "int48", "scale32 must be false for an int48 input")
    call.require(call["scale32"] or rounding != "DOUBLE_ROUND", "DOUBLE_ROUND needs scale32")
    wanted = "int32" if call["scale32"] else "int16"
    call.require(multiplier == wanted, f"with this scale32, the multiplier must be {wanted}, not {multiplier}")
    call.require(not (call["input_unsigned"] and call["output_unsigned"]), "input and output cannot both be unsigned")
    if call["input_unsigned"] or call["output_unsigned"]:
        narrow = {source, result} <= {"int8", "int16"}
        call.require(narrow, f"with an unsigned side, both must be int8 or int16, not {source} and {result}")
    call.require(call.shape or not call["per_channel"], "per_channel needs a rank of at least 1")


def _scale(c: TosaComposer, call: Call) -> tuple[Tensor, Tensor]:
    count = call.shape[-1] if call["per_channel"] else 1
    multiplier, shift = call.constant(1, "the multiplier", count), call.constant(2, "the shift", count)
    call.require(multiplier.min() >= 0, "a multiplier must not be negative")
    call.require(shift.min() >= 2 and shift.max() <= 62, "a shift must lie between 2 and 62")
    return c.literal(multiplier, np.int32), c.literal(shift, np.int32)


def _zero(call: Call, place: int, what: str, unsigned: bool) -> int:
    if not unsigned:
        return call.zero_point(place, what)
    stored = call.constant(place, what, 1)
    zero = stored.view(f"u{stored.itemsize}").item()
    call.require(stored.dtype == np.int8 or zero in (0, 32768), f"{what} must be 0 or 32768 for uint16, not {zero}")
    return zero


def _flip_top_bit(c: TosaComposer, x: Tensor) -> Tensor:
    return c.step(ops.Xor(), x, c.scalar(np.iinfo(x.dtype).min, x), dtype=x.dtype)


def _to_int32(c: TosaComposer, op: ops.Rescale, x: Tensor, scale: tuple[Tensor, Tensor]) -> Tensor:
    """Converters may take an int8 addend to int32 in two rescales. One table does both, and fuses with the sum."""
    if x.dtype == np.int8:
        source, values = x, c.literal(np.arange(-128, 128), np.int8)
    elif x in c.byte_functions:
        source, values = c.byte_functions[x]
    else:
        return c.step(op, x, *scale, dtype=np.int32)
    table = c.step(op, values, *scale, dtype=np.int32)
    y = c.step(op, x, *scale, dtype=np.int32) if x is source else c.step(ops.Table(), source, table)
    c.byte_functions[y] = source, table
    return y
