"""RESIZE, one axis at a time: rows or columns are gathered by constant indices, and blended by constant weights."""

from dataclasses import dataclass

import numpy as np

from smvc.importers.compose import take
from smvc.importers.tosa import wide
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.ir import ops
from smvc.ir.graph import Tensor

_SIZE_LIMIT = 16384
_LARGEST_NUMERATOR = 2048
_SPLIT_BIT = 12  # either part of a 27-bit value stays within int32 when it is blended


@dataclass(frozen=True)
class _Samples:
    """Each result along `axis` lies `distance / unit` of the way from index `before` to index `after`."""

    axis: int
    before: np.ndarray
    after: np.ndarray
    distance: np.ndarray
    unit: int


def resize(c: TosaComposer, call: Call) -> Tensor:
    call.require_ranks(4)
    x, nearest = call.operands[0], call.choice("mode", "NEAREST", "BILINEAR") == "NEAREST"
    if x.dtype.kind == "i":
        call.require((call.dtype == x.dtype) == nearest, "an integer result is wider for BILINEAR, and for it alone")
    rows, columns = _samples(call)
    if nearest:
        for it in columns, rows:
            x = take(c, x, it.axis, np.where(2 * it.distance >= it.unit, it.after, it.before))
        return x
    x = _blend(c, x, columns)
    if call.dtype != np.int64:
        return _blend(c, x, rows)
    upper = _blend(c, wide.shift_down(c, x, _SPLIT_BIT), rows)
    lower = _blend(c, wide.low_bits(c, x, _SPLIT_BIT), rows)
    low = c.step(ops.Add(), wide.shift_up(c, upper, _SPLIT_BIT), lower)
    carried = c.step(ops.Add(), upper, wide.shift_down(c, lower, _SPLIT_BIT))
    return wide.join(c, low, wide.shift_down(c, carried, 32 - _SPLIT_BIT))


def _samples(call: Call) -> list[_Samples]:
    batch, *image, channels = call.shape_of(0)
    scale = call.constant(1, "scale", 4).tolist()
    offsets, borders = call.constant(2, "offset", 2).tolist(), call.constant(3, "border", 2).tolist()
    axes = list(zip(image, scale[::2], scale[1::2], offsets, borders, strict=True))
    call.require(max(*image, *call.shape[1:3]) < _SIZE_LIMIT, f"heights and widths must be less than {_SIZE_LIMIT}")
    call.require(min(scale) > 0, f"scale {scale} must be positive")
    counts = []
    for size, unit, step, offset, border in axes:
        call.require(unit <= _LARGEST_NUMERATOR, f"the scale's numerator {unit} must be at most {_LARGEST_NUMERATOR}")
        call.require(step < 16 * unit, f"the scale {unit}/{step} must be more than 1/16")
        call.require(-unit <= offset < 16 * unit, f"offset {offset} must lie between {-unit} and {16 * unit - 1}")
        call.require(-16 * unit <= border < unit, f"border {border} must lie between {-16 * unit} and {unit - 1}")
        extent = (size - 1) * unit - offset + border
        call.require(extent % step == 0, f"the scale's denominator {step} must divide the scaled extent {extent}")
        counts.append(extent // step + 1)
    call.require_shape([batch, *counts, channels])

    samples = []
    for axis, (size, unit, step, offset, _) in enumerate(axes, start=1):
        index, distance = np.divmod(np.arange(call.shape[axis]) * step + offset, unit)
        samples.append(_Samples(axis, np.maximum(index, 0), np.minimum(index + 1, size - 1), distance, unit))
    return samples


def _blend(c: TosaComposer, x: Tensor, at: _Samples) -> Tensor:
    """Floats keep their scale and type. Integers come out `unit` times larger, as int32."""
    floats = x.dtype.kind == "f"
    working = np.float32 if floats else np.int32

    def term(indices: np.ndarray, shares: np.ndarray) -> Tensor:
        weights = c.along(at.axis, shares / at.unit if floats else shares, x, working)
        return c.step(ops.Mul(), take(c, x, at.axis, indices), weights, dtype=working)

    terms = term(at.before, at.unit - at.distance), term(at.after, at.distance)
    return c.step(ops.Add(), *terms, dtype=x.dtype if floats else working)
