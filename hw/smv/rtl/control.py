"""The AXI4-Lite registers, and the life of a run."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from smv.config import Config
from smv.registers import (
    ACKNOWLEDGE,
    BASE_ALIGNMENT,
    IDENTITY,
    START,
    STATUS,
    TRACE_RECORD_BYTES,
    WORKERS,
    Fault,
    Register,
)
from smv.rtl import axi
from smv.rtl.bus import ALARM
from smv.rtl.fetch import FETCH_BYTES
from smv.rtl.streams import assign, wire


class Control(wiring.Component):
    """A start holds the core in `reset` for a cycle. The end of the stream or the first alarm halts the bus, and the
    interrupt rises once nothing is in flight on it. BASE, SIZE and TRACE ignore writes during a run.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "axi": In(axi.axi4_lite()),
                "irq": Out(1),
                "base": Out(axi.ADDRESS_BITS),
                "size": Out(axi.ADDRESS_BITS),
                "trace": Out(axi.ADDRESS_BITS),
                "reset": Out(1),
                "halt": Out(1, init=1),
                "cycles": Out(32),
                "ended": In(1),
                "bus_idle": In(1),
                "bus_alarm": In(ALARM),
                "core_alarm": In(ALARM),
                "read_beat": In(1),
                "write_beat": In(1),
                "window_beat": In(1),
                "record": In(1),
                "counts": In(32).array(len(WORKERS)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, status = Module(), Signal(STATUS)
        control = self._serve_writes(m, status.busy)
        m.d.comb += self.irq.eq(status.done)

        events = {
            Register.CYCLES: status.busy,
            Register.READ_BEATS: self.read_beat,
            Register.WRITE_BEATS: self.write_beat,
            Register.WINDOW_BEATS: self.window_beat,
            Register.RECORDS: self.record,
        }
        counters = {register: Signal(32, name=register.name.lower()) for register in events}
        for register, event in events.items():
            with m.If(event):
                m.d.sync += counters[register].eq(counters[register] + 1)
        m.d.comb += self.cycles.eq(counters[Register.CYCLES])

        with m.If((control & ACKNOWLEDGE).any()):
            m.d.sync += status.done.eq(0)
        with m.If(~status.busy), m.If((control & START).any()):
            m.d.sync += [status.eq(0), status.busy.eq(1), self.reset.eq(1)]
            m.d.sync += [counter.eq(0) for counter in counters.values()]
        with m.Elif(self.reset):
            m.d.sync += [self.reset.eq(0), self.halt.eq(0)]
        with m.Else():
            with m.If(self.ended):
                m.d.sync += self.halt.eq(1)
            for alarm in (self.core_alarm, self.bus_alarm):
                with m.If((alarm.fault != Fault.NONE) & (status.fault == Fault.NONE)):
                    m.d.sync += [self.halt.eq(1), *assign(status, fault=alarm.fault, unit=alarm.unit)]
            with m.If(self.halt & self.bus_idle):
                m.d.sync += assign(status, busy=0, done=1)

        self._serve_reads(
            m,
            {
                Register.IDENTITY: IDENTITY,
                Register.FINGERPRINT: self._config.fingerprint(),
                Register.STATUS: status,
                Register.BASE: self.base,
                Register.SIZE: self.size,
                Register.TRACE: self.trace,
                **counters,
                **dict(zip((Register.LOADS, Register.COMPUTES, Register.STORES), self.counts, strict=True)),
            },
        )
        return m

    def _serve_writes(self, m: Module, busy: Value) -> Value:
        """Returns what is being written to CONTROL, or zero."""
        port, taking = self.axi, Signal()
        m.d.sync += taking.eq(port.awvalid & port.wvalid & ~port.bvalid & ~taking)
        m.d.comb += [port.awready.eq(taking), port.wready.eq(taking)]
        m.d.sync += port.bvalid.eq(taking | port.bvalid & ~port.bready)

        def addressed(register: Register) -> Value:
            return taking & (port.awaddr[2:] == register >> 2)

        enabled = Cat(strobe.replicate(8) for strobe in port.wstrb)
        for register, target, alignment in (
            (Register.BASE, self.base, BASE_ALIGNMENT),
            (Register.SIZE, self.size, FETCH_BYTES),
            (Register.TRACE, self.trace, TRACE_RECORD_BYTES),
        ):
            with m.If(addressed(register) & ~busy):
                m.d.sync += target.eq((target & ~enabled | port.wdata & enabled) & -alignment)
        return wire(m, "control", Mux(addressed(Register.CONTROL) & port.wstrb[0], port.wdata[:2], 0))

    def _serve_reads(self, m: Module, values: dict[Register, Any]) -> None:
        port = self.axi
        m.d.comb += port.arready.eq(~port.rvalid)
        m.d.sync += port.rvalid.eq(Mux(port.rvalid, ~port.rready, port.arvalid))
        with m.If(port.arvalid & port.arready), m.Switch(port.araddr[2:]):
            for register, value in values.items():
                with m.Case(register >> 2):
                    m.d.sync += port.rdata.eq(value)
            with m.Default():
                m.d.sync += port.rdata.eq(0)
