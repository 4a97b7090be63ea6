"""Brings a layer's weight blocks into the scratchpad."""

from collections.abc import Sequence
from dataclasses import dataclass

from smv.encoding import Fields
from smv.isa import PARAMETER_BYTES, Opcode
from smvc.compiler.layers import WindowLayer
from smvc.compiler.memory import Address
from smvc.compiler.moves import strides
from smvc.compiler.placement import Passes, round_up
from smvc.compiler.slots import Slots, without
from smvc.compiler.stream import Stream
from smvc.compiler.tiling import whole_kernel
from smvc.compiler.weights import pack_weights, pack_words, weight_bytes, weight_steps

Part = tuple[range, ...]  # kernel rows, kernel columns, depth
_MOST_SLOTS = 256


@dataclass(frozen=True)
class _Block:
    """Its constant bytes are the `length` at `source`, and go `skip` bytes in, past any weights that are computed."""

    source: Address
    skip: int
    length: int
    bias: int | None
    parameters: int
    steps: Fields


class WeightBlocks:
    def __init__(self, stream: Stream, layer: WindowLayer, tiles: Sequence[range], parts: dict[Part, Passes]) -> None:
        self._stream, self._layer, self._parts = stream, layer, list(parts)
        self._weights = layer.weights if layer.weights and layer.weights.value is None else None
        self._bias = layer.bias if layer.bias and layer.bias.value is None else None
        self._blocks = {
            (channels, *part): self._pack(channels, part, parts[part]) for channels in tiles for part in parts
        }
        self._size = round_up(
            max(block.skip + block.length for block in self._blocks.values()), stream.config.line_bytes
        )
        self._count = min(len({self._key(box) for box in self._blocks}), _MOST_SLOTS)
        self._found: dict[Address, range] = {}

    def _key(self, box: Part) -> Part | Address:
        return box if self._weights or self._bias else self._blocks[box].source

    def _pack(self, channels: range, part: Part, passes: Passes) -> _Block:
        config, layer, shape = self._stream.config, self._layer, (len(part[0]), len(part[1]), len(part[2]))
        rows_end = weight_bytes(layer, shape, passes, len(channels))
        rows = pack_weights(config, layer, (channels, *part), passes) if rows_end and not self._weights else b""
        bias = parameters = b""
        if layer.bias and part == self._parts[0]:
            room = bytes(round_up(len(channels), config.pes) * PARAMETER_BYTES)
            bias = room if layer.bias.value is None else pack_words(config, layer.bias.value[None], channels)
        if layer.epilogue.parameters is not None and part == self._parts[-1]:
            parameters = pack_words(config, layer.epilogue.parameters, channels)
        blob, steps = rows + bias + parameters, weight_steps(config, layer, shape, passes)
        source = self._stream.memory.store(blob)
        return _Block(source, rows_end - len(rows), len(blob), rows_end if bias else None, rows_end + len(bias), steps)

    @property
    def wanted_bytes(self) -> int:
        return 0 if self._found else self._size * self._count

    def reuse(self, free: Sequence[range], spare: int) -> Sequence[range]:
        """Keep the blocks where an earlier layer left them, if all are there and `spare` bytes stay free in one piece.

        Returns what stays free.
        """
        held = self._stream.constants
        if not all(self._key(box) in held for box in self._blocks):
            return free
        found = {block.source: held[block.source] for block in self._blocks.values()}
        left = without(free, found.values())
        if sum(map(len, left)) + sum(map(len, found.values())) != sum(map(len, free)) or len(left[0]) < spare:
            return free
        self._found = found
        return left

    def take_slots(self, free: list[range]) -> None:
        self._slots = Slots(self._stream, free, self._size, 0 if self._found else self._count)

    def hold(self, channels: range, part: Part) -> tuple[range, Fields]:
        """Load a block if need be. Returns its buffer and the fields of `isa.WEIGHTS`."""
        if not self._size:
            return range(0), {}
        box, stream = (channels, *part), self._stream
        block = self._blocks[box]
        span, fresh = (self._found[block.source], False) if self._found else self._slots.claim(self._key(box))
        if fresh:
            self._fill(box, block, span)
        places = {"address": 0, "bias": block.bias or 0, "parameters": block.parameters}
        fields = {name: (span.start + offset) % stream.config.scratchpad_bytes for name, offset in places.items()}
        return span, fields | block.steps | {"zero": self._layer.weight_zero, "biased": block.bias is not None}

    def _fill(self, box: Part, block: _Block, span: range) -> None:
        stream, layer = self._stream, self._layer
        if block.length:
            stream.transfer(Opcode.LOAD, block.source, span, span.start + block.skip, block.length)
        if self._weights:
            size, whole = self._weights.dtype.itemsize, strides((layer.channels, *whole_kernel(layer)))
            corner = sum(axis.start * stride for axis, stride in zip(box, whole, strict=True)) * size
            inside = strides([len(axis) for axis in box])
            loops = [(len(axis), a * size, b * size) for axis, a, b in zip(box, whole, inside, strict=True)]
            stream.transfer(
                Opcode.LOAD, stream.memory.address(self._weights).plus(corner), span, span.start, size, loops[::-1]
            )
        if self._bias and block.bias is not None:
            size = self._bias.dtype.itemsize
            source, loop = (
                stream.memory.address(self._bias).plus(box[0].start * size),
                (len(box[0]), size, PARAMETER_BYTES),
            )
            stream.transfer(Opcode.LOAD, source, span, span.start + block.bias, size, [loop])
        if not self._weights and not self._bias:
            stream.constants[block.source] = span
