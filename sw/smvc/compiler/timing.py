"""The cycle model that the tiler and the scheduler share. Arguments may be arrays."""

from typing import Any

import numpy as np

from smv import isa
from smv.config import Config
from smv.isa import Mode
from smvc.compiler.layers import WindowLayer

DRAIN_CYCLES = 40  # from a command's last window to its last result, with a scaler or two
COMMAND_GAP = 6
TRANSFER_OVERHEAD = 20  # beyond the memory's latency


def compute_cycles(
    config: Config, layer: WindowLayer, passes: Any, pixels: Any, channels: Any, column_step: Any
) -> Any:
    """A command's time in the array, without its drain.

    A row of weights and a window of 16-bit elements each cover half of the banks. They often lie opposite each other
    if pixels are whole quarters of a line apart; otherwise the weights wait until the pass is over.
    """
    weight_rows = np.minimum(channels, config.pes) * (layer.mode != Mode.BYPASS)
    half = config.line_bytes // 2
    crowded = layer.mode == Mode.DENSE and config.lanes * layer.input.dtype.itemsize >= half
    busy = pixels + weight_rows * (crowded and column_step % (half // 2) != 0)
    return passes * np.maximum(busy, np.maximum(weight_rows + 1, isa.PASS_CYCLES)) + COMMAND_GAP


def transfer_cycles(config: Config, total: Any, run: Any, scratchpad_run: Any = None) -> Any:
    """Bus time for `total` bytes in memory runs of `run`: the slowest of beats, requests and scratchpad accesses."""
    bus, burst = config.bus_bytes, config.bus_bytes * config.burst_beats
    beats = (run + bus - np.gcd(run, bus)) / bus
    request = (config.memory_latency + 4) / min(config.memory_requests, config.dma_requests)
    cycles = total / run * np.maximum(beats, -(-run // burst) * request)
    return cycles if scratchpad_run is None else np.maximum(cycles, total / scratchpad_run)


def transfer_latency(config: Config) -> int:
    return config.memory_latency + TRANSFER_OVERHEAD


def fetch_cycles(config: Config, opcode: isa.Opcode) -> int:
    return isa.command_beats(opcode, config.bus_bytes)
