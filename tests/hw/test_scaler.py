import numpy as np
import pytest

from smv.config import PRESETS
from smv.isa import Source
from smv.rtl.scaler import Scaler
from smvc.golden.floats import flushed, rounded
from support.benches import simulate

COUNT = 1500


def run_scaler(settings, floating, x, factor, addend):
    """The results as 32-bit words, and the cycle of the first."""
    dut, results = Scaler(PRESETS["tiny"]), {}

    async def bench(ctx):
        ctx.set(dut.settings, {"enable": 1, "factor_from": Source.CHANNEL, **settings})
        ctx.set(dut.floating, floating)
        for cycle in range(len(x) + 20):
            ctx.set(dut.i.valid, cycle < len(x))
            for port, values in ((dut.i.value, x), (dut.channel_factor, factor), (dut.channel_addend, addend)):
                ctx.set(port, int(values.view(np.uint32)[cycle % len(x)]))
            if ctx.get(dut.o.valid):
                results[cycle] = ctx.get(dut.o.value)
            await ctx.tick()

    simulate(dut, bench, max_cycles=len(x) + 30)
    assert list(results) == list(range(min(results), min(results) + len(x))), "one result per cycle"
    return np.array(list(results.values()), np.uint32), min(results)


def awkward_floats(rng):
    """Few significant bits make ties and exact cancellations common."""
    fraction = rng.integers(0, 1 << 23, COUNT) & rng.choice([-1, -1 << 11, -1 << 20], COUNT) | rng.choice(
        [0, 0, 0, (1 << 23) - 1], COUNT
    )
    exponent = np.where(
        rng.random(COUNT) < 0.15, rng.choice([0, 1, 63, 64, 191, 254, 255], COUNT), rng.integers(110, 137, COUNT)
    )
    bits = (
        rng.integers(0, 2, COUNT) << 31
        | exponent << 23
        | np.where((exponent == 255) & (fraction % 2 == 0), 0, fraction)
    )
    return rounded(bits.astype(np.uint32).view(np.float32), np.float32)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@np.errstate(all="ignore")
def test_floats_round_after_the_product_and_after_the_sum(dtype):
    rng = np.random.default_rng(1)
    x, factor, addend = (awkward_floats(rng) for _ in range(3))
    product = flushed(flushed(x) * flushed(factor))
    addend[::3] = rounded(-product * rng.choice([1, 1 + 2**-23, 1 - 2**-12], COUNT), np.float32)[::3]
    expected = rounded(rounded(flushed(product + flushed(addend)), dtype), np.float32)
    got, latency = run_scaler({"addend_from": Source.CHANNEL, "to_half": dtype is np.float16}, 1, x, factor, addend)
    np.testing.assert_array_equal(got, expected.view(np.uint32))
    assert latency == 11


@pytest.mark.parametrize("double_round", [False, True])
def test_integers_round_as_tosa_does(double_round):
    rng = np.random.default_rng(2)
    x = (rng.integers(-(1 << 31), 1 << 31, 500) >> rng.integers(0, 28, 500)).astype(np.int32)
    factor, shift = rng.integers(1 << 30, 1 << 31, 500).astype(np.int32), rng.integers(2, 63, 500).astype(np.int32)
    expected = []
    for value, multiplier, places in zip(x.tolist(), factor.tolist(), shift.tolist(), strict=True):
        nudge = (1 << 30 if value >= 0 else -1 << 30) if double_round and places > 31 else 0
        expected.append((((value * multiplier + (1 << places - 1) + nudge) >> places) + 7) % (1 << 32))
    got, latency = run_scaler({"addend": 7, "double_round": double_round}, 0, x, factor, shift)
    assert (got.tolist(), latency) == (expected, 5)
