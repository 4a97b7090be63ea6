"""Exact sums of float16 products, from float64 arithmetic.

A float16 is an integer of 40 bits times 2**-24. Cut into limbs that are narrow enough, all products and partial sums
are integers below 2**53, so a float64 library computes them without error in whatever order it likes.
"""

from collections.abc import Callable, Iterator

import numpy as np

Contraction = Callable[[np.ndarray, np.ndarray], np.ndarray]  # sums of products of its two operands' elements

HALF_BITS = 40
HALF_POINT = 24
LOWER_BITS = 52  # a sum of 104 bits is kept in two parts, each of which a float64 holds


def exact_sums(
    contract: Contraction, x: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, *, terms: int
) -> np.ndarray:
    """`contract(x, weights) + bias`, with at most `terms` products in each sum.

    The float64 result is rounded to odd, so a cast to float16 or float32 rounds as the exact sum would.
    """
    operands = [x.astype(np.float64), weights.astype(np.float64), np.zeros(1) if bias is None else bias.astype(float)]
    if all(np.isfinite(operand).all() for operand in operands):
        return _finite_sums(contract, terms, *operands)
    finite_parts = [np.where(np.isfinite(operand), operand, 0) for operand in operands]
    return _finite_sums(contract, terms, *finite_parts) + _infinite_sums(contract, *operands)


def _finite_sums(contract: Contraction, terms: int, x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    limb_bits = min((53 - (terms - 1).bit_length()) // 2, HALF_BITS // 2)
    upper, lower = _two_parts(bias * 2.0**HALF_POINT, HALF_POINT)
    x_limbs = list(_limbs(x, limb_bits))
    for weight_shift, weight_limb in _limbs(weights, limb_bits):
        for x_shift, x_limb in x_limbs:
            high, low = _two_parts(contract(x_limb, weight_limb), x_shift + weight_shift)
            upper, lower = upper + high, lower + low
    upper += lower >> LOWER_BITS
    lower &= (1 << LOWER_BITS) - 1
    return _add_to_odd(upper * 2.0**LOWER_BITS, lower.astype(np.float64)) * 2.0 ** (-2 * HALF_POINT)


def _limbs(values: np.ndarray, bits: int) -> Iterator[tuple[int, np.ndarray]]:
    """Pairs (shift, limb) whose `limb * 2**shift` add up to `values * 2**24`."""
    rest = values * 2.0**HALF_POINT
    for shift in reversed(range(bits, HALF_BITS, bits)):
        limb = np.trunc(rest * 2.0**-shift)
        if limb.any():
            rest -= limb * 2.0**shift
            yield shift, limb
    yield 0, rest


def _two_parts(integers: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """The quotient and remainder of `integers * 2**shift` by 2**LOWER_BITS."""
    value = integers.astype(np.int64) << max(shift - LOWER_BITS, 0)
    room = max(LOWER_BITS - shift, 0)
    return value >> room, (value & ((1 << room) - 1)) << shift


def _add_to_odd(large: np.ndarray, small: np.ndarray) -> np.ndarray:
    total = large + small
    lost = small - (total - large)  # exact, as `large` is zero or the greater in magnitude
    inexact_and_even = (lost != 0) & (total.view(np.int64) & 1 == 0)
    return np.nextafter(total, np.copysign(np.inf, lost), out=total, where=inexact_and_even)


def _infinite_sums(contract: Contraction, x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The sum of the terms that are not finite. They are found by counting, to which padding adds nothing."""

    def occurs(*pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return sum(contract(a.astype(float), b.astype(float)) for a, b in pairs) > np.zeros(1)

    def infinite_product(x: np.ndarray) -> np.ndarray:
        return occurs(
            (x == np.inf, weights > 0),
            (x == -np.inf, weights < 0),
            (x > 0, weights == np.inf),
            (x < 0, weights == -np.inf),
        )

    invalid = occurs(
        (np.isnan(x), np.ones_like(weights)),
        (np.ones_like(x), np.isnan(weights)),
        (np.isinf(x), weights == 0),
        (x == 0, np.isinf(weights)),
    )
    return (
        np.where(infinite_product(x), np.inf, 0)
        + np.where(infinite_product(-x), -np.inf, 0)
        + np.where(invalid, np.nan, 0)
        + np.where(np.isfinite(bias), 0, bias)
    )
