"""Finds which commands must wait for which."""

from bisect import bisect_left
from collections.abc import Sequence

from smvc.compiler.stream import Command


class _History:
    """For each stretch of addresses, the command that wrote it last and those that have read it since."""

    def __init__(self) -> None:
        self._starts = [0]
        self._states: list[tuple[int | None, list[int]]] = [(None, [])]

    def _split(self, address: int) -> int:
        index = bisect_left(self._starts, address)
        if self._starts[index : index + 1] != [address]:
            writer, readers = self._states[index - 1]
            self._starts.insert(index, address)
            self._states.insert(index, (writer, readers.copy()))
        return index

    def read(self, span: range, command: int) -> set[int]:
        first = self._split(span.start)
        states = self._states[first : self._split(span.stop)]
        for _, readers in states:
            readers.append(command)
        return {writer for writer, _ in states if writer is not None}

    def write(self, span: range, command: int) -> set[int]:
        first, last = self._split(span.start), self._split(span.stop)
        earlier = {user for writer, readers in self._states[first:last] for user in (writer, *readers)}
        self._starts[first:last], self._states[first:last] = [span.start], [(command, [])]
        return {user for user in earlier if user is not None and user != command}


def find_hazards(commands: Sequence[Command]) -> tuple[list[set[int]], list[set[int]]]:
    """For each command, the earlier ones whose results it reads, and those whose bytes it overwrites."""
    history, reading, overwriting = _History(), [], []
    for index, command in enumerate(commands):
        reading.append(set().union(*(history.read(span, index) for span in command.reads if span)))
        overwriting.append(set().union(*(history.write(span, index) for span in command.writes)))
    return reading, overwriting
