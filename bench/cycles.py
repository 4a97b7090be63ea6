"""Each model's cycles on the RTL, and the fewest that its multipliers and its bus would allow."""

from math import ceil, inf, prod
from pathlib import Path

import numpy as np

import smvc
from bench.results import Cycles, Part, Peer
from smv.config import Config
from smvc.float32 import for_hardware
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor
from smvc.models import load_model

# Cited, not computed: trips of the innermost loops plus DMA bytes / 16, as counted in a build of the original SMAUG.
SMAUG_BOUNDS = {
    "tutorial": 45_370,
    "minerva": 43_412,
    "lenet5": 134_906,
    "lstm": 9_856,
    "cifar": 449_026,
    "elu": 1_536_412,
    "vgg": 2_657_122,
    "resnet50": 39_867_432,
}
LARGE_EXAMPLE = "resnet50"


def floor(graph: Graph, config: Config) -> int:
    """Every product takes a multiplier, and every input, weight, bias and output crosses the bus once."""
    products = [node for node in graph.nodes if isinstance(node.op, ops.Product)]
    weights = {tensor for node in products for tensor in node.inputs if tensor.value is not None}
    moved = sum(tensor.nbytes for tensor in {*graph.inputs.values(), *weights, *graph.outputs.values()})
    return ceil(max(sum(map(_macs, products)) / config.macs_per_cycle, moved / config.bus_bytes))


def example_cycles(name: str, cycles: int) -> tuple[Cycles, Peer]:
    row = Cycles(name, cycles, floor(load_model(name).graph, Config()))
    return row, Peer(name, SMAUG_BOUNDS[name], "SMAUG's SMV, lower bound")


def small_examples() -> Part:
    names = [name for name in SMAUG_BOUNDS if name != LARGE_EXAMPLE]
    rows = [example_cycles(name, smvc.run(name).report.run_cycles[0]) for name in names]
    return Part(cycles=[ours for ours, _ in rows], peers=[peer for _, peer in rows])


def model_files(paths: list[Path]) -> Part:
    rows = []
    for path in paths:
        model = load_model(path)
        inputs = {name: _noise(tensor) for name, tensor in model.interface.inputs.items()}
        report = smvc.run(model, inputs=inputs, tolerance=inf).report  # noise says nothing of a cast's accuracy
        rows.append(Cycles(path.stem, report.run_cycles[0], floor(for_hardware(model.graph), report.config)))
    return Part(cycles=rows)


def _macs(node: Node) -> int:
    weights = node.inputs[1].shape
    return node.output.size * prod(weights[:2] if isinstance(node.op, ops.Depthwise) else weights[1:])


def _noise(tensor: Tensor) -> np.ndarray:
    values = np.random.default_rng(0).random(tensor.shape)
    return (values if tensor.dtype.kind == "f" else values * 128).astype(tensor.dtype)
