import math

import numpy as np
import pytest

import smaug as sg
from frontend.interpreter import run
from smvc.examples import EXAMPLES

# Those of the same networks in SMAUG's tutorial and model zoo; `attention` is ours.
MACS = {
    "tutorial": 288_512,
    "minerva": 334_336,
    "lenet5": 6_094_208,
    "cifar": 26_579_968,
    "lstm": 65_536,
    "vgg": 342_561_792,
    "elu": 157_530_304,
    "resnet50": 4_090_256_576,
    "attention": 19_456,
}


@pytest.fixture(scope="module", params=EXAMPLES)
def example(request):
    return request.param, EXAMPLES[request.param]()


def weighted_nodes(graph):
    return [node for node in graph.get_nodes() if node.op in (sg.Convolution3d, sg.InnerProduct)]


def test_example_is_float16_on_smv_with_the_known_amount_of_work(example):
    name, graph = example
    assert (graph.name, graph.backend) == (name, "SMV")
    assert {tensor.data_type for node in graph.get_nodes() for tensor in node.outputs} == {sg.Float16}
    macs = [math.prod([*node.outputs[0].shape.dims, *node.inputs[1].shape.dims[1:]]) for node in weighted_nodes(graph)]
    assert sum(macs) == MACS[name]


def test_activations_stay_near_one_through_the_whole_depth(example):
    _, graph = example
    outputs = run(*graph.to_proto())
    from_zero_state = ("mm_u", "mm_u_4")
    for node in [*weighted_nodes(graph), graph.get_nodes()[-1]]:
        if node.name not in from_zero_state:
            assert 0.25 < np.sqrt(np.mean(outputs[node.name][0] ** 2)) < 4, node.name


def test_every_build_has_the_same_weights():
    assert EXAMPLES["lenet5"]().to_proto() == EXAMPLES["lenet5"]().to_proto()
