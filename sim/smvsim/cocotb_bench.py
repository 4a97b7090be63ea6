"""The accelerator between cocotbext-axi's models. For use inside a cocotb test."""

import json
import logging
import os
from mmap import mmap
from typing import Any, Self

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, First, RisingEdge, Timer, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam, AxiResp

from smv.config import Config
from smvsim.device import CLOCK_NS, MEMORY_BASE, REGISTER_TIMEOUT

CONFIG_VARIABLE = "SMVSIM_CONFIG"


class _AddressSpace:
    """The whole bus as `AxiRam` wants it, with nothing in it but `memory`."""

    def __init__(self, memory: bytearray | mmap) -> None:
        self._memory = memory

    def __len__(self) -> int:
        return 1 << 32

    def __getitem__(self, addresses: slice) -> bytes:
        return bytes(self._memory[self._offsets(addresses)])

    def __setitem__(self, addresses: slice, data: bytes) -> None:
        self._memory[self._offsets(addresses)] = data

    def _offsets(self, addresses: slice) -> slice:
        if addresses.start < MEMORY_BASE or addresses.stop > MEMORY_BASE + len(self._memory):
            raise IndexError(f"0x{addresses.start:08X} lies outside the memory")
        return slice(addresses.start - MEMORY_BASE, addresses.stop - MEMORY_BASE)


def _report_failures_as_decerr(channel: Any, field: str) -> None:
    """`AxiRam` knows only SLVERR."""
    send = channel.send

    async def send_translated(response: Any) -> None:
        if getattr(response, field) == AxiResp.SLVERR:
            setattr(response, field, AxiResp.DECERR)
        await send(response)

    channel.send = send_translated


class CocotbBench:
    """Make one with `await CocotbBench.start(dut, memory)`.

    `ram` is an `AxiRam` that serves `memory` at bus address `base`, and `control` an `AxiLiteMaster`. `config` is the
    configuration that `dut` was built from.
    """

    base = MEMORY_BASE

    def __init__(self, dut: Any, memory: bytearray | mmap) -> None:
        self.dut, self.memory = dut, memory
        self.config = Config(**json.loads(os.environ[CONFIG_VARIABLE]))
        for bus in "m_axi", "s_axil":
            logging.getLogger(f"cocotb.{dut._name}.{bus}").setLevel(logging.WARNING)  # or every burst is logged
        self.ram = AxiRam(AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, mem=_AddressSpace(memory))
        _report_failures_as_decerr(self.ram.read_if.r_channel, "rresp")
        _report_failures_as_decerr(self.ram.write_if.b_channel, "bresp")
        self.control = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)

    @classmethod
    async def start(cls, dut: Any, memory: bytearray | mmap) -> Self:
        """Attach the models, start the clock and reset the design."""
        bench = cls(dut, memory)
        Clock(dut.clk, CLOCK_NS, "ns").start(start_high=False)
        await bench.reset()
        return bench

    async def reset(self) -> None:
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, 2)
        self.dut.rst.value = 0
        await RisingEdge(self.dut.clk)

    async def write_register(self, offset: int, value: int) -> None:
        await with_timeout(self.control.write_dword(offset, value), REGISTER_TIMEOUT * CLOCK_NS, "ns")

    async def read_register(self, offset: int) -> int:
        return await with_timeout(self.control.read_dword(offset), REGISTER_TIMEOUT * CLOCK_NS, "ns")

    async def wait(self, cycles: int) -> bool:
        """Advance by at most `cycles`, stopping at the interrupt. Returns whether the interrupt is up."""
        if cycles > 0 and not self.dut.irq.value:
            await First(RisingEdge(self.dut.irq), Timer(cycles * CLOCK_NS, "ns"))
        return bool(self.dut.irq.value)
