import doctest
import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from one_node import assert_same_bits, run
from smvc import golden
from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.ir.infer import RULES
from smvc.ir.rules.windows import MAX_REDUCTION

INF, NAN, TINY = np.inf, np.nan, 2.0**-24


def any_finite_halves(rng, *shape):
    return (rng.integers(0x7C00, size=shape) | rng.integers(2, size=shape) << 15).astype(np.uint16).view(np.float16)


def nearest(value, dtype):
    """A Fraction rounded to nearest even, by integer arithmetic."""
    info, exponent = np.finfo(dtype), np.finfo(dtype).minexp
    while abs(value) >= Fraction(2) ** (exponent + 1):
        exponent += 1
    step = Fraction(2) ** (exponent - info.nmant)
    magnitude = float(round(abs(value) / step) * step)
    return np.copysign(magnitude if magnitude <= float(info.max) else INF, -1 if value < 0 else 1)


def sum_of_products(pairs, dtype):
    products = [float(a) * float(b) for a, b in pairs]  # exact: 22 bits
    if not np.isfinite(products).all():
        return NAN if np.isnan(sum(products)) else sum(products)
    return nearest(sum(map(Fraction, products)), dtype)


def convolve(op, x, weights, reduce):
    """Calls `reduce(pairs, output_channel)` with the taps of each output that lie inside the image."""
    depthwise = isinstance(op, ops.Depthwise)
    (_, height, width, depth), kernel = x.shape, weights.shape[-3:-1]
    top, bottom, left, right = op.padding
    rows = range(-top, height + bottom - (kernel[0] - 1) * op.dilation[0], op.stride[0])
    columns = range(-left, width + right - (kernel[1] - 1) * op.dilation[1], op.stride[1])
    results = []
    for image, row, column, m in itertools.product(x, rows, columns, range(depth if depthwise else len(weights))):
        pairs = []
        for i, j in np.ndindex(kernel):
            r, c = row + i * op.dilation[0], column + j * op.dilation[1]
            if 0 <= r < height and 0 <= c < width:
                pairs += (
                    [(image[r, c, m], weights[i, j, m])]
                    if depthwise
                    else zip(image[r, c], weights[m, i, j], strict=True)
                )
        results.append(reduce(pairs, m))
    return results


def test_every_operator_has_rules_and_a_meaning():
    classes = {op for op in vars(ops).values() if isinstance(op, type) and issubclass(op, ops.Op)}
    operators = {op for op in classes if not op.__subclasses__()} | {ops.Rescale}
    assert set(RULES) == operators
    assert set(golden.OPERATORS) == {op for op in operators if not issubclass(op, ops.Composite)}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("pairs", [20, 4200])
def test_cancelling_sums_are_exact(dtype, pairs):
    rng, count = np.random.default_rng(pairs), 12 if pairs < 100 else 2
    x, weights = any_finite_halves(rng, count, pairs), any_finite_halves(rng, count, pairs)
    x_rest, weight_rest, bias = (rng.normal(0, 0.01, shape).astype(np.float16) for shape in [(count, 3)] * 2 + [count])
    x, weights = np.hstack([x, x_rest, x]), np.hstack([weights, weight_rest, -weights])
    wanted = [
        sum_of_products([*zip(row, weights[m], strict=True), (bias[m], 1)], dtype) for row in x for m in range(count)
    ]
    assert_same_bits(run(ops.MatMul(), x, weights, bias, dtype=dtype), wanted)


