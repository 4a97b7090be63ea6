"""Fits a table to an elementwise function.

Every binade is fitted with 1, 2, 4, ... segments, and each fit is judged by the hardware's own integer formula. The
table takes the tightest tolerance whose segments fit, so spare segments buy more correctly rounded results.
But a function that is accurate enough in half the table stays there, so that two can be loaded at once.
"""

from dataclasses import dataclass

import numpy as np

from smv.table import DIRECTORY_ROWS, ENTRY, LOWEST_BINADE, MAX_SPLIT, POSITION_BITS, SEGMENT, SEGMENTS, Kind
from smvc.errors import InputError
from smvc.functions import Elementwise
from smvc.tables.image import assemble, pack, quadratic

TOLERANCES = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 2)  # before rounding, in float16 steps
FRACTIONS = 1 << np.finfo(np.float16).nmant
HALF_TABLE_TOLERANCE = 1 / 4
SMALLEST_NORMAL = 2.0**-14
ROUNDS_TO_ZERO = 2.0**-25
ROUNDS_TO_INFINITY = 65520.0
COEFFICIENT_LIMITS = np.array([2.0 ** (SEGMENT[name].width - 1) for name in ("c0", "c1", "c2")])
EXPONENT_SPAN = (1 << SEGMENT["exponent"].width) - 1


@dataclass(frozen=True)
class BinadeFit:
    segments: tuple[int, ...]
    exponent: int
    error: float  # in steps; infinite unless every result is within one step of the correctly rounded one
    absolute: float  # the largest distance from the true values


Fits = dict[int, list[BinadeFit]]  # by directory entry
Choice = dict[int, BinadeFit]


@np.errstate(all="ignore")
def fit_table(function: Elementwise, name: str) -> bytes:
    """A table image that is within one step of the correctly rounded `function` for every float16 input.

    Results at zeros and infinities are correctly rounded, and signs and overflows are those of the true function.
    `function` is called once, on a float64 array. One that the format cannot hold is refused.
    """
    fits, negate, kind = _fit_function(function, -np.inf, np.inf)
    for entry, candidates in fits.items():
        if min(fit.error for fit in candidates) > TOLERANCES[-1]:
            low, high = sorted(_inputs_by_entry()[entry, [0, -1]])
            raise InputError(f"no table holds {name} within one float16 step for inputs from {low:g} to {high:g}")
    if (chosen := _within_a_step(fits)) is None:
        needed = _count(_choose(fits, TOLERANCES[-1]))
        raise InputError(
            f"{name} needs {needed} segments to stay within one float16 step, but a table holds {SEGMENTS}"
        )
    return _image(chosen, negate, kind)


@np.errstate(all="ignore")
def closest_table(function: Elementwise, low: float, high: float) -> bytes:
    """As `fit_table`, but only for inputs from `low` to `high`, and with a larger error instead of a refusal."""
    fits, negate, kind = _fit_function(function, low, high)
    return _image(_within_a_step(fits) or _share_out(fits), negate, kind)


def _fit_function(function: Elementwise, low: float, high: float) -> tuple[Fits, np.ndarray, np.ndarray]:
    """The fits of the finite entries, and each entry's `negate` and `kind`."""
    x = _inputs_by_entry()
    counted = (low <= x) & (x <= high)
    y = np.array(function(np.where(counted, x, np.clip(x, low, high))), np.float64)
    y[~counted.any(axis=1)] = np.nan
    zeros_and_infinities = (x == 0) | np.isinf(x)
    y[zeros_and_infinities] = y[zeros_and_infinities].astype(np.float16)

    negate = np.signbit(y[np.arange(len(y)), np.abs(y).argmax(axis=1)])
    y[negate] *= -1
    kind = np.select([np.isnan(y).all(axis=1), (y >= ROUNDS_TO_INFINITY).all(axis=1)], [Kind.NAN, Kind.INFINITE])
    return _fit_binades(y, counted, np.flatnonzero(kind == Kind.FINITE)), negate, kind


