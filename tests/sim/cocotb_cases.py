"""cocotb tests for `test_cocotb_modules.py` to run. One fails on purpose."""

import itertools
import os

import cocotb

from sim.copier import BEATS, BURSTS, SOURCE, STROBES, TARGET
from smvsim.cocotb_bench import CocotbBench


@cocotb.test()
async def copies_under_stalls(dut):
    bench = await CocotbBench.start(dut, bytearray(range(256)) + bytearray(256))
    bench.ram.read_if.r_channel.set_pause_generator(itertools.cycle([1, 1, 0]))
    bursts = int(os.environ["COPY_BYTES"]) // (BEATS * bench.config.bus_bytes)
    for register, value in (SOURCE, bench.base), (TARGET, bench.base + 256), (STROBES, 0xFFFF), (BURSTS, bursts):
        await bench.write_register(register, value)
    assert await bench.wait(1000)
    assert bench.memory[256:] == bytes(range(256))


@cocotb.test()
async def fails(dut):
    bench = await CocotbBench.start(dut, bytearray(64))
    assert await bench.wait(10), "nothing was started"
