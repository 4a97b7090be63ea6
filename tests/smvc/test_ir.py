import re
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.ir.graph import Tensor
from smvc.ir.prune import remove_dead_nodes
from smvc.ir.rules.windows import MAX_REDUCTION
from smvc.ir.text import format_graph
from smvc.ir.verify import verify


def half(*shape):
    return shape, np.float16


def int8(*shape):
    return shape, np.int8


def add_node(op, operands, **result):
    """Operands are arrays for constants, and (shape, dtype) for inputs."""
    builder = Builder()
    tensors = [
        builder.constant(operand) if isinstance(operand, np.ndarray) else builder.input(f"x{index}", *operand)
        for index, operand in enumerate(operands)
    ]
    return builder.apply(op, *tensors, name="layer", **result)


def dense():
    builder = Builder("dense")
    x = builder.input("x", (1, 4), np.float16)
    y = builder.apply(ops.MatMul(), x, builder.constant(np.ones((3, 4), np.float16), "w"))
    return builder.finish({"y": builder.apply(ops.Clamp(0, 6), y, name="relu6")})


ONE, THIRTY = np.int32([1]), np.int32([30])


@pytest.mark.parametrize(
    ("op", "operands", "wanted"),
    [
        (ops.MatMul(), [int8(2, 5), int8(3, 5), np.int32([1, 2, 3])], ((2, 3), np.int32)),
        (ops.Conv(stride=(2, 1), padding=(1, 0, 0, 2)), [half(2, 9, 8, 3), half(5, 3, 2, 3)], half(2, 4, 9, 5)),
        (ops.Depthwise(dilation=(2, 3)), [half(1, 9, 8, 3), half(3, 2, 3)], half(1, 5, 5, 3)),
        (ops.MaxPool((3, 3), (2, 2), (1, 1, 0, 0)), [int8(1, 7, 7, 4)], int8(1, 4, 3, 4)),
        (ops.Rescale(), [((2, 3), np.int32), ONE, THIRTY], int8(2, 3)),
        (ops.Transpose((2, 0, 1)), [half(2, 3, 4)], half(4, 2, 3)),
        (ops.Concat(1), [half(2, 3), half(2, 1), half(2, 2)], half(2, 6)),
        (ops.Sub(), [half(2, 1), ((1, 3), np.float32)], half(2, 3)),
        (ops.Compare(less=True), [int8(2, 1), int8(1, 3)], ((2, 3), bool)),
        (ops.SumPool((2, 2), (2, 2)), [int8(1, 4, 4, 3)], ((1, 2, 2, 3), np.int32)),
        (ops.Reduce("max", 1), [((2, 3, 4), bool)], ((2, 1, 4), bool)),
        (ops.Table(), [int8(3), np.zeros(256, np.int16)], ((3,), np.int16)),
        (ops.Gather(), [half(2, 9, 4), ((2, 5), np.int32)], half(2, 5, 4)),
    ],
)
def test_shapes_and_types_are_inferred(op, operands, wanted):
    result = add_node(op, operands)
    assert (result.shape, result.dtype) == wanted


