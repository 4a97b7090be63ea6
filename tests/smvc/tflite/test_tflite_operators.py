import numpy as np
import pytest

import smvc
from smvc.importers.fixed_point import exp_of_negative, match_rounded_product
from smvc.importers.tflite.operators import OPERATORS
from smvc.ir import ops
from smvc.models import load_model
from tflite_models import arithmetic
from tflite_models.catalogue import FLOAT, MODELS, Random, check
from tflite_models.reference import SAME, VALID
from tflite_models.writer import Value


def int8(scale, zero=0, array=()):
    return Value(np.array(array, np.int8), np.float32(scale), zero)


def operators(sketch, folder):
    return [type(node.op) for node in load_model(sketch.save(folder / "model.tflite")).graph.nodes]


@pytest.mark.parametrize("name", MODELS)
def test_each_model_gives_what_plain_loops_give(name, tmp_path):
    for seed in range(3):
        check(MODELS[name](seed), tmp_path, simulator="golden")
    check(MODELS[name](), tmp_path, simulator="verilator", config="tiny")


@pytest.mark.parametrize("suffix", ["int8", "float32"])
def test_the_models_use_every_operator_in_both_types(suffix):
    sketches = [build() for name, build in MODELS.items() if name.endswith((suffix, "float_edges"))]
    assert {kind for sketch in sketches for kind, *_ in sketch.operators} == set(OPERATORS)


@pytest.mark.parametrize("kind", ["ADD", "MUL"])
def test_every_pair_of_values_rounds_alike(kind, tmp_path):
    m, values = Random(True), np.arange(-128, 128)
    a, b = m.input(int8(0.0371, -7, values[:, None])), m.input(int8(0.0113, 90, values))
    check(m.output(m.apply(kind, a, b, like=int8(0.0517, 11))), tmp_path, simulator="golden")


@pytest.mark.parametrize("output_scale", [2, 6], ids=["power of two", "inexact"])
def test_a_dense_layer_rounds_once_and_halves_away_from_zero(output_scale, tmp_path):
    m = Random(True)
    x = m.input(int8(1, 0, np.arange(-128, 128)[:, None]))
    y = m.apply("FULLY_CONNECTED", x, int8(1, 0, [[1]]), None, like=int8(output_scale))
    result = check(m.output(y), tmp_path, simulator="golden").outputs["y0"]
    assert result[[128 - output_scale // 2, 128 + output_scale // 2], 0].tolist() == [-1, 1]


@pytest.mark.parametrize("per_channel", [False, True])
def test_sums_that_no_multiplier_rounds_like_float64_are_corrected(per_channel, tmp_path):
    m, scale, result = Random(True), np.float32(1.05e-06), int8(0.3)
    awkward = list(match_rounded_product(float(scale) / float(result.scale), (-(2**31), 2**31 - 1), (-128, 127))[2])
    idle = 2500  # weights on inputs of zero, which put all sums within reach
    scales = [scale] * len(awkward) + [1e-3] if per_channel else scale
    weights = int8(scales, 0, [[1] + [127] * idle] * (len(awkward) + 1))
    x = m.input(int8(1, 0, [[value] + [0] * idle for value in range(-5, 6)]))
    bias = Value(np.int32([*awkward, 0]))
    check(m.output(m.apply("FULLY_CONNECTED", x, weights, bias, like=result)), tmp_path, simulator="golden")
    assert ops.Compare in operators(m, tmp_path)


def test_dead_channels_with_vanishing_scales_give_their_bias(tmp_path):
    m = Random(True)
    x, weights = m.feed(1, 4, 4, 3), int8([1e-15, 1e-8, 1e-3], 0, m.rng.integers(-127, 128, (3, 1, 1, 3)))
    bias, result = Value(np.int32([2**30, -(2**30), 5])), int8(0.01, 4)
    m.output(m.apply("CONV_2D", x, weights, bias, like=result, stride_h=1, stride_w=1, padding=SAME))
    m.output(m.apply("FULLY_CONNECTED", x, Value(weights.array[:, 0, 0], weights.scale), bias, like=result))
    check(m, tmp_path, simulator="golden")


def test_exponentials_agree_in_all_31_bits():
    arguments = [0, -1, -(2**24), -(2**31), *np.random.default_rng(0).integers(-(2**31), 0, 500).tolist()]
    assert exp_of_negative(np.array(arguments)).tolist() == list(map(arithmetic.exponential, arguments))


@pytest.mark.parametrize("classes", [1, 2, 4, 3, 511, 1000, 4095])
def test_a_softmax_of_equal_logits_saturates_its_reciprocal_and_fills_its_sum(classes, tmp_path):
    m = Random(True)
    result = check(m.output(m.softmax(m.input(int8(0.1, 0, [[5] * classes])))), tmp_path, simulator="golden")
    assert set(result.outputs["y0"].flat) == {min(int(256 / classes + 0.5), 255) - 128}


def test_a_softmax_takes_the_widest_spread_of_logits(tmp_path):
    m = Random(True)
    for scale in 0.004, 0.06, 0.13, 100:
        m.output(m.softmax(m.input(int8(scale, 0, [[127, -128, 126, 0], [-128] * 4]))))
    check(m, tmp_path, simulator="golden")


@pytest.mark.parametrize("quantised", [True, False])
def test_padding_joins_the_convolution_only_if_it_pads_pixels_with_zeros(quantised, tmp_path):
    def pads(kind, channels=0, *value):
        m = Random(quantised)
        x = m.feed(1, 4, 4, 2, like=int8(0.02, 3) if quantised else FLOAT)
        fills = [Value(np.array(it, x.array.dtype), x.scale, x.zero) for it in value]
        padded = m.apply(kind, x, [[0, 0], [0, 1], [4, 1], [0, channels]], *fills)
        check(m.output(m.conv(padded, 3, padding=VALID)), tmp_path, simulator="golden")
        return operators(m, tmp_path).count(ops.Pad)

    assert [pads("PAD"), pads("PADV2", 0, 3 * quantised), pads("PADV2", 0, 1), pads("PAD", 1)] == [0, 0, 1, 1]


def test_a_relu_at_the_lowest_zero_point_needs_no_clamp(tmp_path):
    m = Random(True)
    y = m.conv(m.feed(1, 4, 4, 2), 3, activation=1)
    y.zero = -128
    assert operators(m.output(y), tmp_path) == [ops.Conv, ops.Rescale]


def test_floats_inside_the_model_are_quantised_on_the_hardware_to_within_one_step(tmp_path):
    m = Random(True)
    x = m.input(Value(np.float32([[*np.linspace(-4, 4, 301), 3e4, -3e4]])))
    y = m.apply("QUANTIZE", m.apply("RELU_N1_TO_1", m.apply("MUL", x, Value(np.float32([0.5])))), like=int8(0.005, 9))
    result = smvc.run(m.output(y).save(tmp_path / "model.tflite"), inputs=m.arrays, simulator="golden")
    assert result.report.host_steps == ()
    assert np.abs(result.outputs["y0"] - y.array.astype(int)).max() <= 1
