"""Convolutions, MATMUL, pools, reductions and RESIZE."""

import numpy as np

from tosa import reference
from tosa.case import INT48, Case, one, single, special, values
from tosa.reference import widen
from tosa.writer import Input, Model, Sizes

# The weights' type, the result's, the accumulator's, and the zero points of input and weights.
PRODUCTS = {
    "int8": (np.int8, np.int32, "int32", -7, 3),
    "int16": (np.int8, INT48, "int48", 0, -5),
    "float16": (np.float16, np.float16, "fp32", 0, 0),
}
CONVOLUTIONS = {
    "CONV2D": reference.conv,
    "CONV3D": reference.conv,
    "DEPTHWISE_CONV2D": reference.depthwise,
    "TRANSPOSE_CONV2D": reference.transpose_conv,
}


def convolution(kind, dtype, shape, kernel, *, at_run_time=False, biases=None, **geometry):
    weight_type, result_type, acc_type, input_zero, weight_zero = PRODUCTS[dtype]
    x, weights = values(dtype, *shape), values(weight_type, *kernel)
    sums = CONVOLUTIONS[kind](widen(x) - input_zero, widen(weights) - weight_zero, **geometry)
    bias = values(result_type, biases or sums.shape[-1])
    bias = bias // 2 if dtype == "int8" else bias
    parameters = [Input(it) if at_run_time else it for it in (weights, bias)]
    operands = [Input(x), *parameters, one(input_zero, dtype), one(weight_zero, weight_type)]
    return single(kind, operands, (sums + bias).astype(result_type), acc_type=acc_type, **geometry)


def convolutions():
    flat = {"stride": (2, 1), "pad": (1, 2, 0, 3), "dilation": (1, 2)}
    deep = {"stride": (2, 1, 2), "pad": (2, 1, 0, 1, 1, 0), "dilation": (2, 1, 1)}
    spread = {
        "uneven_phases": ((1, 3, 4, 3), (2, 5, 3, 3), (2, 2), (-1, 2, 1, -2)),
        "gaps": ((2, 3, 2, 2), (3, 2, 1, 2), (3, 4), (0, -1, 2, 0)),
        "one_pixel": ((1, 1, 1, 4), (2, 3, 2, 4), (50, 1), (-2, 3, 0, 0)),
    }
    for dtype in PRODUCTS:
        dense = "CONV2D", dtype, (2, 6, 5, 3), (5, 3, 2, 3)
        yield f"conv2d_{dtype}", convolution(*dense, **flat)
        yield f"conv2d_{dtype}_run_time_weights", convolution(*dense, at_run_time=True, **flat)
        yield f"conv3d_{dtype}", convolution("CONV3D", dtype, (2, 4, 3, 5, 2), (3, 2, 2, 2, 2), biases=1, **deep)
        yield f"depthwise_{dtype}", convolution("DEPTHWISE_CONV2D", dtype, (1, 6, 5, 3), (3, 2, 3, 2), **flat)
        for name, (shape, kernel, stride, out_pad) in spread.items():
            case = convolution("TRANSPOSE_CONV2D", dtype, shape, kernel, stride=stride, out_pad=out_pad)
            yield f"transpose_conv2d_{dtype}_{name}", case


def matmuls():
    for dtype, result in ("int8", np.int32), ("int16", INT48), ("float16", np.float16), ("float16", np.float32):
        zeros = (9, -100) if dtype == "int8" else (0, 0)
        for name, (batch, rows, depth, columns) in {"few": (2, 3, 37, 5), "many": (7, 2, 9, 3)}.items():
            a, b = values(dtype, batch, rows, depth), values(dtype, batch, depth, columns)
            expected = ((widen(a) - zeros[0]) @ (widen(b) - zeros[1])).astype(result)
            operands = [Input(a), Input(b), *(one(zero, dtype) for zero in zeros)]
            yield f"matmul_{dtype}_to_{expected.dtype}_{name}", single("MATMUL", operands, expected)


