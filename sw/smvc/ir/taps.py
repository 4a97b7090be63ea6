"""The divisors of an average pool."""

import numpy as np

from smvc.ir import ops
from smvc.ir.graph import Tensor


def tap_counts(pool: ops.Window | ops.AvgPool, x: Tensor, result: Tensor) -> np.ndarray:
    """How many taps of each window lie outside the padding: [OH, OW], with size 1 along an axis where all agree."""

    def along(axis: int) -> np.ndarray:
        starts = np.arange(result.shape[1 + axis]) * pool.stride[axis] - pool.padding[2 * axis]
        counts = np.minimum(starts + pool.window[axis], x.shape[1 + axis]) - np.maximum(starts, 0)
        return counts if np.ptp(counts) else counts[:1]

    return np.outer(along(0), along(1))
