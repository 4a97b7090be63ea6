"""The vector lane's multiply-add stage."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import Config
from smv.rtl import floats
from smv.rtl.bits import low_ones
from smv.rtl.floats import SINGLE
from smv.rtl.pipeline import Pipeline
from smv.rtl.streams import wire

LANE_VALUE = wiring.Signature({"valid": Out(1), "value": Out(32)})


def leave(m: Module, output: Any, *ways: tuple[Value, Value]) -> None:
    """Register the one of several (valid, value) paths that the current settings use."""
    m.d.sync += output.valid.eq(Cat(valid for valid, _ in ways).any())
    for valid, value in ways:
        with m.If(valid):
            m.d.sync += output.value.eq(value)


class Scaler(wiring.Component):
    """One value per cycle, in 11 cycles for floats, 5 for integers, and 1 when off.

    Floats: the product and then the sum are each rounded to float32, to nearest even. Integers: the 64-bit product is
    rounded and shifted as TOSA does, and the sum wraps to 32 bits. Both use the same multipliers.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(isa.SCALER),
                "floating": In(1),
                "channel_factor": In(32),
                "channel_addend": In(32),
                "operand": In(32),
                "i": In(LANE_VALUE),
                "o": Out(LANE_VALUE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, settings, x = Module(), self.settings, self.i.value
        floating = self.floating if self._config.float16 else Const(0)

        def choose(source: Value, immediate: Value, channel: Value) -> Value:
            return Mux(
                source == isa.Source.OPERAND, self.operand, Mux(source == isa.Source.CHANNEL, channel, immediate)
            )

        factor = choose(settings.factor_from, settings.factor, self.channel_factor)
        p = Pipeline(m, "scale", wire(m, "entering", self.i.valid & settings.enable))
        p.let(factor=Mux(settings.negative_only & ~x[31], floats.ONE, factor))
        left, right = data.View(SINGLE, x), data.View(SINGLE, p.factor)
        addend = choose(settings.addend_from, settings.addend, self.channel_addend)
        p.let(left=Mux(floating, Cat(left.fraction, 1), x), right=Mux(floating, Cat(right.fraction, 1), p.factor))
        upper, factor_low, factor_high = p.left[16:], p.right[:16], p.right[16:].as_signed()
        p.step(
            # With `wide`, the multiplier for the two high halves, of which one is zero, takes the extension.
            x_low=p.left[:16],
            x_high=Cat(upper, upper[-1] & ~settings.wide).as_signed(),
            x_top=Mux(settings.wide, self.operand[:16], upper).as_signed(),
            factor_low=factor_low,
            factor_high=factor_high,
            factor_top=Mux(settings.wide, factor_low, factor_high)[:16].as_signed(),
            addend=addend,
            shift=Mux(settings.factor_from == isa.Source.CHANNEL, self.channel_addend[:6], settings.shift),
            left_top=x[23:],
            right_top=p.factor[23:],
            any_fraction=Cat(left.fraction.any(), right.fraction.any()),
        )
        self._multiply(p, floating)
        ways = [(self.i.valid & ~settings.enable, x), self._shift_and_add(p, floating)]
        if self._config.float16:
            ways.append(self._round_and_add(m, p))
        leave(m, self.o, *ways)
        return m

    def _multiply(self, p: Pipeline, floating: Value) -> None:
        """Two stages to `p.product`, in parts that each fit an 18x18 multiplier."""
        twice = self.settings.double_round & ~floating & p.shift[5]
        p.step(
            low=p.x_low * p.factor_low,
            middle=p.x_low * p.factor_high,
            other_middle=p.x_high * p.factor_low,
            high=p.x_top * p.factor_top,
            nudge=Mux(twice, Mux(p.x_high[-1], -(1 << 14), 1 << 14), 0),  # 2**30 in the product
            addend=Mux(self.settings.subtract, Mux(floating, p.addend ^ 1 << 31, -p.addend), p.addend)[:32],
        )
        upper = (Cat(p.low[16:], p.high) + p.nudge) + (p.middle + p.other_middle)
        p.step(product=Cat(p.low[:16], upper[:48]))

    def _shift_and_add(self, source: Pipeline, floating: Value) -> tuple[Value, Value]:
        p = source.branch("integer", ~floating, addend=source.addend)
        p.step(
            whole=(source.product.as_signed() >> source.shift)[:32],
            half=(Cat(0, source.product[:63]) >> source.shift)[0],
        )
        return p.valid, (Cat(1, p.whole) + Cat(p.half, p.addend))[1:33]

    def _round_and_add(self, m: Module, source: Pipeline) -> tuple[Value, Value]:
        p = source.branch("float", self.floating, addend=source.addend)
        exponents = source.left_top[:8], source.right_top[:8]
        zero = Cat(exponent == 0 for exponent in exponents).any()
        special = Cat(exponent.all() for exponent in exponents)
        product, carried = source.product[:48], source.product[47]
        mantissa = Mux(carried, Cat(product[:23].any(), product[23:]), Cat(product[:22].any(), product[22:47]))
        p.let(
            sign=source.left_top[8] ^ source.right_top[8],
            exponent=exponents[0] + exponents[1] + carried - floats.BIAS,
            mantissa=Cat(mantissa[:-1], ~zero),
            infinite=special.any(),
            nan=(special & source.any_fraction).any() | special.any() & zero,
        )
        p.step(product=floats.round_to_single(m, "product", p))

        swap = p.addend[:31] > p.product[:31]
        p.step(large=Mux(swap, p.addend, p.product), small=Mux(swap, p.product, p.addend))

        large, small = data.View(SINGLE, p.large), data.View(SINGLE, p.small)
        p.let(distance=(large.exponent - small.exponent)[:8], lesser=Cat(Const(0, 3), floats.significand(small)))
        aligned = Mux(p.distance[5:].any(), 0, p.lesser >> p.distance[:5])
        p.let(opposed=large.sign ^ small.sign)
        p.step(
            greater=Cat(Const(0, 3), floats.significand(large)),
            lesser=aligned | (p.lesser & low_ones(p.distance, len(p.lesser))).any(),
            exponent=large.exponent + 1,
            large_sign=large.sign,
            infinite=large.exponent.all(),
            nan=large.exponent.all() & (large.fraction.any() | small.exponent.all() & p.opposed),
        )
        p.step(
            mantissa=(Cat(1, p.greater) + Cat(p.opposed, Cat(p.lesser, 0) ^ p.opposed.replicate(28)))[1:29],
            sign=p.large_sign & ~(p.opposed & (p.greater == p.lesser) & ~p.infinite),
        )
        floats.normalise_and_round(m, "sum", p)
        return p.valid, Mux(self.settings.to_half, floats.round_to_half(m, "half", p.single), p.single)
