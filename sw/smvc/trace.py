"""Per-layer figures, from the trace records that the hardware writes."""

from dataclasses import dataclass
from typing import NamedTuple

from smv.registers import TRACE_RECORD, TRACE_RECORD_BYTES, WORKERS, Unit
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
    unit: Unit
    cycle: int  # since the start of the run
    work: int  # since the unit's previous mark


def trace_bytes(program: Program) -> int:
    return TRACE_RECORD_BYTES * sum(len(layer.marks) for layer in program.layers)


def mac_utilisation(macs: int, cycles: int, macs_per_cycle: int) -> float:
    return macs / (cycles * macs_per_cycle) if cycles else 0.0


def layer_figures(program: Program, trace: bytes, total_cycles: int) -> tuple[LayerFigures, ...]:
    """The layers' cycles add up to `total_cycles`. A layer that a branch skipped has no records, and no figures."""
    config, marks = program.config, _marks(trace)
    figures, start = [], 0
    for index, layer in enumerate(program.layers, start=1):
        own = {marks[offset].unit: marks[offset] for offset in layer.marks if offset in marks}
        work = dict.fromkeys(WORKERS, 0) | {unit: mark.work for unit, mark in own.items()}
        macs = layer.macs if own else 0
        end = total_cycles if index == len(program.layers) else max([start, *(mark.cycle for mark in own.values())])
        figures.append(
            LayerFigures(
                name=layer.name,
                nodes=layer.nodes,
                macs=macs,
                cycles=end - start,
                array_cycles=work[Unit.COMPUTE],
                mac_utilisation=mac_utilisation(macs, end - start, config.macs_per_cycle),
                read_bytes=work[Unit.LOAD] * config.bus_bytes,
                write_bytes=work[Unit.STORE] * config.bus_bytes,
            )
        )
        start = end
    return tuple(figures)


def _marks(trace: bytes) -> dict[int, _Mark]:
    """By the offset of the command. The hardware's counters wrap."""
    marks, totals = {}, dict.fromkeys(WORKERS, (0, 0))
    for start in range(0, len(trace), TRACE_RECORD_BYTES):
        record = TRACE_RECORD.from_bits(int.from_bytes(trace[start : start + TRACE_RECORD_BYTES], "little"))
        cycle, work = totals[record.unit]
        cycle += (record.cycle - cycle) % (1 << TRACE_RECORD["cycle"].width)
        marks[record.command] = _Mark(record.unit, cycle, (record.work - work) % (1 << TRACE_RECORD["work"].width))
        totals[record.unit] = cycle, record.work
    return marks