@pytest.mark.parametrize(
    ("x", "weights", "dtype", "wanted"),
    [
        ([2048, 1], [1, 1], np.float16, 2048),
        ([2048, 3], [1, 1], np.float16, 2052),
        ([2048, 1, TINY], [1, 1, TINY], np.float16, 2050),
        ([-2048, -3, TINY], [1, 1, TINY], np.float16, -2050),
        ([32768, 64], [32768, 1], np.float32, 2**30),
        ([32768, 64, TINY], [32768, 1, TINY], np.float32, 2**30 + 128),
        ([65504, 16], [1, 1], np.float16, INF),
        ([65504, 16, -TINY], [1, 1, TINY], np.float16, 65504),
        ([TINY], [0.5], np.float16, 0.0),
        ([TINY, TINY], [0.5, TINY], np.float16, TINY),
        ([-TINY], [TINY], np.float16, -0.0),
        ([-0.0, -0.0], [1, 1], np.float16, 0.0),
        ([INF, 65504], [-TINY, 65504], np.float16, -INF),
        ([INF, 1], [0, 1], np.float16, NAN),
        ([INF, 1], [1, -INF], np.float32, NAN),
        ([-NAN, 1], [0, 1], np.float16, NAN),
    ],
)
def test_a_sum_is_rounded_once_to_nearest_even(x, weights, dtype, wanted):
    assert_same_bits(run(ops.MatMul(), np.float16([x]), np.float16([weights]), dtype=dtype), wanted)


def test_the_longest_sum_of_the_largest_products_is_exact():
    x = np.full((1, MAX_REDUCTION), 65504, np.float16)
    assert_same_bits(run(ops.MatMul(), x, -x, dtype=np.float32), -(65504.0**2) * MAX_REDUCTION)


GEOMETRIES = [{}, {"stride": (2, 3), "padding": (2, 0, 1, 3)}, {"dilation": (2, 3), "padding": (1, 2, 4, 0)}]
KINDS = [(ops.Conv, (2, 3, 2, 3)), (ops.Depthwise, (3, 2, 3))]


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize(("kind", "weight_shape"), KINDS)
@pytest.mark.parametrize("specials", [[], [INF, -INF, 0, 0, NAN]])
def test_float_convolutions_match_naive_loops(kind, weight_shape, geometry, specials):
    rng, op = np.random.default_rng(2), kind(**geometry)
    x, weights = rng.normal(size=(2, 5, 6, 3)).astype(np.float16), any_finite_halves(rng, *weight_shape)
    bias = any_finite_halves(rng, 2 if kind is ops.Conv else 3)
    x.flat[rng.choice(x.size, len(specials))] = specials
    if specials:
        weights.flat[[0, 4]], bias[-1] = (INF, 0), -INF
    wanted = convolve(op, x, weights, lambda pairs, m: sum_of_products([*pairs, (bias[m], 1)], np.float16))
    assert_same_bits(run(op, x, weights, bias), wanted)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize(("kind", "weight_shape"), KINDS)
@pytest.mark.parametrize(("dtype", "zeros"), [(np.int8, (-128, 5)), (np.int16, (0, 0))])
def test_integer_convolutions_match_naive_loops_and_wrap(kind, weight_shape, geometry, dtype, zeros):
    rng, op, limit = np.random.default_rng(3), kind(*zeros, **geometry), np.iinfo(dtype).max + 1
    x, weights = (rng.integers(-limit, limit, shape, dtype) for shape in [(2, 5, 6, 3), weight_shape])
    bias = np.int32([2**31 - 1, -(2**31), 7][: 2 if kind is ops.Conv else 3])

    def reduce(pairs, m):
        total = sum((int(a) - zeros[0]) * (int(b) - zeros[1]) for a, b in pairs) + int(bias[m])
        return (total + 2**31) % 2**32 - 2**31

    assert_same_bits(run(op, x, weights, bias), convolve(op, x, weights, reduce))


def test_working_in_blocks_changes_nothing(monkeypatch):
    rng, op = np.random.default_rng(4), ops.Conv(padding=(1, 1, 1, 1))
    operands = [rng.normal(size=shape).astype(np.float16) for shape in [(2, 7, 2, 3), (9, 3, 3, 3), 9]]
    whole = run(op, *operands)
    monkeypatch.setattr(golden.windows, "BLOCK_ELEMENTS", 120)
    assert_same_bits(run(op, *operands), whole)


def test_float32_tensors_use_plain_arithmetic_and_true_functions():
    rng = np.random.default_rng(5)
    x, weights, bias = (rng.normal(size=shape).astype(np.float32) for shape in [(3, 9), (4, 9), 4])
    assert_same_bits(run(ops.MatMul(), x, weights, bias), x @ weights.T + bias)
    assert_same_bits(run(ops.Function("tanh"), x, compute=golden.reference), np.tanh(x))


