"""Writes a record of the counters to memory for each marked command."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from smv.config import Config
from smv.registers import TRACE_RECORD, TRACE_RECORD_BYTES, WORKERS
from smv.rtl import axi
from smv.rtl.bits import log2
from smv.rtl.bus import write_client
from smv.rtl.streams import Queue, assign, fires, storage

PENDING_MARKS = 12  # the command processor lets no more than this many be unwritten


class Tracer(wiring.Component):
    """Takes a record in the cycle in which a unit is `marked`, and pulses `written` when it has gone to the bus."""

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "marked": In(1).array(len(WORKERS)),
                "work": In(TRACE_RECORD["work"].shape).array(len(WORKERS)),
                "commands": In(TRACE_RECORD["command"].shape).array(len(WORKERS)),
                "cycles": In(32),
                "offset": In(axi.ADDRESS_BITS),
                "bus": Out(write_client(config)),
                "written": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, bus_bytes = Module(), self._config.bus_bytes
        part_bytes = min(bus_bytes, TRACE_RECORD_BYTES)  # each part is a burst of one beat
        record, parts_left = (
            storage(8 * TRACE_RECORD_BYTES, "record"),
            Signal(range(TRACE_RECORD_BYTES // part_bytes + 1)),
        )
        address, started = Signal(axi.ADDRESS_BITS), Signal()
        taken = parts_left != 0
        for unit in WORKERS:
            m.submodules[unit.name.lower()] = records = Queue(TRACE_RECORD, PENDING_MARKS)
            m.d.comb += assign(records.i.payload, cycle=self.cycles, work=self.work[unit], unit=unit)
            m.d.comb += records.i.payload.command.eq(self.commands[unit])
            m.d.comb += [records.i.valid.eq(self.marked[unit]), records.o.ready.eq(~taken)]
            with m.If(fires(records.o)):
                m.d.sync += [record.eq(records.o.payload), parts_left.eq(TRACE_RECORD_BYTES // part_bytes)]
            taken = taken | records.o.valid

        bursts, beats, beat_bits = self.bus.bursts, self.bus.beats, log2(bus_bytes)
        m.d.comb += [
            bursts.payload.address.eq(Cat(Const(0, beat_bits), address[beat_bits:])),
            beats.payload.data.eq(record[: 8 * part_bytes].replicate(bus_bytes // part_bytes)),
            beats.payload.strobes.eq(Const((1 << part_bytes) - 1) << address[:beat_bits]),
            bursts.valid.eq(parts_left != 0),
            beats.valid.eq(parts_left != 0),
            self.written.eq(fires(beats) & (parts_left == 1)),
        ]
        with m.If(~started):
            m.d.sync += [started.eq(1), address.eq(self.offset)]
        with m.Elif(fires(beats)):
            m.d.sync += [record.eq(record >> 8 * part_bytes), parts_left.eq(parts_left - 1)]
            m.d.sync += address.eq(address + part_bytes)
        return m
