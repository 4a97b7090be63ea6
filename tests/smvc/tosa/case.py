"""A small graph with its inputs and the answer that numpy gives, and seeded values to build one from."""

from dataclasses import dataclass

import numpy as np

from tosa.writer import Model

INT48 = np.int64
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 6e-8, 65504, -1.5], np.float16)


@dataclass(frozen=True)
class Case:
    """Run it with `smvc.run(case.model.save(path), inputs=case.model.inputs)`; the path ends in .tosa."""

    model: Model
    expected: np.ndarray
    steps: int = 0  # by which a float result may differ, where TOSA leaves the rounding open

    def check(self, outputs):
        (got,) = outputs.values()
        assert (got.shape, got.dtype) == (self.expected.shape, self.expected.dtype)
        if self.steps:
            near = np.abs(got - self.expected.astype(float)) <= self.steps * np.spacing(np.abs(self.expected))
            got = np.where(near, self.expected, got)
        np.testing.assert_array_equal(got, self.expected)


def single(kind, operands, expected, steps=0, **attributes):
    model, expected = Model(), np.asarray(expected)
    model.add(kind, operands, expected.shape, expected.dtype, **attributes)
    return Case(model, expected, steps)


def values(dtype, *shape, seed=0):
    """Integers of the whole range, its ends too. Floats are sixteenths, so that float64 sums them exactly."""
    rng, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        return (rng.integers(-200, 200, shape) / 16).astype(dtype)
    limit = 1 << (46 if dtype == INT48 else 8 * dtype.itemsize - 1)
    drawn = rng.integers(-limit, limit, shape)
    return np.where(rng.random(shape) < 0.1, rng.choice([-limit, limit - 1], shape), drawn).astype(dtype)


def special(*shape, seed=0):
    """float16, a good half of it NaN, infinities, zeros and other edges."""
    rng = np.random.default_rng([seed, *shape])
    edges = rng.choice(SPECIAL, shape, p=[0.51] + [0.07] * 7)
    return np.where(rng.random(shape) < 0.7, edges, values(np.float16, *shape, seed=seed))


def one(value, dtype):
    return np.array([value]).astype(dtype)
