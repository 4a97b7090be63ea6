"""The vector unit's table, and the lane stage that reads it. `smv.table` describes the format."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from smv import isa, table
from smv.config import Config
from smv.rtl import floats
from smv.rtl.pipeline import Pipeline
from smv.rtl.scaler import LANE_VALUE, leave
from smv.rtl.streams import wire

TABLE_WRITE = data.StructLayout({"valid": 1, "index": range(table.TABLE_BYTES // 4), "word": 32})
_DIRECTORY_WORD = table.DIRECTORY_OFFSET // 4


def _parts(config: Config) -> dict[str, tuple[int, int]]:
    """The width and depth of each memory."""
    directory = {"directory": (table.ENTRY.size, 2 * table.DIRECTORY_ROWS)} if config.float16 else {}
    return {"low": (32, table.SEGMENTS), "high": (32, table.SEGMENTS), **directory}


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
        in_directory = index >= _DIRECTORY_WORD
        targets = {
            "low": (~in_directory & ~index[0], index[1:]),
            "high": (~in_directory & index[0], index[1:]),
            "directory": (in_directory, index),
        }
        for name, (width, depth) in _parts(self._config).items():
            m.submodules[name] = ram = memory.Memory(shape=width, depth=depth, init=[])
            write, (selected, address) = ram.write_port(), targets[name]
            m.d.comb += [write.en.eq(self.write.valid & selected), write.data.eq(self.write.word)]
            first, *others = (getattr(lane, name) for lane in self.lanes)
            m.d.comb += write.addr.eq(Mux(write.en, address, first.index))
            readers = [(first, write.addr, first.read & ~write.en), *((lane, lane.index, lane.read) for lane in others)]
            for lane, address, enable in readers:
                read = ram.read_port()
                m.d.comb += [read.addr.eq(address), read.en.eq(enable), lane.data.eq(read.data)]
        return m


class LookupStage(wiring.Component):
    """One value per cycle, in 12 cycles for a float16 function, 5 for int8 entries, and 1 when off."""

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "mode": In(isa.Lookup),
                "operand": In(32),
                "table": Out(table_port(config)),
                "i": In(LANE_VALUE),
                "o": Out(LANE_VALUE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, x, low, high = Module(), self.i.value, self.table.low, self.table.high
        off = self.mode == isa.Lookup.OFF
        function = wire(m, "function", self.mode == isa.Lookup.FUNCTION)
        p = Pipeline(m, "lookup", wire(m, "entering", self.i.valid & ~off))
        p.step(byte=x[:8], other_byte=self.operand[:8], fraction=x[13:23], nan=floats.is_nan(x))
        if self._config.float16:
            entry = self._read_directory(m, x)
            p.let(spread=(p.fraction << entry.split)[: table.FRACTION_BITS + table.MAX_SPLIT])
            segment = (entry.first + p.spread[table.FRACTION_BITS :])[:8]
            indices = {name: Mux(function, segment, getattr(p, name)) for name in ("byte", "other_byte")}
            p.step(**indices, t=p.spread[: table.FRACTION_BITS], entry=entry)
        else:
            p.step()
        m.d.comb += [low.read.eq(p.valid), low.index.eq(p.byte), high.read.eq(p.valid), high.index.eq(p.other_byte)]
        p.step()
        p.step(low=low.data, high=high.data)

        entries = (p.low + Mux(self.mode == isa.Lookup.BYTE_PAIR, p.high, 0))[:32]
        if self._config.float16:
            leave(m, self.o, (self.i.valid & off, x), (p.valid & ~function, entries), self._evaluate(m, p, function))
        else:
            leave(m, self.o, (self.i.valid & off, x), (p.valid, entries))
        return m

    def _read_directory(self, m: Module, x: Value) -> Any:
        exponent, directory = x[23:31], self.table.directory
        binade = (exponent - (floats.BIAS + table.LOWEST_BINADE - 1))[:6]
        row = Mux(exponent == 0, 0, Mux(exponent.all(), table.DIRECTORY_ROWS - 1, binade))
        m.d.comb += [
            directory.read.eq(self.i.valid & (self.mode == isa.Lookup.FUNCTION)),
            directory.index.eq(Cat(x[31], row)),
        ]
        return data.View(table.ENTRY, directory.data)

    @staticmethod
    def _evaluate(m: Module, source: Pipeline, function: Value) -> tuple[Value, Value]:
        segment, entry = data.View(table.SEGMENT, Cat(source.low, source.high)), source.entry
        p = source.branch("function", function, t=source.t, c0=segment.c0, negate=entry.negate)
        magnitude_bits = 23
        p.step(
            slope=(segment.c1 + (segment.c2 * p.t).shift_right(table.FRACTION_BITS)),
            exponent=entry.exponent + segment.exponent + (floats.BIAS + magnitude_bits - 1),
            infinite=entry.kind == table.Kind.INFINITE,
            nan=source.nan | (entry.kind == table.Kind.NAN),
        )
        p.step(rise=(p.slope * p.t).shift_right(table.FRACTION_BITS))
        p.step(v=p.c0 + p.rise)
        p.step(mantissa=abs(p.v)[:magnitude_bits], sign=p.negate ^ ((p.v < 0) & ~p.infinite))
        floats.normalise_and_round(m, "function", p)
        return p.valid, floats.round_to_half(m, "half", p.single)
