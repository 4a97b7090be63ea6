"""A user's own operators for the vector unit: how one is declared, and how a configuration holds it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

MOST_UNITS = 8
LONGEST_LATENCY = 64


@dataclass(frozen=True, eq=False)
class CustomUnit:
    """An elementwise float16 operator in hardware of its own, with one copy in each vector lane.

    `component()` makes an Amaranth component with the 16-bit ports `x`, perhaps `y`, and `result`. It takes new inputs
    in every cycle of `sync`, and gives their result `latency` cycles later. `model` computes the same bits from a
    float16 array for each input.
    """

    name: str
    component: Callable[[], Any]
    model: Callable[..., Any]
    _: KW_ONLY
    latency: int


class Origin(NamedTuple):
    """The code behind a slot. A program file never holds it."""

    file: Path
    unit: CustomUnit


@dataclass(frozen=True)
class UnitSlot:
    """A custom unit's place in the hardware. Slots are equal if their logic is."""

    index: int
    name: str
    inputs: int
    digest: str  # of its Verilog and the latency
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.name}@{self.digest}"

    @property
    def unit(self) -> CustomUnit:
        assert self.origin, "a slot from a program file has no code until the user's file is loaded"
        return self.origin.unit
