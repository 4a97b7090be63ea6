"""The rules that all float operators share."""

import numpy as np


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`values` rounded to nearest even, with one bit pattern for every NaN."""
    result = values.astype(dtype)
    result[np.isnan(values)] = np.nan
    return result


def flushed(values: np.ndarray) -> np.ndarray:
    """`values` in float32, with subnormals made zeros of their sign."""
    values = values.astype(np.float32, copy=False)
    return values * (np.abs(values) >= np.finfo(np.float32).smallest_normal)


def to_rank(values: np.ndarray) -> np.ndarray:
    """Integers that sort as the values do, with -0 below +0. NaNs lie beyond the infinities."""
    return _mirror_negatives(values.view(f"i{values.itemsize}")) if values.dtype.kind == "f" else values


def from_rank(ranks: np.ndarray, dtype: np.dtype, *, nan: np.ndarray) -> np.ndarray:
    """The inverse of `to_rank`, with NaN wherever `nan` is set."""
    if dtype.kind != "f":
        return ranks
    return np.where(nan, dtype.type(np.nan), _mirror_negatives(ranks).view(dtype))


def _mirror_negatives(bits: np.ndarray) -> np.ndarray:
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
