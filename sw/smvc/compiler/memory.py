"""Lays out the program's memory: constants, and an arena for the tensors that do not stay on chip."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from smv.config import Config
from smvc.compiler.layers import Layer
from smvc.compiler.placement import round_up
from smvc.compiler.view import View
from smvc.ir.graph import Tensor

ALIGNMENT = 64


class Address(NamedTuple):
    """An offset among the constants or in the arena. Where those begin is known once the commands are."""

    constant: bool
    offset: int

    def plus(self, distance: int) -> "Address":
        return Address(self.constant, self.offset + distance)


def _touched(layer: Layer) -> tuple[Tensor, ...]:
    return *layer.reads, layer.target.owner, *(condition.owner for condition in layer.guard)


class Memory:
    """Tensors that are `kept` have their space for the whole run; the others share it when their lives do not meet."""

    def __init__(
        self, config: Config, layers: Sequence[Layer], kept: Sequence[Tensor], on_chip: Collection[Tensor]
    ) -> None:
        self._config = config
        self._blobs: dict[bytes, int] = {}
        self.constant_bytes = self.arena_bytes = 0
        self._places: dict[Tensor, Address] = {}
        live: dict[Tensor, range] = {}
        for tensor in kept:
            if tensor.value is None and tensor not in self._places:
                self._allocate(tensor, live)
        floor, live = self.arena_bytes, {}
        last_use = {tensor: index for index, layer in enumerate(layers) for tensor in _touched(layer)}
        for index, layer in enumerate(layers):
            if (result := layer.target.owner) not in on_chip and result not in self._places:
                self._allocate(result, live, floor)
            live = {tensor: span for tensor, span in live.items() if last_use[tensor] > index}

    def _padded_bytes(self, tensor: Tensor) -> int:
        """Elementwise layers move whole groups of elements, even past the last."""
        return round_up(round_up(tensor.size, self._config.pes) * tensor.dtype.itemsize, ALIGNMENT)

    def _allocate(self, tensor: Tensor, live: dict[Tensor, range], start: int = 0) -> None:
        size = self._padded_bytes(tensor)
        for span in sorted(live.values(), key=lambda span: span.start):
            if start + size <= span.start:
                break
            start = span.stop
        live[tensor], self._places[tensor] = range(start, start + size), Address(False, start)
        self.arena_bytes = max(self.arena_bytes, start + size)

    def address(self, view: View) -> Address:
        tensor = view.owner
        if tensor not in self._places:
            assert tensor.value is not None
            self._places[tensor] = self.store(tensor.value.tobytes().ljust(self._padded_bytes(tensor), b"\0"))
        return self._places[tensor].plus(view.offset)

    def store(self, blob: bytes) -> Address:
        """Add a constant, unless the same bytes are there already."""
        if blob not in self._blobs:
            self._blobs[blob] = self.constant_bytes
            self.constant_bytes += round_up(len(blob), ALIGNMENT)
        return Address(True, self._blobs[blob])

    def constants(self) -> list[bytes]:
        return [piece for blob in self._blobs for piece in (blob, bytes(-len(blob) % ALIGNMENT))]
