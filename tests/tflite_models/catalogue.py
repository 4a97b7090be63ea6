"""Small models with inputs and expected outputs, which between them use every operator in int8 and in float32.

`MODELS[name]()` gives a `Sketch`, and `check(sketch, folder, simulator=...)` runs it. A seed, as in `MODELS[name](7)`,
varies the shapes, options, scales and zero points.
"""

from functools import partial

import numpy as np

import smvc
from tflite_models.reference import SAME, VALID
from tflite_models.writer import Sketch, Value

FLOAT_TOLERANCE = 4e-3  # of the peak: a few roundings to float16
FLOAT, INDEX = Value(np.zeros(0, np.float32)), Value(np.zeros(0, np.int32))
PROBABILITY = Value(np.zeros(0, np.int8), np.float32(1 / 256), -128)


def check(sketch, folder, **options):
    """Integers must be equal. Returns the run's result."""
    result = smvc.run(sketch.save(folder / "model.tflite"), inputs=sketch.arrays, **options)
    assert list(result.outputs) == list(sketch.expected)
    for name, expected in sketch.expected.items():
        got, expected = result.outputs[name], np.atleast_1d(expected)
        if got.dtype == np.float16:
            assert got.shape == expected.shape
            np.testing.assert_allclose(got, expected, 0, FLOAT_TOLERANCE * np.abs(expected).max(), err_msg=name)
        else:
            np.testing.assert_array_equal(got, expected, name, strict=True)
    return result


