"""Layers: the pieces of a graph that the hardware runs in one sweep."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from smv.isa import Mode
from smvc.compiler.epilogue import Epilogue
from smvc.ir.graph import Node, Tensor

Shape4 = tuple[int, int, int, int]  # images, rows, columns, channels


@dataclass(frozen=True)
class Axis:
    """How rows or columns of the output reach into the input: through a max pool, then through a kernel."""

    inputs: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0  # before the first input
    pool: int = 1
    pool_stride: int = 1

    @property
    def step(self) -> int:
        return self.stride * self.pool_stride

    @property
    def is_plain(self) -> bool:
        return self == Axis(self.inputs, self.inputs)

    def start(self, output: int, tap: int) -> int:
        return output * self.step + tap * self.dilation - self.padding

    def extent(self, outputs: Any, taps: int) -> Any:
        return (outputs - 1) * self.step + (self.pool - 1) * self.stride + (taps - 1) * self.dilation + 1

    def reach(self, outputs: range, taps: range) -> range:
        """The inputs that these outputs read through these taps, padding left out."""
        start = self.start(outputs.start, taps.start)
        return range(max(start, 0), max(min(start + self.extent(len(outputs), len(taps)), self.inputs), start, 0))


@dataclass(frozen=True, eq=False)
class WindowLayer:
    """A convolution, a pool or elementwise work, and whatever follows it in the vector unit.

    Tensors are the ones that own storage, so their shapes may differ from the layer's by a reshape. `weights` is
    [channels, kernel rows, kernel columns, depth]; a depthwise layer without any sums its windows.
    """

    nodes: tuple[Node, ...]
    mode: Mode
    input: Tensor
    output: Tensor
    images: int
    rows: Axis
    columns: Axis
    input_channels: int
    channels: int
    epilogue: Epilogue
    weights: Tensor | None = None
    bias: np.ndarray | None = field(default=None, repr=False)
    input_zero: int = 0
    weight_zero: int = 0

    @property
    def input_shape(self) -> Shape4:
        return self.images, self.rows.inputs, self.columns.inputs, self.input_channels

    @property
    def output_shape(self) -> Shape4:
        return self.images, self.rows.outputs, self.columns.outputs, self.channels

    @property
    def depth(self) -> int:
        """Input channels in each sum."""
        return self.input_channels if self.mode == Mode.DENSE else 1

    @property
    def pool_area(self) -> int:
        return self.rows.pool * self.columns.pool

    @property
    def is_pointwise(self) -> bool:
        return self.rows.is_plain and self.columns.is_plain

    @property
    def macs(self) -> int:
        taps = self.rows.kernel * self.columns.kernel * self.depth
        return self.nodes[0].output.size * taps if self.weights else 0

    @property
    def reads(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in (self.input, self.weights, self.epilogue.operand) if tensor)

    def as_column(self, channels: int | None = None) -> "WindowLayer":
        """A pointwise layer with all pixels in one column; an elementwise one may take another number of channels.

        That number need not divide the tensor, whose storage is padded to allow for it.
        """
        pixels = -(-prod(self.output_shape) // (channels or self.channels))
        sizes: dict[str, Any] = {"input_channels": channels, "channels": channels} if channels else {}
        return replace(self, images=1, rows=Axis(pixels, pixels), columns=Axis(1, 1), **sizes)


@dataclass(frozen=True)
class Move:
    """Copies a box. Offsets and strides count elements; each of `axes` is (size, source stride, target stride)."""

    source: Tensor
    source_offset: int
    target_offset: int
    axes: tuple[tuple[int, int, int], ...]


@dataclass(frozen=True, eq=False)
class CopyLayer:
    """A layout operator, done by the DMA engine alone."""

    nodes: tuple[Node, ...]
    output: Tensor
    moves: tuple[Move, ...]
    macs = 0

    @property
    def reads(self) -> tuple[Tensor, ...]:
        return tuple(move.source for move in self.moves)


Layer = WindowLayer | CopyLayer


def layer_name(layer: Layer) -> str:
    return layer.nodes[0].name
