"""Runs a user's Python files, and checks the custom units that they declare."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from amaranth.hdl import Fragment, Shape
from amaranth.lib import wiring

from smv.config import ConfigError
from smv.units import LONGEST_LATENCY, CustomUnit, Origin, UnitSlot
from smv.verilog import to_verilog

_PORTS = ({"x: In(16)", "result: Out(16)"}, {"x: In(16)", "y: In(16)", "result: Out(16)"})


@contextmanager
def user_code(what: str, failure: type[Exception] = ConfigError) -> Iterator[None]:
    """Turns whatever a user's code raises into a `failure` of one line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = (sys.prefix, sys.base_prefix, "<", __file__, *(frame.filename for frame in frames[:2]))
        places = [f" at {Path(it.filename).name}:{it.lineno}" for it in frames if not it.filename.startswith(ours)]
        reason = " ".join(str(error).split())
        raise failure(f"{what} raised {type(error).__name__}{''.join(places[-1:])}: {reason}") from None


def run_file(file: Path) -> list[Any]:
    """The file's top-level values. As a script can, it may import the modules beside it."""
    if not file.is_file():
        raise ConfigError(f"{file}: there is no such file of custom operators")
    folder = str(file.resolve().parent)
    sys.path.insert(0, folder)
    try:
        with user_code(str(file)):
            return list(runpy.run_path(str(file)).values())
    finally:
        sys.path.remove(folder)


def unit_slots(values: Mapping[Path, Iterable[Any]]) -> tuple[UnitSlot, ...]:
    """Slots for the units among each file's values, by name, so that the order of the files does not matter."""
    files = {it: file.resolve() for file, found in values.items() for it in found if isinstance(it, CustomUnit)}
    units = sorted(files, key=lambda unit: str(unit.name))
    return tuple(_slot(index, Origin(files[unit], unit)) for index, unit in enumerate(units))


def _slot(index: int, origin: Origin) -> UnitSlot:
    unit, what = origin.unit, f"custom unit {origin.unit.name}"
    if not (isinstance(unit.name, str) and unit.name.isascii() and unit.name.isidentifier()):
        raise ConfigError(f"{what}: its name must be an identifier, as it names a Verilog module")
    if type(unit.latency) is not int or not 0 <= unit.latency <= LONGEST_LATENCY:
        raise ConfigError(f"{what}: its latency is {unit.latency!r}; it can be 0 to {LONGEST_LATENCY} cycles")
    with user_code(f"{what}: elaborating its component"):
        component = unit.component()
        domains = set(Fragment.get(component, None).prepare().fragment.domains) - {"sync"}
    if domains:
        raise ConfigError(f"{what}: it uses the clock domain {min(domains)}, but a lane has only sync")
    if not isinstance(component, wiring.Component):
        raise ConfigError(f"{what}: its component is a {type(component).__name__}, not a wiring.Component")
    ports = [_describe_port(name, member) for name, member in component.signature.members.items()]
    if set(ports) not in _PORTS:
        raise ConfigError(
            f"{what}: its ports are {', '.join(ports) or 'none'}; "
            "they must be x: In(16), result: Out(16) and, for a second input, y: In(16)"
        )
    with user_code(f"{what}: turning its component into Verilog"):
        verilog = to_verilog(unit.component(), "unit")
    # Unlike the file's text, the Verilog follows changes in imported modules, and ignores those to the model.
    digest = hashlib.sha256(f"{unit.latency}\n{verilog}".encode()).hexdigest()[:12]
    return UnitSlot(index, unit.name, len(ports) - 1, digest, origin)


def _describe_port(name: str, member: wiring.Member) -> str:
    plain = member.is_port and not member.dimensions
    return f"{name}: {member.flow.name}({Shape.cast(member.shape).width if plain else '...'})"
