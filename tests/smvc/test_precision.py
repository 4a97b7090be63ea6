import numpy as np
import pytest

from smvc import golden
from smvc.errors import InputError
from smvc.float32 import checked_outputs, for_hardware
from smvc.importers.precision import to_float16
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.ir.verify import verify


def adding(constant, default=(1, 1, 1)):
    builder = Builder()
    x = builder.input("x", [3], np.float32, default=np.float32(default))
    return builder.finish(builder.apply(ops.Add(), x, builder.constant(np.float32(constant), "mask"), name="masked"))


def test_a_cast_graph_is_legal_and_close_and_keeps_its_scales_in_float32():
    rng, builder = np.random.default_rng(1), Builder()
    x = builder.input("x", (2, 8), np.float32, default=rng.normal(0, 3000, (2, 8)).astype(np.float32))
    offset = builder.constant(rng.normal(0, 0.1, 4).astype(np.float32))
    y = builder.apply(ops.MatMul(), x, builder.constant(rng.normal(size=(4, 8)).astype(np.float32)), offset)
    y = builder.apply(ops.Scale(), y, builder.constant(np.full(4, 6e-6, np.float32)), offset)
    graph = builder.finish(builder.apply(ops.Clamp(float(np.float32(-0.1)), 1e6), y))

    cast = to_float16(graph)
    verify(cast)
    assert [tensor.dtype for tensor in cast.nodes[1].inputs] == [np.float16, np.float32, np.float32]
    assert list(cast.outputs) == list(graph.outputs)
    (got,), (wanted,) = golden.evaluate(cast, {}).values(), golden.evaluate(graph, {}).values()
    assert (got.dtype, wanted.dtype) == (np.float16, np.float32)
    np.testing.assert_allclose(got, wanted, atol=2e-4)


def test_masks_saturate():
    cast = to_float16(adding([-1e9, -np.inf, 65519], default=[3e38, 0, 0]))
    assert cast.nodes[0].inputs[1].value.tolist() == [-65504, -65504, 65504]
    assert cast.defaults["x"].tolist() == [65504, 0, 0]


def test_any_other_overflow_names_its_layer_or_input():
    with pytest.raises(InputError, match="masked: mask holds -65520"):
        to_float16(adding([0, -1e9, -65520]))
    with pytest.raises(InputError, match="input x holds 100000"):
        to_float16(adding([0, 0, 0], default=[0, 1e5, 0]))


def test_integer_tensors_are_left_alone():
    builder = Builder()
    x = builder.input("x", [1], np.int8, default=np.int8([100]))
    cast = to_float16(builder.finish(builder.apply(ops.Clamp(-3, 5), x)))
    assert [(y.dtype, y.tolist()) for y in golden.evaluate(cast, {}).values()] == [(np.int8, [5])]


@pytest.mark.parametrize(("value", "wanted"), [(0.1, np.float16(0.1)), (-np.inf, -65504)])
def test_the_value_of_a_pad_is_cast(value, wanted):
    builder = Builder()
    x = builder.input("x", [1], np.float32, default=np.float32([1]))
    cast = to_float16(builder.finish(builder.apply(ops.Pad((1,), float(np.float32(value))), x, shape=[2])))
    verify(cast)
    assert [y.tolist() for y in golden.evaluate(cast, {}).values()] == [[wanted, 1]]


def test_the_bytes_of_a_float32_cannot_be_cast():
    builder = Builder()
    bits = builder.apply(ops.Reshape(), builder.input("x", [1], np.float32), shape=[1], dtype=np.int32, name="bits")
    with pytest.raises(InputError, match="bits: it reinterprets"):
        to_float16(builder.finish(bits))


def test_float32_intermediates_of_a_float16_graph_stay():
    builder = Builder()
    wide = builder.apply(ops.Cast(), builder.input("x", [1], np.float16), dtype=np.float32)
    graph = builder.finish(builder.apply(ops.Mul(), wide, wide, dtype=np.float16))
    assert for_hardware(graph) is graph


def test_a_cast_is_checked_along_the_branch_that_is_taken():
    builder = Builder()
    x, p = builder.input("x", [1], np.float32), builder.input("p", [1], bool)
    small, large = (builder.apply(ops.Switch(when), x, p) for when in (False, True))
    graph = builder.finish(builder.apply(ops.Merge(), small, builder.apply(ops.Mul(), large, large, name="square")))

    def check(taken):
        return checked_outputs(for_hardware(graph), graph, {"x": np.float32([300]), "p": np.array([taken])}, 0.05)

    assert check(False) == ({"merge": 300}, 0)
    with pytest.raises(InputError, match="'square' overflows"):
        check(True)
