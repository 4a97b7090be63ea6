"""Pools, and reductions along an axis."""

import numpy as np

from smvc.importers import compose
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.importers.tosa.products import slide, uncropped
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.taps import tap_counts


def max_pool2d(c: TosaComposer, call: Call) -> Tensor:
    op = ops.MaxPool(*_window(call))
    x = uncropped(c, call.operands[0], op.stride, op.padding)
    return compose.extreme_of_numbers(c, x, op, op) if call.ignores_nan() else c.step(op, x)


def avg_pool2d(c: TosaComposer, call: Call) -> Tensor:
    kernel, stride, pad = _window(call)
    x = uncropped(c, call.operands[0], stride, pad)
    call.choice(
        "acc_type", *{"fp16": ("fp16", "fp32"), "fp32": ("fp32",)}.get(call.operator.inputs[0].type, ("int32",))
    )
    input_zero, output_zero = call.zero_point(1, "input_zp"), call.zero_point(2, "output_zp")
    if x.dtype.kind == "f":
        return c.step(ops.AvgPool(kernel, stride, pad), x)
    sums = c.step(pool := ops.SumPool(kernel, stride, pad, input_zero), x)
    return _divide(c, sums, tap_counts(pool, x, sums), x.dtype, output_zero)


def argmax(c: TosaComposer, call: Call) -> Tensor:
    x, axis = call.operands[0], call.axis()
    call.require_shape([*x.shape[:axis], *x.shape[axis + 1 :]])
    return c.reshape(compose.arg_max(c, x, axis, ignore_nan=call.ignores_nan()), *call.shape or [1])


def reduce(kind: str, c: TosaComposer, call: Call) -> Tensor:
    x, axis = call.operands[0], call.axis()
    call.require_shape(compose.replaced(x.shape, axis, 1))
    if kind == "product":
        return compose.reduce_product(c, x, axis)
    if kind != "sum" and call.ignores_nan():
        return compose.extreme_of_numbers(c, x, ops.Reduce(kind, axis), ops.Reduce("max", axis))
    return c.step(ops.Reduce(kind, axis), x)


def _window(call: Call) -> tuple[ops.Pair, ops.Pair, ops.Padding]:
    call.require_ranks(4)
    kernel, stride, pad = call.numbers("kernel", 2, 1), call.numbers("stride", 2, 1), call.numbers("pad", 4, 0)
    no_window_empty = max(pad[:2]) < kernel[0] and max(pad[2:]) < kernel[1]
    call.require(no_window_empty, f"pad {list(pad)} must be smaller than the kernel {list(kernel)}")
    slide(call, kernel, stride, pad, call.shape_of(0)[3])
    return kernel, stride, pad


def _divide(c: TosaComposer, sums: Tensor, counts: np.ndarray, dtype: np.dtype, zero: int) -> Tensor:
    """Sums of `counts` [OH, OW] values of `dtype`, times TOSA's fixed-point reciprocal: a multiplier and a shift."""
    bits = np.frexp(counts - 1)[1].astype(np.int64)
    multipliers = (((1 << 30) + 1) << bits) // counts
    if counts.min() == counts.max():
        scale = c.literal(multipliers[0, 0], np.int32), c.literal(30 + bits[0, 0], np.int32)
        return c.step(ops.Rescale(output_zero=zero), sums, *scale, dtype=dtype)

    def by_pixel(values: np.ndarray) -> Tensor:
        return c.literal(values[None, :, :, None], np.int32)

    # A Mul has one shift, so the sums of smaller windows are doubled until it suits them too, as far as int32 allows.
    room = 23 if dtype == np.int8 else 16
    shared = np.maximum(bits, min(bits.max(), room))
    if (shared > bits).any():
        sums = c.step(ops.ShiftLeft(), sums, by_pixel(shared - bits))
    averages, *others = (
        c.step(ops.Mul(shift=30 + shift), sums, by_pixel(multipliers * (shared == shift)))
        for shift in np.unique(shared).tolist()
    )
    for other in others:
        averages = c.step(ops.Add(), averages, other)
    return compose.saturate(c, averages, dtype, zero)
