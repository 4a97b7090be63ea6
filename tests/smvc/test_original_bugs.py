"""Models that the original SMAUG gets wrong or crashes on, against float64 numpy.

SMV graphs run on the RTL and Reference graphs on the host. tests/frontend has the bugs of the original's Python API.
"""

import numpy as np
import pytest

import smaug as sg
import smvc

TYPES = {"SMV": np.float16, "Reference": np.float32}
TOLERANCES = {"SMV": 1e-3, "Reference": 2e-6}  # of the peak
both_backends = pytest.mark.parametrize("backend", TYPES)


def normal(*shape, mean=0):
    """In float64, but values that either backend holds exactly."""
    return np.float64(np.random.default_rng(shape).normal(mean, 1, shape).astype(np.float16))


def check(network, wanted, backend="SMV"):
    """`network` gets a function that makes a tensor of the backend's type, by default NC or NHWC."""

    def tensor(data, layout=None, dtype=TYPES[backend]):
        return sg.Tensor(data_layout=layout or {2: sg.NC, 4: sg.NHWC}[data.ndim], tensor_data=data.astype(dtype))

    with sg.Graph("reproducer", backend) as graph:
        network(tensor)
    result = smvc.run(graph)
    assert result.report.simulator == {"SMV": "verilator", "Reference": "reference"}[backend]
    got = next(iter(result.outputs.values()))
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=0, atol=TOLERANCES[backend] * np.abs(wanted).max())


