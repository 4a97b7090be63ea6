"""What a user's own operators compute."""

import numpy as np

from smvc.custom.calling import call_elementwise
from smvc.golden.floats import rounded
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.types import FLOAT16
from smvc.tables import look_up


def tabulated(op: ops.Tabulated, out: Tensor, x: np.ndarray) -> np.ndarray:
    return look_up(op.table, x, out.dtype)


def unit(op: ops.UnaryUnit | ops.BinaryUnit, out: Tensor, *arrays: np.ndarray) -> np.ndarray:
    halves = [rounded(array, FLOAT16) for array in arrays]
    result = call_elementwise(f"{out.name}: the model of {op.slot.name}", op.slot.unit.model, *halves)
    return rounded(result, FLOAT16).astype(out.dtype)
