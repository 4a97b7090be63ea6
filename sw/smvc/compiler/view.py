"""Where a tensor's elements are kept."""

from dataclasses import dataclass
from math import prod

import numpy as np

from smvc.ir.graph import Tensor


@dataclass(frozen=True)
class View:
    """A tensor that lies, in row-major order, `offset` bytes into the one that owns the storage."""

    owner: Tensor
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, tensor: Tensor) -> "View":
        return cls(tensor, 0, tensor.shape, tensor.dtype)

    @classmethod
    def constant(cls, name: str, value: np.ndarray) -> "View":
        return cls.of(Tensor(name, value.shape, value.dtype, np.ascontiguousarray(value)))

    def as_tensor(self, tensor: Tensor, skipped: int = 0) -> "View":
        """The bytes from `skipped` on, in the shape and type of `tensor`."""
        return View(self.owner, self.offset + skipped, tensor.shape, tensor.dtype)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_whole(self) -> bool:
        return self.size == self.owner.size and self.dtype == self.owner.dtype

    @property
    def value(self) -> np.ndarray | None:
        if self.owner.value is None:
            return None
        return np.frombuffer(np.ascontiguousarray(self.owner.value), self.dtype, self.size, self.offset).reshape(
            self.shape
        )
