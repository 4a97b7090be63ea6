"""The command processor: fetches the stream, deals it out to the units, and holds each command until it may start."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import Config
from smv.registers import TRACE_RECORD, WORKERS, Fault, Unit
from smv.rtl import axi
from smv.rtl.bus import ALARM, read_client, write_client
from smv.rtl.streams import Queue, assign, count_up_down, fires, forward, storage, wire
from smv.rtl.tracer import PENDING_MARKS, Tracer

OPCODES = {Unit.LOAD: isa.Opcode.LOAD, Unit.COMPUTE: isa.Opcode.COMPUTE, Unit.STORE: isa.Opcode.STORE}
QUEUED = {Unit.LOAD: 6, Unit.COMPUTE: 3, Unit.STORE: 4}  # commands that can wait for each unit
FETCH_BUFFER_BYTES = 512
FETCH_BYTES = 64
UNFINISHED = 16  # most commands of one unit between dispatch and finish
TICKET_BITS = 20
_TICKETS = data.ArrayLayout(TICKET_BITS, len(WORKERS))


def worker_port(layout: data.Layout) -> wiring.Signature:
    """As the command processor sees it. A unit finishes its commands in order, with a pulse for each."""
    work = TRACE_RECORD["work"].shape
    return wiring.Signature(
        {"commands": Out(stream.Signature(layout)), "finished": In(1), "work": In(work), "bad": In(1)}
    )


class CommandQueue(wiring.Component):
    """Buffers one unit's commands as bus beats, and offers each once the other units have reached its tickets."""

    def __init__(self, config: Config, unit: Unit) -> None:
        self._beats, self._depth = isa.command_beats(OPCODES[unit], config.bus_bytes), QUEUED[unit]
        super().__init__(
            {
                "beats": In(stream.Signature(8 * config.bus_bytes)),
                "tickets": In(stream.Signature(_TICKETS)),
                "reached": In(_TICKETS),
                "commands": Out(stream.Signature(isa.LAYOUTS[OPCODES[unit]])),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, width = Module(), len(self.beats.payload)
        m.submodules.beats = beats = Queue(width, self._beats * self._depth)
        m.submodules.tickets = tickets = Queue(_TICKETS, self._depth + 1)
        command, gathered = storage(width * self._beats, "command"), Signal(range(self._beats + 1))
        whole = wire(m, "whole", gathered == self._beats)
        m.d.comb += [
            *forward(self.beats, beats.i),
            *forward(self.tickets, tickets.i),
            beats.o.ready.eq(~whole),
            tickets.o.ready.eq(fires(self.commands)),
            self.commands.payload.eq(command),
        ]
        with m.If(fires(beats.o)):
            m.d.sync += [command.eq(Cat(command[width:], beats.o.payload)), gathered.eq(gathered + 1)]

        behind = [
            (count - ticket)[TICKET_BITS - 1] for count, ticket in zip(self.reached, tickets.o.payload, strict=True)
        ]
        with m.If(fires(self.commands)):
            m.d.sync += [self.commands.valid.eq(0), gathered.eq(0)]
        with m.Elif(whole & tickets.o.valid & ~Cat(behind).any()):
            m.d.sync += self.commands.valid.eq(1)
        return m


class CommandProcessor(wiring.Component):
    """Runs the stream at offset 0 from reset on, one beat per cycle, until `ended` or an alarm.

    A command waits only for commands that precede it in the stream, so no stream can deadlock.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "bus": Out(read_client(config)),
                "trace": Out(write_client(config)),
                "size": In(axi.ADDRESS_BITS),
                "trace_offset": In(axi.ADDRESS_BITS),
                **{unit.name.lower(): Out(worker_port(isa.LAYOUTS[OPCODES[unit]])) for unit in WORKERS},
                "cycles": In(32),
                "counts": Out(32).array(len(WORKERS)),
                "ended": Out(1),
                "alarm": Out(ALARM),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config = Module(), self._config
        m.submodules.tracer = tracer = Tracer(config)
        wiring.connect(m, tracer.bus, wiring.flipped(self.trace))
        m.d.comb += [tracer.offset.eq(self.trace_offset), tracer.cycles.eq(self.cycles)]

        beats = self._fetch(m)
        header = data.View(isa.HEADER, beats.payload[: isa.HEADER.size])
        left = Signal(range(isa.command_beats(isa.Opcode.COMPUTE, config.bus_bytes)))
        at_header, receiver = wire(m, "at_header", left == 0), Signal(Unit)
        issued = [Signal(TICKET_BITS, name=f"issued_{unit.name.lower()}") for unit in WORKERS]
        unwritten_marks = Signal(range(PENDING_MARKS + 1))
        count_up_down(m, unwritten_marks, fires(beats) & at_header & header.mark, tracer.written)

        for unit in WORKERS:
            name, opcode = unit.name.lower(), OPCODES[unit]
            port = getattr(self, name)
            m.submodules[f"{name}_queue"] = queue = CommandQueue(config, unit)
            m.submodules[f"{name}_marks"] = marks = Queue(1, UNFINISHED)
            room = queue.tickets.ready & marks.i.ready & (unwritten_marks != PENDING_MARKS)
            mine = wire(m, f"for_{name}", Mux(at_header, (header.opcode == opcode) & room, receiver == unit))
            opens = wire(m, f"opens_{name}", fires(queue.beats) & at_header)
            m.d.comb += [
                *forward(queue.commands, port.commands),
                queue.beats.payload.eq(beats.payload),
                queue.beats.valid.eq(beats.valid & mine),
                queue.tickets.valid.eq(opens),
                [queue.tickets.payload[other].eq(issued[other] - header.after[other]) for other in WORKERS],
                [queue.reached[other].eq(self.counts[other]) for other in WORKERS],
                marks.i.payload.eq(header.mark),
                marks.i.valid.eq(opens),
                marks.o.ready.eq(port.finished),
                tracer.marked[unit].eq(port.finished & marks.o.payload),
                tracer.work[unit].eq(port.work),
            ]
            with m.If(mine):
                m.d.comb += beats.ready.eq(queue.beats.ready)
            with m.If(opens):
                m.d.sync += [issued[unit].eq(issued[unit] + 1), receiver.eq(unit)]
                m.d.sync += left.eq(isa.command_beats(opcode, config.bus_bytes) - 1)
            with m.If(port.finished):
                m.d.sync += self.counts[unit].eq(self.counts[unit] + 1)
            with m.If(port.bad):
                m.d.comb += assign(self.alarm, fault=Fault.BAD_COMMAND, unit=unit)
        with m.If(fires(beats) & ~at_header):
            m.d.sync += left.eq(left - 1)

        # Earlier commands finish first, so that a fault in the stream leaves their results and the counts exact.
        quiet = Cat(issued[unit] == self.counts[unit][:TICKET_BITS] for unit in WORKERS).all() & (unwritten_marks == 0)
        with m.If(beats.valid & at_header & quiet):
            with m.If(header.opcode == isa.Opcode.END):
                m.d.sync += self.ended.eq(1)
            with m.Elif(~header.opcode.matches(*OPCODES.values())):
                m.d.comb += assign(self.alarm, fault=Fault.BAD_COMMAND, unit=Unit.FETCH)
        return m

    def _fetch(self, m: Module) -> stream.Interface:
        """The beats of the stream. A burst is asked for only when there is room for it, so it never blocks a load."""
        config, bursts = self._config, self.bus.bursts
        burst_beats = min(FETCH_BYTES // config.bus_bytes, config.burst_beats)
        capacity = FETCH_BUFFER_BYTES // config.bus_bytes
        m.submodules.fetched = fetched = Queue(8 * config.bus_bytes, capacity)
        address, reserved = Signal(axi.ADDRESS_BITS), Signal(range(capacity + 1))
        exhausted = wire(m, "exhausted", address >= self.size)
        m.d.comb += [
            *forward(self.bus.beats, fetched.i),
            *assign(bursts.payload, address=address, more=burst_beats - 1),
        ]
        m.d.sync += [
            bursts.valid.eq(~fires(bursts) & ~exhausted & (reserved <= capacity - burst_beats)),
            reserved.eq(reserved + Mux(fires(bursts), burst_beats, 0) - fires(fetched.o)),
        ]
        with m.If(fires(bursts)):
            m.d.sync += address.eq(address + burst_beats * config.bus_bytes)
        with m.If(exhausted & (reserved == 0)):
            m.d.comb += assign(self.alarm, fault=Fault.BAD_ADDRESS, unit=Unit.FETCH)
        return fetched.o
