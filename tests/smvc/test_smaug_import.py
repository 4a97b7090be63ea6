import numpy as np
import pytest

import smaug as sg
from smvc import golden
from smvc.errors import InputError
from smvc.importers.smaug_graph import import_smaug
from smvc.ir import ops

TYPES = {"SMV": np.float16, "Reference": np.float32}
both_backends = pytest.mark.parametrize("backend", TYPES)


def values(*shape, seed=0):
    """Multiples of 1/4, so that short sums of products are exact in either type."""
    return np.random.default_rng([seed, *shape]).integers(-6, 7, shape) / 4


def describe(network, backend="SMV"):
    """`network` gets a function that makes a tensor of the backend's type."""
    with sg.Graph("net", backend) as graph:
        network(
            lambda data, layout=sg.NC, **rest: sg.Tensor(
                data_layout=layout, tensor_data=data.astype(TYPES[backend]), **rest
            )
        )
    return graph.to_proto()


def load(network, backend="SMV"):
    return import_smaug(*describe(network, backend))


def outputs(graph, compute=golden.apply):
    return list(golden.evaluate(graph, {}, compute=compute).values())


def final(network, backend="SMV"):
    result = outputs(load(network, backend), golden.apply if backend == "SMV" else golden.reference)[0]
    assert result.dtype == TYPES[backend]
    return result


def in_backend_order(image, backend):
    return image if backend == "SMV" else image.transpose(0, 3, 1, 2)


def windows(image, size, stride):
    """[row, column, N, KH, KW, C]"""
    rows, columns = (range(0, image.shape[axis + 1] - size[axis] + 1, stride[axis]) for axis in (0, 1))
    return np.array([[image[:, r : r + size[0], c : c + size[1]] for c in columns] for r in rows])


@both_backends
@pytest.mark.parametrize(("padding", "zeros"), [("valid", [(0, 0), (0, 0)]), ("same", [(2, 1), (1, 1)])])
@pytest.mark.parametrize("depthwise", [False, True])
def test_convolutions_pad_first_whatever_the_stride(backend, padding, zeros, depthwise):
    x, filters = values(2, 8, 7, 3), values(1 if depthwise else 5, 4, 3, 3)
    layer = sg.nn.depthwise_convolution if depthwise else sg.nn.convolution
    got = final(lambda t: layer(t(x, sg.NHWC), t(filters, sg.NHWC), [2, 3], padding, "relu"), backend)
    taps = windows(np.pad(x, [(0, 0), *zeros, (0, 0)]), (4, 3), (2, 3))
    sums = np.einsum("hwnijc,mijc->nhwc" if depthwise else "hwnijc,mijc->nhwm", taps, filters)
    np.testing.assert_array_equal(got, in_backend_order(np.maximum(sums, 0), backend))


@both_backends
@pytest.mark.parametrize(("layer", "reduce"), [(sg.nn.max_pool, np.max), (sg.nn.avg_pool, np.mean)])
def test_pooling_covers_every_item_of_a_batch(backend, layer, reduce):
    x = values(3, 7, 9, 2)
    wanted = reduce(windows(x, (2, 4), (3, 2)), axis=(3, 4)).transpose(2, 0, 1, 3)
    got = final(lambda t: layer(t(x, sg.NHWC), [2, 4], [3, 2]), backend)
    np.testing.assert_array_equal(got, in_backend_order(wanted, backend))


@both_backends
@pytest.mark.parametrize("layout", [sg.NC, sg.CN])
def test_weights_of_either_layout_become_one_constant(backend, layout):
    x, weights = values(2, 21), values(5, 21)
    graph = load(lambda t: sg.nn.mat_mul(t(x), t(weights if layout == sg.NC else weights.T, layout)), backend)
    assert [node.name for node in graph.nodes] == ["mat_mul"]
    np.testing.assert_array_equal(outputs(graph)[0], x @ weights.T)


def test_constant_weights_of_the_other_float_width_are_cast():
    x, weights = values(2, 3), values(5, 3)
    got = final(lambda t: sg.nn.mat_mul(t(x), sg.Tensor(data_layout=sg.NC, tensor_data=np.float32(weights))))
    np.testing.assert_array_equal(got, x @ weights.T)


@both_backends
@pytest.mark.parametrize("shape", [(2, 5), (2, 3, 4, 5)])
@pytest.mark.parametrize("computed", [False, True])
def test_batch_norm_is_one_scale_unless_a_parameter_is_computed(backend, shape, computed):
    x, (mean, v, gamma, beta) = values(*shape), np.abs(values(4, 1, 5))

    def network(t):
        gammas = sg.nn.relu(t(gamma)) if computed else t(gamma)
        sg.nn.batch_norm(t(x, sg.NC if x.ndim == 2 else sg.NHWC), t(mean), t(v), gammas, t(beta), "relu")

    graph, wanted = load(network, backend), np.maximum((x - mean) * v * gamma + beta, 0)
    np.testing.assert_array_equal(outputs(graph)[0], wanted if x.ndim == 2 else in_backend_order(wanted, backend))
    assert {node.name: node.op for node in graph.nodes}["batch_norm"] == (ops.BatchNorm() if computed else ops.Scale())


