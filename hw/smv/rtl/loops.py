"""Nested counted loops that step once per cycle."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from smv.rtl.streams import storage, wire


class LoopNest:
    """Loops given innermost first. `start` rewinds them, and so does advancing past the last iteration.

    Counts, bases and steps must hold still from `start` on.
    """

    def __init__(self, m: Module, name: str, counts: Sequence[Value], *, start: Value, advance: Value) -> None:
        self._m, self._name = m, name
        self.last = [storage(1, f"{name}_last{level}") for level in range(len(counts))]
        self.finishing = wire(m, f"{name}_finishing", Cat(self.last).all())
        # A level changes when all that it encloses are on their last iteration.
        self._changes = [
            wire(m, f"{name}_changes{level}", start | advance & Cat(self.last[:level]).all())
            for level in range(len(counts))
        ]
        self._rewinds = wire(m, f"{name}_rewinds", start | self.finishing)
        for level, (count, last) in enumerate(zip(counts, self.last, strict=True)):
            left = storage(len(count), f"{name}_left{level}")
            with m.If(self._changes[level]):
                with m.If(start | last):
                    m.d.sync += [left.eq(count), last.eq(count[1:] == 0)]
                with m.Else():
                    m.d.sync += [left.eq(left - 1), last.eq(left == 2)]

    def track(self, name: str, shape: Any, base: Any, steps: Sequence[Any]) -> Signal:
        """A register that holds `base` plus the sum of each loop's index times its step."""
        m, name = self._m, f"{self._name}_{name}"
        origins = [storage(shape, f"{name}{level}") for level in range(len(steps))]
        origin, step = origins[-1], steps[-1]
        for level in reversed(range(len(steps) - 1)):
            origin, step = Mux(self.last[level], origin, origins[level]), Mux(self.last[level], step, steps[level])
        following = wire(m, f"{name}_next", Mux(self._rewinds, base, origin + step), shape)
        for changes, origin in zip(self._changes, origins, strict=True):
            with m.If(changes):
                m.d.sync += origin.eq(following)
        return origins[0]
