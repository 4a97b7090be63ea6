"""Collects commands in an order that is right, if slow, along with the bytes that each reads and writes."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from smv import isa
from smv.config import Config
from smv.encoding import Fields
from smv.isa import Opcode
from smvc.compiler import timing
from smvc.compiler.guards import Condition, Guard
from smvc.compiler.memory import Address, Memory
from smvc.compiler.view import View

_ARENA = 2 * isa.TABLE_ADDRESS  # where the arena lies on the one line of addresses that hazards are found on
Loop = tuple[int, int, int]  # count, step in memory, step in the scratchpad


@dataclass(eq=False)
class Command:
    """`fields` lack the header, and the address of a transfer or of a branch's predicate, which is `memory`.

    A branch skips up to the command at index `end`. Commands keep within their `stretch` between branches and ends.
    """

    opcode: Opcode
    fields: Fields
    layer: int
    stretch: int
    cycles: float
    reads: Sequence[range] = ()
    writes: Sequence[range] = ()
    memory: Address | None = None
    end: int = 0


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


def arena_span(memory: Address, low: int, high: int) -> list[range]:
    """The bytes from `low` to `high` around an address, for finding hazards. Constants have none."""
    return [] if memory.constant else [range(_ARENA + memory.offset + low, _ARENA + memory.offset + high)]


class Stream:
    """`tables` and `constants` say what earlier commands have left on chip."""

    def __init__(self, config: Config, memory: Memory) -> None:
        self.config, self.memory = config, memory
        self.commands: list[Command] = []
        self.tables: dict[int, bytes] = {}  # by bank
        self.later_tables: deque[bytes] = deque()  # one for each layer from here on that has any
        self.constants: dict[Address, range] = {}
        self._layer = self._stretch = 0
        self._branches: list[tuple[Condition, Command]] = []
        self._last_used = np.full(config.scratchpad_bytes // config.line_bytes, -1)

    def begin_layer(self, index: int, guard: Guard) -> None:
        """Close and open branches so that what follows runs only if `guard` holds."""
        self._layer = index
        while tuple(condition for condition, _ in self._branches) != guard[: len(self._branches)]:
            self._branches.pop()[1].end = len(self.commands)
            self._stretch += 1
            self.tables, self.constants = {}, {}
        for condition in guard[len(self._branches) :]:
            self._stretch += 1
            predicate = self.memory.address(View.of(condition.owner)).plus(condition.offset)
            self.add(Opcode.BRANCH, {"when": not condition.when}, 0, memory=predicate)
            self._branches.append((condition, self.commands[-1]))
            self._stretch += 1

    def add(self, opcode: Opcode, fields: Fields, cycles: float, **accesses: Any) -> None:
        command = Command(opcode, fields, self._layer, self._stretch, cycles, **accesses)
        for span in (*command.reads, *command.writes):
            self._lines(span)[:] = len(self.commands)
        for span in command.writes:
            apart = (
                (key, held)
                for key, held in self.constants.items()
                if held.stop <= span.start or span.stop <= held.start
            )
            self.constants = dict(apart)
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
            reaches = [(loop["count"] - 1) * loop["step"] for loop in repeats]
            outside = arena_span(
                start, sum(min(reach, 0) for reach in reaches), run + sum(max(reach, 0) for reach in reaches)
            )
            for loop in repeats:
                loop["step"] %= 1 << 32
            reads, writes = (outside, [slot]) if opcode == Opcode.LOAD else ([slot], outside)
            cycles = timing.transfer_cycles(self.config, total, run, fields["scratchpad"]["run"])
            self.add(opcode, fields, float(cycles), reads=reads, writes=writes, memory=start)
