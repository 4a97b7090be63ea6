"""Runs a single operator on the golden model."""

import numpy as np

from smvc import golden
from smvc.ir.builder import Builder


def graph_of(op, x, *constants, **result):
    builder = Builder()
    x = builder.input("x", x.shape, x.dtype, default=x)
    return builder.finish(builder.apply(op, x, *map(builder.constant, constants), name="y", **result))


def run(op, x, *constants, compute=golden.apply, **result):
    ((y, got),) = golden.evaluate(graph_of(op, x, *constants, **result), {}, compute=compute).items()
    assert (got.shape, got.dtype) == (y.shape, y.dtype)
    return got


def assert_same_bits(got, wanted):
    wanted = np.array(wanted, got.dtype).reshape(got.shape)
    np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), wanted.view(f"u{got.itemsize}"))
