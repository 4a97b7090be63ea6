"""What importers need on top of the builder: folding of constants, and images in NCHW order."""

from collections.abc import Sequence

from smvc import golden
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.ir.graph import Node, Tensor
from smvc.ir.infer import infer

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


class Emitter(Builder):
    """A transpose that undoes or repeats an earlier one is not added, which can leave dead nodes behind."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._transposed: dict[tuple[Tensor, tuple[int, ...]], Tensor] = {}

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
