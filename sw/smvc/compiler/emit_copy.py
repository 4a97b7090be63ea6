"""Commands for a layout operator: boxes that pass through the scratchpad."""

from itertools import product
from math import prod

from smv.isa import Opcode
from smvc.compiler.layers import CopyLayer, Move
from smvc.compiler.stream import Slots, Stream

_SLOTS = 4
_BOX_BEATS = 512  # enough to make a command's own costs small


def _merged_axes(move: Move) -> list[tuple[int, int, int]]:
    """As few axes as describe the move, in the target's order, innermost first."""
    axes: list[tuple[int, int, int]] = []
    for size, reading, writing in sorted((axis for axis in move.axes if axis[0] > 1), key=lambda axis: axis[2]):
        if axes and (reading, writing) == (axes[-1][0] * axes[-1][1], axes[-1][0] * axes[-1][2]):
            axes[-1] = (axes[-1][0] * size, *axes[-1][1:])
        else:
            axes.append((size, reading, writing))
    return axes


def _box(sizes: list[int], orders: tuple[list[int], list[int]], capacity: int) -> list[int]:
    """Grows along the source's and the target's innermost axes by turns, so that both sides get long bursts."""
    box = [1] * len(sizes)
    while box != sizes:
        for order in orders:
            for axis in [axis for axis in order if box[axis] < sizes[axis]][:1]:
                grown = min(2 * box[axis], sizes[axis], capacity // (prod(box) // box[axis]))
                if grown == box[axis]:
                    return box
                box[axis] = grown
    return box


def emit_copy(stream: Stream, layer: CopyLayer, free: list[range]) -> None:
    config, element = stream.config, layer.output.dtype.itemsize
    lines = max(len(free[0]) // _SLOTS // config.line_bytes, 1)
    slot_bytes = min(lines * config.line_bytes, _BOX_BEATS * config.bus_bytes)
    slots = Slots(stream, free, slot_bytes, _SLOTS)
    for move in layer.moves:
        axes = _merged_axes(move)
        sizes, written = [axis[0] for axis in axes], list(range(len(axes)))
        read = sorted(written, key=lambda n: axes[n][1] or float("inf"))
        box = _box(sizes, (written, read), slot_bytes // element)
        for corner in product(*(range(0, size, side) for size, side in zip(sizes[::-1], box[::-1], strict=True))):
            starts = corner[::-1]
            counts = [min(side, size - start) for side, size, start in zip(box, sizes, starts, strict=True)]
            slot, _ = slots.claim(len(stream.commands))
            for opcode, tensor, offset, side, order in (
                (Opcode.LOAD, move.source, move.source_offset, 1, read),
                (Opcode.STORE, layer.output, move.target_offset, 2, written),
            ):
                offset += sum(start * axis[side] for start, axis in zip(starts, axes, strict=True))
                loops = [(counts[n], axes[n][side] * element, prod(counts[:n]) * element) for n in order]
                address = stream.memory.address(tensor).plus(offset * element)
                stream.transfer(opcode, address, slot, slot.start, element, loops)
