import itertools

import numpy as np
import pytest

import smaug as sg
from frontend.building import constant, node_names, zeros
from frontend.interpreter import evaluate, run

both_ways = pytest.mark.parametrize("taken", [True, False])


def flag(value):
    return constant([[value]], dtype=bool)


def number(value):
    return sg.input_data(constant([[value]]))


@both_ways
def test_switch_leaves_one_output_dead_and_merge_takes_the_other(graph, taken):
    if_false, if_true = sg.switch(number(-3), flag(taken))
    result = sg.merge([sg.nn.relu(if_false), if_true])
    assert [value is not None for value in evaluate(graph, if_false, if_true)] == [not taken, taken]
    assert evaluate(graph, result).item() == (-3 if taken else 0)


def test_each_slot_gets_a_switch_stored_after_its_branch(graph):
    x = number(1)
    predicate = sg.math.less(x, x)
    sg.cond(predicate, lambda: sg.nn.mat_mul(x, zeros(1, 1)), lambda: sg.nn.tanh(sg.math.add(x, x)))
    assert [
        (node.name, list(zip(node.parents, node.src_tensors_indices, strict=True)))
        for node in graph.to_proto()[0].nodes[2:]
    ] == [
        ("data_1", []),
        ("mat_mul", [("switch", 1), ("switch_1", 1)]),
        ("switch", [("data", 0), ("less", 0)]),
        ("switch_1", [("data_1", 0), ("less", 0)]),
        ("add", [("switch_2", 0), ("switch_3", 0)]),
        ("tanh", [("add", 0)]),
        ("switch_2", [("data", 0), ("less", 0)]),
        ("switch_3", [("data", 0), ("less", 0)]),
        ("merge", [("mat_mul", 0), ("tanh", 0)]),
    ]


@both_ways
def test_branch_may_hand_back_outside_tensors_and_constants_untouched(graph, taken):
    a, b = number(1), number(2)
    results = sg.cond(flag(taken), lambda: [a, constant([[3]]), number(5)], lambda: (b, sg.math.add(b, b), a))
    assert [value.item() for value in evaluate(graph, *results)] == ([1, 3, 5] if taken else [2, 4, 1])


@pytest.mark.parametrize("bits", list(itertools.product([False, True], repeat=3)))
def test_nested_conds_on_outside_predicates_run_only_the_chosen_leaf(graph, bits):
    predicates, leaves = [sg.input_data(flag(bit)) for bit in bits], [number(value) for value in range(8)]

    def choose(depth, index):
        if depth == len(bits):
            return sg.nn.relu(leaves[index], f"leaf{index}")
        return sg.cond(
            predicates[depth], lambda: choose(depth + 1, 2 * index + 1), lambda: choose(depth + 1, 2 * index)
        )

    (result,) = choose(0, 0)
    chosen, outputs = 4 * bits[0] + 2 * bits[1] + bits[2], run(*graph.to_proto())
    assert outputs[result.source.name][0].item() == chosen
    assert [index for index in range(8) if outputs[f"leaf{index}"][0] is not None] == [chosen]


def test_switch_on_a_predicate_from_its_own_branch_gets_no_guard(graph):
    x = number(1)
    sg.cond(flag(True), lambda: sg.switch(x, sg.math.less(x, x), "inner")[0], lambda: x)
    assert graph.get_node("inner").get_parents() == ["data", "less"]


@both_ways
def test_reorder_made_in_one_branch_is_not_reused_where_it_is_dead(graph, taken):
    x, weight = sg.input_data(constant(np.ones((1, 1, 1, 2)), sg.NHWC)), constant([[1, -4]])
    (chosen,) = sg.cond(flag(taken), lambda: sg.nn.mat_mul(x, weight), lambda: sg.nn.mat_mul(x, weight, "relu"))
    afterwards = sg.nn.mat_mul(x, weight)
    assert [value.item() for value in evaluate(graph, chosen, afterwards)] == [-3 if taken else 0, -3]


def test_branches_inherit_disabled_layout_transforms(graph):
    x = zeros(1, 2, 2, 2, layout=sg.NCHW)
    graph.disable_layout_transform()
    sg.cond(flag(True), lambda: sg.nn.max_pool(x, [1, 1], [1, 1]), lambda: x)
    assert "reorder" not in node_names(graph)


def test_misuse_is_refused(graph):
    x = number(1)
    with pytest.raises(ValueError, match="true branch has 2 results, but the false one has 1"):
        sg.cond(flag(True), lambda: [x, x], lambda: x)
    for predicate in x, constant([[True, False]], dtype=bool):
        with pytest.raises(ValueError, match="a predicate is a single Bool"):
            sg.switch(x, predicate)
