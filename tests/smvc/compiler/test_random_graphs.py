import pytest

from smv.config import load_config
from smvc.ir import ops
from support.on_rtl import run_on_rtl
from support.random_graphs import random_graph

SEEDS = range(200)
# Unlike the presets in every proportion: more PEs than lanes, a bus as wide as the array's rows, short bursts.
ODD = ["float16=false", "pes=16", "lanes=8", "bus_bytes=64", "window_rows=3", "accumulators=7", "burst_beats=2"]
CONFIGS = {
    "tiny": (load_config("tiny"), SEEDS),
    "tiny-quick-memory": (load_config("tiny", ["memory_latency=1", "memory_requests=2"]), range(200, 240)),
    "smv256": (load_config("smv256"), SEEDS),
    "odd": (load_config("smv256", [*ODD, "scratchpad_bytes=12288", "dma_requests=2"]), range(40)),
}


@pytest.mark.parametrize(("name", "seed"), [(name, seed) for name, (_, seeds) in CONFIGS.items() for seed in seeds])
def test_rtl_has_the_golden_bits(name, seed):
    config, _ = CONFIGS[name]
    run_on_rtl(random_graph(seed, config.float16), config)


def test_the_graphs_that_run_on_both_presets_use_every_operator():
    defined = {op for op in vars(ops).values() if isinstance(op, type) and issubclass(op, ops.Op)}
    abstract = {ops.Op, ops.Product, ops.Convolution, ops.Window, ops.Binary, ops.Composite, ops.Layout}
    users_own = {ops.Tabulated, ops.UnaryUnit, ops.BinaryUnit}
    used = {type(node.op) for seed in SEEDS for node in random_graph(seed).nodes}
    assert defined - abstract - users_own - used == set()