def test_max_pool_orders_zeros_lets_nan_win_and_ignores_padding():
    x = np.float16([-0.0, 0.0, -0.0, -3, -INF, -NAN, INF, -5]).reshape(1, 1, 8, 1)
    got = run(ops.MaxPool((1, 2), (1, 1), (0, 0, 1, 1)), x)
    assert_same_bits(got, [-0.0, 0.0, 0.0, -0.0, -3, NAN, NAN, INF, -5])


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float16, np.float32])
def test_max_pool_matches_naive_loops(dtype):
    x = np.random.default_rng(6).integers(-128, 20, (2, 7, 6, 3)).astype(dtype)
    geometry = {"stride": (2, 1), "padding": (2, 1, 0, 1)}
    wanted = convolve(ops.Depthwise(**geometry), x, np.ones((3, 2, 3)), lambda pairs, _: max(pairs)[0])
    assert_same_bits(run(ops.MaxPool((3, 2), **geometry), x), wanted)


def test_an_average_is_the_float32_sum_times_the_float32_reciprocal():
    x = any_finite_halves(np.random.default_rng(7), 2, 7, 8, 3)
    sums = convolve(ops.Depthwise(stride=(2, 1)), x, np.ones((3, 5, 3)), lambda p, _: sum_of_products(p, np.float32))
    assert_same_bits(run(ops.AvgPool((3, 5), (2, 1)), x), np.float32(sums) * np.float32(1 / 15))


@pytest.mark.parametrize(
    ("x", "scale", "offset", "wanted"),
    [
        (60000, 6e-6, 1, 1.36),
        (3, 1 + 2**-23, -3, 2**-21),  # a fused multiply-add would give 3 * 2**-23
        (INF, 1e-40, 0, NAN),
        (-TINY, 1e-35, 0, 0.0),
        (-0.0, 1, -1e-40, -0.0),
        (0.0, 1, -1e-40, 0.0),
        (2, 65504, 0, INF),
    ],
)
def test_scale_rounds_each_step_and_flushes_subnormals(x, scale, offset, wanted):
    assert_same_bits(run(ops.Scale(), np.float16([x]), np.float32([scale]), np.float32([offset])), wanted)


def test_clamp_orders_zeros_and_passes_nan():
    x = np.float16([-INF, -1, -0.0, 0.0, TINY, 7, -NAN])
    assert_same_bits(run(ops.Clamp(0.0, 6), x), [0, 0, 0, 0, TINY, 6, NAN])
    assert_same_bits(run(ops.Clamp(-INF, -0.0), x), [-INF, -1, -0.0, -0.0, -0.0, -0.0, NAN])
    assert_same_bits(run(ops.Clamp(-5, 100), np.int8([-128, -5, 3, 127])), [-5, -5, 3, 100])


def test_leaky_relu_goes_by_the_sign_bit():
    x = np.float16([-INF, -3, -0.0, 0.0, 2, -NAN])
    assert_same_bits(run(ops.LeakyRelu(0.2), x), [-INF, -0.6, -0.0, 0.0, 2, NAN])
    assert_same_bits(run(ops.LeakyRelu(-0.0), x), [NAN, 0.0, 0.0, 0.0, 2, NAN])


def test_add_and_mul_round_correctly():
    a, b = any_finite_halves(np.random.default_rng(8), 2, 300)
    assert_same_bits(run(ops.Add(), a, b), [sum_of_products([(p, 1), (q, 1)], np.float16) for p, q in np.c_[a, b]])
    assert_same_bits(run(ops.Mul(), a, b), [sum_of_products([pair], np.float16) for pair in np.c_[a, b]])


def test_add_and_mul_at_the_edges():
    a, b = np.float16([INF, 0, -0.0, 1]), np.float16([-INF, INF, -0.0, -1])
    assert_same_bits(run(ops.Add(), a, b), [NAN, INF, -0.0, 0.0])
    assert_same_bits(run(ops.Mul(), a, b), [-INF, NAN, 0.0, -1])
    assert_same_bits(run(ops.Add(), np.int32([2**31 - 1]), np.int32([1])), -(2**31))
    assert_same_bits(run(ops.Mul(), np.int32([65537]), np.int32([65537])), 131073)


