import numpy as np
import pytest

import smaug as sg
import smvc


def every_operator(taken):
    """At a batch of 3, with tensors many times the size of `tiny`'s scratchpad. Every sink is an output."""
    rng = np.random.default_rng(11)

    def noise(layout, *dims, scale=1.0):
        return sg.Tensor(data_layout=layout, tensor_data=(rng.standard_normal(dims) * scale).astype(np.float16))

    with sg.Graph("everything", "SMV") as graph:
        x = sg.nn.convolution(
            sg.input_data(noise(sg.NCHW, 3, 5, 33, 31)), noise(sg.NHWC, 13, 3, 2, 5, scale=0.2), [1, 1], "same"
        )
        x = sg.nn.batch_norm(x, *(noise(sg.NC, 1, 13) for _ in range(4)))
        x = sg.nn.depthwise_convolution(
            sg.tensor.padding(x, [0, 0, 1, 2, 0, 1, 0, 0]), noise(sg.NHWC, 1, 3, 3, 13, scale=0.3), [2, 1], "valid"
        )
        for activation in (sg.nn.relu, sg.nn.lrelu, sg.nn.elu, sg.nn.selu, sg.nn.tanh, sg.nn.hard_tanh, sg.nn.sigmoid):
            activation(x)
        high, mean = sg.nn.max_pool(x, [3, 2], [2, 2]), sg.nn.avg_pool(x, [3, 2], [2, 2])
        left, right = sg.tensor.split(
            sg.tensor.concat([sg.math.mul(high, mean), sg.math.add(high, mean)], axis=2), 2, axis=1
        )
        for comparison in (sg.math.less, sg.math.less_equal, sg.math.greater, sg.math.greater_equal):
            comparison(sg.nn.relu(left), sg.nn.relu(right))
        flat = sg.tensor.flatten(left)
        scores = sg.nn.mat_mul(flat, noise(sg.NC, 11, flat.shape.dims[1], scale=0.02))
        sg.tensor.reshape(sg.tensor.repeat(sg.nn.softmax(scores), [2, 3]), [18, 11], sg.NC)
        zero, sign = (sg.Tensor(data_layout=sg.N, tensor_data=np.float16([it])) for it in (0, 1 if taken else -1))
        sg.cond(sg.math.less(zero, sign), lambda: sg.nn.tanh(scores), lambda: sg.nn.relu(scores))
    return graph


@pytest.mark.parametrize("taken", [False, True])
def test_all_29_operators_give_the_same_bits_on_both_presets(taken):
    graph = every_operator(taken)
    assert {node.op for node in graph.get_nodes()} == set(range(1, 30))
    large, small = (smvc.run(graph, config=config) for config in ("smv256", "tiny"))
    assert large.report.verified and small.report.verified
    assert len(large.outputs) == 13
    for name, values in large.outputs.items():
        assert len(np.unique(values)) > 1 and values.tobytes() == small.outputs[name].tobytes(), name
