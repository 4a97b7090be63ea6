"""Turns a user's numpy function into a table, and measures the table's error."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from smvc.custom.calling import call_elementwise
from smvc.errors import InputError
from smvc.golden.floats import to_rank
from smvc.ir import ops
from smvc.ir.accuracy import Accuracy
from smvc.tables import closest_table, look_up


@dataclass(frozen=True, eq=False)
class CustomFunction:
    """An elementwise float16 operator, given as a `function` of a float64 array.

    With a `domain` (low, high), inputs are clamped to it, and the whole table serves that range.
    """

    name: str
    function: Callable[[np.ndarray], Any]
    _: KW_ONLY
    domain: tuple[float, float] | None = None

    @cached_property
    def steps(self) -> tuple[ops.Op, ...]:
        """The operators that stand for it, in turn."""
        domain = self._rounded_domain()
        table = closest_table(self._call, *domain or (-np.inf, np.inf))
        looked_up = ops.Tabulated(table, self._measure(table, domain))
        return (ops.Clamp(*domain), looked_up) if domain else (looked_up,)

    def _call(self, x: np.ndarray) -> np.ndarray:
        return call_elementwise(f"custom function {self.name}", self.function, x).astype(np.float64)

    @np.errstate(over="ignore")
    def _rounded_domain(self) -> tuple[float, float] | None:
        if self.domain is None:
            return None
        try:
            low, high = map(float, np.array(self.domain, np.float16))
        except (TypeError, ValueError):
            low = high = np.nan
        if not -np.inf < low < high < np.inf:
            raise InputError(
                f"custom function {self.name}: its domain is {self.domain!r}, "
                "but must be two finite float16 values, the lower one first"
            )
        return low, high

    @np.errstate(all="ignore")
    def _measure(self, table: bytes, domain: tuple[float, float] | None) -> Accuracy:
        low, high = domain or (-np.inf, np.inf)
        x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
        x = x[(low <= x) & (x <= high)]
        got, true = look_up(table, x), self._call(x.astype(np.float64))
        wanted = true.astype(np.float16)
        steps = np.where(np.isnan(got) | np.isnan(wanted), 0, np.abs(_steps_from_zero(got) - _steps_from_zero(wanted)))
        errors = np.where(np.isfinite(got) & np.isfinite(wanted), np.abs(got - true), 0)
        return Accuracy(
            function=self.name,
            domain=domain,
            steps=int(steps.max()),
            steps_at=f"{x[steps.argmax()]:.5g}",
            error=float(errors.max()),
            error_at=f"{x[errors.argmax()]:.5g}",
            wrong_nans=int((np.isnan(got) != np.isnan(wanted)).sum()),
        )


def _steps_from_zero(values: np.ndarray) -> np.ndarray:
    return to_rank(values).astype(np.int32) + np.signbit(values)
