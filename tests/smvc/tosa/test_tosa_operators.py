import numpy as np
import pytest

import smvc
from smvc.importers.tosa import import_tosa
from smvc.importers.tosa.operators import SUPPORTED
from smvc.ir import ops
from tosa import reference
from tosa.case import Case, one, single, values
from tosa.cases import CASES
from tosa.writer import Input, Model, Sizes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tosa"


def run(model, path, simulator="golden"):
    return smvc.run(model.save(path), inputs=model.inputs, simulator=simulator, config="tiny")


def kinds(model, path):
    return [type(node.op) for node in import_tosa(model.save(path)).nodes]


@pytest.mark.parametrize("simulator", ["golden", "verilator"])
@pytest.mark.parametrize("name", CASES)
@np.errstate(all="ignore")
def test_an_operator_gives_what_numpy_gives(name, simulator, path):
    CASES[name].check(run(CASES[name].model, path, simulator).outputs)


def test_the_cases_cover_every_supported_operator():
    assert {operator[0] for case in CASES.values() for operator in case.model.operators} == set(SUPPORTED)


def test_an_int8_block_keeps_the_plain_nodes_that_fuse(path):
    expected = [ops.Conv, ops.Rescale, ops.Table, ops.Rescale, ops.Add, ops.Rescale, ops.Clamp]
    assert kinds(CASES["residual_block"].model, path) == expected


def test_int48_sums_reach_their_rescale_without_being_stored(path):
    nodes = kinds(CASES["wide_layer"].model, path)
    assert nodes == [ops.Conv, ops.Conv, ops.Add, ops.ShiftRight, ops.WideRescale]


def test_a_clamp_moves_in_front_of_a_reshape(path):
    model, x = Model(), values(np.int8, 1, 1, 1, 12)
    flat = model.add("RESHAPE", [Input(x), Sizes((1, 12))], (1, 12), np.int8)
    model.add("CLAMP", [flat], (1, 12), np.int8, min_val=b"\0", max_val=b"\x09")
    Case(model, np.clip(x, 0, 9).reshape(1, 12)).check(run(model, path).outputs)
    assert kinds(model, path) == [ops.Clamp, ops.Reshape]


@pytest.mark.parametrize(("rows", "pad", "sliced"), [(6, 0, False), (7, 0, True), (6, 2, True)])
def test_a_slice_is_dropped_if_no_window_would_reach_what_it_cuts_off(rows, pad, sliced, path):
    model, x = Model(), values(np.int8, 1, rows, 3, 20)
    window = {"kernel": (3, 1), "stride": (2, 1), "pad": (0, pad, 0, 0)}
    expected = np.max([seen for _, seen in reference.taps(x[:, :5], **window, fill=-128)], axis=0)
    cropped = model.add("SLICE", [Input(x), Sizes((0, 0, 0, 0)), Sizes((1, 5, 3, 20))], (1, 5, 3, 20), np.int8)
    model.add("MAX_POOL2D", [cropped], expected.shape, np.int8, **window)
    Case(model, expected).check(run(model, path).outputs)
    assert (ops.Slice in kinds(model, path)) == sliced


def test_constants_are_folded_unless_they_make_an_output(path):
    model, x, stored = Model(), values(np.int32, 2, 3) >> 1, values(np.int32, 6) >> 1
    reshaped = model.add("RESHAPE", [stored, Sizes((2, 3))], (2, 3), np.int32)
    model.add("ADD", [Input(x), model.add("ABS", [reshaped], (2, 3), np.int32)], (2, 3), np.int32)
    Case(model, x + np.abs(stored).reshape(2, 3)).check(run(model, path).outputs)
    assert kinds(model, path) == [ops.Add]
    assert ops.Sub in kinds(CASES["constant_operands"].model, path)


def test_scalars_keep_their_rank(path):
    model = single("ABS", [Input(np.array(-7, np.int32))], np.int32(7)).model
    graph = import_tosa(model.save(path))
    assert [tensor.shape for tensor in (*graph.inputs.values(), *graph.outputs.values())] == [(), ()]
    assert [output.item() for output in run(model, path).outputs.values()] == [7]


def test_operators_may_come_in_any_order_and_outputs_keep_theirs(path):
    model, x = Model(), values(np.int16, 5)
    given = model.operand(Input(x))
    inverted = model.add("BITWISE_NOT", [given], (5,), np.int16)
    backwards = model.add("REVERSE", [inverted], (5,), np.int16, axis=0)
    model.operators.reverse()
    model.outputs = [backwards, given, inverted]
    outputs = run(model, path).outputs
    assert list(outputs) == model.outputs
    np.testing.assert_array_equal(list(outputs.values()), [~x[::-1], x, ~x])


def test_a_3d_convolution_rounds_its_sum_once(path):
    x, weights = np.array([2048, 1, 1], np.float16).reshape(1, 3, 1, 1, 1), np.ones((1, 3, 1, 1, 1), np.float16)
    geometry = {"pad": (0,) * 6, "stride": (1, 1, 1), "dilation": (1, 1, 1), "acc_type": "fp16"}
    case = single("CONV3D", [Input(x), weights, *[one(0, np.float16)] * 3], x[:, :1] + 2, **geometry)
    case.check(run(case.model, path).outputs)


def test_a_padded_average_of_small_and_huge_windows_does_not_overflow(path):
    x, counts = np.full((1, 260, 260, 1), -31000, np.int16), np.array([[1, 260], [260, 260 * 260]])
    window = {"kernel": (260, 260), "stride": (259, 259), "pad": (259, 0, 259, 0), "acc_type": "int32"}
    bits = np.array([[0, 9], [9, 17]])
    expected = reference.scale(counts * -31000, ((2**30 + 1) << bits) // counts, 30 + bits).reshape(1, 2, 2, 1)
    case = single("AVG_POOL2D", [Input(x), *[one(0, np.int16)] * 2], reference.saturate(expected, np.int16), **window)
    case.check(run(case.model, path).outputs)


def test_a_float32_graph_runs_in_float16_and_reports_the_distance(path):
    a, b = values(np.float32, 1, 4, 9) / 3, values(np.float32, 1, 9, 5) / 7
    result = run(single("MATMUL", [Input(a), b, *[one(0, np.float32)] * 2], a @ b).model, path)
    (got,) = result.outputs.values()
    np.testing.assert_array_equal(got, (a.astype(np.float16).astype(float) @ b.astype(np.float16)).astype(np.float16))
    assert result.report.float32_distance == pytest.approx(np.abs(got - a @ b).max() / np.abs(a @ b).max(), rel=1e-2)
