"""Checks a node against its operator's rules, and works out its result."""

from collections.abc import Sequence
from inspect import signature

import numpy as np

from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.rules import elementwise, layout, windows
from smvc.ir.rules.checks import Asked, either, require
from smvc.ir.types import Shape

RULES = windows.RULES | elementwise.RULES | layout.RULES


def infer(
    name: str, op: ops.Op, inputs: Sequence[Tensor], shape: Shape | None = None, dtype: np.dtype | None = None
) -> tuple[Shape, np.dtype]:
    """The shape and type of the result of node `name`. Those that are given must be ones that the operator allows."""
    try:
        require(type(op) in RULES, f"{type(op).__name__} is not an operator")
        rule, asked = RULES[type(op)], Asked(shape, dtype)
        try:
            signature(rule).bind(op, asked, *inputs)
        except TypeError:
            raise InputError(f"{type(op).__name__} cannot take {len(inputs)} inputs") from None
        result = rule(op, asked, *inputs)
        dtype = result.dtypes[0] if dtype is None else dtype
        require(shape in (None, result.shape), f"the result has shape {list(result.shape)}, not {list(shape or ())}")
        require(dtype in result.dtypes, f"the result can be {either(result.dtypes)}, not {dtype}")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return result.shape, dtype
