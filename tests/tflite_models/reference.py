"""What each operator gives, in plain loops and numpy. The first argument has the result's type, scale and zero."""

import math
from functools import partial

import numpy as np

from tflite_models import arithmetic

SAME, VALID = 0, 1
LIMITS = {0: (-1e9, 1e9), 1: (0, 1e9), 2: (-1, 1), 3: (0, 6)}
nearest, times = (np.vectorize(function, [int]) for function in (arithmetic.nearest, arithmetic.times))


def centred(x):
    return x.array.astype(float) if x.scale is None else x.array.astype(int) - x.zero


def ratio(out, *factors):
    return math.prod(np.float64(it.scale) for it in factors) / float(out.scale)


def finish(out, values, activation=0, limits=None):
    """`values` are real, or in steps of the result's scale."""
    limits = limits or LIMITS[activation]
    if out.scale is None:
        return np.clip(values, *limits).astype(out.array.dtype)
    stored = np.iinfo(out.array.dtype)
    values = np.clip(values, *nearest(np.float32(limits) / out.scale)) + out.zero
    return np.clip(values, stored.min, stored.max).astype(out.array.dtype)


def placements(size, taps, stride, padding, dilation=1):
    """For each result, its taps inside the image: their places in the window and in the image."""
    span = (taps - 1) * dilation + 1
    count = math.ceil((size if padding == SAME else size - span + 1) / stride)
    before = max((count - 1) * stride + span - size, 0) // 2
    places = [[(tap, n * stride - before + tap * dilation) for tap in range(taps)] for n in range(count)]
    return [[(tap, at) for tap, at in window if 0 <= at < size] for window in places]


def slide(x, window, compute, padding, stride_h, stride_w, dilation_h=1, dilation_w=1):
    rows = placements(x.shape[1], window[0], stride_h, padding, dilation_h)
    columns = placements(x.shape[2], window[1], stride_w, padding, dilation_w)
    pixels = [[compute([(i, j, x[:, y, z]) for i, y in row for j, z in column]) for column in columns] for row in rows]
    return np.array(pixels).transpose(2, 0, 1, 3)


def requantise(out, sums, x, w, bias, activation, scale=times):
    sums = sums + (bias.array if bias else 0)
    if out.scale is not None:
        sums = scale(sums, ratio(out, x, w))
    return finish(out, sums, activation)


def convolve(x, weights, geometry):
    """The weights [M, KH, KW, C / groups] are spread over all input channels first."""
    dense = np.zeros((*weights.shape[:3], x.shape[3]), weights.dtype)
    depth = weights.shape[3]
    for m in range(len(weights)):
        first = m // (len(weights) // (x.shape[3] // depth)) * depth
        dense[m, :, :, first : first + depth] = weights[m]
    nothing = np.zeros((len(x), len(weights)), x.dtype)
    return slide(
        x, weights.shape[1:3], lambda taps: sum((v @ dense[:, i, j].T for i, j, v in taps), nothing), **geometry
    )


def conv_2d(out, x, w, bias=None, activation=0, **geometry):
    return requantise(out, convolve(centred(x), centred(w), geometry), x, w, bias, activation)


def depthwise_conv_2d(out, x, w, bias=None, activation=0, multiplier=0, **geometry):
    return requantise(out, convolve(centred(x), centred(w).transpose(3, 1, 2, 0), geometry), x, w, bias, activation)


def transpose_conv(out, shape, w, x, bias=None, *, padding, stride_h, stride_w, activation=0):
    sums = np.zeros(shape.array, centred(x).dtype)
    for y, row in enumerate(placements(sums.shape[1], w.array.shape[1], stride_h, padding)):
        for z, column in enumerate(placements(sums.shape[2], w.array.shape[2], stride_w, padding)):
            for i, at_row in row:
                for j, at_column in column:
                    sums[:, at_row, at_column] += centred(x)[:, y, z] @ centred(w)[:, i, j].T
    return requantise(out, sums, x, w, bias, activation)


def fully_connected(out, x, w, bias=None, activation=0, keep_dims=False):
    rows = centred(x) if keep_dims else centred(x).reshape(-1, w.array.shape[1])
    return requantise(out, rows @ centred(w).T, x, w, bias, activation, lambda sums, real: nearest(sums * real))


def batch_matmul(out, a, b, adj_x=False, adj_y=False):
    sums = (centred(a).mT if adj_x else centred(a)) @ (centred(b).mT if adj_y else centred(b))
    return finish(out, sums if out.scale is None else times(sums, ratio(out, a, b)))


