"""Runs a program on a device. The host copies bytes, starts the hardware and waits; it computes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from smv.config import Config
from smv.registers import ACKNOWLEDGE, IDENTITY, START, STATUS, TRACE_RECORD_BYTES, Fault, Register, Unit
from smvc.errors import HardwareError, InputError
from smvc.program import Program
from smvc.trace import LayerFigures, layer_figures
from smvsim import Device

Progress = Callable[[int, int], None]  # commands finished, commands in all
Counters = dict[Register, int]

_FINISHED = {Unit.LOAD: Register.LOADS, Unit.COMPUTE: Register.COMPUTES, Unit.STORE: Register.STORES}
_WORK = (Register.READ_BEATS, Register.WRITE_BEATS, Register.WINDOW_BEATS, *_FINISHED.values())
_FAULTS = {
    Fault.BAD_COMMAND: "a bad command",
    Fault.BAD_ADDRESS: "an address outside the program's memory",
    Fault.BUS_ERROR: "a bus error",
}


@dataclass(frozen=True)
class Execution:
    outputs: dict[str, np.ndarray]
    counters: Counters  # unlike the registers, these do not wrap
    layers: tuple[LayerFigures, ...]


def execute(
    device: Device, program: Program, inputs: Mapping[str, np.ndarray], progress: Progress | None = None
) -> Execution:
    """Run `program` once. `inputs` holds every input of its graph, in that tensor's shape and type."""
    _check_hardware(device, program.config)
    device.write_memory(0, program.image)
    for name, offset in program.inputs.items():
        device.write_memory(offset, inputs[name].tobytes())
    device.write_register(Register.BASE, device.base)
    device.write_register(Register.SIZE, program.memory_bytes)
    device.write_register(Register.TRACE, program.trace)
    device.write_register(Register.CONTROL, START)

    counters = _wait(device, program, progress)
    status = STATUS.from_bits(device.read_register(Register.STATUS))
    device.write_register(Register.CONTROL, ACKNOWLEDGE)
    if status.fault != Fault.NONE:
        raise HardwareError(_describe_fault(Fault(status.fault), Unit(status.unit), counters))

    outputs = {}
    for name, tensor in program.graph.outputs.items():
        stored = device.read_memory(program.outputs[name], tensor.nbytes)
        outputs[name] = np.frombuffer(stored, tensor.dtype).reshape(tensor.shape).copy()
    trace = device.read_memory(program.trace, TRACE_RECORD_BYTES * device.read_register(Register.RECORDS))
    return Execution(outputs, counters, layer_figures(program, trace, counters[Register.CYCLES]))


def _check_hardware(device: Device, config: Config) -> None:
    if (identity := device.read_register(Register.IDENTITY)) != IDENTITY:
        raise HardwareError(f"the device identifies itself as 0x{identity:08X}, not as an SMV (0x{IDENTITY:08X})")
    if (fingerprint := device.read_register(Register.FINGERPRINT)) != config.fingerprint():
        raise InputError(
            f"the program was compiled for {config.name} (fingerprint 0x{config.fingerprint():08X}), "
            f"but the device has other settings (fingerprint 0x{fingerprint:08X})"
        )


def _wait(device: Device, program: Program, progress: Progress | None) -> Counters:
    """Wait for the interrupt, for as long as the hardware makes progress."""
    counters = dict.fromkeys((Register.CYCLES, *_WORK), 0)
    silent_cycles = 0
    while True:
        done = device.wait(device.slice_cycles)
        steps = {register: (device.read_register(register) - seen) % (1 << 32) for register, seen in counters.items()}
        counters = {register: seen + steps[register] for register, seen in counters.items()}
        if progress:
            progress(sum(counters[register] for register in _FINISHED.values()), program.command_count)
        if done:
            return counters
        silent_cycles = 0 if any(steps[register] for register in _WORK) else silent_cycles + device.slice_cycles
        if silent_cycles > _patience(program.config):
            raise HardwareError(
                f"the hardware stalled: nothing moved for {silent_cycles:,} cycles, "
                f"with {_describe_finished(counters)} of {program.command_count:,} commands finished"
            )


def _patience(config: Config) -> int:
    """Cycles that outlast any healthy silence: trips to memory, a slow drain, a sweep of the scratchpad."""
    return 32 * (config.memory_latency + config.accumulators) + config.scratchpad_bytes


def _describe_finished(counters: Counters) -> str:
    return ", ".join(f"{counters[register]:,} {Unit(unit).name.lower()}" for unit, register in _FINISHED.items())


def _describe_fault(fault: Fault, unit: Unit, counters: Counters) -> str:
    if unit in _FINISHED:
        finished = f"{counters[_FINISHED[unit]]:,} of its commands"
    else:
        finished = f"{_describe_finished(counters)} commands"
    return f"the hardware's {unit.name.lower()} unit stopped at {_FAULTS[fault]}, with {finished} finished"
