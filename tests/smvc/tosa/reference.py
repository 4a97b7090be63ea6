"""TOSA's windowed and scaling operators in plain numpy, one tap or one result at a time, in int64 or float64."""

import numpy as np


def widen(x):
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


def saturate(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def taps(x, kernel, stride, pad, dilation=None, fill=0):
    """For each place in the kernel, the value that each result meets there."""
    x = np.pad(x, [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)], constant_values=fill)
    for place in np.ndindex(*kernel):
        axes = zip(x.shape[1:], kernel, place, stride, dilation or [1] * len(kernel), strict=False)
        yield place, x[:, *(slice(at * gap, size - (k - 1 - at) * gap, step) for size, k, at, step, gap in axes)]


def conv(x, weights, stride, pad, dilation):
    return sum(seen @ weights[:, *place].T for place, seen in taps(x, weights.shape[1:-1], stride, pad, dilation))


def depthwise(x, weights, stride, pad, dilation):
    sums = sum(seen[..., None] * weights[place] for place, seen in taps(x, weights.shape[:2], stride, pad, dilation))
    return sums.reshape(*sums.shape[:3], -1)


def transpose_conv(x, weights, stride, out_pad):
    rows, columns = (
        (x.shape[n] - 1) * stride[n - 1] + weights.shape[n] + sum(out_pad[2 * n - 2 : 2 * n]) for n in (1, 2)
    )
    y = np.zeros((len(x), rows, columns, len(weights)), x.dtype)
    for iy, ix, ky, kx in np.ndindex(*x.shape[1:3], *weights.shape[1:3]):
        oy, ox = iy * stride[0] + out_pad[0] + ky, ix * stride[1] + out_pad[2] + kx
        if 0 <= oy < rows and 0 <= ox < columns:
            y[:, oy, ox] += x[:, iy, ix] @ weights[:, ky, kx].T
    return y


def scale(values, multiplier, shift, double_round=False):
    half = 1 << (shift - 1)
    if double_round:
        half = half + np.where(shift > 31, np.where(values < 0, -(2**30), 2**30), 0)
    return (values * multiplier + half) >> shift


def avg_pool(x, kernel, stride, pad, input_zero, output_zero):
    sums, counts = (
        sum(seen for _, seen in taps(it, kernel, stride, pad)) for it in (widen(x) - input_zero, np.ones(x.shape, int))
    )
    if x.dtype.kind == "f":
        return (sums / counts).astype(x.dtype)
    bits = np.ceil(np.log2(counts)).astype(np.int64)
    return saturate(scale(sums, ((2**30 + 1) << bits) // counts, 30 + bits) + output_zero, x.dtype)


def resize(x, mode, scale, offset, border):
    units, steps = scale[::2], scale[1::2]
    size = [((x.shape[1 + n] - 1) * units[n] - offset[n] + border[n]) // steps[n] + 1 for n in (0, 1)]
    y = np.zeros((len(x), *size, x.shape[3]), x.dtype)
    for place in np.ndindex(*size):
        sides = []
        for n in 0, 1:
            index, rest = divmod(place[n] * steps[n] + offset[n], units[n])
            low, high = max(index, 0), min(index + 1, x.shape[1 + n] - 1)
            nearest = [(high if 2 * rest >= units[n] else low, 1)]
            sides.append(nearest if mode == "NEAREST" else [(low, units[n] - rest), (high, rest)])
        y[:, *place] = sum(x[:, row, column] * wy * wx for row, wy in sides[0] for column, wx in sides[1])
    return y / (units[0] * units[1]) if x.dtype.kind == "f" and mode == "BILINEAR" else y