def pool(function, out, x, filter_h, filter_w, activation=0, **geometry):
    values = slide(
        x.array.astype(float), (filter_h, filter_w), lambda taps: function([it[2] for it in taps], 0), **geometry
    )
    return finish(out, values if out.scale is None else nearest(values) - out.zero, activation)


average_pool_2d, max_pool_2d = partial(pool, np.mean), partial(pool, np.max)


def mean(out, x, axes, keep_dims=False, average=True):
    sums = centred(x).sum(tuple(set(axes.array.ravel() % x.array.ndim)), keepdims=keep_dims)
    count = x.array.size // sums.size if average else 1
    if out.scale is None:
        return finish(out, sums / count)
    multiplier, exponent = arithmetic.multiplier_of(ratio(out, x))
    shift = int(math.log2(count))
    divide = np.vectorize(
        lambda it: arithmetic.apply_multiplier(int(it), multiplier * 2**shift // count, exponent - shift)
    )
    return finish(out, divide(sums))


def reduce(function, out, x, axes, keep_dims=False):
    return function(x.array, tuple(set(axes.array.ravel() % x.array.ndim)), keepdims=keep_dims)


sum_, reduce_max, reduce_min = partial(mean, average=False), partial(reduce, np.max), partial(reduce, np.min)


def add(out, a, b, activation=0, sign=1):
    if out.scale is None:
        return finish(out, centred(a) + sign * centred(b), activation)
    common = 2 * float(max(a.scale, b.scale))
    first, second = (times(centred(it) * 2**20, float(it.scale) / common) for it in (a, b))
    return finish(out, times(first + sign * second, common / 2**20 / float(out.scale)), activation)


sub = partial(add, sign=-1)


def mul(out, a, b, activation=0):
    product = centred(a) * centred(b)
    return finish(out, product if out.scale is None else times(product, ratio(out, a, b)), activation)


def prelu(out, x, slopes):
    rising, falling = centred(x), centred(x) * centred(slopes)
    if out.scale is not None:
        rising, falling = times(rising, ratio(out, x)), times(falling, ratio(out, x, slopes))
    return finish(out, np.where(centred(x) >= 0, rising, falling))


def leaky_relu(out, x, alpha):
    slopes = np.where(centred(x) >= 0, 1, alpha).astype(np.float32).astype(float)
    return finish(out, centred(x) * slopes if out.scale is None else times(centred(x), ratio(out, x) * slopes))


def clamp(limits, out, x):
    return finish(out, centred(x) if out.scale is None else times(centred(x), ratio(out, x)), limits=limits)


relu, relu_n1_to_1, relu6, relu_0_to_1 = (partial(clamp, it) for it in (LIMITS[1], LIMITS[2], LIMITS[3], (0, 1)))


def tabulate(function, out, x):
    reals = x.array if out.scale is None else centred(x).astype(np.float32) * x.scale
    results = np.vectorize(lambda it: function(float(it)), [np.float32])(reals)
    return finish(out, results if out.scale is None else nearest(np.minimum(results * (1 / out.scale), 999)))


logistic = partial(tabulate, lambda x: 1 / (1 + np.float32(math.exp(-x))))
elu = partial(tabulate, lambda x: x if x >= 0 else math.expm1(x))
tanh, exp = partial(tabulate, math.tanh), partial(tabulate, math.exp)


def hard_swish(out, x):
    if out.scale is None:
        return finish(out, centred(x) * np.clip(centred(x) + 3, 0, 6) / 6)
    factors = float(x.scale / 128 / (3 / 32768)), float(x.scale / 128 / out.scale)
    return finish(out, np.vectorize(lambda it: arithmetic.hard_swish(int(it), *factors))(x.array.astype(int) - x.zero))


def softmax(out, x, beta):
    if out.scale is None:
        terms = np.exp(beta * centred(x))
        return finish(out, terms / terms.sum(-1, keepdims=True))
    scale = float(np.float32(beta)) * float(x.scale)
    return finish(out, np.apply_along_axis(lambda row: arithmetic.softmax(row.tolist(), scale), -1, x.array))


def quantize(out, x):
    if x.scale is None:
        return finish(out, nearest(x.array / out.scale))
    return finish(out, times(centred(x), ratio(out, x)))


def dequantize(out, x):
    if x.scale is None:
        return x.array.astype(np.float32)
    return finish(out, (centred(x).swapaxes(x.axis, -1) * np.float64(x.scale)).swapaxes(x.axis, -1))


def resize_nearest_neighbor(out, x, size, align_corners=False, half_pixel=False):
    result = x.array
    for axis, count in enumerate(size.array.tolist(), 1):
        old, corners = result.shape[axis], align_corners and count > 1
        places = [
            np.float32(n + half_pixel / 2) * (np.float32(old - corners) / (count - corners)) for n in range(count)
        ]
        result = result.take(
            [min(arithmetic.nearest(it) if align_corners else int(it), old - 1) for it in places], axis
        )
    return result


def resize_bilinear(out, x, size, align_corners=False, half_pixel=False):
    def mixing(old, count):
        corners = align_corners and count > 1
        pitch = (old - corners) / (count - corners)
        places = np.arange(count) * pitch + half_pixel * (pitch - 1) / 2
        if out.scale is not None:
            pitch = (1024 * (old - corners) + (count - corners) // 2) // (count - corners)
            places = (np.arange(count) * pitch + half_pixel * (pitch // 2 - 512)) / 1024
        return np.maximum(1 - np.abs(np.clip(places, 0, old - 1)[:, None] - np.arange(old)), 0)

    values = np.einsum("ah,bw,nhwc->nabc", *map(mixing, x.array.shape[1:3], size.array.tolist()), x.array.astype(float))
    return finish(out, values if out.scale is None else nearest(values) - out.zero)


def strided_slice(out, x, begins, ends, strides, offset=False, **masks):
    def index(place, begin, end, stride):
        flags = {name for name, mask in masks.items() if mask >> place & 1}
        for name, special in ("ellipsis_mask", ...), ("new_axis_mask", None), ("shrink_mask", begin):
            if name in flags:
                return special
        return slice(
            None if "begin_mask" in flags else begin, None if "end_mask" in flags else end + offset * begin, stride
        )

    return x.array[tuple(map(index, range(len(begins.array)), begins.array, ends.array, strides.array))]


def slice_(out, x, start, sizes):
    return x.array[tuple(slice(at, None if n < 0 else at + n) for at, n in zip(start.array, sizes.array, strict=True))]


def space_to_depth(out, x, block):
    return np.concatenate([x.array[:, i::block, j::block] for i in range(block) for j in range(block)], -1)


def depth_to_space(out, x, block):
    result = np.zeros(np.multiply(x.array.shape, (1, block, block, 1)) // (1, 1, 1, block**2), x.array.dtype)
    for n, part in enumerate(np.split(x.array, block**2, -1)):
        result[:, n // block :: block, n % block :: block] = part
    return result


def pad(out, x, amounts, value=None):
    return np.pad(x.array, amounts.array, constant_values=value.array.item() if value else out.zero)


def split_v(out, x, sizes, axis, count):
    known = np.where(sizes.array < 0, x.array.shape[axis.array] - sizes.array.sum() - 1, sizes.array)
    return np.split(x.array, np.cumsum(known)[:-1], axis.array)


ONE_LINERS = {
    "ARG_MAX": lambda out, x, axis, index_type: x.array.argmax(axis.array.item()).astype(out.array.dtype),
    "CONCATENATION": lambda out, *pieces, axis: np.concatenate([it.array for it in pieces], axis),
    "EXPAND_DIMS": lambda out, x, axis: np.expand_dims(x.array, axis.array.item()),
    "MAXIMUM": lambda out, a, b: np.maximum(a.array, b.array),
    "MINIMUM": lambda out, a, b: np.minimum(a.array, b.array),
    "PACK": lambda out, *pieces, count, axis: np.stack([it.array for it in pieces], axis),
    "PADV2": pad,
    "RESHAPE": lambda out, x, shape=None, new_shape=None: x.array.reshape(shape.array if shape else new_shape),
    "SHAPE": lambda out, x, index_type: np.array(x.array.shape, np.int32),
    "SLICE": slice_,
    "SPLIT": lambda out, axis, x, count: np.split(x.array, count, axis.array),
    "SQUEEZE": lambda out, x, axes=(): x.array.squeeze(tuple(axes) or None),
    "SUM": sum_,
    "TILE": lambda out, x, counts: np.tile(x.array, counts.array),
    "TRANSPOSE": lambda out, x, axes: x.array.transpose(axes.array),
    "UNPACK": lambda out, x, count, axis: list(np.moveaxis(x.array, axis, 0)),
}


def compute(kind, *values, **options):
    return (ONE_LINERS.get(kind) or globals()[kind.lower()])(*values, **options)
