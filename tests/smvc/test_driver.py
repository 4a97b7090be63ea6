from dataclasses import replace

import numpy as np
import pytest

from smv.config import PRESETS
from smv.registers import ACKNOWLEDGE, IDENTITY, START, STATUS, TRACE_RECORD, TRACE_RECORD_BYTES, Fault, Register, Unit
from smvc.driver import execute
from smvc.errors import HardwareError, InputError
from smvc.ir.graph import Graph, Tensor
from smvc.program import LayerInfo, Program
from smvc.trace import layer_figures

TINY = PRESETS["tiny"]
X = Tensor("x", (2, 3), np.dtype(np.int16))
INPUTS = {"x": np.asfortranarray(np.arange(6, dtype=np.int16).reshape(2, 3))}
ECHO = Program(
    config=TINY,
    graph=Graph("echo", (), {"x": X}, {"y": X}),
    image=b"commands",
    command_bytes=8,
    command_count=9,
    memory_bytes=256,
    inputs={"x": 64},
    outputs={"y": 64},
    trace=128,
    layers=(),
)


class ScriptedDevice:
    """Each wait applies the next register values. The interrupt rises with the last, unless the device hangs."""

    base, slice_cycles = 0x7000, 1000

    def __init__(self, *script, hangs=False):
        self.memory, self.script, self.hangs, self.writes = bytearray(ECHO.memory_bytes), list(script), hangs, []
        self.registers = {Register.IDENTITY: IDENTITY, Register.FINGERPRINT: TINY.fingerprint(), Register.CYCLES: 0}

    def wait(self, cycles):
        self.registers[Register.CYCLES] += cycles
        assert self.registers[Register.CYCLES] < 1 << 34, "the driver never gives up"
        self.registers |= self.script.pop(0) if self.script else {}
        return not self.script and not self.hangs

    def write_register(self, offset, value):
        self.writes.append((offset, value))

    def read_register(self, offset):
        return self.registers.get(offset, 0) % (1 << 32)

    def write_memory(self, offset, data):
        self.memory[offset : offset + len(data)] = data

    def read_memory(self, offset, size):
        return bytes(self.memory[offset : offset + size])


def trace(*records):
    """The n-th record is of the command at offset n."""
    fields = [
        {"unit": unit, "cycle": cycle % (1 << 32), "work": work % (1 << 32), "command": offset}
        for offset, (unit, cycle, work) in enumerate(records)
    ]
    return b"".join(TRACE_RECORD.const(record).as_bits().to_bytes(TRACE_RECORD_BYTES, "little") for record in fields)


def with_layers(*marks):
    return replace(ECHO, layers=tuple(LayerInfo(f"layer{n}", (), "", 800, own) for n, own in enumerate(marks)))


def test_a_run_copies_starts_waits_and_acknowledges():
    device, seen = (
        ScriptedDevice({Register.LOADS: 2}, {Register.LOADS: 4, Register.COMPUTES: 3, Register.STORES: 2}),
        [],
    )
    execution = execute(device, ECHO, INPUTS, lambda *counts: seen.append(counts))
    assert device.memory.startswith(b"commands")
    assert device.writes == [
        (Register.BASE, device.base),
        (Register.SIZE, 256),
        (Register.TRACE, 128),
        (Register.CONTROL, START),
        (Register.CONTROL, ACKNOWLEDGE),
    ]
    assert execution.outputs["y"].tolist() == INPUTS["x"].tolist()
    assert seen == [(2, 9), (9, 9)]


@pytest.mark.parametrize(
    ("register", "error", "message"),
    [(Register.IDENTITY, HardwareError, "not as an SMV"), (Register.FINGERPRINT, InputError, "compiled for tiny")],
)
def test_other_hardware_is_never_started(register, error, message):
    device = ScriptedDevice()
    device.registers[register] ^= 1
    with pytest.raises(error, match=message):
        execute(device, ECHO, INPUTS)
    assert device.writes == []


@pytest.mark.parametrize(
    ("fault", "unit", "message"),
    [
        (Fault.BAD_ADDRESS, Unit.STORE, "store unit stopped at an address outside .* 2 of its commands"),
        (Fault.BUS_ERROR, Unit.LOAD, "load unit stopped at a bus error, with 5 of its commands"),
        (Fault.BAD_COMMAND, Unit.FETCH, "fetch unit stopped at a bad command, with 5 load, 0 compute, 2 store"),
    ],
)
def test_a_fault_names_its_unit_and_how_far_it_got(fault, unit, message):
    status = STATUS.const({"done": 1, "fault": fault, "unit": unit}).as_bits()
    with pytest.raises(HardwareError, match=message):
        execute(ScriptedDevice({Register.STATUS: status, Register.LOADS: 5, Register.STORES: 2}), ECHO, INPUTS)


def test_lack_of_progress_is_a_stall():
    with pytest.raises(HardwareError, match=r"stalled.* 3 load, 0 compute, 0 store of 9 commands"):
        execute(ScriptedDevice({Register.LOADS: 3}, hangs=True), ECHO, INPUTS)


def test_a_slow_memory_is_no_stall():
    script = [{Register.READ_BEATS: 1 + wait // 200} for wait in range(4000)]
    slow = replace(ECHO, config=TINY.with_settings({"memory_latency": 100_000}))
    assert execute(ScriptedDevice(*script), slow, INPUTS).counters[Register.CYCLES] == 4_000_000


def test_totals_outlast_the_32_bit_counters():
    script = [{Register.CYCLES: step << 31, Register.READ_BEATS: step * 3 << 29} for step in range(1, 6)]
    counters = execute(ScriptedDevice(*script), ECHO, INPUTS).counters
    assert (counters[Register.CYCLES], counters[Register.READ_BEATS]) == (5 << 31, 15 << 29)


def test_overlapping_layers_share_out_the_cycles():
    load, compute, store = Unit.LOAD, Unit.COMPUTE, Unit.STORE
    program = with_layers((0, 2), (1,), (), (3, 4))
    records = trace((load, 40, 10), (load, 70, 25), (compute, 100, 50), (compute, 260, 130), (store, 290, 4))
    layers = layer_figures(program, records, total_cycles=300)
    assert [(layer.cycles, layer.array_cycles, layer.read_bytes, layer.write_bytes) for layer in layers] == [
        (100, 50, 40, 0),
        (0, 0, 60, 0),
        (0, 0, 0, 0),
        (200, 80, 0, 16),
    ]
    assert [layer.mac_utilisation for layer in layers] == [0.5, 0, 0, 0.25]


def test_layer_figures_outlast_the_trace_counters():
    records = trace(*((Unit.COMPUTE, n * 3 << 30, n * 3 << 29) for n in (1, 2, 3)))
    layers = layer_figures(with_layers((0,), (1,), (2,)), records, total_cycles=9 << 30)
    assert [(layer.cycles, layer.array_cycles) for layer in layers] == [(3 << 30, 3 << 29)] * 3


def test_a_layer_that_a_branch_skipped_has_no_figures():
    skipped, run = layer_figures(with_layers((7, 8), (0,)), trace((Unit.LOAD, 5, 1)), total_cycles=9)
    assert (skipped.macs, skipped.cycles, run.macs, run.cycles) == (0, 0, 800, 9)
