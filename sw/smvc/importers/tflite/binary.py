"""Elementwise operators on two tensors, which broadcast as in numpy."""

import numpy as np

from smvc.importers import compose, quantised
from smvc.importers.tflite.call import ARITHMETIC_TYPES, Call
from smvc.ir import ops
from smvc.ir.graph import Tensor

_PLAIN_TYPES = (*ARITHMETIC_TYPES, "int32")  # int32 is for sizes that follow from shapes


def _operands(call: Call, types: tuple[str, ...] = _PLAIN_TYPES) -> list[Tensor]:
    tensors = [call.operand(index, types) for index in (0, 1)]
    rank = max(len(x.shape) for x in tensors)
    return [call.composer.reshape(x, *[1] * (rank - len(x.shape)), *x.shape) for x in tensors]


def add(call: Call) -> Tensor:
    (a, b), subtracts = _operands(call), call.operator.kind == "SUB"
    if not call.is_quantised:
        return call.activate(call.composer.step(ops.Sub() if subtracts else ops.Add(), a, b))
    given = call.given(0), call.given(1)
    return call.activate(quantised.add(call.composer, a, b, given, call.result, -1 if subtracts else 1))


def multiply(call: Call) -> Tensor:
    a, b = _operands(call)
    if not call.is_quantised:
        return call.activate(call.composer.step(ops.Mul(), a, b))
    return call.activate(quantised.multiply(call.composer, a, b, (call.given(0), call.given(1)), call.result))


def extreme(call: Call) -> Tensor:
    return call.composer.step(ops.Maximum() if call.operator.kind == "MAXIMUM" else ops.Minimum(), *_operands(call))


def prelu(call: Call) -> Tensor:
    """The sum of the two halves, of which one is always zero."""
    (x, slopes), c = _operands(call, ARITHMETIC_TYPES), call.composer
    if not call.is_quantised:
        falling = c.step(ops.Mul(), c.step(ops.Clamp(-np.inf, 0), x), slopes)
        return c.step(ops.Add(), falling, c.step(ops.Clamp(0, np.inf), x))
    given, result = call.given(0), call.result
    rising = quantised.centred(c, c.step(ops.Clamp(given.zero, 127), x), given)
    rising = quantised.rescale(c, rising, given.scale / result.scale, dtype=np.int32)
    falling = quantised.centred(c, c.step(ops.Clamp(-128, given.zero), x), given)
    falling = c.step(ops.Mul(), falling, quantised.centred(c, slopes, call.given(1)), dtype=np.int32)
    falling = quantised.rescale(c, falling, given.scale * call.given(1).scale / result.scale, dtype=np.int32)
    return compose.saturate(c, c.step(ops.Add(), falling, rising), np.int8, result.zero)
