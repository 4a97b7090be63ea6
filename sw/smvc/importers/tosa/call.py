"""One operator on its way into the IR: its operands and attributes, and the checks that many operators share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from smvc.errors import InputError
from smvc.importers.compose import Composer
from smvc.importers.tosa.reader import Operator
from smvc.importers.tosa.schema import NUMPY_TYPES
from smvc.ir.graph import Tensor


class TosaComposer(Composer):
    """Remembers how some tensors were made, for later operators that can take a shorter way."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.words: dict[Tensor, tuple[Tensor, Tensor]] = {}  # of int48 tensors: the low and the high int32
        self.byte_functions: dict[Tensor, tuple[Tensor, Tensor]] = {}  # of rescales: the int8 source, and all results
        self.reshaped: dict[Tensor, Tensor] = {}  # of reshapes: the input
        self.cropped: dict[Tensor, Tensor] = {}  # of slices that start at the origin: the input


@dataclass(frozen=True)
class Call:
    """Operands are given by their place. One of rank 0 has the shape [1] in `operands`, and so may the result."""

    operator: Operator
    operands: list[Tensor]

    def __getitem__(self, attribute: str) -> Any:
        self.require(attribute in self.operator.attributes, f"the attribute {attribute} is missing")
        return self.operator.attributes[attribute]

    @property
    def shape(self) -> tuple[int, ...]:
        """The result's, as declared."""
        return self.operator.outputs[0].shape

    @property
    def dtype(self) -> np.dtype:
        return NUMPY_TYPES[self.operator.outputs[0].type]

    def shape_of(self, place: int) -> tuple[int, ...]:
        return self.operator.inputs[place].shape

    def require(self, holds: object, rule: str) -> None:
        if not holds:
            raise InputError(f"{self.operator} breaks a rule of TOSA: {rule}")

    def require_shape(self, shape: Sequence[int]) -> None:
        self.require(self.shape == tuple(shape), f"the output's shape must be {list(shape)}, not {list(self.shape)}")

    def require_ranks(self, *ranks: int) -> None:
        """Of the first operands."""
        for operand, rank in zip(self.operator.inputs, ranks, strict=False):
            self.require(
                len(operand.shape) == rank, f"{operand.name!r} must have rank {rank}, not {len(operand.shape)}"
            )

    def require_broadcast(self, count: int) -> None:
        """Of the first `count` operands to the result."""
        shapes = [self.shape_of(place) for place in range(count)]
        listed = " and ".join(str(list(shape)) for shape in shapes)
        self.require(len(set(map(len, shapes))) == 1, f"the shapes {listed} must have one rank")
        axes = list(zip(*shapes, strict=True))
        self.require(all(len({*sizes} - {1}) < 2 for sizes in axes), f"the shapes {listed} must broadcast")
        self.require_shape([max(sizes) for sizes in axes])

    def numbers(self, attribute: str, count: int, least: int | None = None) -> Any:
        """A list attribute, as a tuple."""
        values = self[attribute]
        self.require(len(values) == count, f"{attribute} {list(values)} must have {count} values")
        self.require(least is None or min(values) >= least, f"{attribute} {list(values)} must be at least {least}")
        return values

    def choice(self, attribute: str, *allowed: str) -> str:
        self.require(self[attribute] in allowed, f"{attribute} must be {' or '.join(allowed)}, not {self[attribute]}")
        return self[attribute]

    def axis(self) -> int:
        axis, rank = self["axis"], len(self.shape_of(0))
        self.require(0 <= axis < rank, f"axis {axis} must be at least 0 and less than the rank, {rank}")
        return axis

    def ignores_nan(self) -> bool:
        return self.operands[0].dtype.kind == "f" and self.choice("nan_mode", "PROPAGATE", "IGNORE") == "IGNORE"

    def constant(self, place: int, what: str, length: int) -> np.ndarray:
        """An operand that TOSA wants known at compile time."""
        value, shape = self.operands[place].value, self.shape_of(place)
        self.require(shape == (length,), f"{what} must have the shape [{length}], not {list(shape)}")
        if value is None:
            raise InputError(f"{self.operator}: {what} must be a constant, since EXT-DYNAMIC is not supported")
        return value

    def zero_point(self, place: int, what: str) -> int:
        zero = self.constant(place, what, 1)
        self.require(zero.dtype == np.int8 or zero == 0, f"{what} must be 0 for any type but int8, not {zero.item()}")
        return int(zero.item())