def windows(x, size, stride, padding="valid"):
    """[N, OH, OW, C, KH, KW]"""
    if padding == "same":
        x = np.pad(x, [(0, 0), *((taps // 2, (taps - 1) // 2) for taps in size), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(x, size, axis=(1, 2))[:, ::stride, ::stride]


def convolve(x, filters, stride=1, padding="same"):
    return np.tensordot(windows(x, filters.shape[1:3], stride, padding), nchw(filters), [(3, 4, 5), (1, 2, 3)])


def depthwise(x, filters, padding):
    return (windows(x, filters.shape[1:3], 1, padding) * nchw(filters)).sum(axis=(4, 5))


def nchw(x):
    return x.transpose(0, 3, 1, 2)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def check_convolution(x, filters, stride=1):
    check(lambda t: sg.nn.convolution(t(x), t(filters), [stride, stride], "same"), convolve(x, filters, stride))


def check_max_pool(x):
    check(lambda t: sg.nn.max_pool(t(x), [2, 2], [2, 2]), windows(x, (2, 2), 2).max(axis=(4, 5)))


def check_batch_norm(x):
    mean, v, gamma, beta = parameters = normal(4, 1, x.shape[1])
    check(lambda t: sg.nn.batch_norm(t(x), *map(t, parameters)), (x - mean) * v * gamma + beta)


def test_every_item_of_a_batch_is_computed():
    check_convolution(normal(3, 6, 6, 8), normal(8, 3, 3, 8))
    check_max_pool(normal(3, 6, 6, 8))
    check_batch_norm(normal(3, 32))


def test_a_depthwise_convolution_is_computed():
    x, filters = normal(2, 7, 6, 11), normal(1, 3, 3, 11)
    check(lambda t: sg.nn.depthwise_convolution(t(x), t(filters), [1, 1], "same"), depthwise(x, filters, "same"))


@pytest.mark.parametrize("mean", [0, 100, -20])
def test_softmax_covers_all_ten_classes_wherever_they_lie(mean):
    x = normal(2, 10, mean=mean)
    check(lambda t: sg.nn.softmax(t(x)), softmax(x))


def test_a_flat_batch_norm_is_right_at_width_30():
    check_batch_norm(normal(1, 30))


@both_backends
def test_a_fused_softmax_is_applied(backend):
    x, weights = np.rint(normal(2, 16)), np.rint(normal(10, 16)) / 4
    check(lambda t: sg.nn.mat_mul(t(x), t(weights), "softmax"), softmax(x @ weights.T), backend)


@both_backends
@pytest.mark.parametrize(
    ("name", "params", "function"),
    [
        ("lrelu", {}, lambda x: np.maximum(x, 0.2 * x)),
        ("lrelu", {"slope": 0.6}, lambda x: np.maximum(x, 0.6 * x)),
        ("elu", {"alpha": 0.9}, lambda x: np.where(x < 0, 0.9 * np.expm1(x), x)),
        ("selu", {"alpha": 0.5, "lambda_param": 2}, lambda x: 2 * np.where(x < 0, 0.5 * np.expm1(x), x)),
        ("hard_tanh", {"min": -0.25, "max": 1.5}, lambda x: np.clip(x, -0.25, 1.5)),
    ],
)
def test_stand_alone_activations_use_their_parameters(backend, name, params, function):
    x = normal(4, 16)
    check(lambda t: getattr(sg.nn, name)(t(x), **params), function(x), backend)


def test_reordered_tensors_of_unaligned_width_hold_no_garbage():
    image, filters, x, weights = normal(1, 8, 8, 3), normal(8, 3, 3, 3), normal(2, 21), normal(21, 8)
    check(lambda t: sg.nn.convolution(t(nchw(image), sg.NCHW), t(filters), [1, 1], "same"), convolve(image, filters))
    check(lambda t: sg.nn.mat_mul(t(x), t(weights, sg.CN)), x @ weights)


def test_layout_operators_take_pieces_of_unaligned_width():
    a, b, column, block, rows = normal(3, 5), normal(3, 2), normal(4, 1), normal(4, 8), normal(2, 12)
    joined = np.hstack([a, b])
    check(lambda t: sg.tensor.concat([t(a), t(b)], 1), joined)
    check(lambda t: sg.nn.relu(sg.tensor.split(t(joined), [5, 2], 1)[1]), np.maximum(b, 0))
    check(lambda t: sg.tensor.repeat(t(column), [1, 8]), np.tile(column, 8))
    check(lambda t: sg.math.add(t(column), t(block)), column + block)
    check(lambda t: sg.tensor.reshape(t(rows), [6, 4], sg.NC), rows.reshape(6, 4))


def test_a_tiled_convolution_with_stride_3_is_right():
    check_convolution(normal(1, 24, 59, 64), normal(48, 3, 3, 64), stride=3)


@pytest.mark.parametrize(
    ("layer", "shape", "padding", "function"),
    [
        (sg.nn.convolution, (4, 3, 5, 3), "same", convolve),
        (sg.nn.depthwise_convolution, (1, 3, 3, 3), "valid", depthwise),
        (sg.nn.depthwise_convolution, (1, 2, 2, 3), "same", depthwise),
    ],
)
def test_the_reference_backend_pads_rightly(layer, shape, padding, function):
    x, filters = normal(1, 7, 8, 3), normal(*shape)
    check(lambda t: layer(t(x), t(filters), [1, 1], padding), nchw(function(x, filters, padding=padding)), "Reference")


def test_float16_can_be_padded():
    x = normal(1, 4, 5, 3)
    check(lambda t: sg.tensor.padding(t(x), [0, 0, 1, 2, 2, 1, 0, 3]), np.pad(x, [(0, 0), (1, 2), (2, 1), (0, 3)]))


def test_mat_mul_takes_float32_and_weights_made_outside_the_graph():
    x, weights = normal(2, 5), normal(3, 5)
    check(lambda t: sg.nn.mat_mul(t(x, dtype=np.float32), t(weights, dtype=np.float32)), x @ weights.T)
    outside = sg.Tensor(data_layout=sg.NC, tensor_data=np.float16(weights))
    check(lambda t: sg.nn.mat_mul(t(x), outside), x @ weights.T)


@pytest.mark.parametrize(("rows", "depth", "outputs"), [(1, 8, 17_000), (64, 512, 16)])
def test_mat_mul_tiles_its_outputs_and_its_batch(rows, depth, outputs):
    x, weights = normal(rows, depth), normal(outputs, depth)
    check(lambda t: sg.nn.mat_mul(t(x), t(weights)), x @ weights.T)


def test_wide_convolutions_and_tall_poolings_are_tiled():
    check_convolution(normal(1, 8, 300, 32), normal(8, 3, 3, 32))
    check_max_pool(normal(1, 65, 32, 16))


def test_negative_axes_count_from_the_end():
    x = normal(3, 16)
    check(lambda t: sg.tensor.concat(sg.tensor.split(t(x), 2, -1)[::-1], -1), np.roll(x, 8, 1))
