"""The true functions that the `Function` operator names. Each works in the float type of its argument."""

from collections.abc import Callable
from inspect import signature

import numpy as np

from smvc.errors import InputError
from smvc.ir.ops import Function

Elementwise = Callable[[np.ndarray], np.ndarray]


def elu(x: np.ndarray, alpha: float, scale: float) -> np.ndarray:
    """ELU when `scale` is 1, else SELU."""
    return scale * np.where(x >= 0, x, alpha * np.expm1(x))


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "elu": elu,
    "exp": lambda x: np.exp(x),
    "exp_nonpositive": lambda x: np.exp(np.minimum(x, 0)),  # all that a softmax needs, in fewer segments
    "log": lambda x: np.log(x),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": lambda x: np.tanh(x),
}


def true_function(op: Function) -> Elementwise:
    """The function that `op` names, with its parameters bound."""
    if op.name not in FUNCTIONS:
        raise InputError(f"there is no function {op.name!r}; the functions are {', '.join(FUNCTIONS)}")
    function = FUNCTIONS[op.name]
    count = len(signature(function).parameters) - 1
    if len(op.parameters) != count or not np.isfinite(op.parameters).all():
        raise InputError(f"{op.name} takes {count} finite parameters, not {op.parameters}")
    return lambda x: function(x, *op.parameters)
