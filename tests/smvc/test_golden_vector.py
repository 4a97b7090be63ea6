"""The golden model's ALU, pools, indexing and branches, against Python's integers and worked cases."""

from fractions import Fraction

import numpy as np
import pytest

from one_node import assert_same_bits, run
from smvc import golden
from smvc.ir import ops
from smvc.ir.builder import Builder

INF, NAN = np.inf, np.nan
EDGES = [-(2**31), -(2**31) + 1, -70001, -129, -7, -1, 0, 1, 2, 5, 31, 32, 37, 40000, 2**31 - 1]


def wrap(value, bits=32):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


@pytest.mark.parametrize("bits", [8, 32])
@pytest.mark.parametrize(
    ("op", "function"),
    [
        (ops.Add(), lambda a, b: a + b),
        (ops.Sub(), lambda a, b: a - b),
        *[(ops.Mul(shift), lambda a, b, shift=shift: (a * b + 2**shift // 2) >> shift) for shift in (0, 1, 31, 63)],
        (ops.Divide(), lambda a, b: int(Fraction(a, b)) if b else 1 if a < 0 else -1),
        (ops.And(), lambda a, b: a & b),
        (ops.Or(), lambda a, b: a | b),
        (ops.Xor(), lambda a, b: a ^ b),
        (ops.ShiftLeft(), lambda a, b: a << b % 32),
        (ops.ShiftRight(), lambda a, b: a >> b % 32),
        (ops.ShiftRight(logical=True), lambda a, b: a % 2**32 >> b % 32),
        (ops.ShiftRight(round=True), lambda a, b: (a + 2 ** (b % 32) // 2) >> b % 32),
    ],
)
def test_integer_operators_broadcast_and_wrap(op, function, bits):
    got = run(op, np.int32(EDGES)[:, None], np.int32([EDGES]), dtype=f"int{bits}")
    assert got.tolist() == [[wrap(function(a, b), bits) for b in EDGES] for a in EDGES]


def test_unary_integer_operators():
    assert run(ops.Abs(), np.int32(EDGES)).tolist() == [wrap(abs(a)) for a in EDGES]
    assert run(ops.LeadingZeros(), np.int32(EDGES)).tolist() == [32 - (a % 2**32).bit_length() for a in EDGES]


@pytest.mark.parametrize(
    ("op", "operands", "wanted"),
    [
        (ops.Maximum(), [[-0.0, 0, -NAN, 1, -INF], [0, -0.0, 1, NAN, -2]], [0, 0, NAN, NAN, -2]),
        (ops.Minimum(), [[-0.0, 0, -NAN, 1, -INF], [0, -0.0, 1, NAN, -2]], [-0.0, -0.0, NAN, NAN, -INF]),
        (ops.Sub(), [[1, -0.0, INF], [1, 0, INF]], [0, -0.0, NAN]),
        (ops.Abs(), [[-0.0, -NAN, -3]], [0, NAN, 3]),
        (ops.Floor(), [[-0.0, -0.5, 0.5, INF]], [-0.0, -1, 0, INF]),
        (ops.Ceil(), [[-0.0, -0.5, 0.5, NAN]], [-0.0, -0.0, 1, NAN]),
        (ops.Compare(equal=True), [[-0.0, NAN, 1], [0, NAN, 2]], [True, False, False]),
        (ops.Compare(less=True, greater=True), [[-0.0, NAN, 1, 3], [0, 1, 2, 2]], [False, False, True, True]),
    ],
)
def test_float_operators_at_zeros_infinities_and_nan(op, operands, wanted):
    assert_same_bits(run(op, *np.float16(operands)), wanted)


def test_float32_operands_mix_with_float16_and_lose_their_subnormals():
    got = run(ops.Mul(), np.float16([60000, 2, 2**-24]), np.float32([60000, -1e-39, 1e-32]), dtype=np.float32)
    assert_same_bits(got, [3.6e9, -0.0, 0])


def test_the_sum_of_two_keeps_is_a_selection():
    a, b, choice = np.float16([-0.0, 0, INF, 1]), np.float16([NAN, 1, -0.0, INF]), np.array([1, 1, 0, 0], bool)
    assert_same_bits(run(ops.Add(), run(ops.Keep(), a, choice), run(ops.Keep(False), b, choice)), [-0.0, 0, -0.0, INF])
    assert run(ops.Keep(), np.int8([1, 2, 3, 4]), choice).tolist() == [1, 2, 0, 0]


@pytest.mark.parametrize(
    ("x", "wanted"),
    [
        (np.float16([0.5, 1.5, -2.5, 300, -INF, NAN]), np.int8([0, 2, -2, 127, -128, 127])),
        (np.float16([65504, INF, -INF]), np.int32([65504, 2**31 - 1, -(2**31)])),
        (np.int32([2049, 2051, 65519, 65520, 0]), np.float16([2048, 2052, 65504, INF, 0])),
        (np.int32([257, -129]), np.int8([1, 127])),
        (np.array([True, False]), np.int16([1, 0])),
    ],
)
def test_casts_round_saturate_or_wrap(x, wanted):
    assert_same_bits(run(ops.Cast(), x, dtype=wanted.dtype), wanted)


def test_tables_start_at_the_lowest_value_and_interpolate_int16():
    assert run(ops.Table(), np.int8([-128, 0, 127]), np.arange(256, dtype=np.int32)).tolist() == [0, 128, 255]
    entries = np.int16(np.arange(513) ** 2 // 9)
    got = run(ops.Table(), np.int16([-32768, 3, 32767]), entries)
    assert got.tolist() == [0, 7281 * 128 + (7338 - 7281) * 3, 29013 * 128 + (29127 - 29013) * 127]


def test_a_wide_sum_is_rescaled_from_its_two_parts():
    x, weights = np.int16([[32767] * 900, [-32768] * 900, [3] * 900]), np.full((1, 900), 32001, np.int16)
    sums = [int(row[0]) * 32001 * 900 for row in x]
    low, upper = (run(ops.MatMul(upper=upper), x, weights) for upper in (False, True))
    assert upper.ravel().tolist() == [total >> 24 for total in sums]
    high = (upper >> 8) ^ 0x55550000
    got = run(ops.WideRescale(), low, np.int32([30001]), np.int32([40]), high, dtype=np.int16)
    assert got.ravel().tolist() == [(total * 30001 + 2**39) >> 40 for total in sums]


@pytest.mark.parametrize(
    ("kind", "x", "wanted"),
    [
        (ops.MinPool, np.float16([0, -0.0, 5, NAN]), [0, -0.0, -0.0, NAN]),
        (ops.MinPool, np.int32([2**31 - 1, 4, -(2**31)]), [2**31 - 1, 4, -(2**31)]),
        (ops.MinPool, np.array([True, True, False]), [True, True, False]),
        (ops.MaxPool, np.array([False, False, True]), [False, False, True]),
        (ops.SumPool, np.int32([2**31 - 1, 1]), [2**31 - 1, -(2**31)]),
    ],
)
def test_pools_leave_the_padding_out(kind, x, wanted):
    assert_same_bits(run(kind((1, 2), (1, 1), (0, 0, 1, 0)), x.reshape(1, 1, -1, 1)), wanted)


def test_a_sum_pool_takes_the_zero_point_from_real_taps_alone():
    got = run(ops.SumPool((1, 2), (1, 1), (0, 0, 1, 0), input_zero=-128), np.int8([127, 0]).reshape(1, 1, 2, 1))
    assert got.ravel().tolist() == [255, 383]


def test_slices_step_pads_fill_and_reshapes_reinterpret():
    x = np.arange(12, dtype=np.int8).reshape(3, 4)
    assert run(ops.Slice((2, 1), (-2, 2)), x, shape=(2, 2)).tolist() == [[9, 11], [1, 3]]
    assert run(ops.Pad((1,), -128), x[0], shape=[6]).tolist() == [-128, 0, 1, 2, 3, -128]
    assert run(ops.Reshape(), x[:1], shape=[2], dtype=np.int16).tolist() == [0x0100, 0x0302]


def test_indices_are_clamped_and_the_last_write_wins():
    x, indices = np.int8([[1, 2, 3], [4, 5, 6]])[..., None], np.int32([[2, -5, 9], [1, 1, 1]])
    assert run(ops.Gather(), x, indices)[..., 0].tolist() == [[3, 1, 3], [5, 5, 5]]
    assert run(ops.Scatter(), x, indices, -x)[..., 0].tolist() == [[-2, 2, -3], [4, -6, 6]]


@pytest.mark.parametrize(("taken", "ran", "wanted"), [(True, ["switch", "abs", "merge"], 3), (False, ["merge"], -3)])
def test_dead_nodes_do_not_run_and_a_merge_takes_its_first_live_input(taken, ran, wanted):
    builder, seen = Builder(), []
    x = builder.input("x", [1], np.int8, default=np.int8([-3]))
    inside = builder.apply(ops.Abs(), builder.apply(ops.Switch(True), x, builder.input("p", [1], bool)))
    merged = builder.apply(ops.Merge(), inside, x)

    def watch(node, *arrays):
        seen.append(node.name)
        return golden.apply(node, *arrays)

    values = golden.evaluate(builder.finish(merged), {"p": np.array([taken])}, keep=[inside], compute=watch)
    assert (seen, values[merged], inside in values) == (ran, wanted, taken)