@pytest.mark.parametrize(
    ("op", "operands", "result", "message"),
    [
        (ops.Product(), [half(1, 2)], {}, "Product is not an operator"),
        (ops.Add(), [half(2)], {}, "cannot take 1 inputs"),
        (ops.Add(), [half(2), half(3)], {}, "x0 is float16[2], but x1 is float16[3]"),
        (ops.Add(), [half(0), half(0)], {}, "needs an axis and an element"),
        (ops.Mul(), [int8(2), half(2)], {}, "must be int8 or int16 or int32"),
        (ops.Reshape(), [((2,), np.float64)], {"shape": [2]}, "x0 is float64"),
        (ops.MatMul(), [half(1, 2), half(3, 4)], {}, "2 channels, but the weights x1 have 4"),
        (ops.MatMul(), [half(1, 2), int8(3, 2)], {}, "must be float16"),
        (ops.MatMul(), [half(1, 2), half(3, 2), half(2)], {}, "x2 is float16[2], but must be float16[3]"),
        (ops.MatMul(), [half(1, 2), half(1, 2), ONE], {}, "must be float16[1]"),
        (ops.MatMul(), [half(1, 2), half(3, 2)], {"dtype": np.int32}, "can be float16 or float32, not int32"),
        (ops.MatMul(), [half(1, 2), half(3, 2)], {"shape": (3, 1)}, "shape [1, 3], not [3, 1]"),
        (ops.MatMul(), [half(1, MAX_REDUCTION + 1)] * 2, {}, "8,388,609 terms"),
        (ops.MatMul(input_zero=1), [half(1, 2), half(3, 2)], {}, "not a zero point for float16"),
        (ops.MatMul(weight_zero=128), [int8(1, 2), int8(3, 2)], {}, "not a zero point for int8"),
        (ops.Conv(), [half(4, 4, 1), half(1, 3, 3, 1)], {}, "must have 4 axes"),
        (ops.Conv(), [half(1, 2, 4, 1), half(1, 3, 3, 1)], {}, "does not fit"),
        (ops.Conv(stride=(0, 1)), [half(1, 4, 4, 1), half(1, 3, 3, 1)], {}, "stride (0, 1)"),
        (ops.MaxPool((2, 2), (1, 1), (0, 0, 2, 0)), [half(1, 4, 4, 1)], {}, "smaller than the window"),
        (ops.AvgPool((2, 2), (1, 1)), [int8(1, 4, 4, 1)], {}, "must be float16 or float32"),
        (ops.Scale(), [half(1, 2), np.float32([1]), np.float32([1])], {}, "must be float32[2]"),
        (ops.Clamp(0, 0.1), [half(2)], {}, "must be values of float16"),
        (ops.Clamp(0, 200), [int8(2)], {}, "must be values of int8"),
        (ops.Clamp(0.0, -0.0), [half(2)], {}, "above the upper limit"),
        (ops.LeakyRelu(np.nan), [half(2)], {}, "must be finite"),
        (ops.Function("sine"), [half(2)], {}, "no function 'sine'"),
        (ops.Function("elu", (1,)), [half(2)], {}, "takes 2 finite parameters"),
        (ops.Rescale(), [int8(2), -ONE, THIRTY], {}, "multiplier is negative"),
        (ops.Rescale(), [int8(2), ONE, ONE], {}, "outside 2 to 62"),
        (ops.Rescale(output_zero=1), [int8(2), ONE, THIRTY], {"dtype": np.int16}, "can be int8, not int16"),
        (ops.Reshape(), [half(6)], {}, "shape must be given"),
        (ops.Reshape(), [half(6)], {"shape": (2, 2)}, "number of bytes"),
        (ops.Transpose((0, 0)), [half(2, 2)], {}, "not an order of 2 axes"),
        (ops.Concat(2), [half(2, 2)], {}, "no axis 2"),
        (ops.Concat(0), [half(2, 2), half(2, 3)], {}, "cannot be joined"),
        (ops.Slice((3,)), [half(4)], {"shape": [2]}, "does not fit"),
        (ops.Pad((-1,)), [half(4)], {"shape": [6]}, "start (-1,)"),
        (ops.Tile(), [half(4)], {"shape": [6]}, "not a multiple"),
        (ops.MatMul(upper=True), [half(1, 2), half(3, 2)], {}, "only a sum of integers"),
        (ops.Mul(shift=1), [half(2), half(2)], {}, "must be int8 or int16 or int32"),
        (ops.Maximum(), [half(2), ((2,), np.float32)], {}, "x1 is float32[2], but must be float16"),
        (ops.And(), [((2,), bool), int8(2)], {}, "must be bool"),
        (ops.Cast(), [((2,), np.float32)], {"dtype": np.int8}, "can be float32 or float16, not int8"),
        (ops.Table(), [int8(2), np.zeros(255, np.int8)], {}, "must be int8[256]"),
        (ops.WideRescale(), [ONE, ONE << 15, THIRTY, ONE], {}, "2**15 or more"),
        (ops.Reduce("mean", 0), [half(2)], {}, "not 'mean'"),
        (ops.BatchNorm(), [half(1, 2), half(2), half(2), half(2), half(3)], {}, "must hold 2 floats"),
        (ops.Reshape(), [half(4)], {"shape": [4], "dtype": np.int8}, "number of bytes"),
        (ops.Slice((2,), (-2,)), [half(4)], {"shape": [3]}, "in steps of [-2] does not fit"),
        (ops.Slice((2,), (0,)), [half(4)], {"shape": [1]}, "other than 0"),
        (ops.Pad((1,), 0.5), [int8(4)], {"shape": [6]}, "must be a value of int8"),
        (ops.Scatter(), [half(1, 4, 2), ((1, 3), np.int32), half(1, 2, 2)], {}, "must be float16[1, 3, 2]"),
        (ops.Switch(True), [half(2), ((2,), bool)], {}, "must be one bool"),
        (ops.Merge(), [half(2), half(3)], {}, "must be float16[2]"),
    ],
)
def test_illegal_nodes_are_refused_by_name(op, operands, result, message):
    with pytest.raises(InputError, match=f"^layer: .*{re.escape(message)}"):
        add_node(op, operands, **result)


