"""Three simulators of the accelerator behind one small device interface."""

from importlib import import_module
from pathlib import Path

from smv.config import Config
from smvsim.device import Device, Notify, SimulatorError

__all__ = ["SIMULATORS", "Device", "SimulatorError", "open_device"]

SIMULATORS = ("verilator", "cocotb", "amaranth")


def open_device(
    simulator: str,
    config: Config,
    memory_bytes: int,
    *,
    waves: Path | None = None,
    notify: Notify = lambda notice: None,
) -> Device:
    """Start a simulation, building it first if need be. Use the result in a `with` statement.

    `notify` receives a line before each slow step.
    """
    if simulator not in SIMULATORS:
        raise SimulatorError(f"there is no simulator {simulator!r}; the simulators are {', '.join(SIMULATORS)}")
    backend = import_module(f"smvsim.{simulator}_backend")
    return backend.start(config, memory_bytes, waves=waves, notify=notify)
