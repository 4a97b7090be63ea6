"""Commands for a window layer: for each tile, its loads, its compute commands and its store."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from smv.encoding import Fields
from smv.isa import Mode, Opcode, Type
from smvc.compiler import timing
from smvc.compiler.blocks import Part, WeightBlocks
from smvc.compiler.layers import WindowLayer
from smvc.compiler.moves import strides
from smvc.compiler.placement import Arrangement, Passes, ceil_div, passes_over, round_up, staging
from smvc.compiler.residency import Plan, Resident, roles
from smvc.compiler.slots import Slots, idlest
from smvc.compiler.stream import Stream
from smvc.compiler.tables import TABLE, hold_table
from smvc.compiler.tiling import input_tile, sampling, whole_kernel
from smvc.compiler.view import View
from smvc.compiler.weights import weight_bytes
from smvc.ir.graph import Tensor

_CHUNK_BEATS = 256  # a tile that loads ahead does so in parts, between which more urgent loads can go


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


def _type(view: View) -> Type:
    return Type.INT8 if view.dtype == bool else Type[view.dtype.name.upper()]


class WindowEmitter:
    def __init__(self, stream: Stream, plan: Plan, residents: dict[Tensor, Resident]) -> None:
        assert isinstance(plan.layer, WindowLayer) and plan.tiling
        self._stream, self._config, self._residents = stream, stream.config, residents
        self._layer, self._tiling, self._on_chip = layer, tiling, on_chip = plan.layer, plan.tiling, plan.on_chip
        self._roles, self._sampling = roles(layer), (1, 1) if on_chip.input else sampling(layer)
        self._parts = list(product(*map(_cuts, map(range, whole_kernel(layer)), tiling.part)))
        config, tiles, sizes = stream.config, list(self._tiles()), (tiling.rows, tiling.columns, tiling.tile_channels)

        self._input = on_chip.input or input_tile(config, layer, tiling.part, tiling.split_input, *sizes)[0]
        self._passes = {part: self._passes_for(part) for part in self._parts}
        channels = [cut for tile in _cuts(range(layer.channels), sizes[2]) for cut in _cuts(tile, tiling.channels)]
        self._blocks = WeightBlocks(stream, layer, channels, self._passes)

        wanted = {}  # the arrangement and number of buffers of each tensor that is not on chip
        if not on_chip.input:
            boxes = {self._input_box(tile, part) for tile in tiles for part in self._parts}
            wanted["input"] = self._input, min(tiling.input_slots, len(boxes))
        for role, extent in (("operand", layer.operand_sizes(sizes)), ("output", sizes)):
            if role in self._roles and not getattr(on_chip, role):
                held = staging(config, extent, self._roles[role][0].dtype.itemsize, role in on_chip.in_planes)
                wanted[role] = held, min(tiling.other_slots, len(tiles))
        spare = sum(round_up(int(held.image_bytes), config.line_bytes) * count for held, count in wanted.values())
        free = idlest(stream, self._blocks.reuse(plan.free, spare), spare + self._blocks.wanted_bytes)
        self._staged = {
            role: (Slots(stream, free, int(held.image_bytes), count), held) for role, (held, count) in wanted.items()
        }
        self._blocks.take_slots(free)

    def _passes_for(self, part: Part) -> Passes:
        """A smaller last part gets the best passes whose weights need no more room than the first part's."""
        config, layer, first, shape = (
            self._config,
            self._layer,
            self._tiling.part,
            (len(part[0]), len(part[1]), len(part[2])),
        )
        most = weight_bytes(layer, first, passes_over(config, layer, first, self._input), 1)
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
        for tile in self._tiles():
            for channels in _cuts(tile.channels, self._tiling.channels):
                for part in self._parts:
                    held = {"input": self._hold("input", self._input_box(tile, part))}
                    weights = self._blocks.hold(channels, part)
                    if part is self._parts[-1]:
                        if "operand" in self._roles:
                            held["operand"] = self._hold("operand", self._operand_box(tile))
                        held["output"] = self._hold("output", tile)
                    self._compute(Box(tile.image, tile.rows, tile.columns, channels), part, held, *weights)
            if "output" in self._staged:
                self._move(Opcode.STORE, "output", held["output"], tile.rows)
        if self._layer.epilogue.table:
            self._stream.later_tables.popleft()

    def _operand_box(self, box: Box) -> Box:
        same_image, *same = self._layer.broadcast
        sides = (
            range(1) if flag else side for flag, side in zip(same, (box.rows, box.columns, box.channels), strict=True)
        )
        return Box(0 if same_image else box.image, *sides)

    def _input_box(self, tile: Box, part: Part) -> Box:
        layer = self._layer
        taps = part if self._tiling.split_input else tuple(map(range, whole_kernel(layer)))
        rows, columns = layer.rows.reach(tile.rows, taps[0]), layer.columns.reach(tile.columns, taps[1])
        channels = taps[2] if layer.mode == Mode.DENSE else tile.channels
        return Box(tile.image, rows[:: self._sampling[0]], columns[:: self._sampling[1]], channels)

    def _hold(self, role: str, box: Box) -> Held:
        """Where a box lies in the scratchpad, after loading it if need be."""
        view, shape = self._roles[role]
        if arrangement := getattr(self._on_chip, role):
            span = self._residents[view.owner].span
            whole = Box(box.image, *map(range, shape[1:]))
            return Held(whole, span, span.start + view.offset + box.image * arrangement.image_bytes, arrangement)
        slots, arrangement = self._staged[role]
        span, fresh = slots.claim(box)
        held = Held(box, span, span.start, arrangement)
        if fresh and role != "output" and box.columns:
            row_bytes = len(box.columns) * len(box.channels) * view.dtype.itemsize
            ahead = len(slots.spans) > 1
            chunk = ceil_div(_CHUNK_BEATS * self._config.bus_bytes, row_bytes) if ahead else shape[1]
            for rows in _cuts(box.rows, chunk):
                self._move(Opcode.LOAD, role, held, rows)
        return held

    def _move(self, opcode: Opcode, role: str, held: Held, rows: range) -> None:
        """Transfer some rows of a box."""
        view, shape = self._roles[role]
        box, steps, size, group = held.box, held.arrangement, view.dtype.itemsize, self._config.pes
        in_planes = role in self._on_chip.in_planes
        image, row, column, _ = (stride * size for stride in strides((*shape[:3], group if in_planes else shape[3])))
        plane = shape[0] * image if in_planes else group * size
        pixels = [
            (len(box.columns), box.columns.step * column, int(steps.column_step)),
            (len(rows), rows.step * row, int(steps.row_step)),
        ]
        corner = box.image * image + rows.start * row + box.columns.start * column
        corner += box.channels.start // group * plane if in_planes else box.channels.start * size
        memory = self._stream.memory.address(view).plus(corner)
        address = held.address + box.rows.index(rows.start) * int(steps.row_step)
        # A load into planes fills the last group from the next pixel, which costs less than a second transfer.
        planes = ceil_div(len(box.channels), group), plane, int(steps.group_step)
        if in_planes:
            run, loops = group * size, [*pixels, planes]
        elif steps.group_step == group * size:
            run, loops = len(box.channels) * size, pixels
        else:
            run, loops = group * size, [planes, *pixels]
        self._stream.transfer(opcode, memory, held.span, address, run, loops)

    def _compute(self, box: Box, part: Part, held: dict[str, Held], block: range, weights: Fields) -> None:
        config, layer, source = self._config, self._layer, held["input"]
        size, steps, passes = layer.input.dtype.itemsize, source.arrangement, self._passes[part]
        groups, dense = ceil_div(len(box.channels), config.pes), layer.mode == Mode.DENSE
        skipped = (part[2] if dense else box.channels).start - source.box.channels.start
        window: Fields = {"mode": layer.mode, "type": _type(layer.input), "zero": layer.input_zero}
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
        fields: Fields = {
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
            vector = dict(layer.epilogue.stages)
            if layer.epilogue.table:
                vector["special"] = vector["special"] | {"bank": hold_table(self._stream, layer.epilogue.table)}
                reads.append(TABLE)
            fields |= {"vector": vector, "result": self._image("output", held["output"], box, (False,) * 3)}
            writes.append(held["output"].span)
        if "operand" in held:
            fields["operand"] = self._image("operand", held["operand"], self._operand_box(box), layer.broadcast[1:])
            fields["spread"] = layer.broadcast[3]
            reads.append(held["operand"].span)
        pixels_count = len(box.rows) * len(box.columns) * layer.pool_area
        cycles = timing.compute_cycles(
            config, layer, groups * passes.count, pixels_count, len(box.channels), steps.column_step
        )
        self._stream.add(Opcode.COMPUTE, fields, float(cycles), reads=reads, writes=writes)

    def _image(self, role: str, held: Held, box: Box, broadcast: tuple[bool, ...]) -> Fields:
        steps = {name: getattr(held.arrangement, name) for name in ("row_step", "column_step", "group_step")}
        offsets = (
            box.rows.start - held.box.rows.start,
            box.columns.start - held.box.columns.start,
            (box.channels.start - held.box.channels.start) // self._config.pes,
        )
        address = held.address + sum(offset * step for offset, step in zip(offsets, steps.values(), strict=True))
        steps = {name: 0 if same else step for (name, step), same in zip(steps.items(), broadcast, strict=True)}
        return {"type": _type(self._roles[role][0]), "address": address, **steps}
