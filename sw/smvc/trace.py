"""Per-layer figures, from the trace records that the hardware writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smv.registers import TRACE_RECORD, TRACE_RECORD_BYTES, WORKERS, Unit
from smvc.errors import HardwareError
from smvc.program import Program


@dataclass(frozen=True)
class LayerFigures:
    """Layers overlap in the hardware. Each is charged from the end of the one before to its own end."""

    name: str
    nodes: tuple[str, ...]
    macs: int
    cycles: int
    array_cycles: int  # in which the MAC array multiplied
    mac_utilisation: float
    read_bytes: int
    write_bytes: int


class _Mark(NamedTuple):
    cycle: int  # since the start of the run
    work: int  # since the unit's previous mark


def trace_bytes(program: Program) -> int:
    return TRACE_RECORD_BYTES * sum(len(layer.marks) for layer in program.layers)


def mac_utilisation(macs: int, cycles: int, macs_per_cycle: int) -> float:
    return macs / (cycles * macs_per_cycle) if cycles else 0.0


def layer_figures(program: Program, trace: bytes, total_cycles: int) -> tuple[LayerFigures, ...]:
    """The layers' cycles add up to `total_cycles`."""
    config, records = program.config, np.frombuffer(trace, f"<u{TRACE_RECORD_BYTES}")
    marks = {unit: _marks(program, records, unit) for unit in WORKERS}
    figures, start = [], 0
    for index, layer in enumerate(program.layers, start=1):
        own = {unit: next(marks[unit]) for unit in layer.marks}
        work = dict.fromkeys(WORKERS, 0) | {unit: mark.work for unit, mark in own.items()}
        end = total_cycles if index == len(program.layers) else max([start, *(mark.cycle for mark in own.values())])
        figures.append(
            LayerFigures(
                name=layer.name,
                nodes=layer.nodes,
                macs=layer.macs,
                cycles=end - start,
                array_cycles=work[Unit.COMPUTE],
                mac_utilisation=mac_utilisation(layer.macs, end - start, config.macs_per_cycle),
                read_bytes=work[Unit.LOAD] * config.bus_bytes,
                write_bytes=work[Unit.STORE] * config.bus_bytes,
            )
        )
        start = end
    return tuple(figures)


def _marks(program: Program, records: np.ndarray, unit: Unit) -> Iterator[_Mark]:
    own = records[_field(records, "unit") == unit]
    expected = sum(unit in layer.marks for layer in program.layers)
    if len(own) != expected:
        raise HardwareError(f"the trace holds {len(own)} records of the {unit.name.lower()} unit, not {expected}")
    return map(_Mark, np.cumsum(_steps(own, "cycle")).tolist(), _steps(own, "work").tolist())


def _field(records: np.ndarray, name: str) -> np.ndarray:
    field = TRACE_RECORD[name]
    return (records >> field.offset & ((1 << field.width) - 1)).astype(np.int64)


def _steps(records: np.ndarray, name: str) -> np.ndarray:
    """How far a counter that wraps has moved at each record."""
    return np.diff(_field(records, name), prepend=0) % (1 << TRACE_RECORD[name].width)
