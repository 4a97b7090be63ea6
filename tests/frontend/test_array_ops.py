import numpy as np
import pytest

import smaug as sg
from frontend.building import constant, node_names, noise, params_of, shape_of, zeros
from frontend.interpreter import evaluate

IMAGE = noise(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("values", "layout", "target", "expected"),
    [
        (IMAGE, sg.NHWC, sg.NCHW, IMAGE.transpose(0, 3, 1, 2)),
        (IMAGE, sg.NCHW, sg.NHWC, IMAGE.transpose(0, 2, 3, 1)),
        (IMAGE, sg.NCHW, sg.NC, IMAGE.reshape(2, 60)),
        (IMAGE[0], sg.NTC, sg.NCT, IMAGE[0].transpose(0, 2, 1)),
        (IMAGE[0, 0], sg.CN, sg.NC, IMAGE[0, 0].T),
    ],
)
def test_reorder_transposes_or_flattens(graph, values, layout, target, expected):
    result = sg.tensor.reorder(constant(values, layout), target)
    assert result.shape.layout == target
    np.testing.assert_array_equal(evaluate(graph, result), expected)


def test_unsupported_reorder_is_a_value_error(graph):
    with pytest.raises(ValueError, match=r"cannot reorder .*\[2, 8\] NC to NHWC"):
        sg.tensor.reorder(zeros(2, 8), sg.NHWC)


def test_negative_axes_are_stored_as_positive_ones(graph):
    left, right = sg.tensor.split(constant(IMAGE, sg.NHWC), [2, 3], axis=-1)
    top, bottom = sg.tensor.split(sg.tensor.concat([right, left], axis=-1), 2, axis=-2)
    result = sg.tensor.concat([bottom, top], axis=-2)
    assert (params_of(left).split_params.split_axis, params_of(result).concat_params.concat_axis) == (3, 2)
    np.testing.assert_array_equal(evaluate(graph, result), np.roll(IMAGE, (-2, -2), (2, 3)))


def test_split_of_one_element_warns_and_adds_no_node(graph):
    x = zeros(1, 8)
    with pytest.warns(UserWarning, match="no node"):
        assert sg.tensor.split(x, [1]) == [x]
    assert node_names(graph) == []


@pytest.mark.parametrize(
    ("dims", "layout", "axis", "expanded_layout"),
    [
        ([3], sg.N, 0, sg.NC),
        ([2, 3], sg.NC, 0, sg.NTC),
        ([2, 3], sg.NC, 1, sg.NTC),
        ([2, 3], sg.NC, 2, sg.NCT),
        ([2, 3], sg.NC, -1, sg.NCT),
        ([2, 3, 4], sg.NTC, 1, sg.NHWC),
        ([2, 3, 4], sg.NCT, -2, sg.NCHW),
        ([2, 3, 4, 5], sg.NHWC, 4, sg.UnknownLayout),
    ],
)
def test_squeeze_undoes_expand_dims_on_any_axis(graph, dims, layout, axis, expanded_layout):
    expanded = sg.tensor.expand_dims(zeros(*dims, layout=layout), axis)
    assert shape_of(expanded) == (list(np.expand_dims(np.zeros(dims), axis).shape), expanded_layout)
    assert shape_of(sg.tensor.squeeze(expanded, axis)) == (dims, layout)


def test_stack_and_unstack(graph):
    values = noise(2, 5)
    stacked = sg.tensor.stack(constant(values), 2, 1)
    pieces = sg.tensor.unstack(stacked, 0)
    assert node_names(graph)[1:] == [
        "stack:expand_dims",
        "stack:repeat",
        "unstack:split",
        "unstack:squeeze",
        "unstack:squeeze_1",
    ]
    np.testing.assert_array_equal(evaluate(graph, *pieces), np.stack([values, values], 1))


def test_padding_repeat_and_flatten(graph):
    padded = sg.tensor.padding(constant(IMAGE, sg.NHWC), [0, 0, 1, 2, 3, 0, 0, 1])
    result = sg.tensor.flatten(sg.tensor.repeat(padded, [2, 1, 1, 3]))
    expected = np.tile(np.pad(IMAGE, [(0, 0), (1, 2), (3, 0), (0, 1)]), [2, 1, 1, 3]).reshape(4, -1)
    np.testing.assert_array_equal(evaluate(graph, result), expected)


@pytest.mark.parametrize(
    ("function", "name", "reference"),
    [
        (sg.math.add, "add", np.add),
        (sg.math.mul, "mul", np.multiply),
        (sg.math.less, "less", np.less),
        (sg.math.less_equal, "less_equal", np.less_equal),
        (sg.math.greater, "great", np.greater),
        (sg.math.greater_equal, "great_equal", np.greater_equal),
    ],
)
def test_math_broadcasts_through_repeat_nodes(graph, function, name, reference):
    a, b = np.array([[1], [2]]), np.array([[0, 1, 2]])
    result, expected = function(constant(a), constant(b)), reference(a, b)
    assert node_names(graph) == ["data", f"{name}:repeat_a", "data_1", f"{name}:repeat_b", name]
    assert result.data_type == (sg.Bool if expected.dtype == bool else sg.Float16)
    np.testing.assert_array_equal(evaluate(graph, result), expected)


def test_broadcast_leaves_a_full_tensor_alone(graph):
    full = zeros(2, 8)
    a, b = sg.tensor.broadcast_inputs(full, zeros(1, 8))
    assert (a, b.source.name) == (full, "broadcast_inputs:repeat_b")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: sg.tensor.concat([]), "concat: needs at least one"),
        (lambda x: sg.tensor.concat([x, zeros(3, 5)]), "concat: .* only along axis 0"),
        (lambda x: sg.tensor.concat([x, zeros(2)], 1), "concat: .* only along axis 1"),
        (lambda x: sg.tensor.concat([x, x], -3), "concat: axis -3 is out of bounds"),
        (lambda x: sg.tensor.split(x, 4, 1), "split: .* does not split into 4"),
        (lambda x: sg.tensor.split(x, 0), "split: .* does not split into 0"),
        (lambda x: sg.tensor.split(x, [7, -1], 1), "split: .* does not split"),
        (lambda x: sg.tensor.flatten(x), "flatten: needs a 4-D"),
        (lambda x: sg.tensor.reshape(x, [5, 2], sg.NC), "reshape: cannot reshape"),
        (lambda x: sg.tensor.reshape(x, [-2, -6], sg.NC), "reshape: cannot reshape"),
        (lambda x: sg.tensor.expand_dims(x, 3), "expand_dims: axis 3 is out of bounds"),
        (lambda x: sg.tensor.squeeze(x, 0), "squeeze: .* does not have length 1"),
        (lambda x: sg.tensor.repeat(x, [2]), "repeat: needs a positive multiple for each axis"),
        (lambda x: sg.tensor.padding(x, [1, 1]), "padding: needs two sizes"),
        (lambda x: sg.math.add(x, zeros(2, 3)), "add: cannot broadcast"),
        (lambda x: sg.math.add(x, zeros(2, 6, 1)), "add: cannot broadcast"),
    ],
)
def test_misuse_is_refused_by_name_and_adds_no_node(graph, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(zeros(2, 6))
    assert node_names(graph) == []
