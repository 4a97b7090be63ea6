import numpy as np
import pytest

import smaug as sg
from frontend.building import constant, node_names, noise, params_of, shape_of, zeros
from frontend.interpreter import evaluate
from smaug.core.node_pb2 import ActivationParams


def image(*dims):
    return zeros(*dims, layout=sg.NHWC)


@pytest.mark.parametrize(
    ("backend", "names", "pooled"),
    [
        ("SMV", "data data_1 conv max_pool reorder data_2 mat_mul", ([1, 14, 14, 32], sg.NHWC)),
        (
            "Reference",
            "data reorder data_1 reorder_1 conv max_pool reorder_2 data_2 reorder_3 mat_mul",
            ([1, 32, 14, 14], sg.NCHW),
        ),
    ],
)
def test_each_backend_gets_the_reorders_it_needs(backend, names, pooled):
    with sg.Graph(backend=backend) as graph:
        x = sg.nn.convolution(sg.input_data(image(1, 28, 28, 1)), image(32, 3, 3, 1), [1, 1], "same", "relu")
        x = sg.nn.max_pool(x, [2, 2], [2, 2])
        result = sg.nn.mat_mul(x, zeros(10, 6272))
    assert node_names(graph) == names.split()
    assert (shape_of(x), shape_of(result)) == (pooled, ([1, 10], sg.NC))


def test_reorder_of_a_node_output_is_reused_but_that_of_a_constant_is_not(graph):
    x, weight = sg.input_data(image(1, 2, 2, 2)), zeros(8, 3, layout=sg.CN)
    first, second = sg.nn.mat_mul(x, weight), sg.nn.mat_mul(x, weight)
    assert first.source.get_parents() == ["reorder", "reorder_1"]
    assert second.source.get_parents() == ["reorder", "reorder_2"]


def test_layout_transforms_can_be_switched_off(graph):
    x = zeros(1, 3, 4, 6, layout=sg.NCHW)
    graph.disable_layout_transform()
    assert shape_of(sg.nn.max_pool(x, [2, 2], [2, 2])) == ([1, 3, 2, 3], sg.NCHW)
    graph.enable_layout_transform()
    assert shape_of(sg.nn.max_pool(x, [2, 2], [2, 2])) == ([1, 2, 3, 3], sg.NHWC)


@pytest.mark.parametrize(("padding", "rows", "columns"), [("same", 5, 4), ("valid", 3, 3)])
def test_convolution_output_size(graph, padding, rows, columns):
    result = sg.nn.convolution(image(2, 9, 10, 3), image(7, 4, 2, 3), [2, 3], padding)
    assert shape_of(result) == ([2, rows, columns, 7], sg.NHWC)
    conv_params = params_of(result).conv_params
    assert (conv_params.padding, conv_params.stride) == (sg.nn.to_padding_type(padding), [2, 3])


@pytest.mark.parametrize("backend", ["SMV", "Reference"])
def test_avg_pool_equals_a_depthwise_convolution_with_a_flat_filter(backend):
    values = noise(2, 4, 6, 3)
    with sg.Graph(backend=backend) as graph:
        x = constant(values, sg.NHWC)
        pooled = sg.nn.avg_pool(x, [2, 1], [2, 3])
        convolved = sg.nn.depthwise_convolution(x, constant(np.full((1, 2, 1, 3), 0.5), sg.NHWC), [2, 3], "valid")
    expected = (values[:, ::2, ::3] + values[:, 1::2, ::3]) / 2
    for result in evaluate(graph, pooled, convolved):
        np.testing.assert_array_equal(result, expected if backend == "SMV" else expected.transpose(0, 3, 1, 2))


def test_depthwise_activation_is_a_node_of_its_own(graph):
    x, flip = constant([[[[1, -2]]]], sg.NHWC), constant([[[[-1, -1]]]], sg.NHWC)
    result = sg.nn.depthwise_convolution(x, flip, [1, 1], "same", "lrelu", {"slope": 0.5})
    assert node_names(graph)[2:] == ["depthwise", "depthwise:lrelu"]
    assert evaluate(graph, result).ravel().tolist() == [-0.5, 2]


