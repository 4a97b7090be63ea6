"""The fixed-point arithmetic of LiteRT's reference kernels, for working out tables and multipliers at import."""

from math import exp, floor, frexp
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

INT32_MAX = (1 << 31) - 1


def round_away(x: ArrayLike) -> np.ndarray:
    """To the nearest integer, halves away from zero. Values far outside int32 are cut off."""
    fraction, whole = np.modf(np.clip(np.asarray(x, np.float64), -(2.0**40), 2.0**40))
    return (whole + np.trunc(2 * fraction)).astype(np.int64)


def split_multiplier(real: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """A 31-bit multiplier and an exponent: real = multiplier * 2**(exponent - 31). Below 2**-32, both are 0."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64))
    multiplier = round_away(fraction * 2.0**31)
    carried = multiplier > INT32_MAX
    multiplier, exponent = multiplier >> carried, exponent.astype(np.int64) + carried
    return multiplier * (exponent >= -31), exponent * (exponent >= -31)


def high_product(a: ArrayLike, b: ArrayLike, bits: int = 31) -> np.ndarray:
    """a * b / 2**bits, halves up."""
    return (np.multiply(a, b, dtype=np.int64) + (1 << (bits - 1))) >> bits


def shift_away(x: np.ndarray, bits: int) -> np.ndarray:
    """x / 2**bits, halves away from zero."""
    return np.sign(x) * ((np.abs(x) + (1 << bits >> 1)) >> bits)


def scale_twice_rounded(x: np.ndarray, real: float) -> np.ndarray:
    """x * real, rounded after the multiplier and again after the exponent."""
    multiplier, exponent = map(int, split_multiplier(real))
    return shift_away(high_product(x << min(max(exponent, 0), 22), multiplier), max(-exponent, 0))


def exp_of_negative(x: np.ndarray) -> np.ndarray:
    """From 26 fraction bits to 31: a polynomial about -1/8 for the last quarter, times a factor for each higher bit."""

    def fraction(real: float) -> int:
        return round(real * 2**31)

    quarter = 1 << 24
    remainder = (x & (quarter - 1)) - quarter
    t = (remainder << 5) + fraction(1 / 8)
    square = high_product(t, t)
    cube, fourth = high_product(square, t), high_product(square, square)
    series = t + shift_away(high_product(shift_away(fourth, 2) + cube, fraction(1 / 3)) + square, 1)
    result = fraction(exp(-1 / 8)) + high_product(fraction(exp(-1 / 8)), series)
    for bit in range(7):
        scaled = high_product(result, fraction(exp(-(2**bit) / 4)))
        result = np.where((remainder - x) & (quarter << bit), scaled, result)
    return np.where(x == 0, INT32_MAX, result)


class Match(NamedTuple):
    multiplier: int
    shift: int
    corrections: dict[int, int]  # what to add to the result for these sums


def match_rounded_product(real: float, sums: tuple[int, int], results: tuple[int, int]) -> Match:
    """How a once-rounded rescale gives `round_away(sum * real)`, a float64 product, between these limits.

    Both are staircases, so it is enough to compare them around each step. One of the two multipliers next to `real`
    nearly always agrees everywhere.
    """
    shift = min(31 - frexp(real)[1], 62)
    steps = round_away((np.arange(*results) + 0.5) / real)
    probes = np.unique(np.clip(steps[:, None] + np.arange(-4, 5), *sums))
    wanted = np.clip(round_away(probes * real), *results)

    def match(multiplier: int) -> Match:
        errors = wanted - np.clip(high_product(probes, multiplier, max(shift, 1)), *results)
        return Match(
            multiplier, shift, dict(zip(probes[errors != 0].tolist(), errors[errors != 0].tolist(), strict=True))
        )

    below = min(floor(real * 2.0**shift), INT32_MAX - 1)
    return min(match(below), match(below + 1), key=lambda it: len(it.corrections))
