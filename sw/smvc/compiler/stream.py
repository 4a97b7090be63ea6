"""Collects commands in an order that is right, if slow, along with the bytes that each reads and writes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from smv import isa
from smv.config import Config
from smv.encoding import Fields
from smv.isa import Opcode
from smv.table import TABLE_BYTES
from smvc.compiler import timing
from smvc.compiler.memory import Address, Memory
from smvc.compiler.placement import round_up

TABLE = range(isa.TABLE_ADDRESS, isa.TABLE_ADDRESS + TABLE_BYTES)
_ARENA = 2 * isa.TABLE_ADDRESS  # where the arena lies on the one line of addresses that hazards are found on
Loop = tuple[int, int, int]  # count, step in memory, step in the scratchpad


@dataclass(eq=False)
class Command:
    """`fields` lack the header, and a transfer's memory address, which is `memory`."""

    opcode: Opcode
    fields: Fields
    layer: int
    cycles: float
    reads: Sequence[range]
    writes: Sequence[range]
    memory: Address | None = None


def _walk(size: int, loops: Sequence[tuple[int, int]]) -> Fields:
    """A run and as few loops as visit the same bytes in the same order."""
    merged = [[size, 1]]
    for count, step in loops:
        if count > 1 and step == merged[-1][0] * merged[-1][1]:
            merged[-1][0] *= count
        elif count > 1:
            merged.append([count, step])
    return {"run": merged[0][0], "loops": [{"count": count, "step": step} for count, step in merged[1:]]}


def _cut(memory: Address, address: int, size: int, loops: Sequence[Loop]) -> Iterator[tuple[Address, Fields]]:
    """Transfers with no more loops than a command holds."""
    outside, inside = (_walk(size, [(loop[0], loop[side]) for loop in loops]) for side in (1, 2))
    if max(len(outside["loops"]), len(inside["loops"])) <= isa.TRANSFER_LOOPS:
        yield memory, {"memory": outside, "scratchpad": inside | {"address": address}}
    else:
        count, memory_step, step = loops[-1]
        for n in range(count):
            yield from _cut(memory.plus(n * memory_step), address + n * step, size, loops[:-1])


class Stream:
    def __init__(self, config: Config, memory: Memory) -> None:
        self.config, self.memory = config, memory
        self.commands: list[Command] = []
        self.layer = 0
        self._table: bytes | None = None
        self._last_used = np.full(config.scratchpad_bytes // config.line_bytes, -1)

    def add(self, opcode: Opcode, fields: Fields, cycles: float, **accesses: Any) -> None:
        command = Command(opcode, fields, self.layer, cycles, **accesses)
        for span in (*command.reads, *command.writes):
            self._lines(span)[:] = len(self.commands)
        self.commands.append(command)

    def _lines(self, span: range) -> np.ndarray:
        return self._last_used[span.start // self.config.line_bytes : -(-span.stop // self.config.line_bytes)]

    def last_used(self, span: range) -> int:
        """The index of the latest command that touched this part of the scratchpad."""
        return int(self._lines(span).max(initial=-1))

    def transfer(
        self, opcode: Opcode, memory: Address, slot: range, address: int, size: int, loops: Sequence[Loop] = ()
    ) -> None:
        """Move elements of `size` bytes, with loops innermost first, between `memory` and `address` within `slot`."""
        for start, fields in _cut(memory, address, size, loops):
            run, repeats = fields["memory"]["run"], fields["memory"]["loops"]
            total = run * prod(loop["count"] for loop in repeats)
            extent = run + sum((loop["count"] - 1) * loop["step"] for loop in repeats)
            outside = [] if start.constant else [range(_ARENA + start.offset, _ARENA + start.offset + extent)]
            reads, writes = (outside, [slot]) if opcode == Opcode.LOAD else ([slot], outside)
            cycles = timing.transfer_cycles(self.config, total, run, fields["scratchpad"]["run"])
            self.add(opcode, fields, float(cycles), reads=reads, writes=writes, memory=start)

    def load_table(self, table: bytes) -> None:
        if table != self._table:
            self._table, words = table, len(table) // 4
            inside = {"address": TABLE.start, "run": 4, "loops": [{"count": words, "step": 4}]}
            fields = {"memory": {"run": len(table)}, "scratchpad": inside}
            self.add(Opcode.LOAD, fields, words, reads=[], writes=[TABLE], memory=self.memory.store(table))


class Slots:
    """Buffers of one size. New contents go to the one that has been idle longest, so they can load the soonest."""

    def __init__(self, stream: Stream, free: list[range], size: int, count: int) -> None:
        """Takes up to `count` buffers out of the spans in `free`."""
        self._stream, self.spans = stream, []
        self._held: dict[Hashable, range] = {}
        size = round_up(size, stream.config.line_bytes)
        for n in range(len(free)):
            while size and len(free[n]) >= size and len(self.spans) < count:
                self.spans.append(free[n][:size])
                free[n] = free[n][size:]

    def claim(self, key: Hashable) -> tuple[range, bool]:
        """The buffer for `key`, and whether it has to be filled."""
        if key in self._held:
            return self._held[key], False
        span = min(self.spans, key=self._stream.last_used)
        self._held = {other: held for other, held in self._held.items() if held != span} | {key: span}
        return span, True