def test_batch_norm_reorders_only_an_image(graph):
    statistics = [constant([pair]) for pair in ([1, 2], [2, 2], [3, 1], [0, -9])]
    flat = sg.nn.batch_norm(constant([[2, 4]]), *statistics, activation="relu")
    assert node_names(graph) == ["data", "data_1", "data_2", "data_3", "data_4", "batch_norm"]
    deep = sg.nn.batch_norm(constant([[[[2]], [[4]]]], sg.NCHW), *statistics)
    assert [values.tolist() for values in evaluate(graph, flat, deep)] == [[[6, 0]], [[[[6, -5]]]]]


@pytest.mark.parametrize(
    ("activation", "node_name", "op", "defaults"),
    [
        ("relu", "relu", sg.ReLU, {}),
        ("lrelu", "lrelu", sg.LReLU, {"lrelu_params": {"slope": 0.2}}),
        ("elu", "relu", sg.ELU, {"elu_params": {"alpha": 0.1}}),
        ("selu", "selu", sg.SELU, {"elu_params": {"alpha": 1.6733, "lambda_param": 1.0507}}),
        ("tanh", "tanh", sg.Tanh, {}),
        ("hard_tanh", "hard_tanh", sg.HardTanh, {"hard_tanh_params": {"min": -1, "max": 1}}),
        ("sigmoid", "sigmoid", sg.Sigmoid, {}),
        ("softmax", "softmax", sg.Softmax, {}),
    ],
)
def test_only_a_fused_activation_names_its_operator_in_the_params(graph, activation, node_name, op, defaults):
    alone = sg.nn.get_activation_op(activation)(zeros(1, 8))
    fused = sg.nn.mat_mul(alone, zeros(8, 8), activation)
    assert (alone.source.name, alone.source.op) == (node_name, op)
    assert params_of(alone).act_params == ActivationParams(**defaults)
    assert params_of(fused).act_params == ActivationParams(activation=op, **defaults)


def test_activation_params_override_only_the_keywords_given():
    expected = ActivationParams(activation=sg.HardTanh, hard_tanh_params={"min": 0, "max": 1})
    assert sg.nn.to_proto("hard_tanh", {"min": 0}) == expected


def test_softmax_needs_no_name_and_flattens_an_image(graph):
    result = sg.nn.softmax(image(2, 2, 1, 2))
    assert node_names(graph) == ["data", "reorder", "softmax"]
    np.testing.assert_array_equal(evaluate(graph, result), np.full((2, 4), 0.25))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: sg.nn.convolution(x, image(8, 3, 3, 2), [1, 1], "same"), "conv: .* 3 channels, .* have 2"),
        (lambda x: sg.nn.convolution(x, image(8, 5, 3, 3), [1, 1], "valid"), "conv: a 5x3 window does not fit a 4x4"),
        (lambda x: sg.nn.convolution(x, image(8, 3, 3, 3), [1, 1], "full"), "unknown padding 'full'"),
        (lambda x: sg.nn.convolution(x, image(8, 3, 3), [1, 1], "same"), "conv: needs an NHWC or NCHW tensor"),
        (lambda x: sg.nn.depthwise_convolution(x, image(3, 3, 3, 3), [1, 1], "same"), "depthwise: .* length 1"),
        (lambda x: sg.nn.max_pool(x, [2, 2], [0, 1]), "max_pool: .* two positive numbers"),
        (lambda x: sg.nn.batch_norm(x, *[zeros(1, 4)] * 4), r"batch_norm: .* shape \[1, 3\]"),
        (lambda x: sg.nn.mat_mul(x, zeros(10, 47)), "mat_mul: the weight takes rows of 47"),
        (lambda x: sg.nn.mat_mul(x, zeros(10, 48), "gelu"), "unknown activation 'gelu'"),
        (lambda x: sg.nn.mat_mul(x, zeros(10, 48), "elu", {"slope": 1}), "elu has no parameter 'slope'; .* alpha"),
    ],
)
def test_misuse_is_refused(graph, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(image(1, 4, 4, 3))
