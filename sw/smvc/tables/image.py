"""Writes table images, and computes what the hardware makes of one."""

from functools import lru_cache

import numpy as np
from amaranth.hdl import Shape
from amaranth.lib.data import StructLayout
from numpy.typing import ArrayLike, DTypeLike

from smv.table import DIRECTORY_OFFSET, DIRECTORY_ROWS, ENTRY, LOWEST_BINADE, POSITION_BITS, SEGMENT, Kind

FRACTION_BITS = np.finfo(np.float32).nmant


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


def used_segments(image: bytes) -> int:
    """How many segments the directory refers to. They are the first ones."""
    entry = unpack(ENTRY, _directory(image))
    return int((entry["first"] + (1 << entry["split"])).max(where=entry["kind"] == Kind.FINITE, initial=0))


def quadratic(c0: np.ndarray, c1: np.ndarray, c2: np.ndarray, t: np.ndarray) -> np.ndarray:
    return c0 + ((c1 + (c2 * t >> POSITION_BITS)) * t >> POSITION_BITS)


@np.errstate(all="ignore")
def look_up(image: bytes, x: np.ndarray, dtype: DTypeLike = np.float16) -> np.ndarray:
    """The results of the table for `x`. Either may be float16 or float32."""
    results = _float16_results(image)[x.view(np.uint16)] if x.dtype == np.float16 else _results(image, x)
    return results.astype(dtype)


def _directory(image: bytes) -> np.ndarray:
    return np.frombuffer(image[DIRECTORY_OFFSET:], "<u4")


@lru_cache(maxsize=32)
def _float16_results(image: bytes) -> np.ndarray:
    return _results(image, np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32))


def _results(image: bytes, x: np.ndarray) -> np.ndarray:
    biased_exponent, fraction = np.divmod(np.abs(x).view(np.int32).astype(np.int64), 1 << FRACTION_BITS)
    row = np.clip(biased_exponent - 127 - LOWEST_BINADE + 1, 0, DIRECTORY_ROWS - 1)
    fraction[(row == 0) | (row == DIRECTORY_ROWS - 1)] = 0

    entry = unpack(ENTRY, _directory(image)[2 * row + np.signbit(x)])
    offset, position = np.divmod(fraction << entry["split"], 1 << FRACTION_BITS)
    words = np.frombuffer(image[:DIRECTORY_OFFSET], "<u8").take(entry["first"] + offset, mode="wrap")
    segment = unpack(SEGMENT, words)
    v = quadratic(segment["c0"], segment["c1"], segment["c2"], position >> (FRACTION_BITS - POSITION_BITS))

    result = v * np.exp2(entry["exponent"] + segment["exponent"])
    result[entry["kind"] == Kind.INFINITE] = np.inf
    result[entry["negate"] == 1] *= -1
    result[(entry["kind"] == Kind.NAN) | np.isnan(x)] = np.nan
    return result.astype(np.float32)
