"""One lane of the vector unit: what happens to a PE's results as they drain."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import Config
from smv.rtl import floats
from smv.rtl.lookup import LookupStage, table_port
from smv.rtl.operands import FRACTION_BITS
from smv.rtl.pe import EXACT_BITS, sum_layout
from smv.rtl.pipeline import Pipeline
from smv.rtl.scaler import LANE_VALUE, Scaler, leave
from smv.rtl.streams import wire

ROUNDING_LATENCY = 6
CHANNEL = data.StructLayout({"factor": 32, "addend": 32})


def uses_operand(vector: Any) -> list[Value]:
    """For the first scaler, the lookup and the second scaler: whether it reads the operand."""
    first, second = (
        scaler.enable & ((scaler.factor_from == isa.Source.OPERAND) | (scaler.addend_from == isa.Source.OPERAND))
        for scaler in (vector.first, vector.second)
    )
    return [first, vector.lookup == isa.Lookup.BYTE_PAIR, second]


class VectorLane(wiring.Component):
    """One value per cycle through the stages of `isa.VECTOR`. The settings must hold until the lane is empty.

    A float sum enters the first clamp `ROUNDING_LATENCY` cycles after it drains, an integer sum or a bypassed value one
    cycle after. `channel` is read a cycle later still, and `operand` whenever `takes_operand` holds. `pooling` marks a
    value's arrival at the last stage, which keeps the maximum from `pool_opens` to `pool_closes`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(isa.VECTOR),
                "floating": In(1),
                "drained": In(1),
                "sum": In(sum_layout(config)),
                "bypass": In(LANE_VALUE),
                "channel": In(CHANNEL),
                "operand": In(32),
                "takes_operand": Out(1),
                "table": Out(table_port(config)),
                "pooling": Out(1),
                "pool_opens": In(1),
                "pool_closes": In(1),
                "result": Out(LANE_VALUE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config, settings = Module(), self._config, self.settings
        floating = self.floating if config.float16 else Const(0)
        entry = LANE_VALUE.create(path=("entry",))
        ways = [(self.bypass.valid, self.bypass.value), (self.drained & ~floating, self.sum.total[:32])]
        leave(m, entry, *ways, *([self._round(m)] if config.float16 else []))

        m.submodules.first = first = Scaler(config)
        m.submodules.lookup = lookup = LookupStage(config)
        m.submodules.second = second = Scaler(config)
        last = LANE_VALUE.create(path=("last",))
        self._clamp(m, settings.clamp_in, floating, entry, first.i)
        self._clamp(m, settings.clamp_first, floating, first.o, lookup.i)
        wiring.connect(m, lookup.o, second.i)
        self._clamp(m, settings.clamp_second, floating, second.o, last)
        wiring.connect(m, lookup.table, wiring.flipped(self.table))
        stages = (first, lookup, second)
        m.d.comb += [
            first.settings.eq(settings.first),
            first.channel_factor.eq(self.channel.factor),
            first.channel_addend.eq(self.channel.addend),
            lookup.mode.eq(settings.lookup),
            second.settings.eq(settings.second),
            [scaler.floating.eq(floating) for scaler in (first, second)],
            [stage.operand.eq(self.operand) for stage in stages],
            self.takes_operand.eq((Cat(stage.i.valid for stage in stages) & Cat(uses_operand(settings))).any()),
            self.pooling.eq(last.valid),
        ]

        larger = floats.order_key(last.value, floating) > floats.order_key(self.result.value, floating)
        m.d.sync += self.result.valid.eq(last.valid & self.pool_closes)
        with m.If(last.valid & (self.pool_opens | larger)):
            m.d.sync += self.result.value.eq(last.value)
        return m

    def _round(self, m: Module) -> tuple[Value, Value]:
        """An exact sum to a float. On the way to float16 it is rounded to odd, which makes the two roundings one."""
        specials, total = self.sum.specials, self.sum.total
        infinite = specials.plus_infinity | specials.minus_infinity
        p = Pipeline(m, "round", wire(m, "rounding", self.drained & self.floating))
        p.step(
            mantissa=abs(total)[:EXACT_BITS],
            sign=Mux(infinite, specials.minus_infinity, total[-1]),
            infinite=infinite,
            nan=specials.nan | specials.plus_infinity & specials.minus_infinity,
        )
        p.let(exponent=Const(floats.BIAS + EXACT_BITS - 1 - 2 * FRACTION_BITS))
        to_half = self.settings.sum_to_half
        floats.normalise_and_round(m, "round", p, to_odd=to_half)
        assert p.stage + 1 == ROUNDING_LATENCY
        return p.valid, Mux(to_half, floats.round_to_half(m, "half", p.single), p.single)

    @staticmethod
    def _clamp(m: Module, limits: Any, floating: Value, source: Any, sink: Any) -> None:
        key, low, high = (floats.order_key(value, floating) for value in (source.value, limits.low, limits.high))
        applies = limits.enable & ~(floating & floats.is_nan(source.value))
        value = Mux(applies & (key < low), limits.low, Mux(applies & (key > high), limits.high, source.value))
        leave(m, sink, (source.valid, value))
