"""Calls a user's elementwise numpy code, and checks what comes back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from smv.custom import user_code
from smvc.errors import InputError


@np.errstate(all="ignore")
def call_elementwise(what: str, function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    """`function` gets flat copies of the arrays, broadcast against each other. The result has their shape again."""
    inputs = np.broadcast_arrays(*arrays)
    with user_code(what, InputError):
        result = np.asarray(function(*(array.flatten() for array in inputs)))
    if result.shape != (inputs[0].size,) or result.dtype.kind not in "biuf":
        raise InputError(
            f"{what} returned {result.dtype}{list(result.shape)} for {inputs[0].dtype}[{inputs[0].size}]; "
            "it must return one real number for each element"
        )
    return result.reshape(inputs[0].shape)
