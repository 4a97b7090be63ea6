import numpy as np
import pytest

import smaug as sg
from frontend.building import constant, node_names, noise, shape_of, zeros
from frontend.interpreter import evaluate

STEPS = noise(2, 3, 5)


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, atol=1e-5, strict=True)


def lstm_weights(units, depth, seed=0):
    return noise(4 * units, depth, seed=seed), noise(4 * units, units, seed=seed)


def tensors(arrays):
    return [constant(array) for array in arrays]


def lstm_reference(steps, w, r, activate=np.tanh):
    """Every h as [B, T, U], and the last c."""
    h = c = np.zeros((len(steps), r.shape[1]), np.float32)
    outputs = []
    for x in steps.swapaxes(0, 1):
        z = x @ w.T + h @ r.T
        i, f, _, o = np.split(1 / (1 + np.exp(-z)), 4, 1)
        c = f * c + i * activate(np.split(z, 4, 1)[2])
        h = o * activate(c)
        outputs.append(h)
    return np.stack(outputs, 1), c


def test_lstm_node_names(graph):
    sg.nn.LSTM([zeros(8, 5), zeros(8, 2)], name="l")(zeros(1, 1, 5, layout=sg.NTC))
    expected = """data l:unstack:squeeze data_1 *mm_f data_2 data_3 mm_u *add_z split *sigmoid_i *sigmoid_f data_4
        *mul_f *act0 *mul_i *add_c *sigmoid_o *act1 *mul_h"""
    assert node_names(graph) == expected.replace("*", "l:step0:").split()
    assert [graph.get_node(name).inputs[0].name for name in ("data_2", "data_4")] == ["l:/h", "l:/c"]


@pytest.mark.parametrize("backend", ["SMV", "Reference"])
@pytest.mark.parametrize("layout", [sg.NC, sg.CN])
def test_lstm_concatenates_its_outputs_with_weights_in_either_layout(backend, layout):
    weights = lstm_weights(3, 5)
    with sg.Graph(backend=backend) as graph:
        layer = sg.nn.LSTM([constant(w if layout == sg.NC else w.T, layout) for w in weights])
        outputs, state = layer(constant(STEPS, sg.NTC), concat_output=True)
    assert shape_of(outputs) == ([2, 3, 3], sg.NTC)
    for got, expected in zip(evaluate(graph, outputs, state), lstm_reference(STEPS, *weights), strict=True):
        assert_close(got, expected)


def test_lstms_of_different_sizes_may_share_the_default_name(graph):
    first, second = lstm_weights(3, 5), lstm_weights(9, 3)
    steps, _ = sg.nn.LSTM(tensors(first))(constant(STEPS, sg.NTC))
    _, state = sg.nn.LSTM(tensors(second))(steps)
    assert_close(evaluate(graph, state), lstm_reference(lstm_reference(STEPS, *first)[0], *second)[1])


def test_lstm_state_carries_over_until_it_is_cleared(graph):
    weights = lstm_weights(3, 5)
    layer = sg.nn.LSTM(tensors(weights), "hard_tanh", {"min": -0.25, "max": 0.5})
    layer(constant(STEPS[:, :2], sg.NTC))
    carried, _ = layer.step(constant(STEPS[:, 2]), 2)
    layer.prepare_states()
    fresh, _ = layer.step(constant(STEPS[:, 0]), 0)
    expected, _ = lstm_reference(STEPS, *weights, lambda x: np.clip(x, -0.25, 0.5))
    assert_close(np.stack(evaluate(graph, carried, fresh), 1), expected[:, [2, 0]])


@pytest.mark.parametrize("as_list", [False, True])
def test_bidirectional_lstm_keeps_backward_results_in_their_own_order(graph, as_list):
    forward, backward = lstm_weights(3, 5), lstm_weights(2, 5, seed=1)
    steps = tensors(STEPS.swapaxes(0, 1)) if as_list else constant(STEPS, sg.NTC)
    results = sg.nn.BidirectionalLSTM(tensors(forward), tensors(backward))(steps, concat_output=True)
    forward_h, forward_c = lstm_reference(STEPS, *forward)
    backward_h, backward_c = lstm_reference(STEPS[:, ::-1], *backward)
    expected = np.concatenate([forward_h, backward_h], 2), forward_c, backward_c
    for got, wanted in zip(evaluate(graph, *results), expected, strict=True):
        assert_close(got, wanted)


def attend(scores, memory):
    weights = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    return np.einsum("bt,btd->bd", weights, memory)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("backend", ["SMV", "Reference"])
@pytest.mark.parametrize("batch", [1, 2])
def test_bahdanau_attention_weights_the_memory_by_additive_scores(backend, batch):
    memory, query = STEPS[:batch], noise(batch, 5, seed=1)
    encoder, decoder, alignment = noise(5, 5), noise(5, 5, seed=1), noise(1, 5)
    with sg.Graph(backend=backend) as graph:
        layer = sg.nn.BahdanauAttention(constant(memory, sg.NTC), *tensors([encoder, decoder, alignment]))
        context = layer(constant(query))
    scores = np.tanh(memory @ encoder.T + (query @ decoder.T)[:, None]) @ alignment[0]
    assert_close(evaluate(graph, context), attend(scores, memory))


def test_attention_node_names(graph):
    layer = sg.nn.BahdanauAttention(constant(STEPS, sg.NTC), zeros(5, 5), zeros(5, 5), zeros(1, 5), name="a")
    layer(zeros(2, 5))
    expected = """a::mem_layer:reshape0 a::mem_layer:mm a::mem_layer:reshape1 a:query_layer a::score:expand
        a::score:add:repeat_b a::score:add a::score:stack a::score:reshape0 a::score:mm a::score:reshape1 a:softmax
        a:split reorder a:unstack:split a:unstack:squeeze a:unstack:squeeze_1 a:mm a:mm_1 a:concat"""
    assert [node.name for node in graph.get_nodes() if node.op != sg.Data] == expected.split()


def test_attention_subclass_supplies_its_own_score(graph):
    class QueryIsScore(sg.nn.AttentionBase):
        def compute_score(self, query):
            return query

    query, decoder = noise(2, 5), noise(3, 5)
    context = QueryIsScore(constant(STEPS, sg.NTC), zeros(5, 5), constant(decoder))(constant(query))
    assert_close(evaluate(graph, context), attend(query @ decoder.T, STEPS))


def test_misuse_is_refused(graph):
    with pytest.raises(ValueError, match=r"lstm: the weights must be \[4U, D\] and \[4U, U\]"):
        sg.nn.LSTM([zeros(8, 5), zeros(8, 3)])
    with pytest.raises(ValueError, match="the memory must be an NTC tensor"):
        sg.nn.BahdanauAttention(zeros(2, 5), zeros(5, 5), zeros(5, 5), zeros(1, 5))