def _within_a_step(fits: Fits) -> Choice | None:
    budgets = [(SEGMENTS // 2, tolerance) for tolerance in TOLERANCES if tolerance <= HALF_TABLE_TOLERANCE]
    for budget, tolerance in budgets + [(SEGMENTS, tolerance) for tolerance in TOLERANCES]:
        chosen = _choose(fits, tolerance)
        if _count(chosen) <= budget and all(fit.error <= TOLERANCES[-1] for fit in chosen.values()):
            return chosen
    return None


def _share_out(fits: Fits) -> Choice:
    """Doubles the segments of the binades that gain by it, the worst first, for as long as there are any to spare."""
    chosen = {entry: candidates[0] for entry, candidates in fits.items()}
    for split in range(1, MAX_SPLIT + 1):
        needy = [entry for entry, fit in chosen.items() if fit.error > 1 and split < len(fits[entry])]
        for entry in sorted(needy, key=lambda entry: -chosen[entry].absolute):
            finer, coarser = fits[entry][split], chosen[entry]
            gains = finer.error < coarser.error or finer.absolute < coarser.absolute / 2
            if gains and _count(chosen | {entry: finer}) <= SEGMENTS:
                chosen[entry] = finer
    return chosen


def _choose(fits: Fits, tolerance: float) -> Choice:
    return {entry: _coarsest(candidates, tolerance) for entry, candidates in fits.items()}


def _count(chosen: Choice) -> int:
    return sum(map(len, {fit.segments for fit in chosen.values()}))


def _inputs_by_entry() -> np.ndarray:
    """[entry, fraction]. Subnormal binades get every fraction too, so that they can share the others' segments."""
    binades = np.exp2(LOWEST_BINADE + np.arange(DIRECTORY_ROWS - 2))
    starts = np.outer([0, *binades, np.inf], [1, -1])
    return np.outer(starts, 1 + np.arange(FRACTIONS) / FRACTIONS)


def _fit_binades(y: np.ndarray, counted: np.ndarray, entries: np.ndarray) -> Fits:
    """Each entry's fits, from the coarsest to the first that meets every tolerance."""
    fits: Fits = {int(entry): [] for entry in entries}
    unsettled = list(fits)
    for split in range(MAX_SPLIT + 1):
        for entry, fit in zip(unsettled, _fit_segments(y[unsettled], counted[unsettled], split), strict=True):
            fits[entry].append(fit)
        unsettled = [entry for entry in unsettled if fits[entry][-1].error > TOLERANCES[0]]
    return fits


def _coarsest(candidates: list[BinadeFit], tolerance: float) -> BinadeFit:
    return min(candidates, key=lambda fit: max(fit.error, tolerance))


def _fit_segments(binades: np.ndarray, counted: np.ndarray, split: int) -> list[BinadeFit]:
    y = binades.reshape(len(binades), 1 << split, FRACTIONS >> split)
    counted = counted.reshape(y.shape)
    t = np.arange(0, FRACTIONS, 1 << split)
    target = np.clip(np.nan_to_num(y), -2 * ROUNDS_TO_INFINITY, 2 * ROUNDS_TO_INFINITY)
    vanishes = (np.abs(target) <= ROUNDS_TO_ZERO).all(axis=-1)
    target[vanishes] = 0
    # Errors count relative to the value, and hardly at all where any large result will do.
    weight = np.maximum(np.abs(target), SMALLEST_NORMAL) ** -2.0
    weight[np.abs(target) >= ROUNDS_TO_INFINITY] *= 1e-9
    numbers = counted & ~np.isnan(y)
    weight = np.where(numbers, weight, 1e-9 * weight.min(axis=-1, keepdims=True))
    coefficients = _least_squares(t / FRACTIONS, target, weight)

    # The margin keeps a coefficient from rounding up to its limit.
    _, exponent = np.frexp((np.abs(coefficients) / COEFFICIENT_LIMITS).max(axis=-1) * 1.001)
    highest = exponent.max(axis=1, where=~vanishes, initial=LOWEST_BINADE - EXPONENT_SPAN, keepdims=True)
    exponent = np.maximum(np.where(vanishes, highest, exponent), highest - EXPONENT_SPAN)
    lowest = exponent.min(axis=1, keepdims=True)
    unit = np.exp2(exponent)[..., None]
    c0, c1, c2 = np.moveaxis(np.rint(coefficients / unit).astype(np.int64), -1, 0)

    fitted = quadratic(c0[..., None], c1[..., None], c2[..., None], (t << POSITION_BITS) // FRACTIONS) * unit
    errors = _errors(fitted, y).max(axis=(1, 2), where=counted, initial=0)
    absolute = np.abs(fitted - target).max(axis=(1, 2), where=numbers, initial=0)
    words = pack(SEGMENT, c0=c0, c1=c1, c2=c2, exponent=exponent - lowest)
    return list(map(BinadeFit, map(tuple, words.tolist()), lowest.ravel().tolist(), errors.tolist(), absolute.tolist()))


def _least_squares(u: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The coefficients of 1, u and u**2 along a new last axis.

    Orthogonal polynomials stay accurate for weights that span many decades, where the normal equations do not.
    """

    def projection(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
        weighted = weight * basis
        return (weighted * values).sum(axis=-1, keepdims=True) / (weighted * basis).sum(axis=-1, keepdims=True)

    one = np.ones_like(u)
    centre = projection(u, one)
    line = u - centre
    square = line * line
    tilt, lift = projection(square, line), projection(square, one)
    level = projection(y, one)
    slope, curve = projection(y - level, line), projection(y - level, square - tilt * line - lift)
    slope -= curve * tilt
    return np.concatenate(
        [level - curve * lift - (slope - curve * centre) * centre, slope - 2 * curve * centre, curve], -1
    )


def _errors(fitted: np.ndarray, y: np.ndarray) -> np.ndarray:
    got, wanted = _round_to_half(fitted), _round_to_half(y)
    # Towards zero, the step from a power of two is the smaller one.
    within_a_step = np.abs(got - wanted) <= _step(np.minimum(np.abs(got), np.abs(wanted)))
    right_sign = (np.signbit(got) == np.signbit(wanted)) | (y == 0)
    error = np.where(within_a_step & right_sign, np.abs(fitted - y) / _step(y), np.inf)
    return np.where((got == wanted) & right_sign & ((got == 0) | np.isinf(got)), 0, error)


def _step(values: np.ndarray) -> np.ndarray:
    _, exponent = np.frexp(np.maximum(np.abs(values), SMALLEST_NORMAL))
    return np.ldexp(0.5 / FRACTIONS, exponent)


def _round_to_half(values: np.ndarray) -> np.ndarray:
    """As a cast to float16 and back, which numpy does slowly for results that underflow or overflow."""
    step = _step(values)
    return np.where(np.abs(values) >= ROUNDS_TO_INFINITY, values * np.inf, np.rint(values / step) * step)


def _image(chosen: Choice, negate: np.ndarray, kind: np.ndarray) -> bytes:
    segments: list[int] = []
    placed: dict[tuple[int, ...], int] = {}
    first, split, exponent = np.zeros((3, len(kind)), np.int64)
    for entry, fit in chosen.items():
        if fit.segments not in placed:
            placed[fit.segments] = len(segments)
            segments += fit.segments
        first[entry] = placed[fit.segments]
        split[entry] = len(fit.segments).bit_length() - 1
        exponent[entry] = fit.exponent
    directory = pack(ENTRY, first=first, split=split, exponent=exponent, negate=negate, kind=kind)
    return assemble(np.array(segments, np.uint64), directory)
