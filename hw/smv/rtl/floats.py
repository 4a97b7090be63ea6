"""Floating-point steps that the vector lanes share.

Inside a lane every float is a float32, with subnormals taken as zero and `NAN` as the only NaN. float16 values,
subnormal ones too, are all normal there.
"""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import data

from smv.rtl.pipeline import Pipeline
from smv.rtl.streams import wire

SINGLE = data.StructLayout({"fraction": 23, "exponent": 8, "sign": 1})
HALF = data.StructLayout({"fraction": 10, "exponent": 5, "sign": 1})
BIAS = 127
ONE, INFINITY, NAN = 0x3F800000, 0x7F800000, 0x7FC00000
ROUNDING_BITS = 26  # a float32 significand, a guard bit and a sticky bit
_HALF_REBIAS = BIAS - 15
_HALF_OVERFLOW = 0x477FF000  # 65520, halfway between the largest float16 and 2**16


def is_float(element_type: Value) -> Value:
    return element_type[2]


def size_log2(element_type: Value) -> Value:
    return element_type[:2]


def is_nan(single: Value) -> Value:
    return single[22:31].all()


def order_key(value: Value, floating: Any) -> Value:
    """Compares as a signed integer in the order of the values: -0 is below +0, and NaN above all."""
    return Mux(floating & value[31], value ^ 0x7FFFFFFF, value)[:32].as_signed()


def significand(single: data.View) -> Value:
    return Mux(single.exponent != 0, Cat(single.fraction, 1), 0)


def normalise(m: Module, name: str, value: Value, exponent: Value, steps: Sequence[int]) -> tuple[Value, Value]:
    """Shift out leading zeros by each of `steps` (falling powers of two), and lower the exponent to match.

    Bits that cannot reach the top `ROUNDING_BITS` even after all smaller steps are folded into a sticky lowest bit.
    """
    taken = []
    for step in steps:
        empty = wire(m, f"{name}_empty{step}", value[-step:] == 0)
        value = Mux(empty, Cat(Const(0, step), value[:-step]), value)
        if (spare := len(value) - ROUNDING_BITS - (step - 1)) > 0:
            value = Cat(value[: spare + 1].any(), value[spare + 1 :])
        value = wire(m, f"{name}_by{step}", value)
        taken.append(empty)
    return value, (exponent - Cat(reversed(taken)) * steps[-1])[:10].as_signed()


def round_to_single(m: Module, name: str, p: Any, *, to_odd: Any = 0) -> Value:
    """Round `p.mantissa`, whose top bit has the biased `p.exponent` and is clear only for zero, to nearest even.

    `p.nan` and `p.infinite` override the number, and `p.sign` is the sign.
    """
    mantissa, exponent = Cat(Const(0, ROUNDING_BITS - len(p.mantissa)), p.mantissa), p.exponent
    sticky, guard, fraction = mantissa[0], mantissa[1], mantissa[2:-1]
    # Just below the normal range, only a fraction of all ones rounds up into it.
    up = Mux(to_odd, 0, guard & (sticky | fraction[0])) | (exponent == 0)
    rounded = wire(m, f"{name}_rounded", Cat(fraction | to_odd & (guard | sticky), exponent[:8]) + up, 31)
    zero = ~mantissa[-1] | (exponent < 0) | (exponent == 0) & ~fraction.all()
    magnitude = Mux(p.infinite | ~zero & (exponent >= 255), INFINITY, Mux(zero, 0, rounded))
    return Mux(p.nan, NAN, Cat(magnitude[:31], p.sign))


def normalise_and_round(m: Module, name: str, p: Pipeline, *, to_odd: Any = 0) -> None:
    """Stages that take the values named in `round_to_single`, with any leading zeros, to `p.single`."""
    steps = [1 << n for n in reversed(range((len(p.mantissa) - 1).bit_length()))]
    for group in [*(steps[n : n + 2] for n in range(0, len(steps) - 3, 2)), steps[-3:]]:
        mantissa, exponent = normalise(m, name, p.mantissa, p.exponent, group)
        p.step(mantissa=mantissa, exponent=exponent)
    p.step(single=round_to_single(m, name, p, to_odd=to_odd))


def round_to_half(m: Module, name: str, single: Value) -> Value:
    """The nearest float16, ties to even, still as a float32."""
    exponent, magnitude = single[23:31], single[:31]
    least = _HALF_REBIAS - 9  # exponent of the least subnormal
    dropped = wire(m, f"{name}_dropped", Cat(Const(-1, 13), *(exponent <= _HALF_REBIAS - n for n in range(10))))
    odd = wire(m, f"{name}_odd", (magnitude[:24] & Cat(1, dropped) & ~Cat(dropped, 0)).any())
    # One addition: `odd` is the carry into the lowest bit.
    rounded = (Cat(1, magnitude) + Cat(odd, dropped[1:]))[1:32] & ~Cat(dropped, Const(0, 8))
    tiny = Mux((exponent == least - 1) & single[:23].any(), least << 23, 0)
    finite = Mux(exponent < least, tiny, rounded)
    return Cat(Mux(magnitude >= _HALF_OVERFLOW, Mux(is_nan(single), NAN, INFINITY), finite)[:31], single[31])


def half_to_single(m: Module, name: str, bits: Value) -> Value:
    half = data.View(HALF, bits)
    normal = half.exponent != 0
    start = Mux(normal, half.exponent, 1) + _HALF_REBIAS
    mantissa, exponent = normalise(m, name, Cat(half.fraction, normal), start, (8, 4, 2, 1))
    finite = Mux(mantissa[-1], Cat(Const(0, 13), mantissa[:-1], exponent[:8]), 0)
    special = half.exponent.all()
    return Mux(special & half.fraction.any(), NAN, Cat(Mux(special, INFINITY, finite)[:31], half.sign))


def single_to_half(bits: Value) -> Value:
    """The float16 encoding of a value that has one."""
    single = data.View(SINGLE, bits)
    fraction, exponent = single.fraction[13:], single.exponent
    subnormal = (Cat(fraction[1:], exponent != 0) >> (_HALF_REBIAS - exponent)[:4])[:10]
    finite = Mux(exponent > _HALF_REBIAS, Cat(fraction, (exponent - _HALF_REBIAS)[:5]), subnormal)
    return Cat(Mux(exponent.all(), Cat(fraction, Const(-1, 5)), finite), single.sign)


def widen(m: Module, name: str, elements: Value, lane: int, element_type: Value, zero: Any, floats: bool) -> Value:
    """One lane's element of a packed row, as an int32 or a float32."""
    byte, short, word = (elements.word_select(lane, width) for width in (8, 16, 32))
    value = Mux(element_type[1], word.as_signed(), Mux(element_type[0], short.as_signed(), byte.as_signed() - zero))[
        :32
    ]
    if not floats:
        return value
    single = Mux(word[:31] > INFINITY, NAN, Cat(Mux(word[23:31].any(), word[:31], 0), word[31]))
    return Mux(is_float(element_type), Mux(element_type[1], single, half_to_single(m, name, short)), value)
