"""The cycle model that the tiler and the scheduler share. Arguments may be arrays."""

from typing import Any

import numpy as np

from smv import isa
from smv.config import Config

PASS_CYCLES = 6  # the least from one pass to the next
DRAIN_CYCLES = 40  # from a command's last window to its last result, with a scaler or two
COMMAND_GAP = 6
TRANSFER_OVERHEAD = 20  # beyond the memory's latency


def compute_cycles(config: Config, passes: Any, pixels: Any, weight_rows: Any) -> Any:
    """A command's time in the array. The next command hides its drain behind a first pass that does not drain."""
    return passes * np.maximum(pixels, np.maximum(weight_rows + 1, PASS_CYCLES)) + COMMAND_GAP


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