class Random(Sketch):
    def __init__(self, quantised, seed=0):
        super().__init__()
        self.quantised, self.rng = quantised, np.random.default_rng(seed)

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def kind(self, peak=3.0):
        """A type, scale and zero point for values of about this magnitude."""
        if not self.quantised:
            return FLOAT
        return Value(
            np.zeros(0, np.int8), np.float32(peak / 128 * 2 ** self.rng.uniform(-1, 1)), self.number(-128, 127)
        )

    def noise(self, *shape, like=None):
        like = like or self.kind()
        array = (
            np.float16(self.rng.uniform(-3, 3, shape)) if like.scale is None else self.rng.integers(-128, 128, shape)
        )
        return Value(array.astype(like.array.dtype), like.scale, like.zero)

    def feed(self, *shape, like=None):
        return self.input(self.noise(*shape, like=like))

    def image(self, channels=None, least=5):
        rows, columns = self.number(least, 9), self.number(least, 9)
        return self.feed(self.number(1, 2), rows, columns, channels or self.number(1, 11))

    def parameters(self, x, shape, axis=0, per_channel=True):
        """Weights and a bias that keep the magnitude of `x`."""
        channels, gain = shape[axis], (shape[axis] / np.prod(shape)) ** 0.5
        if not self.quantised:
            return Value(self.noise(*shape).array * np.float32(gain / 3)), self.noise(channels)
        scales = np.float32(gain / 128 * 2 ** self.rng.uniform(-2, 0, channels if per_channel else 1))
        bias = self.rng.uniform(-40, 40, channels) / scales
        weights = self.rng.integers(-127, 128, shape).astype(np.int8)
        return Value(weights, scales, 0, axis), Value(bias.astype(np.int32), scales * x.scale)

    def sliding(self, *names):
        options = {f"{name}_{axis}": self.number(1, 2) for name in ("stride", *names) for axis in "hw"}
        return options | {"padding": self.number(SAME, VALID), "activation": self.number(0, 3)}

    def conv(self, x, channels, kernel=(3, 3), groups=1, **options):
        parameters = self.parameters(x, (channels, *kernel, x.array.shape[3] // groups))
        options = {"stride_h": 1, "stride_w": 1, "padding": SAME} | options
        return self.apply("CONV_2D", x, *parameters, like=self.kind(), **options)

    def dense(self, x, channels, per_channel=False, **options):
        parameters = self.parameters(x, (channels, x.array.shape[-1]), per_channel=per_channel)
        return self.apply("FULLY_CONNECTED", x, *parameters, like=self.kind(), **options)

    def softmax(self, x, beta=1.0):
        return self.apply("SOFTMAX", x, like=PROBABILITY if self.quantised else FLOAT, beta=beta)


def conv(m):
    yield m.conv(m.image(), m.number(1, 11), (m.number(1, 3), m.number(1, 3)), **m.sliding("dilation"))
    yield m.conv(m.image(6), 4, groups=2, **m.sliding())


def depthwise(m):
    for multiplier in 1, m.number(2, 3):
        x = m.image()
        weights, bias = m.parameters(x, (1, m.number(1, 3), 3, x.array.shape[3] * multiplier), 3)
        options = m.sliding("dilation")
        yield m.apply("DEPTHWISE_CONV_2D", x, weights, bias, like=m.kind(), multiplier=multiplier, **options)


def transpose_conv(m):
    x, options, kernel = m.image(least=2), m.sliding(), np.array([m.number(1, 4), m.number(2, 3)])
    strides = np.array([options["stride_h"], options["stride_w"]])
    size = (x.array.shape[1:3] - np.array(1)) * strides + (1 if options["padding"] == SAME else kernel)
    size += [m.number(0, stride - 1) for stride in strides]
    weights, bias = m.parameters(x, (5, *kernel, x.array.shape[3]))
    yield m.apply("TRANSPOSE_CONV", [len(x.array), *size, 5], weights, x, bias, like=m.kind(), **options)


def fully_connected(m):
    x = m.feed(2, 3, m.number(5, 40))
    yield m.dense(x, m.number(1, 20), activation=m.number(0, 3))
    yield m.dense(x, m.number(2, 20), per_channel=True, keep_dims=True)
    yield m.apply("FULLY_CONNECTED", x, m.parameters(x, (4, x.array[0].size))[0], None, like=m.kind())


def batch_matmul(m):
    yield m.apply("BATCH_MATMUL", m.feed(2, 1, 3, 7), m.feed(3, 7, 5), like=m.kind(40))
    yield m.apply("BATCH_MATMUL", m.feed(2, 7, 3), m.noise(5, 7), like=m.kind(40), adj_x=True, adj_y=True)


def pools(m):
    x = m.image()
    for kind in "AVERAGE_POOL_2D", "MAX_POOL_2D":
        for padding in SAME, VALID:
            options = m.sliding() | {"padding": padding, "filter_h": m.number(1, 5), "filter_w": m.number(2, 5)}
            yield m.apply(kind, x, **options)


def reductions(m):
    x = m.image()
    yield m.apply("MEAN", x, [1, 2], like=m.kind(), keep_dims=True)
    yield m.apply("MEAN", x, [2, 1])
    yield m.apply("MEAN", x, [1, -1], like=m.kind())
    yield m.apply("SUM", x, m.number(-4, 3), like=m.kind(30))
    yield m.apply("REDUCE_MAX", x, [1, 2], keep_dims=True)
    yield m.apply("REDUCE_MIN", x, [0, 1, 2, 3])


def arg_max(m):
    x = m.feed(3, 4, 21)
    x.array[...] = np.round(x.array / (32 if m.quantised else 1))  # with ties, and exact in float16
    yield m.apply("ARG_MAX", x, -1, like=INDEX, index_type=2)
    yield m.apply("ARG_MAX", x, 1, like=Value(np.zeros(0, np.int64)), index_type=4)


def binary(kind, m):
    x = m.image()
    *pixels, channels = x.array.shape
    for other in m.feed(*x.array.shape), m.noise(channels), m.feed(len(x.array), 1, 1, channels), m.noise():
        yield m.apply(kind, x, other, like=m.kind(12), activation=m.number(0, 3))
    yield m.apply(kind, m.feed(*pixels, 1), x, like=m.kind(12))


def extremes(m):
    x = m.image()
    yield m.apply("MAXIMUM", x, m.feed(*x.array.shape, like=x))
    yield m.apply("MINIMUM", x, m.noise(x.array.shape[3], like=x))


def prelu(m):
    x = m.image()
    yield m.apply("PRELU", x, m.noise(1, 1, x.array.shape[3], like=m.kind(0.5)), like=m.kind())


def activations(m):
    x = m.feed(2, 128, like=m.kind(2 ** m.rng.uniform(-1, 4)))
    x.array.flat = np.linspace(-128, 127, 256) / (1 if m.quantised else 16)
    for kind in "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH", "ELU", "EXP":
        yield m.apply(kind, x, like=m.kind(6))
    yield m.apply("RELU6", x)
    yield m.apply("LEAKY_RELU", x, like=m.kind(6), alpha=m.rng.uniform(-0.5, 1.5))
    yield m.apply("LOGISTIC", x, like=PROBABILITY if m.quantised else FLOAT)
    yield m.apply("TANH", x, like=Value(x.array, np.float32(1 / 128), 0) if m.quantised else FLOAT)
    if m.quantised:
        yield m.apply("QUANTIZE", x, like=m.kind(6))


def softmax(m):
    yield m.softmax(m.feed(1, 12, like=m.kind(8)))
    yield m.softmax(m.feed(2, 5, m.number(1, 9), like=m.kind(2 ** m.rng.uniform(-2, 7))), m.rng.uniform(0.3, 1.5))
    yield m.softmax(m.feed(2, 200, like=m.kind(30)))


def resize(kind, m):
    x = m.image(least=1)
    doubled = [2 * size for size in x.array.shape[1:3]]
    yield m.apply(kind, x, doubled, half_pixel=True)
    for options in {}, {"align_corners": True}, {"half_pixel": True}:
        yield m.apply(kind, x, [m.number(1, 14), m.number(1, 14)], **options)


def reshapes(m):
    x = m.feed(2, 1, 6, 4)
    yield m.apply("RESHAPE", x, [-1, 8])
    yield m.apply("RESHAPE", x, new_shape=[3, 16])
    yield m.apply("SQUEEZE", m.apply("EXPAND_DIMS", x, -1), axes=[-4])
    yield m.apply("SQUEEZE", x)
    yield m.apply("TRANSPOSE", x, m.rng.permutation(4))
    yield m.apply("TILE", x, [1, 3, 1, 2])
    yield m.apply("SPACE_TO_DEPTH", m.feed(2, 4, 6, 3), block=2)
    yield m.apply("DEPTH_TO_SPACE", m.feed(2, 2, 3, 18), block=3)


def joins_and_cuts(m):
    x = m.feed(2, 6, 3, 5)
    yield m.apply("CONCATENATION", x, m.noise(2, 6, 3, 2, like=x), m.feed(2, 6, 3, 1, like=x), axis=-1)
    yield m.apply("PACK", x, m.feed(2, 6, 3, 5, like=x), count=2, axis=m.number(-5, 4))
    yield from m.apply("SPLIT", 1, x, like=x, count=3)
    yield from m.apply("SPLIT_V", x, [1, -1, 2], -1, count=3)
    yield from m.apply("UNPACK", x, count=3, axis=-2)


def slices(m):
    x = m.feed(3, 6, 7, 5)
    yield m.apply("SLICE", x, [1, 0, 2, 1], [-1, 4, 3, -1])
    begins, ends = [m.number(0, 1), m.number(-9, -4), m.number(4, 9), 1], [3, m.number(4, 9), m.number(-9, -5), -1]
    masks = {"begin_mask": m.number(0, 15), "end_mask": m.number(0, 15)}
    yield m.apply("STRIDED_SLICE", x, begins, ends, [1, m.number(1, 3), -m.number(1, 3), 2], **masks)
    yield m.apply("STRIDED_SLICE", x, [-1, 2], [0, 5], [1, 1], shrink_mask=1)
    yield m.apply("STRIDED_SLICE", x, [0, 0, 1], [0, 0, 4], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2)
    yield m.apply("STRIDED_SLICE", x, [1, 2, 3, 0], [2, 3, 2, 4], [1, 1, 1, 1], offset=True)


def pads(m):
    x, border = m.image(), [[0, 0], [m.number(0, 2), 1], [m.number(0, 3), 2], [0, 0]]
    yield m.apply("PAD", x, [[1, 0], [0, 2], [1, 1], [2, 1]])
    yield m.conv(m.apply("PAD", x, border), 4, **m.sliding())
    yield m.conv(m.apply("PADV2", x, border, m.noise(like=x)), 4, **m.sliding())


def classifier(m):
    """With a free batch size, and flattened by its own shape as Keras does it."""
    m.free_batch = True
    x = m.conv(m.feed(3, 6, 6, 3), 8, activation=1)
    x = m.apply("ADD", x, m.conv(x, 8), like=m.kind(6), activation=1)
    x = m.apply("AVERAGE_POOL_2D", x, filter_h=3, filter_w=3, stride_h=3, stride_w=3, padding=VALID)
    batch = m.apply("STRIDED_SLICE", m.apply("SHAPE", x, like=INDEX, index_type=2), [0], [1], [1], shrink_mask=1)
    shape = m.apply("PACK", batch, m.apply("MUL", np.int32(4), 8), count=2, axis=0)
    yield m.softmax(m.dense(m.apply("RESHAPE", x, shape), 10))


def float_edges(m):
    x = m.apply("QUANTIZE", m.feed(1, 5, 5, 3, like=FLOAT), like=m.kind())
    yield m.apply("DEQUANTIZE", m.conv(x, 4), like=FLOAT)


def uint8_edges(m):
    unsigned = Value(np.zeros(0, np.uint8), np.float32(1 / 50), m.number(0, 255))
    x = m.apply("QUANTIZE", m.feed(1, 5, 5, 3, like=unsigned), like=m.kind())
    yield m.apply("QUANTIZE", m.conv(x, 4), like=unsigned)


def float_island(m):
    x = m.apply("DEQUANTIZE", m.image(), like=FLOAT)
    yield m.apply("MEAN", m.apply("TANH", x), [1, 2])


def packed_weights(m):
    x = m.feed(3, 20)
    halves = Value(m.noise(6, 20).array.astype(np.float16))
    bytes_ = Value(m.rng.integers(-127, 128, (4, 20)).astype(np.int8), np.float32([0.01, 0.02, 0.004, 0.007]))
    for weights in halves, bytes_:
        yield m.apply("FULLY_CONNECTED", x, m.apply("DEQUANTIZE", weights, like=FLOAT), None)


def build(outputs, quantised, seed=0):
    m = Random(quantised, seed)
    return m.output(*outputs(m))


IN_BOTH_TYPES = {
    **{it.__name__: it for it in (conv, depthwise, transpose_conv, fully_connected, batch_matmul, pools, reductions)},
    **{kind.lower(): partial(binary, kind) for kind in ("ADD", "SUB", "MUL")},
    **{it.__name__: it for it in (extremes, prelu, activations, softmax, arg_max)},
    **{kind.lower(): partial(resize, kind) for kind in ("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")},
    **{it.__name__: it for it in (reshapes, joins_and_cuts, slices, pads, classifier)},
}
MODELS = {
    **{f"{name}_int8": partial(build, outputs, True) for name, outputs in IN_BOTH_TYPES.items()},
    **{f"{name}_float32": partial(build, outputs, False) for name, outputs in IN_BOTH_TYPES.items()},
    **{it.__name__: partial(build, it, True) for it in (float_edges, uint8_edges, float_island)},
    "packed_weights": partial(build, packed_weights, False),
}
