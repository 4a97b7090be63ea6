"""Orders the commands so that the units overlap, and tells each what to wait for."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import groupby
from typing import Any

from smv import isa
from smv.config import Config
from smv.encoding import Fields
from smv.isa import Opcode
from smvc.compiler import timing
from smvc.compiler.hazards import find_hazards
from smvc.compiler.stream import Command

UNITS = (Opcode.LOAD, Opcode.COMPUTE, Opcode.STORE)  # in the order of the header's waits


def schedule(config: Config, commands: Sequence[Command]) -> Iterator[tuple[Command, Fields]]:
    """The commands in the order in which they are expected to start, each with its header and `chained` flag.

    The last command of each layer in each unit is marked.
    """
    reading, overwriting = find_hazards(commands)
    needs = [read | overwritten for read, overwritten in zip(reading, overwriting, strict=True)]
    order = []
    for _, members in groupby(range(len(commands)), key=lambda index: commands[index].stretch):
        stretch = list(members)
        within = [{need - stretch[0] for need in needs[index] if need >= stretch[0]} for index in stretch]
        timeline = _Timeline(config, [commands[index] for index in stretch], within)
        order += stretch if len(stretch) == 1 else [stretch[index] for index in timeline.run()]
    marked = set({(commands[index].layer, commands[index].opcode): index for index in order}.values())
    issued, numbers, previous = Counter[Opcode](), dict[int, int](), None
    for index in order:
        command, after = commands[index], dict.fromkeys(UNITS, isa.NO_WAIT)
        for need in needs[index]:
            # A unit's own commands take effect in order, but a load reads its indices early, and so may a compute
            # command its window, unless it is `chained`.
            unit = commands[need].opcode
            if unit != command.opcode or (unit == Opcode.LOAD and need in reading[index]):
                after[unit] = min(after[unit], issued[unit] - numbers[need] - 1)
        mark = index in marked and command.opcode in UNITS
        fields: Fields = {"header": {"opcode": command.opcode, "mark": mark, "after": list(after.values())}}
        if command.opcode == Opcode.COMPUTE:
            fields["chained"], previous = previous in reading[index], index
        numbers[index] = issued[command.opcode]
        issued[command.opcode] += 1
        yield command, fields


class _Timeline:
    """Plays the commands through the cycle model. Computes and stores keep their order. So do layers' loads, but
    within a layer a load that is free to go overtakes those that are not.
    """

    def __init__(self, config: Config, commands: Sequence[Command], needs: Sequence[set[int]]) -> None:
        self._commands, self._latency = commands, timing.transfer_latency(config)
        self._unmet = [len(earlier) for earlier in needs]
        self._ready = [0.0] * len(commands)
        self._followers: list[list[int]] = [[] for _ in commands]
        for index, earlier in enumerate(needs):
            for need in earlier:
                self._followers[need].append(index)
        self._queues: dict[Opcode, deque[int]] = {Opcode.COMPUTE: deque(), Opcode.STORE: deque()}
        loads: dict[int, deque[int]] = defaultdict(deque)
        for index, command in enumerate(commands):
            self._queues.get(command.opcode, loads[command.layer]).append(index)
        self._later_loads = deque(filter(None, loads.values()))
        self._open_loads: set[int] = set()
        self._blocked: list[tuple[float, int]] = []  # loads by the time at which they may start
        self._due: list[int] = []
        self._free = dict.fromkeys(UNITS, 0.0)
        self._bus_free = 0.0

    def run(self) -> Iterator[int]:
        for _ in self._commands:
            heads = [queue[0] for queue in self._queues.values() if queue and not self._unmet[queue[0]]]
            index = min([*heads, *self._next_load()], key=lambda index: (self._start(index), index))
            self._issue(index)
            yield index

    def _start(self, index: int) -> float:
        return max(self._ready[index], self._free[self._commands[index].opcode])

    def _next_load(self) -> list[int]:
        if not self._open_loads and self._later_loads:
            self._open_loads = set(self._later_loads.popleft())
            for index in self._open_loads:
                self._release(index)
        while self._blocked and self._blocked[0][0] <= self._free[Opcode.LOAD]:
            heappush(self._due, heappop(self._blocked)[1])
        return self._due[:1] or [index for _, index in self._blocked[:1]]

    def _release(self, index: int) -> None:
        if index in self._open_loads and not self._unmet[index]:
            heappush(self._blocked, (self._ready[index], index))

    def _issue(self, index: int) -> None:
        command, start = self._commands[index], self._start(index)
        if command.opcode == Opcode.LOAD:
            heap: list[Any] = self._due or self._blocked
            heappop(heap)
            self._open_loads.remove(index)
        else:
            self._queues[command.opcode].popleft()
        if command.opcode == Opcode.COMPUTE:
            free = start + command.cycles
            finish = free + timing.DRAIN_CYCLES * bool(command.writes)
        else:
            free = self._bus_free = max(start, self._bus_free) + command.cycles
            finish = free + self._latency
        self._free[command.opcode] = free
        for follower in self._followers[index]:
            if self._commands[follower].opcode != command.opcode:
                self._ready[follower] = max(self._ready[follower], finish)
            self._unmet[follower] -= 1
            self._release(follower)
