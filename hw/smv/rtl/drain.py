"""Runs the vector unit: holds a command's settings, feeds it the operand, and writes its results."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import Config
from smv.rtl import floats
from smv.rtl.access import Reader, Writer
from smv.rtl.lane import uses_operand
from smv.rtl.loops import LoopNest
from smv.rtl.pipeline import Pipeline
from smv.rtl.scratchpad import read_port, write_port
from smv.rtl.streams import Queue, assign, count_up_down, fires, storage, wire

OPERANDS_AHEAD = 40  # covers the way from a window's grant to the second scaler, past a float first scaler


class Drain(wiring.Component):
    """Takes one command at a time, and pulses `finished` when its last result is written.

    A command that does not drain finishes with its last window. `operand_ready` says that the operand of one more
    window has been read; `draining` claims it.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "commands": In(stream.Signature(isa.COMPUTE)),
                "command": Out(isa.COMPUTE),
                "last_window": In(1),
                "finished": Out(1),
                "operand_port": Out(read_port(config)),
                "operand_ready": Out(1),
                "draining": In(1),
                "operands": Out(32).array(config.pes),
                "takes_operand": In(1),
                "pooling": In(1),
                "pool_opens": Out(1, init=1),
                "pool_closes": Out(1),
                "result_valid": In(1),
                "results": In(32).array(config.pes),
                "result_port": Out(write_port(config, 4 * config.pes)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, command = Module(), storage(isa.COMPUTE, "held")
        busy, start = Signal(), Signal()
        m.d.comb += [self.commands.ready.eq(~busy), self.command.eq(command)]
        with m.If(fires(self.commands)):
            m.d.sync += command.eq(self.commands.payload)
        done = wire(m, "done", self._write_results(m, start) | self.last_window & ~command.passes.drain)
        m.d.sync += [
            start.eq(fires(self.commands)),
            busy.eq(fires(self.commands) | busy & ~done),
            self.finished.eq(done),
        ]

        pool = [command.window.pool_x.count, command.window.pool_y.count]
        m.d.comb += self.pool_closes.eq(LoopNest(m, "pool", pool, start=start, advance=self.pooling).finishing)
        with m.If(self.pooling):
            m.d.sync += self.pool_opens.eq(self.pool_closes)
        self._read_operands(m, start, busy)
        return m

    def _walk(self, m: Module, name: str, image: Any, start: Value, advance: Value) -> tuple[LoopNest, Value, Value]:
        """Visit a group of channels of each output pixel. Returns the loops, and the address and bytes of the group."""
        config, window, passes = self._config, self.command.window, self.command.passes
        counts = [window.columns.count, window.rows.count, passes.groups.count]
        nest = LoopNest(m, name, counts, start=start, advance=advance)
        steps = [image.column_step, image.row_step, image.group_step]
        address = nest.track("address", config.address_bits, image.address, steps)
        return nest, address, Mux(nest.last[-1], passes.last_group, config.pes) << floats.size_log2(image.type)

    def _read_operands(self, m: Module, start: Value, busy: Value) -> None:
        config, image = self._config, self.command.operand
        m.submodules.reader = reader = Reader(config, [4 * config.pes], 0)
        m.submodules.operands = operands = Queue(data.ArrayLayout(32, config.pes), OPERANDS_AHEAD)
        wiring.connect(m, reader.port, wiring.flipped(self.operand_port))
        nest, address, length = self._walk(m, "operand", image, start, fires(reader.request))
        wanted = wire(m, "wanted", Cat(uses_operand(self.command.vector)).any() & self.command.passes.drain)
        with m.If(start):
            m.d.sync += reader.request.valid.eq(wanted)
        with m.Elif(fires(reader.request) & nest.finishing):
            m.d.sync += reader.request.valid.eq(0)

        unclaimed, queued = (Signal(range(OPERANDS_AHEAD + 1), name=name) for name in ("unclaimed", "queued"))
        count_up_down(m, unclaimed, reader.granted, self.draining & wanted)
        count_up_down(m, queued, reader.granted, self.takes_operand)
        needless = Signal()
        m.d.sync += needless.eq(busy & ~wanted)

        p = Pipeline(m, "operand", reader.valid)
        lanes = range(config.pes)
        values = [
            wire(m, f"operand{n}", floats.widen(m, f"operand{n}", reader.run0, n, image.type, 0, config.float16))
            for n in lanes
        ]
        p.step(values=Cat(Mux(self.command.spread, values[0], value) for value in values))
        m.d.comb += [
            *assign(reader.request.payload, addresses=address, length=length),
            reader.allow.eq(queued != OPERANDS_AHEAD),
            self.operand_ready.eq(needless | (unclaimed != 0)),
            operands.i.valid.eq(p.valid),
            operands.i.payload.eq(p.values),
            operands.o.ready.eq(self.takes_operand),
            Cat(self.operands).eq(operands.o.payload),
        ]

    def _write_results(self, m: Module, start: Value) -> Value:
        """Returns whether the command's last result is being written."""
        config, image = self._config, self.command.result
        m.submodules.writer = writer = Writer(config, 4 * config.pes, 1)
        wiring.connect(m, writer.port, wiring.flipped(self.result_port))
        nest, address, length = self._walk(m, "result", image, start, self.result_valid)
        shorts = [value[:16] for value in self.results]
        if config.float16:
            shorts = [
                Mux(floats.is_float(image.type), floats.single_to_half(value), value[:16]) for value in self.results
            ]
        narrow = Mux(image.type[0], Cat(shorts), Cat(value[:8] for value in self.results))
        p = Pipeline(m, "result", self.result_valid)
        p.step(data=Mux(image.type[1], Cat(self.results), narrow), address=address, length=length, last=nest.finishing)
        m.d.comb += writer.request.valid.eq(p.valid)
        m.d.comb += assign(writer.request.payload, address=p.address, length=p.length, data=p.data, tag=p.last)
        return writer.written & writer.tag
