"""The accelerator: an AXI4 manager for memory, AXI4-Lite registers and one interrupt."""

from typing import Any

from amaranth.hdl import Module, ResetInserter
from amaranth.lib import wiring

from smv.config import Config
from smv.rtl.axi import accelerator_ports
from smv.rtl.bus import Bus
from smv.rtl.commands import CommandProcessor
from smv.rtl.compute import ComputeUnit
from smv.rtl.control import Control
from smv.rtl.dma import Loader, Storer
from smv.rtl.scratchpad import Scratchpad


class Accelerator(wiring.Component):
    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(accelerator_ports(config))

    def elaborate(self, platform: Any) -> Module:
        m, config = Module(), self._config
        m.submodules.control = control = Control(config)
        m.submodules.bus = bus = Bus(config)
        m.submodules.scratchpad = scratchpad = Scratchpad(config)
        # Every run starts these from reset, so a fault leaves nothing behind.
        commands, load, compute, store = CommandProcessor(config), Loader(config), ComputeUnit(config), Storer(config)
        for name, unit in (("commands", commands), ("load", load), ("compute", compute), ("store", store)):
            m.submodules[name] = ResetInserter(control.reset)(unit)

        for one, other in (
            (wiring.flipped(self.s_axil), control.axi),
            (wiring.flipped(self.m_axi), bus.axi),
            (commands.bus, bus.fetch),
            (commands.trace, bus.trace),
            (commands.load, load.port),
            (commands.compute, compute.port),
            (commands.store, store.port),
            (load.bus, bus.load),
            (store.bus, bus.store),
            (load.scratchpad, scratchpad.load),
            (store.scratchpad, scratchpad.store),
            (load.indices, scratchpad.load_indices),
            (store.indices, scratchpad.store_indices),
            (compute.window, scratchpad.window),
            (compute.weights, scratchpad.weights),
            (compute.operand, scratchpad.operand),
            (compute.result, scratchpad.result),
        ):
            wiring.connect(m, one, other)

        m.d.comb += [
            self.irq.eq(control.irq),
            compute.table.eq(load.table),
            bus.base.eq(control.base),
            bus.size.eq(control.size),
            bus.halt.eq(control.halt),
            commands.size.eq(control.size),
            commands.trace_offset.eq(control.trace),
            commands.cycles.eq(control.cycles),
            control.ended.eq(commands.ended),
            control.bus_idle.eq(bus.idle),
            control.bus_alarm.eq(bus.alarm),
            control.core_alarm.eq(commands.alarm),
            control.read_beat.eq(self.m_axi.rvalid & self.m_axi.rready),
            control.write_beat.eq(self.m_axi.wvalid & self.m_axi.wready),
            control.window_beat.eq(compute.beat),
            control.record.eq(commands.record),
            [seen.eq(count) for seen, count in zip(control.counts, commands.counts, strict=True)],
        ]
        return m
