"""What importers need on top of the builder: folding of constants, broadcasts, and images in NCHW order."""

from collections.abc import Sequence

import numpy as np

from smvc import golden
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.ir.graph import Node, Tensor
from smvc.ir.infer import infer
from smvc.ir.liveness import mortal_tensors

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


class Emitter(Builder):
    """A transpose that undoes or repeats an earlier one is not added, which can leave dead nodes behind."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._transposed: dict[tuple[Tensor, tuple[int, ...]], Tensor] = {}
        self._broadcast_from: dict[Tensor, Tensor] = {}

    def emit(self, name: str, op: ops.Op, *inputs: Tensor, shape: Sequence[int] | None = None) -> Tensor:
        """A node, or a constant if all its inputs are."""
        values = [tensor.value for tensor in inputs if tensor.value is not None]
        if len(values) < len(inputs):
            return self.apply(op, *inputs, name=name, shape=shape)
        result = Tensor(name, *infer(name, op, inputs, None if shape is None else tuple(shape)))
        return Tensor(name, result.shape, result.dtype, golden.apply(Node(name, op, inputs, result), *values))

    def transpose(self, name: str, x: Tensor, axes: tuple[int, ...]) -> Tensor:
        if (x, axes) not in self._transposed:
            result = self._transposed[x, axes] = self.emit(name, ops.Transpose(axes), x)
            self._transposed[result, tuple(map(axes.index, range(len(axes))))] = x
        return self._transposed[x, axes]

    def has_nhwc_form(self, x: Tensor) -> bool:
        return (x, TO_NHWC) in self._transposed

    def tile(self, name: str, x: Tensor, shape: Sequence[int]) -> Tensor:
        result = self.emit(name, ops.Tile(), x, shape=shape)
        if all(size in (1, full) for size, full in zip(x.shape, result.shape, strict=True)):
            self._broadcast_from[result] = self._broadcast_from.get(x, x)
        return result

    def untiled(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """The operands of a binary operator, without the tiling that its own broadcasting does as well."""
        small_a, small_b = (self._broadcast_from.get(x, x) for x in (a, b))
        if a.shape != b.shape:
            return a, b
        return (small_a if np.broadcast_shapes(small_a.shape, small_b.shape) == a.shape else a), small_b

    def mortal_tensors(self) -> set[Tensor]:
        return mortal_tensors(self._nodes)