@both_backends
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(
    ("name", "params", "function"),
    [
        ("relu", {}, lambda x: np.maximum(x, 0)),
        ("lrelu", {"slope": 0.35}, lambda x: np.maximum(x, 0.35 * x)),
        ("elu", {"alpha": 0.7}, lambda x: np.where(x < 0, 0.7 * np.expm1(x), x)),
        ("selu", {"alpha": 1.2, "lambda_param": 0.8}, lambda x: 0.8 * np.where(x < 0, 1.2 * np.expm1(x), x)),
        ("hard_tanh", {"min": -0.3, "max": 1.1}, lambda x: np.clip(x, -0.3, 1.1)),
        ("tanh", {}, np.tanh),
        ("sigmoid", {}, lambda x: 1 / (1 + np.exp(-x))),
    ],
)
def test_activations_honour_their_parameters(backend, fused, name, params, function):
    x = values(4, 9)

    def network(t):
        return sg.nn.mat_mul(t(x), t(np.eye(9)), name, params) if fused else getattr(sg.nn, name)(t(x), **params)

    np.testing.assert_allclose(final(network, backend), function(x), rtol=1e-3 if backend == "SMV" else 1e-6)


CUBE, IMAGE = values(2, 3, 5), values(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("network", "wanted"),
    [
        (lambda t: sg.tensor.reorder(t(IMAGE, sg.NCHW), sg.NHWC), IMAGE.transpose(0, 2, 3, 1)),
        (lambda t: sg.tensor.reorder(sg.tensor.reorder(t(IMAGE, sg.NCHW), sg.NHWC), sg.NCHW), IMAGE),
        (lambda t: sg.tensor.reorder(t(CUBE, sg.NTC), sg.NCT), CUBE.transpose(0, 2, 1)),
        (lambda t: sg.tensor.flatten(t(IMAGE, sg.NCHW)), IMAGE.reshape(2, 60)),
        (lambda t: sg.tensor.reshape(t(CUBE, sg.NTC), [10, 3], sg.NC), CUBE.reshape(10, 3)),
        (lambda t: sg.tensor.repeat(t(CUBE, sg.NTC), [1, 2, 3]), np.tile(CUBE, [1, 2, 3])),
        (lambda t: sg.tensor.padding(t(CUBE, sg.NTC), [0, 1, 2, 0, 1, 3]), np.pad(CUBE, [(0, 1), (2, 0), (1, 3)])),
        (lambda t: sg.tensor.concat(sg.tensor.split(t(CUBE, sg.NTC), [2, 3], 2)[::-1], 2), np.roll(CUBE, 3, 2)),
        (lambda t: sg.math.mul(t(CUBE, sg.NTC), t(CUBE[:, :1], sg.NTC)), CUBE * CUBE[:, :1]),
        (lambda t: sg.math.add(t(CUBE[..., :1], sg.NTC), t(CUBE, sg.NTC)), CUBE[..., :1] + CUBE),
        (lambda t: sg.input_data(t(CUBE, sg.NTC)), CUBE),
    ],
)
def test_layout_and_elementwise_operators_match_numpy(network, wanted):
    np.testing.assert_array_equal(final(network), np.float16(wanted), strict=True)


def test_negative_axes_count_from_the_end():
    topology, params = describe(lambda t: sg.tensor.concat(sg.tensor.split(t(CUBE, sg.NTC), [2, 3], 2)[::-1], 2))
    topology.nodes[1].params.split_params.split_axis = topology.nodes[2].params.concat_params.concat_axis = -1
    np.testing.assert_array_equal(outputs(import_smaug(topology, params))[0], np.roll(CUBE, 3, 2))


def test_only_data_that_feeds_nothing_but_weight_slots_is_constant():
    def network(t):
        shared = sg.input_data(t(values(4, 4)), name="shared")
        halves = [sg.input_data(t(values(2, 4, seed=seed)), name="half") for seed in (1, 2)]
        y = sg.nn.mat_mul(sg.input_data(t(values(4, 4, seed=3)), name="x"), sg.tensor.concat(halves), "tanh")
        sg.math.add(sg.nn.mat_mul(y, shared), shared)

    graph = load(network)
    assert list(graph.inputs) == ["shared", "x"]
    assert [node.name for node in graph.nodes] == ["mat_mul", "mat_mul:tanh", "mat_mul_1", "add"]
    np.testing.assert_array_equal(graph.defaults["shared"], values(4, 4))


