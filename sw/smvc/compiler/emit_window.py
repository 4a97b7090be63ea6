"""Commands for a window layer: for each tile, its loads, its compute commands and its store."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from smv.encoding import Fields
from smv.isa import Mode, Opcode, Type
from smvc.compiler import timing
from smvc.compiler.layers import Shape4, WindowLayer
from smvc.compiler.memory import Address
from smvc.compiler.moves import strides
from smvc.compiler.placement import Arrangement, Passes, ceil_div, passes_over, staging
from smvc.compiler.residency import Plan, Resident
from smvc.compiler.stream import TABLE, Slots, Stream
from smvc.compiler.tiling import input_tile, sampling, whole_kernel
from smvc.compiler.weights import block_bytes, pack_weights, pack_words, weight_bytes, weight_steps
from smvc.ir.graph import Tensor

_CHUNK_BEATS = 256  # a tile that loads ahead does so in parts, between which more urgent loads can go
_MOST_WEIGHT_SLOTS = 256


@dataclass(frozen=True)
class Box:
    image: int
    rows: range
    columns: range
    channels: range


@dataclass(frozen=True)
class Held:
    """A box of a tensor in the scratchpad. It begins at `address`, somewhere in `span`."""

    box: Box
    span: range
    address: int
    arrangement: Arrangement


def _cuts(whole: range, size: int) -> list[range]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _loop(count: int, step: int) -> Fields:
    return {"count": count, "step": step if count > 1 else 0}


def _type(tensor: Tensor) -> Type:
    return Type[tensor.dtype.name.upper()]


class WindowEmitter:
    def __init__(self, stream: Stream, plan: Plan, residents: dict[Tensor, Resident]) -> None:
        assert isinstance(plan.layer, WindowLayer) and plan.tiling
        self._stream, self._config, self._residents = stream, stream.config, residents
        self._layer, self._tiling, self._on_chip = layer, tiling, on_chip = plan.layer, plan.tiling, plan.on_chip
        self._sampling = (1, 1) if on_chip.input else sampling(layer)
        self._parts = list(product(*map(_cuts, map(range, whole_kernel(layer)), tiling.part)))
        self._blocks: dict[tuple[range, ...], tuple[Address, int]] = {}
        tiles, free = list(self._tiles()), list(plan.free)

        self._input = (
            on_chip.input
            or input_tile(
                self._config, layer, tiling.part, tiling.split_input, tiling.rows, tiling.columns, tiling.tile_channels
            )[0]
        )
        self._staged: dict[str, tuple[Slots, Arrangement]] = {}
        if not on_chip.input:
            boxes = {self._input_box(tile, part) for tile in tiles for part in self._parts}
            slots = Slots(stream, free, int(self._input.image_bytes), min(tiling.input_slots, len(boxes)))
            self._staged["input"] = slots, self._input
        for role, tensor in (("operand", layer.epilogue.operand), ("output", layer.output)):
            if tensor and not getattr(on_chip, role):
                held = staging(self._config, tiling.rows, tiling.columns, tiling.tile_channels, tensor.dtype.itemsize)
                self._staged[role] = Slots(stream, free, held.image_bytes, min(tiling.other_slots, len(tiles))), held
        shapes = {tuple(map(len, part)) for part in self._parts}
        self._passes: dict[Any, Passes] = {shape: self._passes_for(shape) for shape in shapes}
        size = block_bytes(self._config, layer, tiling.part, self._passes[tiling.part], tiling.channels)
        blocks = ceil_div(layer.channels, tiling.channels) * len(self._parts)
        self._weight_slots = Slots(stream, free, size, min(blocks, _MOST_WEIGHT_SLOTS))

    def _passes_for(self, shape: Any) -> Passes:
        """A smaller last part gets the best passes whose weights fit the slot that the first part's need."""
        config, layer, part = self._config, self._layer, self._tiling.part
        most = weight_bytes(layer, part, passes_over(config, layer, part, self._input), 1)
        return passes_over(
            config, layer, shape, self._input, lambda passes: weight_bytes(layer, shape, passes, 1) <= most
        )

    def _tiles(self) -> Iterator[Box]:
        images, rows, columns, channels = map(range, self._layer.output_shape)
        places = list(product(images, _cuts(rows, self._tiling.rows), _cuts(columns, self._tiling.columns)))
        depths = _cuts(channels, self._tiling.tile_channels)
        if self._tiling.channels_outer:
            return (Box(*place, depth) for depth in depths for place in places)
        return (Box(*place, depth) for place in places for depth in depths)

    def emit(self) -> None:
        layer, operand = self._layer, self._layer.epilogue.operand
        for tile in self._tiles():
            for channels in _cuts(tile.channels, self._tiling.channels):
                for part in self._parts:
                    held = {"input": self._hold("input", layer.input, self._input_box(tile, part))}
                    weights = self._hold_weights(channels, part)
                    if part is self._parts[-1]:
                        if layer.epilogue.table:
                            self._stream.load_table(layer.epilogue.table)
                        if operand:
                            held["operand"] = self._hold("operand", operand, tile)
                        held["output"] = self._hold("output", layer.output, tile)
                    self._compute(Box(tile.image, tile.rows, tile.columns, channels), part, held, *weights)
            if "output" in self._staged:
                self._move(Opcode.STORE, layer.output, layer.output_shape, held["output"], tile.rows)

    def _input_box(self, tile: Box, part: tuple[range, ...]) -> Box:
        layer = self._layer
        taps = part if self._tiling.split_input else tuple(map(range, whole_kernel(layer)))
        rows, columns = layer.rows.reach(tile.rows, taps[0]), layer.columns.reach(tile.columns, taps[1])
        channels = taps[2] if layer.mode == Mode.DENSE else tile.channels
        return Box(tile.image, rows[:: self._sampling[0]], columns[:: self._sampling[1]], channels)

    def _hold(self, role: str, tensor: Tensor, box: Box) -> Held:
        """Where a box lies in the scratchpad, after loading it if need be."""
        shape = self._layer.input_shape if role == "input" else self._layer.output_shape
        if arrangement := getattr(self._on_chip, role):
            span = self._residents[tensor].span
            whole = Box(box.image, *map(range, shape[1:]))
            return Held(whole, span, span.start + box.image * arrangement.image_bytes, arrangement)
        slots, arrangement = self._staged[role]
        span, fresh = slots.claim(box)
        held = Held(box, span, span.start, arrangement)
        if fresh and role != "output" and box.columns:
            row_bytes = len(box.columns) * len(box.channels) * tensor.dtype.itemsize
            ahead = len(slots.spans) > 1
            chunk = ceil_div(_CHUNK_BEATS * self._config.bus_bytes, row_bytes) if ahead else shape[1]
            for rows in _cuts(box.rows, chunk):
                self._move(Opcode.LOAD, tensor, shape, held, rows)
        return held

    def _move(self, opcode: Opcode, tensor: Tensor, shape: Shape4, held: Held, rows: range) -> None:
        """Transfer some rows of a box: its whole groups of channels, then what is left of them."""
        box, steps, size, group = held.box, held.arrangement, tensor.dtype.itemsize, self._config.pes
        image, row, column, _ = (stride * size for stride in strides(shape))
        pixels = [
            (len(box.columns), box.columns.step * column, int(steps.column_step)),
            (len(rows), rows.step * row, int(steps.row_step)),
        ]
        corner = box.image * image + rows.start * row + box.columns.start * column + box.channels.start * size
        memory = self._stream.memory.address(tensor).plus(corner)
        address = held.address + box.rows.index(rows.start) * int(steps.row_step)
        groups = 0 if steps.group_step == group * size else len(box.channels) // group
        if groups:
            loops = [(groups, group * size, int(steps.group_step)), *pixels]
            self._stream.transfer(opcode, memory, held.span, address, group * size, loops)
        if rest := len(box.channels) - groups * group:
            memory, address = memory.plus(groups * group * size), address + groups * int(steps.group_step)
            self._stream.transfer(opcode, memory, held.span, address, rest * size, pixels)

    def _hold_weights(self, channels: range, part: tuple[range, ...]) -> tuple[range, Fields]:
        """Load a weight block if need be. Returns its buffer and the fields of `isa.WEIGHTS`."""
        config, layer, stream = self._config, self._layer, self._stream
        if not self._weight_slots.spans:
            return range(0), {}
        box, shape = (channels, *part), (len(part[0]), len(part[1]), len(part[2]))
        passes = self._passes[shape]
        rows_end = weight_bytes(layer, shape, passes, len(channels))
        biased = layer.bias is not None and part is self._parts[0]
        bias = pack_words(config, layer.bias[None], channels) if layer.bias is not None and biased else b""
        computed = layer.weights if layer.weights and layer.weights.value is None else None
        if box not in self._blocks:
            blob = pack_weights(config, layer, box, passes) if rows_end and not computed else b""
            parameters = layer.epilogue.parameters if part is self._parts[-1] else None
            blob += bias + (b"" if parameters is None else pack_words(config, parameters, channels))
            self._blocks[box] = stream.memory.store(blob), len(blob)
        source, length = self._blocks[box]
        span, fresh = self._weight_slots.claim(box if computed else source)
        if fresh and computed:
            size, whole = computed.dtype.itemsize, strides((layer.channels, *whole_kernel(layer)))
            corner = sum(axis.start * stride for axis, stride in zip(box, whole, strict=True)) * size
            inside = strides([len(axis) for axis in box])
            loops = [(len(axis), a * size, b * size) for axis, a, b in zip(box, whole, inside, strict=True)]
            stream.transfer(
                Opcode.LOAD, stream.memory.address(computed).plus(corner), span, span.start, size, loops[::-1]
            )
        if fresh and length:
            stream.transfer(Opcode.LOAD, source, span, span.start + (rows_end if computed else 0), length)
        ends = {"bias": span.start + rows_end, "parameters": span.start + rows_end + len(bias)}
        fields = {"address": span.start, "zero": layer.weight_zero, "biased": biased}
        fields |= {name: address % config.scratchpad_bytes for name, address in ends.items()}
        return span, fields | weight_steps(config, layer, shape, passes)

    def _compute(self, box: Box, part: tuple[range, ...], held: dict[str, Held], block: range, weights: Fields) -> None:
        config, layer, source = self._config, self._layer, held["input"]
        size, steps, passes = layer.input.dtype.itemsize, source.arrangement, self._passes[tuple(map(len, part))]
        groups, dense = ceil_div(len(box.channels), config.pes), layer.mode == Mode.DENSE
        skipped = (part[2] if dense else box.channels).start - source.box.channels.start
        window = {"mode": layer.mode, "type": _type(layer.input), "zero": layer.input_zero}
        window["address"] = source.address + (skipped * size if dense else skipped // config.pes * steps.group_step)
        for axis, outputs, taps, inside, step, (position, limit, pool, pixels) in (
            (layer.rows, box.rows, part[0], source.box.rows, steps.row_step, ("y", "height", "pool_y", "rows")),
            (
                layer.columns,
                box.columns,
                part[1],
                source.box.columns,
                steps.column_step,
                ("x", "width", "pool_x", "columns"),
            ),
        ):
            window[position] = (axis.start(outputs.start, taps.start) - inside.start) // inside.step * step
            window[limit] = len(inside) * step
            window[pool] = _loop(axis.pool, axis.stride * step)
            window[pixels] = _loop(len(outputs), axis.step // inside.step * step)

        row_step = layer.rows.dilation * steps.row_step
        fields = {
            "window": window,
            "weights": weights,
            "passes": {
                "pieces": {"count": passes.pieces, "step": passes.piece * size},
                "last_piece": (passes.span - (passes.pieces - 1) * passes.piece) * size,
                "taps": _loop(passes.taps, layer.columns.dilation * steps.column_step),
                "bands": _loop(passes.bands, passes.band_rows * row_step),
                "band_rows": passes.band_rows,
                "last_band_rows": len(part[0]) - (passes.bands - 1) * passes.band_rows,
                "row_step": row_step if passes.band_rows > 1 else 0,
                "groups": _loop(groups, 0 if dense else steps.group_step),
                "last_group": len(box.channels) - (groups - 1) * config.pes,
                "clear": part is self._parts[0],
                "drain": "output" in held,
            },
        }
        reads, writes = [source.span, block], []
        if "output" in held:
            fields |= {"vector": layer.epilogue.stages, "result": self._image(layer.output, held["output"], box)}
            reads += [TABLE] if layer.epilogue.table else []
            writes.append(held["output"].span)
        if "operand" in held and layer.epilogue.operand:
            fields["operand"] = self._image(layer.epilogue.operand, held["operand"], box)
            reads.append(held["operand"].span)
        pixels_count = len(box.rows) * len(box.columns) * layer.pool_area
        weight_rows = min(len(box.channels), config.pes) * (layer.mode != Mode.BYPASS)
        cycles = timing.compute_cycles(config, groups * passes.count, pixels_count, weight_rows)
        self._stream.add(Opcode.COMPUTE, fields, float(cycles), reads=reads, writes=writes)

    def _image(self, tensor: Tensor, held: Held, box: Box) -> Fields:
        steps = held.arrangement
        address = (
            held.address
            + (box.rows.start - held.box.rows.start) * steps.row_step
            + (box.columns.start - held.box.columns.start) * steps.column_step
            + (box.channels.start - held.box.channels.start) // self._config.pes * steps.group_step
        )
        named = {name: getattr(steps, name) for name in ("column_step", "row_step", "group_step")}
        return {"type": _type(tensor), "address": address, **named}
