"""48-bit integers on 32-bit lanes. An int48 tensor is stored as int64, and computed as its low and its high word."""

from dataclasses import replace

import numpy as np

from smvc.importers.tosa.call import TosaComposer
from smvc.ir import ops
from smvc.ir.graph import Tensor

_UPPER_BIT = 24  # where the `upper` result of a product begins


def join(c: TosaComposer, low: Tensor, high: Tensor) -> Tensor:
    pairs = c.concat([c.reshape(word, -1, 1) for word in (low, high)], 1)
    joined = c.step(ops.Reshape(), pairs, shape=low.shape, dtype=np.int64)
    c.words[joined] = low, high
    return joined


def split(c: TosaComposer, x: Tensor) -> tuple[Tensor, Tensor]:
    if x in c.words:
        return c.words[x]
    pairs = c.step(ops.Reshape(), x, shape=(x.size, 2), dtype=np.int32)
    low, high = (c.reshape(c.cut(pairs, {1: range(word, word + 1)}), *x.shape) for word in (0, 1))
    return low, high


def low_bits(c: TosaComposer, x: Tensor, count: int) -> Tensor:
    return c.step(ops.And(), x, c.scalar((1 << count) - 1, x, np.int32), dtype=np.int32)


def shift_down(c: TosaComposer, x: Tensor, bits: int, *, logical: bool = False) -> Tensor:
    return c.step(ops.ShiftRight(logical=logical), x, c.scalar(bits, x))


def shift_up(c: TosaComposer, x: Tensor, bits: int) -> Tensor:
    return c.step(ops.ShiftLeft(), x, c.scalar(bits, x))


def product(c: TosaComposer, op: ops.Product, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """Of int16 operands, with an int48 bias. The product runs twice, for the sum's low word and for its upper part."""

    def sums(*offset: Tensor, upper: bool) -> Tensor:
        return c.step(replace(op, upper=upper), x, weights, *offset)

    if bias is None:
        low, upper = sums(upper=False), sums(upper=True)
    else:
        bias_low, bias_high = split(c, bias)
        below = low_bits(c, bias_low, _UPPER_BIT)
        top_byte = shift_down(c, bias_low, _UPPER_BIT, logical=True)
        above = c.step(ops.Or(), shift_up(c, bias_high, 32 - _UPPER_BIT), top_byte)
        low = sums(bias_low, upper=False)
        upper = c.step(ops.Add(), sums(below, upper=True), c.reshape(above, 1, 1, 1, -1))
    return join(c, low, shift_down(c, upper, 32 - _UPPER_BIT))