def test_constants_that_share_a_name_keep_their_own_values():
    a, b = values(2, 3, seed=1), values(2, 3, seed=2)
    np.testing.assert_array_equal(final(lambda t: sg.math.add(t(a, name="same"), t(b, name="same"))), a + b)


def test_the_final_output_is_the_last_in_smaugs_queue():
    def network(t):
        x = t(values(1, 4))
        sg.nn.sigmoid(sg.nn.relu(x))
        sg.nn.tanh(x)
        sg.tensor.split(x, 2, 1)

    assert list(load(network).outputs) == ["sigmoid/output0", "tanh/output0", "split/output0", "split/output1"]


def residual_network(t, blocks=2):
    y = sg.input_data(t(values(1, 6, 6, 8), sg.NHWC))
    y = sg.nn.convolution(y, t(values(8, 1, 1, 8), sg.NHWC), [1, 1], "same")
    for _ in range(blocks):
        branch = sg.nn.convolution(y, t(values(8, 3, 3, 8), sg.NHWC), [1, 1], "same")
        y = sg.nn.relu(sg.math.add(y, sg.nn.batch_norm(branch, *map(t, values(4, 1, 8)))))


def test_an_nchw_network_stays_in_nhwc_between_its_layers():
    graph = load(residual_network, "Reference")
    assert [node for node in graph.nodes if isinstance(node.op, ops.Transpose)] == [graph.nodes[-1]]
    assert outputs(graph)[0].shape == (1, 8, 6, 6)


def test_the_order_of_the_file_does_not_matter():
    topology, params = describe(residual_network)
    wanted = outputs(import_smaug(topology, params))
    topology.nodes.reverse()
    np.testing.assert_array_equal(outputs(import_smaug(topology, params)), wanted)


def recurrent_network(t):
    sg.nn.LSTM([t(values(64, 16)), t(values(64, 16))])(t(values(1, 12, 16), sg.NTC))


@pytest.mark.parametrize("network", [lambda t: residual_network(t, blocks=30), recurrent_network])
def test_random_weights_are_repeatable_and_keep_activations_near_one(network):
    topology, _ = describe(network)
    graph, again, other = (import_smaug(topology, None, random_weights=seed) for seed in (0, 0, 1))
    results = golden.evaluate(graph, {}, keep=[node.output for node in graph.nodes])
    sizes = [np.sqrt(np.mean(np.square(result, dtype=float))) for result in results.values()]
    assert min(sizes) > 0.05
    assert max(sizes) < 20
    assert outputs(graph)[0].tobytes() == outputs(again)[0].tobytes() != outputs(other)[0].tobytes()


def test_unsupported_operators_are_listed_in_one_message():
    topology, params = describe(lambda t: sg.nn.tanh(sg.nn.relu(sg.nn.relu(t(values(1, 1))))))
    topology.nodes[1].op = topology.nodes[2].op = 99
    topology.nodes[3].params.act_params.activation = sg.Softmax
    with pytest.raises(InputError, match=r"operator 99 \(relu, relu_1\); Softmax fused into Tanh \(tanh\)"):
        import_smaug(topology, params)


@both_backends
def test_a_softmax_fused_into_a_convolution_runs_along_the_channels(backend):
    x, same = values(2, 3, 4, 5), np.eye(5)[:, None, None]
    got = final(lambda t: sg.nn.convolution(t(x, sg.NHWC), t(same, sg.NHWC), [1, 1], "same", "softmax"), backend)
    wanted = in_backend_order(np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True), backend)
    np.testing.assert_allclose(got, wanted, rtol=2e-3 if backend == "SMV" else 1e-6)


@pytest.mark.parametrize("name", ["less", "less_equal", "greater", "greater_equal"])
def test_comparisons_match_numpy(name):
    a, b = np.array([[-1, 0, 1, np.nan]]), np.array([[-0.0], [1]])
    (got,) = outputs(load(lambda t: getattr(sg.math, name)(t(a), t(b))))
    np.testing.assert_array_equal(got, getattr(np, name)(a, b), strict=True)


@pytest.mark.parametrize(
    ("shapes", "multiples", "tiles"),
    [
        ([(4, 1), (1, 6)], [(1, 6), (4, 1)], 0),
        ([(4, 1), (4, 1)], [(1, 6), (1, 6)], 1),
        ([(4, 3), (1, 1)], [(1, 2), (4, 6)], 1),
    ],
)
def test_a_repeat_is_left_to_broadcasting_where_that_does_the_same(shapes, multiples, tiles):
    pairs = [(values(*shape, seed=seed), multiples[seed]) for seed, shape in enumerate(shapes)]
    graph = load(lambda t: sg.math.add(*(sg.tensor.repeat(t(x), counts) for x, counts in pairs)))
    assert [node.op for node in graph.nodes] == [ops.Tile()] * tiles + [ops.Add()]
    np.testing.assert_array_equal(outputs(graph)[0], np.tile(*pairs[0]) + np.tile(*pairs[1]))


