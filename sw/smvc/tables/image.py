"""Writes table images, and computes what the hardware makes of one."""

from functools import lru_cache

import numpy as np
from amaranth.hdl import Shape
from amaranth.lib.data import StructLayout
from numpy.typing import ArrayLike

from smv.table import DIRECTORY_OFFSET, DIRECTORY_ROWS, ENTRY, FRACTION_BITS, LOWEST_BINADE, SEGMENT, Kind

FRACTIONS = 1 << FRACTION_BITS


def pack(layout: StructLayout, **fields: ArrayLike) -> np.ndarray:
    """One word for each element of the fields."""
    parts = [
        (np.asarray(fields[name]).astype(np.uint64) & ((1 << field.width) - 1)) << field.offset
        for name, field in layout
    ]
    return np.bitwise_or.reduce(parts)


def unpack(layout: StructLayout, words: np.ndarray) -> dict[str, np.ndarray]:
    fields = {}
    for name, field in layout:
        bits = ((words >> field.offset) & ((1 << field.width) - 1)).astype(np.int64)
        sign_bit = Shape.cast(field.shape).signed << (field.width - 1)
        fields[name] = (bits ^ sign_bit) - sign_bit
    return fields


def assemble(segments: np.ndarray, directory: np.ndarray) -> bytes:
    return segments.astype("<u8").tobytes().ljust(DIRECTORY_OFFSET, b"\0") + directory.astype("<u4").tobytes()


def quadratic(c0: np.ndarray, c1: np.ndarray, c2: np.ndarray, t: np.ndarray) -> np.ndarray:
    return c0 + ((c1 + (c2 * t >> FRACTION_BITS)) * t >> FRACTION_BITS)


def look_up(image: bytes, x: np.ndarray) -> np.ndarray:
    """The results of the table for float16 `x`."""
    return _all_results(image)[x.view(np.uint16)]


@lru_cache(maxsize=32)
@np.errstate(all="ignore")
def _all_results(image: bytes) -> np.ndarray:
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float64)
    in_binade = np.isfinite(x) & (x != 0)
    mantissa, exponent = np.frexp(np.where(in_binade, np.abs(x), 1.0))
    fraction = (mantissa * 2 * FRACTIONS).astype(np.int64) - FRACTIONS
    row = np.select([in_binade, x == 0], [exponent - LOWEST_BINADE, 0], DIRECTORY_ROWS - 1)

    entry = unpack(ENTRY, np.frombuffer(image[DIRECTORY_OFFSET:], "<u4")[2 * row + np.signbit(x)])
    index = entry["first"] + (fraction >> (FRACTION_BITS - entry["split"]))
    segment = unpack(SEGMENT, np.frombuffer(image[:DIRECTORY_OFFSET], "<u8").take(index, mode="wrap"))
    v = quadratic(segment["c0"], segment["c1"], segment["c2"], (fraction << entry["split"]) % FRACTIONS)

    result = v * np.exp2(entry["exponent"] + segment["exponent"])
    result[entry["kind"] == Kind.INFINITE] = np.inf
    result[entry["negate"] == 1] *= -1
    result[(entry["kind"] == Kind.NAN) | np.isnan(x)] = np.nan
    return result.astype(np.float16)
