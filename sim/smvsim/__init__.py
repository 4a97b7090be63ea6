"""Three simulators of the accelerator behind one small device interface."""

from pathlib import Path
from pkgutil import resolve_name

from smv.config import Config
from smvsim.device import ACCELERATOR, Device, Notify, SimulatorError, ignore, memory_size

__all__ = ["SIMULATORS", "Device", "SimulatorError", "open_device"]

_DEVICES = {
    "verilator": "smvsim.verilator_backend:VerilatorDevice",
    "cocotb": "smvsim.cocotb_backend:CocotbDevice",
    "amaranth": "smvsim.amaranth_backend:AmaranthDevice",
}
SIMULATORS = tuple(_DEVICES)


def open_device(
    simulator: str,
    config: Config,
    memory_bytes: int,
    *,
    waves: Path | None = None,
    notify: Notify = ignore,
    design: str = ACCELERATOR,
) -> Device:
    """Start a simulation, building it first if need be. Use the result in a `with` statement.

    `notify` receives a line before each slow step. `design` names, as `module:Class`, a component that is made from
    a configuration and has the accelerator's ports.
    """
    if simulator not in SIMULATORS:
        raise SimulatorError(f"there is no simulator {simulator!r}; the simulators are {', '.join(SIMULATORS)}")
    device_class = resolve_name(_DEVICES[simulator])
    return device_class(design, config, memory_size(config, memory_bytes), waves, notify)