def average(x, kernel, stride, pad):
    zeros, floats = ((11, -20) if x.dtype == np.int8 else (0, 0)), x.dtype.kind == "f"
    operands = [Input(x), *(one(zero, x.dtype) for zero in zeros)]
    attributes = {"kernel": kernel, "stride": stride, "pad": pad, "acc_type": "fp32" if floats else "int32"}
    return single("AVG_POOL2D", operands, reference.avg_pool(x, kernel, stride, pad, *zeros), int(floats), **attributes)


def pools():
    window = {"kernel": (3, 2), "stride": (2, 1), "pad": (2, 1, 0, 1)}
    for dtype in PRODUCTS:
        x = values(dtype, 2, 6, 5, 3)
        yield f"avg_pool2d_{dtype}", average(x, (2, 3), (2, 2), (0, 0, 0, 0))
        yield f"avg_pool2d_{dtype}_padded", average(x, **window)
        largest = np.max([seen for _, seen in reference.taps(x, **window, fill=x.min())], axis=0)
        yield f"max_pool2d_{dtype}", single("MAX_POOL2D", [Input(x)], largest, nan_mode="PROPAGATE", **window)
    x = special(2, 6, 5, 9)
    for mode, ufunc, fill in ("PROPAGATE", np.maximum, -np.inf), ("IGNORE", np.fmax, np.nan):
        largest = ufunc.reduce([seen for _, seen in reference.taps(x, **window, fill=fill)])
        yield f"max_pool2d_{mode.lower()}_nan", single("MAX_POOL2D", [Input(x)], largest, nan_mode=mode, **window)


def reductions():
    def reduce(kind, x, ufunc, axis, wide=None, **attributes):
        expected = ufunc.reduce(x, axis, wide, keepdims=True).astype(x.dtype)
        return single(f"REDUCE_{kind}", [Input(x)], expected, axis=axis, **attributes)

    def argmax(x, axis, ranked, mode="PROPAGATE"):
        return single("ARGMAX", [Input(x)], np.argmax(ranked, axis).astype(np.int32), axis=axis, nan_mode=mode)

    for axis, dtype in enumerate(PRODUCTS):
        x = values(dtype, 5, 30, 7)
        yield f"argmax_{dtype}", argmax(x, axis, x)
    x = special(40, 3)
    yield "argmax_propagate_nan", argmax(x, 1, x)
    yield "argmax_ignore_nan", argmax(x, 1, np.nan_to_num(widen(x), nan=-2e5, neginf=-1e5), "IGNORE")
    for kind, propagating, ignoring in ("MAX", np.maximum, np.fmax), ("MIN", np.minimum, np.fmin):
        for axis, dtype in enumerate(("int8", "int16", "int32")):
            yield f"reduce_{kind.lower()}_{dtype}", reduce(kind, values(dtype, 3, 5, 7), propagating, axis)
        yield f"reduce_{kind.lower()}_propagate_nan", reduce(kind, x, propagating, 1, nan_mode="PROPAGATE")
        yield f"reduce_{kind.lower()}_ignore_nan", reduce(kind, x, ignoring, 1, nan_mode="IGNORE")
    yield "reduce_all", reduce("ALL", values(bool, 9, 2, 3), np.logical_and, 1)
    yield "reduce_any", reduce("ANY", values(bool, 9, 3, 2), np.logical_or, 2)
    yield "reduce_sum_int32", reduce("SUM", values(np.int32, 3, 9, 4) >> 4, np.add, 1)
    yield "reduce_sum_float16", reduce("SUM", values(np.float16, 50, 3), np.add, 0, np.float64)
    factors = np.array([[300, 700, 1e-3, -3e-3], [1.001, 1.003, -7, 0.1]], np.float16)  # float16 would overflow
    yield "reduce_product", reduce("PRODUCT", factors, np.multiply, 1, np.float32)


