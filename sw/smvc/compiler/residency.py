"""Decides which tensors stay in the scratchpad from layer to layer, and where."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from smv.config import Config
from smv.isa import Mode
from smvc.compiler.layers import CopyLayer, Layer, WindowLayer, layer_name
from smvc.compiler.placement import Arrangement, arrange_input, interleaved, round_up
from smvc.compiler.tiling import OnChip, Tiling, choose_tiling, whole_kernel
from smvc.errors import InputError
from smvc.ir.graph import Tensor


@dataclass(frozen=True)
class Resident:
    """`arrangement` is None for plain row-major order, which suits every shape that a reshape can give."""

    span: range
    arrangement: Arrangement | None


@dataclass(frozen=True)
class Plan:
    """A layer, its tiling, and the free spans of the scratchpad while it runs, largest first."""

    layer: Layer
    on_chip: OnChip
    tiling: Tiling | None
    free: tuple[range, ...]


def plan_layers(
    config: Config, layers: Sequence[Layer], outputs: set[Tensor]
) -> tuple[list[Plan], dict[Tensor, Resident]]:
    """Goes through the tensors in order, and keeps each on chip if that makes the layers in its lifetime faster."""
    users: dict[Tensor, list[int]] = defaultdict(list)
    for index, layer in enumerate(layers):
        for tensor in layer.reads:
            users[tensor].append(index)
    residents: dict[Tensor, Resident] = {}
    taken: list[list[range]] = [[] for _ in layers]

    def plan(index: int, *also_taken: range) -> Plan:
        layer, free = layers[index], _gaps(config, [*taken[index], *also_taken])
        if isinstance(layer, CopyLayer):
            return Plan(layer, OnChip(), None, free)
        layer, on_chip = _view(config, layer, residents)
        return Plan(layer, on_chip, choose_tiling(config, layer, on_chip, len(free[0])), free)

    def cycles(candidate: Plan) -> float:
        if isinstance(candidate.layer, CopyLayer):
            return 0 if len(candidate.free[0]) >= config.scratchpad_bytes // 8 else float("inf")
        return candidate.tiling.cycles if candidate.tiling else float("inf")

    plans: dict[int, Plan] = {}
    for index, layer in enumerate(layers):
        tensor = layer.output
        lifetime = range(index, max(users[tensor], default=index) + 1)
        readers = [layers[n] for n in users[tensor]]
        resident = None if tensor in outputs else _propose(config, layer, readers, taken[index])
        plans |= {n: plan(n) for n in (lifetime if resident else [index]) if n not in plans}
        if resident:
            residents[tensor] = resident
            trial = {n: plan(n, resident.span) for n in lifetime}
            if sum(map(cycles, trial.values())) < sum(cycles(plans[n]) for n in lifetime):
                plans |= trial
                for n in lifetime:
                    taken[n].append(resident.span)
            else:
                del residents[tensor]
        if cycles(plans[index]) == float("inf"):
            raise InputError(
                f"{layer_name(layer)}: no tile of this layer fits a scratchpad of {config.scratchpad_bytes:,} bytes "
                f"and {config.accumulators} accumulators; raise scratchpad_bytes"
            )
    return [plans[index] for index in range(len(layers))], residents


def _gaps(config: Config, taken: Sequence[range]) -> tuple[range, ...]:
    spans = sorted(taken, key=lambda span: span.start)
    starts, stops = [0, *(span.stop for span in spans)], [*(span.start for span in spans), config.scratchpad_bytes]
    return tuple(sorted(map(range, starts, stops), key=len, reverse=True))


def _propose(config: Config, maker: Layer, readers: Sequence[Layer], taken: Sequence[range]) -> Resident | None:
    """A place for a layer's result, arranged for the readers that slide a kernel over it."""
    tensor = maker.output
    windows = [layer for layer in readers if isinstance(layer, WindowLayer) and layer.weights is not tensor]
    if isinstance(maker, CopyLayer) or len(windows) < len(readers):
        return None
    shape, arrangement = maker.output_shape, None
    size = round_up(tensor.size, config.pes) * tensor.dtype.itemsize
    shapes = {layer.input_shape if layer.input is tensor else layer.output_shape for layer in windows}
    sliding = [layer for layer in windows if layer.input is tensor and layer.mode != Mode.BYPASS]
    if sliding and shapes == {shape}:
        # A dense layer cannot read planes, so it has the first say.
        best = max(sliding, key=lambda layer: (layer.mode == Mode.DENSE, layer.rows.kernel))
        arrangement, _ = arrange_input(config, best, whole_kernel(best), *shape[1:])
        if arrangement == interleaved(config, *shape[1:], tensor.dtype.itemsize):
            arrangement = None
        else:
            size = shape[0] * int(arrangement.image_bytes)
    size = round_up(size, config.line_bytes)
    fitting = [gap for gap in _gaps(config, taken) if len(gap) >= size]
    if not fitting:
        return None
    # The smallest gap that will do, at the end nearer to an end of the scratchpad, leaves the middle in one piece.
    gap = fitting[-1]
    return Resident(gap[:size] if gap.start <= config.scratchpad_bytes - gap.stop else gap[-size:], arrangement)


def _view(config: Config, layer: WindowLayer, residents: dict[Tensor, Resident]) -> tuple[WindowLayer, OnChip]:
    """The layer as it is tiled, and its tensors' arrangements. One column of pixels can be cut anywhere."""
    tensors = (layer.input, layer.epilogue.operand, layer.output)
    found = [residents.get(tensor) if tensor else None for tensor in tensors]
    if layer.is_pointwise and not any(resident and resident.arrangement for resident in found):
        layer = layer.as_column()
    shapes = (layer.input_shape, layer.output_shape, layer.output_shape)
    arrangements = [
        resident.arrangement or interleaved(config, *shape[1:], tensor.dtype.itemsize) if resident and tensor else None
        for tensor, resident, shape in zip(tensors, found, shapes, strict=True)
    ]
    return layer, OnChip(*arrangements)