def flag(value):
    return sg.input_data(sg.Tensor(data_layout=sg.N, tensor_data=np.array([value])))


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_nested_conds_take_the_chosen_branch_and_need_no_zeros(outer, inner):
    x = values(2, 3)

    def network(t):
        y, p, q = sg.input_data(t(x)), flag(outer), flag(inner)
        sg.cond(p, lambda: sg.cond(q, lambda: sg.math.add(y, y), lambda: sg.math.mul(y, y)), lambda: y)

    graph = load(network)
    np.testing.assert_array_equal(outputs(graph)[0], (x + x if inner else x * x) if outer else x)
    assert [node.name for node in graph.nodes if node.op == ops.Merge()] == ["merge", "merge_1"]


@pytest.mark.parametrize("taken", [False, True])
def test_a_dead_output_is_zeros(taken):
    x = values(2, 3)
    got = outputs(load(lambda t: sg.switch(t(x), flag(taken))))
    np.testing.assert_array_equal(got, [x * (not taken), x * taken])


def test_random_weights_are_scaled_on_both_sides_of_a_branch():
    def network(t):
        sg.merge([sg.nn.mat_mul(side, t(values(8, 400))) for side in sg.switch(t(values(4, 400)), flag(True))])

    graph = import_smaug(describe(network)[0], None, random_weights=0)
    sizes = [node.inputs[1].value.std() for node in graph.nodes if node.op == ops.MatMul()]
    assert sizes == pytest.approx([1 / 20, 1 / 20], rel=0.2)


def small_network(t):
    sg.nn.relu(sg.nn.convolution(t(values(1, 4, 4, 2), sg.NHWC), t(values(3, 3, 3, 2), sg.NHWC), [1, 1], "same"))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("conv", lambda node: node.parents.__setitem__(0, "relu"), "conv: it is part of a cycle, conv -> relu -> conv"),
        ("relu", lambda node: node.parents.__setitem__(0, "gone"), "relu: its parent gone is not in the graph"),
        ("relu", lambda node: node.src_tensors_indices.__setitem__(0, 1), "relu: its parent conv has no output 1"),
        ("relu", lambda node: node.src_tensors_indices.pop(), "relu: it has 1 parents but 0 source indices"),
        ("relu", lambda node: setattr(node, "name", "conv"), "conv: two nodes have this name"),
        ("relu", lambda node: setattr(node, "op", 99), r"unknown operator 99 \(relu\)"),
        ("relu", lambda node: setattr(node, "op", sg.EltwiseAdd), "relu: it has 1 parents .* EltwiseAdd needs 2"),
        ("relu", lambda node: node.output_tensors[0].shape.dims.pop(), r"relu: .* declared as float16\[1, 4, 4\]"),
        ("relu", lambda node: setattr(node.input_tensors[0], "data_type", sg.Float32), "relu: .* declared as float32"),
        ("data", lambda node: setattr(node.input_tensors[0], "data_type", sg.Float64), "data: .* is float64"),
        ("data", lambda node: setattr(node.output_tensors[0].shape, "layout", sg.NC), "conv: .* must be NHWC or NCHW"),
        ("conv", lambda node: node.params.conv_params.stride.pop(), "conv: its stride"),
        ("conv", lambda node: node.params.conv_params.ClearField("padding"), "conv: its padding"),
        ("data_1", lambda node: setattr(node.input_tensors[0], "name", "other"), "data_1: .* another model's"),
        ("data_1", lambda node: node.input_tensors[0].shape.dims.append(2), "data_1: .* another model's"),
    ],
)
def test_bad_graphs_are_refused_naming_the_node(name, spoil, message):
    topology, params = describe(small_network)
    spoil(next(node for node in topology.nodes if node.name == name))
    with pytest.raises(InputError, match=message):
        import_smaug(topology, params)


def test_values_come_from_exactly_one_source():
    topology, params = describe(small_network)
    for given, seed in (None, None), (params, 1):
        with pytest.raises(InputError, match="either its parameters or a seed"):
            import_smaug(topology, given, random_weights=seed)


def test_an_input_without_a_stored_value_has_no_default():
    topology, params = describe(small_network)
    del params.data_array[0]
    with pytest.raises(InputError, match="input data has no value"):
        outputs(import_smaug(topology, params))
