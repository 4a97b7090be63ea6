"""What the rules are made of. A check that fails raises `InputError`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.text import format_type
from smvc.ir.types import INT8, Shape


@dataclass(frozen=True)
class Asked:
    """What is known of the result beforehand."""

    shape: Shape | None
    dtype: np.dtype | None


@dataclass(frozen=True)
class Result:
    shape: Shape
    dtypes: tuple[np.dtype, ...]  # the first is the default


Rules = dict[type[ops.Op], Callable[..., Result]]  # each takes the operator, an `Asked` and the inputs


def require(condition: bool | np.bool_, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def either(dtypes: Sequence[np.dtype]) -> str:
    return " or ".join(map(str, dtypes))


def operand(tensor: Tensor, dtypes: Sequence[np.dtype], rank: int | None = None) -> None:
    described = f"{tensor.name} is {format_type(tensor)}"
    require(tensor.dtype in dtypes, f"{described}, but must be {either(dtypes)}")
    require(rank in (None, len(tensor.shape)), f"{described}, but must have {rank} axes")


def constant(tensor: Tensor, dtype: np.dtype, *lengths: int) -> np.ndarray:
    if tensor.value is None:
        raise InputError(f"{tensor.name} must be a constant")
    allowed = " or ".join(f"{dtype}[{length}]" for length in lengths)
    fits = tensor.dtype == dtype and tensor.shape in [(length,) for length in lengths]
    require(fits, f"{tensor.name} is {format_type(tensor)}, but must be {allowed}")
    return tensor.value


def at_least(what: str, values: tuple[int, ...], count: int, least: int) -> None:
    require(len(values) == count and min(values) >= least, f"{what} {values} must be {count} numbers from {least} up")


def zero_point(what: str, zero: int, dtype: np.dtype) -> None:
    require(zero == 0 or (dtype == INT8 and -128 <= zero <= 127), f"{what} {zero} is not a zero point for {dtype}")


@np.errstate(all="ignore")
def holds(dtype: np.dtype, *values: float) -> bool:
    """Whether these are values of the type."""
    return np.array_equal(np.array(values, np.float64).astype(dtype), values, equal_nan=True)
