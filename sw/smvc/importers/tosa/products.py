"""The convolutions and MATMUL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from smvc.importers import compose
from smvc.importers.tosa import wide
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.ir import ops
from smvc.ir.graph import Tensor

_ACCUMULATORS = {"int8": ("int32",), "int16": ("int48",), "fp16": ("fp16", "fp32"), "fp32": ("fp32",)}


def conv2d(c: TosaComposer, call: Call) -> Tensor:
    call.require_ranks(4, 4, 1)
    x, weights = call.operands[:2]
    multiply, bias = _prepare(c, call, weights.shape[3], weights.shape[0])
    stride, dilation, pad = _geometry(call, weights.shape[1:3], bias.size)
    return multiply(
        ops.Conv(stride=stride, dilation=dilation, padding=pad), uncropped(c, x, stride, pad), weights, bias
    )


def depthwise_conv2d(c: TosaComposer, call: Call) -> Tensor:
    call.require_ranks(4, 4, 1)
    x, weights = call.operands[:2]
    *kernel, channels, multiplier = weights.shape
    multiply, bias = _prepare(c, call, channels, channels * multiplier)
    stride, dilation, pad = _geometry(call, kernel, bias.size)
    op = ops.Depthwise(stride=stride, dilation=dilation, padding=pad)
    x = compose.repeat_channels(c, uncropped(c, x, stride, pad), multiplier)
    return multiply(op, x, c.reshape(weights, *kernel, -1), bias)


def conv3d(c: TosaComposer, call: Call) -> Tensor:
    """The taps in depth become channels, so that one 2-D convolution makes the whole sum and rounds it once."""
    call.require_ranks(5, 5, 1)
    x, weights = call.operands[:2]
    (batch, depth, *image, channels), (filters, taps, *kernel, _) = x.shape, weights.shape
    multiply, bias = _prepare(c, call, weights.shape[4], filters)
    stride, dilation, pad = _geometry(call, weights.shape[1:4], filters)

    planes = np.add.outer(np.arange(call.shape[1]) * stride[0] - pad[0], np.arange(taps) * dilation[0]).ravel()
    if (outside := (planes < 0) | (planes >= depth)).any():
        x = c.extend(x, batch, depth + 1, *image, channels, value=call.zero_point(3, "input_zp"))
    x = compose.take(c, x, 1, np.where(outside, depth, planes))

    def fold_depth(tensor: Tensor, plane: Sequence[int]) -> Tensor:
        apart = c.reshape(tensor, -1, taps, plane[0] * plane[1], channels)
        return c.reshape(c.transpose(apart, 0, 2, 1, 3), -1, *plane, taps * channels)

    op = ops.Conv(stride=stride[1:], dilation=dilation[1:], padding=pad[2:])
    return c.reshape(multiply(op, fold_depth(x, image), fold_depth(weights, kernel), bias), *call.shape)


def transpose_conv2d(c: TosaComposer, call: Call) -> Tensor:
    call.require_ranks(4, 4, 1)
    x, weights = call.operands[:2]
    multiply, bias = _prepare(c, call, weights.shape[3], weights.shape[0])
    stride, margins, sizes = call.numbers("stride", 2, 1), call.numbers("out_pad", 4), []
    for axis in 0, 1:
        taps, pair = weights.shape[1 + axis], margins[2 * axis : 2 * axis + 2]
        call.require(min(pair) > -taps, f"out_pad {list(margins)} must crop less than the kernel")
        sizes.append((x.shape[1 + axis] - 1) * stride[axis] + sum(pair) + taps)
    call.require_shape([x.shape[0], *sizes, bias.size])
    return compose.transposed_conv(c, multiply, x, weights, bias, stride, margins)


def matmul(c: TosaComposer, call: Call) -> Tensor:
    call.require_ranks(3, 3)
    a, b = call.operands[:2]
    shapes = f"{list(a.shape)} and {list(b.shape)}"
    call.require(a.shape[::2] == b.shape[:2], f"the shapes {shapes} must be [N, H, C] and [N, C, W]")
    call.require_shape([*a.shape[:2], b.shape[2]])
    multiply = _multiplier(c, call.zero_point(2, "A_zp"), call.zero_point(3, "B_zp"), call.dtype)
    return compose.batched_mat_mul(c, multiply, a, b)


def slide(call: Call, spans: Sequence[int], stride: Sequence[int], pad: Sequence[int], channels: int) -> None:
    """Check the output's shape for windows of these sizes that move over the first operand."""
    batch, *image, _ = call.shape_of(0)
    sizes = []
    for axis, (size, span, step) in enumerate(zip(image, spans, stride, strict=True)):
        travel = size + sum(pad[2 * axis : 2 * axis + 2]) - span
        call.require(travel % step == 0, f"the stride {step} must divide the {travel} places that the window moves")
        sizes.append(travel // step + 1)
    call.require_shape([batch, *sizes, channels])


def uncropped(c: TosaComposer, x: Tensor, stride: ops.Pair, pad: ops.Padding) -> Tensor:
    """Converters slice off the rows and columns that no window reaches, as TOSA demands. The IR needs no such copy."""
    whole = c.cropped.get(x, x)
    spare = (0, *(0 if after else step - 1 for step, after in zip(stride, pad[1::2], strict=True)), 0)
    return whole if (np.subtract(whole.shape, x.shape) <= spare).all() else x


def _geometry(call: Call, kernel: Sequence[int], filters: int) -> tuple[Any, Any, Any]:
    """The stride, dilation and padding, for as many axes as the kernel has."""
    axes = len(kernel)
    stride, dilation = call.numbers("stride", axes, 1), call.numbers("dilation", axes, 1)
    pad = call.numbers("pad", 2 * axes, 0)
    slide(call, [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True)], stride, pad, filters)
    return stride, dilation, pad


def _prepare(c: TosaComposer, call: Call, channels: int, filters: int) -> tuple[compose.Multiply, Tensor]:
    """What all convolutions share: some checks, their arithmetic, and a bias for each filter."""
    x, _, bias = call.operands[:3]
    call.choice("acc_type", *_ACCUMULATORS[call.operator.inputs[0].type])
    call.require(
        x.shape[-1] == channels, f"the input has {x.shape[-1]} channels, so the weights cannot have {channels}"
    )
    call.require(bias.size in (1, filters), f"the bias must have 1 or {filters} values, not {bias.size}")
    zeros = call.zero_point(3, "input_zp"), call.zero_point(4, "weight_zp")
    return _multiplier(c, *zeros, call.dtype), c.tile(bias, filters)


def _multiplier(c: TosaComposer, input_zero: int, weight_zero: int, dtype: np.dtype) -> compose.Multiply:
    def multiply(op: ops.Product, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        if dtype == np.int64:
            if weights.dtype == np.int8:
                weights = c.step(ops.Sub(), weights, c.scalar(weight_zero, weights), dtype=np.int16)
            return wide.product(c, op, x, weights, bias)
        op = replace(op, input_zero=input_zero, weight_zero=weight_zero)
        return c.step(op, x, weights, *filter(None, [bias]), dtype=dtype)

    return multiply