@pytest.mark.parametrize("double_round", [False, True])
@pytest.mark.parametrize(
    ("source", "target", "zeros"),
    [
        (np.int32, np.int8, (0, -7)),
        (np.int8, np.int32, (127, 0)),
        (np.int32, np.int32, (0, 0)),
        (np.int16, np.int16, (0, 0)),
    ],
)
def test_rescale_matches_python_integers(source, target, zeros, double_round):
    rng, limits = np.random.default_rng(9), np.iinfo(target)
    x = rng.integers(np.iinfo(source).min, np.iinfo(source).max, (40, 61), source)
    x >>= rng.integers(8 * x.itemsize, size=x.shape, dtype=source)
    multipliers, shifts = rng.integers(2**31, size=61, dtype=np.int32), np.arange(2, 63, dtype=np.int32)

    def rescale(value, multiplier, shift):
        value -= zeros[0]
        nudge = (2**30 if value >= 0 else -(2**30)) if double_round and shift > 31 else 0
        scaled = (value * multiplier + 2 ** (shift - 1) + nudge) // 2**shift + zeros[1]
        return min(max((scaled + 2**31) % 2**32 - 2**31, limits.min), limits.max)

    wanted = [list(map(rescale, row, multipliers.tolist(), shifts.tolist())) for row in x.tolist()]
    assert_same_bits(run(ops.Rescale(*zeros, double_round), x, multipliers, shifts, dtype=target), wanted)


@pytest.mark.parametrize(
    ("op", "wanted"),
    [
        (ops.Reshape(), [[1, 2], [3, 4], [5, 6]]),
        (ops.Transpose((1, 0)), [[1, 4], [2, 5], [3, 6]]),
        (ops.Concat(1), [[1, 2, 3, 1, 2, 3], [4, 5, 6, 4, 5, 6]]),
        (ops.Slice((1, 1)), [[5, 6]]),
        (ops.Pad((0, 1)), [[0, 1, 2, 3], [0, 4, 5, 6], [0, 0, 0, 0]]),
        (ops.Tile(), [[1, 2, 3], [4, 5, 6], [1, 2, 3], [4, 5, 6]]),
    ],
)
def test_layout_operators_move_even_nan_payloads_untouched(op, wanted):
    def as_nans(numbers):
        return np.where(numbers, np.uint16(numbers) | 0xFC00, 0).view(np.float16)

    x = as_nans([[1, 2, 3], [4, 5, 6]])
    others = [x] if isinstance(op, ops.Concat) else []
    assert_same_bits(run(op, x, *others, shape=np.shape(wanted)), as_nans(wanted))


def doubling_chain(length):
    builder = Builder("chain")
    tensors = [builder.input("x", [1], np.int32, default=np.int32([1]))]
    for _ in range(length):
        tensors.append(builder.apply(ops.Add(), tensors[-1], tensors[-1]))
    return builder.finish(tensors[-1]), tensors


def test_evaluate_returns_outputs_and_kept_tensors_and_uses_defaults():
    graph, (x, a, _, c) = doubling_chain(3)
    assert golden.evaluate(graph, {}) == {c: 8}
    assert golden.evaluate(graph, {"x": np.int32([3])}, keep=[a, x]) == {c: 24, a: 6, x: 3}


def test_evaluate_frees_results_after_their_last_use():
    builder = Builder()
    y = x = builder.input("x", (512, 512), np.int32, default=np.ones((512, 512), np.int32))
    for _ in range(30):
        y = builder.apply(ops.Transpose((1, 0)), y)
    graph = builder.finish(y)
    tracemalloc.start()
    golden.evaluate(graph, {})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * x.nbytes


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({"y": np.int32([1])}, "no input y; its inputs are x"), ({"x": np.int8([1, 2])}, r"int8\[2\], but must be int32")],
)
def test_evaluate_refuses_wrong_inputs(inputs, message):
    with pytest.raises(InputError, match=message):
        golden.evaluate(doubling_chain(1)[0], inputs)


def test_the_documented_example_runs(request):
    results = doctest.testfile(str(request.config.rootpath / "docs/arithmetic.md"), module_relative=False)
    assert results.attempted > 0
    assert results.failed == 0