def with_last_node(graph, **changes):
    return replace(graph, nodes=(graph.nodes[0], replace(graph.nodes[1], **changes)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda graph: replace(graph, nodes=graph.nodes[::-1]), "relu6: matmul is neither an input nor an earlier"),
        (lambda graph: with_last_node(graph, name="matmul"), "matmul: two nodes have this name"),
        (lambda graph: with_last_node(graph, output=Tensor("w", (1, 3), np.dtype("f2"))), "relu6: the tensor name w"),
        (lambda graph: with_last_node(graph, output=Tensor("z", (3,), np.dtype("f2"))), "relu6: the result has shape"),
        (lambda graph: replace(graph, outputs={}), "dense: the graph has no output"),
        (lambda graph: replace(graph, outputs=graph.inputs), "output x: x is not the result of a node"),
        (lambda graph: replace(graph, defaults={"x": np.ones((1, 4))}), "input x: .* its value is float64"),
        (lambda graph: replace(graph, defaults={"z": np.ones(1)}), "default for z"),
    ],
)
def test_illegal_graphs_are_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        verify(spoil(dense()))


@pytest.mark.parametrize(
    ("branches", "can_be_dead"),
    [("p", True), ("p P", False), ("p Q", True), ("pq pQ P", False), ("pq pQ Pq", True), ("pq P Q", False)],
)
def test_an_output_that_can_be_dead_is_refused(branches, can_be_dead):
    """A branch passes a switch for each of its letters, which is a capital if the predicate must be false."""
    builder = Builder()
    x, predicates = builder.input("x", [1], np.int8), {name: builder.input(name, [1], bool) for name in "pq"}

    def switched(tensor, letter):
        return builder.apply(ops.Switch(letter.islower()), tensor, predicates[letter.lower()])

    merged = builder.apply(ops.Merge(), *(reduce(switched, branch, x) for branch in branches.split()))
    with pytest.raises(InputError, match="output merge: merge can be dead") if can_be_dead else nullcontext():
        builder.finish(merged)


def test_made_up_names_avoid_those_in_use():
    builder = Builder()
    x = builder.input("add_1", [1], np.int32)
    assert [builder.apply(ops.Add(), x, x).name for _ in range(3)] == ["add", "add_2", "add_3"]


def test_dead_nodes_are_removed():
    graph = dense()
    assert remove_dead_nodes(graph).nodes == graph.nodes
    assert remove_dead_nodes(replace(graph, outputs={"y": graph.nodes[0].output})).nodes == graph.nodes[:1]


def test_a_graph_prints_one_line_for_each_node():
    assert format_graph(dense()).splitlines() == [
        "graph dense",
        "  input x: float16[1, 4]",
        "  matmul: float16[1, 3] = MatMul(x, w: const float16[3, 4])",
        "  relu6: float16[1, 3] = Clamp(matmul, low=0, high=6)",
        "  output relu6 as y",
    ]
