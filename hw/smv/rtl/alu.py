"""The vector lane's comparisons, bit operations, roundings and division."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import Config
from smv.isa import Operation
from smv.rtl import floats
from smv.rtl.pipeline import Pipeline
from smv.rtl.scaler import LANE_VALUE
from smv.rtl.streams import storage, wire

DIVIDE_CYCLES = 34  # values to divide must be this far apart
_SIGN = 1 << 31


def _leading_zeros(m: Module, value: Value) -> Value:
    """Of a power-of-two number of bits; its top bit says that all are zero."""
    if len(value) == 1:
        return ~value
    low, high = (_leading_zeros(m, half) for half in (value[: len(value) // 2], value[len(value) // 2 :]))
    return wire(m, "zeros", Cat(Mux(high[-1], low[:-1], high[:-1]), high[-1] & ~low[-1], high[-1] & low[-1]))


class Alu(wiring.Component):
    """One value per cycle in 2 cycles, but for DIVIDE, which finds one bit per cycle. The output is not registered."""

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {"settings": In(isa.SPECIAL), "floating": In(1), "y": In(32), "i": In(LANE_VALUE), "o": Out(LANE_VALUE)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, operation = Module(), self.settings.operation
        floating = self.floating if self._config.float16 else Const(0)
        p = Pipeline(m, "alu", self.i.valid)
        p.step(x=self.i.value, y=self.y)
        x, y = p.x, p.y
        divided, quotient = self._divide(m, p.valid & (operation == Operation.DIVIDE), x, y)

        zeros, nans = floating & (Cat(x[:31], y[:31]) == 0), Cat(floats.is_nan(x), floats.is_nan(y))
        arithmetic = x[31] & (operation != Operation.SHIFT_RIGHT_LOGICAL)
        p.step(
            below=floats.order_key(x, floating) < floats.order_key(y, floating),
            same=(x == y) | zeros,
            nans=Mux(floating, nans, 0),
            left=(x << y[:5])[:32],
            right=(Cat(0, x, arithmetic).as_signed() >> y[:5])[:33],
            zeros=_leading_zeros(m, x),
            **({"fraction": self._fraction_mask(x)} if self._config.float16 else {}),
        )
        x, y, nothing = p.x, p.y, Mux(floating, _SIGN, 0)
        order = Cat(p.below & ~p.same, p.same, ~p.below & ~p.same)
        results = {
            Operation.COMPARE: (order & self.settings.outcomes).any() & ~p.nans.any(),
            Operation.MAXIMUM: Mux(p.below, y, x),
            Operation.MINIMUM: Mux(p.nans[0] | p.below & ~p.nans[1], x, y),
            Operation.AND: x & y,
            Operation.OR: x | y,
            Operation.XOR: x ^ y,
            Operation.SHIFT_LEFT: p.left,
            Operation.SHIFT_RIGHT: p.right[1:],
            Operation.SHIFT_RIGHT_LOGICAL: p.right[1:],
            Operation.SHIFT_RIGHT_ROUNDED: p.right[1:] + p.right[0],
            Operation.KEEP: Mux(y[0], x, nothing),
            Operation.DROP: Mux(y[0], nothing, x),
            Operation.ABS: Mux(floating, x[:31], abs(x.as_signed())),
            Operation.LEADING_ZEROS: p.zeros,
            Operation.DIVIDE: quotient,
        }
        if self._config.float16:
            whole = wire(m, "whole", self._round(x, p.fraction, x[31] ^ (operation == Operation.CEIL)))
            integer = Mux(x[23:31].all(), Mux(x[31], _SIGN, _SIGN - 1), Cat(x[:22], (~x[22]).replicate(10)))
            results |= {Operation.FLOOR: whole, Operation.CEIL: whole, Operation.TO_INTEGER: integer}
        m.d.comb += self.o.valid.eq(Mux(operation == Operation.DIVIDE, divided, p.valid))
        with m.Switch(operation):
            for code, result in results.items():
                with m.Case(code):
                    m.d.comb += self.o.value.eq(result)
        return m

    @staticmethod
    def _fraction_mask(x: Value) -> Value:
        """The bits of a float32 of 1 or more that lie below the binary point."""
        above_one = (x[23:31] - floats.BIAS)[:8]
        return Mux(above_one[5:].any(), 0, Const((1 << 23) - 1) >> above_one[:5])

    @staticmethod
    def _round(x: Value, fraction: Value, away_from_zero: Value) -> Value:
        exponent, magnitude = x[23:31], x[:31]
        large = (magnitude + Mux(away_from_zero, fraction, 0))[:31] & ~Cat(fraction, Const(0, 8))
        small = Mux(away_from_zero & (exponent != 0), floats.ONE, 0)
        return Cat(Mux(exponent < floats.BIAS, small, large)[:31], x[31])

    @staticmethod
    def _divide(m: Module, start: Value, x: Value, y: Value) -> tuple[Value, Value]:
        """Long division of the magnitudes. The dividend shifts out of `quotient` as the result shifts in."""
        quotient, remainder, divisor = (storage(32, name) for name in ("quotient", "remainder", "divisor"))
        negative, left, done = storage(1, "negative"), Signal(range(33)), Signal()
        m.d.sync += done.eq(left == 1)
        with m.If(start):
            m.d.sync += [quotient.eq(abs(x.as_signed())), divisor.eq(abs(y.as_signed())), remainder.eq(0)]
            m.d.sync += [negative.eq(x[31] ^ y[31]), left.eq(32)]
        with m.Elif(left != 0):
            grown = Cat(quotient[31], remainder[:31])
            difference = wire(m, "difference", grown - divisor)
            m.d.sync += [remainder.eq(Mux(difference[-1], grown, difference)), left.eq(left - 1)]
            m.d.sync += quotient.eq(Cat(~difference[-1], quotient))
        return done, Mux(negative, -quotient, quotient)
