"""The vector unit's table, and the lane stage that reads it. `smv.table` describes the format."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from smv import isa, table
from smv.config import Config
from smv.isa import Operation
from smv.rtl import floats
from smv.rtl.pipeline import Pipeline
from smv.rtl.scaler import LANE_VALUE
from smv.rtl.streams import wire

TABLE_WRITE = data.StructLayout({"halves": 2, "index": range(table.TABLE_WORDS), "word": 64})
LOOKUPS = (Operation.FUNCTION, Operation.BYTE, Operation.BYTE_PAIR, Operation.SHORT)


def _parts(config: Config) -> dict[str, tuple[int, int]]:
    """The width and depth of each memory."""
    parts = dict.fromkeys(("low", "high"), (32, table.SEGMENTS))
    if config.float16:
        parts |= dict.fromkeys(("positive", "negative"), (table.ENTRY.size, table.DIRECTORIES * table.DIRECTORY_ROWS))
    return parts


def table_port(config: Config) -> wiring.Signature:
    """As a lane sees it; data follows a read by one cycle."""
    return wiring.Signature(
        {
            name: Out(wiring.Signature({"read": Out(1), "index": Out(range(depth)), "data": In(width)}))
            for name, (width, depth) in _parts(config).items()
        }
    )


class Table(wiring.Component):
    """One copy of the table, in dual-port memories, for up to two lanes. They must not read it during a write."""

    def __init__(self, config: Config, lanes: int) -> None:
        self._config = config
        super().__init__({"write": In(TABLE_WRITE), "lanes": In(table_port(config)).array(lanes)})

    def elaborate(self, platform: Any) -> Module:
        m, index = Module(), self.write.index
        for n, (name, (width, depth)) in enumerate(_parts(self._config).items()):
            m.submodules[name] = ram = memory.Memory(shape=width, depth=depth, init=[])
            write, half, in_directory = ram.write_port(), n % 2, n // 2
            m.d.comb += write.en.eq(self.write.halves[half] & (index[-1] == in_directory))
            m.d.comb += write.data.eq(self.write.word.word_select(half, 32))
            first, *others = (getattr(lane, name) for lane in self.lanes)
            m.d.comb += write.addr.eq(Mux(write.en, index, first.index))
            readers = [(first, write.addr, first.read & ~write.en), *((lane, lane.index, lane.read) for lane in others)]
            for lane, address, enable in readers:
                read = ram.read_port()
                m.d.comb += [read.addr.eq(address), read.en.eq(enable), lane.data.eq(read.data)]
        return m


class Lookup(wiring.Component):
    """The operations in `LOOKUPS`, one value per cycle: 14 cycles for FUNCTION, 5 for bytes and 7 for SHORT.

    Without float16 each takes 2 cycles less. The output is not registered.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(isa.SPECIAL),
                "y": In(32),
                "table": Out(table_port(config)),
                "i": In(LANE_VALUE),
                "o": Out(LANE_VALUE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, x, low, high = Module(), self.i.value, self.table.low, self.table.high
        function, short, pair = (
            wire(m, operation.name.lower(), self.settings.operation == operation)
            for operation in (Operation.FUNCTION, Operation.SHORT, Operation.BYTE_PAIR)
        )
        p = Pipeline(m, "lookup", self.i.valid)
        p.step(low_index=Mux(short, x[8:16], x[:8]), high_index=Mux(short, x[8:16], self.y[:8]), low_byte=x[:8])
        if self._config.float16:
            p.step(**self._read_directory(m, function))
            entry = p.entry
            position = 23 - table.POSITION_BITS
            p.let(spread=(p.fraction << entry.split)[position : 23 + table.MAX_SPLIT])
            segment = (entry.first + p.spread[table.POSITION_BITS :])[:8]
            indices = {name: Mux(function, segment, getattr(p, name)) for name in ("low_index", "high_index")}
            p.step(**indices, t=p.spread[: table.POSITION_BITS])
        m.d.comb += [low.read.eq(p.valid), low.index.eq(p.low_index)]
        m.d.comb += [high.read.eq(p.valid), high.index.eq(p.high_index)]
        p.step()
        p.step(low=low.data, high=high.data)

        ways = [(p.valid & ~function & ~short, (p.low + Mux(pair, p.high, 0))[:32]), self._interpolate(p, short)]
        if self._config.float16:
            ways.append(self._evaluate(m, p, function))
        m.d.comb += self.o.valid.eq(Cat(valid for valid, _ in ways).any())
        for valid, value in ways:
            with m.If(valid):
                m.d.comb += self.o.value.eq(value)
        return m

    def _read_directory(self, m: Module, function: Value) -> dict[str, Any]:
        """A cycle after the input: its entry, its fraction, and whether it is NaN."""
        x = self.i.value
        exponent, lowest, highest = x[23:31], floats.BIAS + table.LOWEST_BINADE, table.DIRECTORY_ROWS - 1
        below, above = wire(m, "below", exponent < lowest), wire(m, "above", exponent >= lowest + highest - 1)
        row = Mux(below, 0, Mux(above, highest, (exponent - (lowest - 1))[:6]))
        p = Pipeline(m, "directory", wire(m, "consulting", self.i.valid & function))
        for side in (self.table.positive, self.table.negative):
            m.d.comb += [side.read.eq(p.valid), side.index.eq(Cat(self.settings.bank, row))]
        p.step(sign=x[31], fraction=Mux(below | above, 0, x[:23]), nan=floats.is_nan(x))
        entry = wire(m, "entry", Mux(p.sign, self.table.negative.data, self.table.positive.data), table.ENTRY)
        return {"entry": entry, "fraction": p.fraction, "nan": p.nan}

    @staticmethod
    def _interpolate(source: Pipeline, short: Value) -> tuple[Value, Value]:
        ends = Mux(source.low_byte[7], source.high, source.low)
        p = source.branch("short", short, start=ends[:16].as_signed(), fraction=source.low_byte[:7])
        p.step(slope=ends[16:].as_signed() - p.start)
        p.step(rise=p.slope * p.fraction)
        return p.valid, p.start.shift_left(7) + p.rise

    def _evaluate(self, m: Module, source: Pipeline, function: Value) -> tuple[Value, Value]:
        segment, entry = data.View(table.SEGMENT, Cat(source.low, source.high)), source.entry
        p = source.branch("function", function, t=source.t, c0=segment.c0, c1=segment.c1, negate=entry.negate)
        magnitude_bits = 23
        p.step(
            bend=(segment.c2 * p.t).shift_right(table.POSITION_BITS),
            exponent=entry.exponent + segment.exponent + (floats.BIAS + magnitude_bits - 1),
            infinite=entry.kind == table.Kind.INFINITE,
            nan=source.nan | (entry.kind == table.Kind.NAN),
        )
        p.step(slope=p.c1 + p.bend)
        p.step(rise=(p.slope * p.t).shift_right(table.POSITION_BITS))
        p.let(v=p.c0 + p.rise)
        p.step(mantissa=abs(p.v)[:magnitude_bits], sign=p.negate ^ ((p.v < 0) & ~p.infinite))
        floats.normalise_and_round(m, "function", p)
        return p.valid, Mux(self.settings.to_half, floats.round_to_half(m, "half", p.single), p.single)