def resizes():
    coarse, fine = ((4, 3, 2, 1), (-1, -1), (2, 1)), ((2048, 1500, 2047, 1023), (-1356, 3), (0, 0))
    for dtype, wider, geometry in ("int8", np.int32, fine), ("int16", INT48, fine), ("float16", np.float16, coarse):
        x = values(dtype, 2, 4, 4, 3)
        for mode, result in ("NEAREST", dtype), ("BILINEAR", wider):
            expected = reference.resize(widen(x), mode, *geometry).astype(result)
            yield (
                f"resize_{dtype}_{mode.lower()}",
                single("RESIZE", [Input(x), *map(Sizes, geometry)], expected, mode=mode),
            )


def wide_layer():
    """An int16 convolution whose 48-bit sums are rescaled."""
    layer = convolution("CONV2D", "int16", (1, 4, 4, 9), (3, 3, 3, 9), stride=(1, 1), pad=(1, 1, 1, 1), dilation=(1, 1))
    model, multiplier, shift = layer.model, np.array([32767, 20001, 9], np.int16), np.array([47, 46, 35], np.int8)
    expected = reference.saturate(reference.scale(layer.expected, widen(multiplier), widen(shift)), np.int16)
    operands = [*model.outputs, multiplier, shift, one(0, INT48), one(0, np.int16)]
    model.add("RESCALE", operands, expected.shape, np.int16, rounding_mode="SINGLE_ROUND", per_channel=True)
    return Case(model, expected)


def residual_block():
    """int8 as converters write it: a convolution, and the sum of its result and its input."""
    model, shape = Model(), (1, 5, 6, 8)

    def rescale(operand, array, multiplier, shift, dtype, zeros=(0, 0)):
        multiplier, shift = np.array(multiplier, np.int32), np.array(shift, np.int8)
        operands = [operand, multiplier, shift, one(zeros[0], array.dtype), one(zeros[1], dtype)]
        flags = {"scale32": True, "rounding_mode": "DOUBLE_ROUND", "per_channel": len(shift) > 1}
        scaled = reference.scale(widen(array) - zeros[0], widen(multiplier), widen(shift), double_round=True)
        return model.add("RESCALE", operands, shape, dtype, **flags), reference.saturate(scaled + zeros[1], dtype)

    x, weights, bias = values(np.int8, *shape), values(np.int8, 8, 3, 3, 8), values(np.int32, 8) >> 18
    given, geometry = model.operand(Input(x)), {"stride": (1, 1), "pad": (1, 1, 1, 1), "dilation": (1, 1)}
    operands = [given, weights, bias, one(-3, np.int8), one(0, np.int8)]
    conv = model.add("CONV2D", operands, shape, np.int32, acc_type="int32", **geometry)
    sums = (reference.conv(widen(x) + 3, widen(weights), **geometry) + bias).astype(np.int32)
    y = rescale(conv, sums, 2**30 + 99999 * np.arange(8), [40, 41] * 4, np.int8, (0, 5))
    left = rescale(*rescale(given, x, [2**30], [10], np.int32, (-3, 0)), [1234567890], [33], np.int32)
    right = rescale(*y, [2**30], [11], np.int32, (5, 0))
    total = model.add("ADD", [left[0], right[0]], shape, np.int32)
    narrow, expected = rescale(total, left[1] + right[1], [1500000000], [50], np.int8, (0, -9))
    limits = {"min_val": one(-9, np.int8).tobytes(), "max_val": one(100, np.int8).tobytes()}
    model.add("CLAMP", [narrow], shape, np.int8, **limits)
    return Case(model, np.clip(expected, -9, 100))


def all_cases():
    for family in convolutions, matmuls, pools, reductions, resizes:
        yield from family()
    yield "wide_layer", wide_layer()
    yield "residual_block", residual_block()
