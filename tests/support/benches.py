"""Helpers for Amaranth test benches."""

from amaranth.sim import Simulator


def simulate(dut, *benches, max_cycles):
    """Run until every bench has returned, or fail at the bound."""

    async def watchdog(ctx):
        await ctx.delay(max_cycles * 1e-8)
        raise TimeoutError(f"still running after {max_cycles} cycles")

    simulator = Simulator(dut)
    simulator.add_clock(1e-8)
    simulator.add_testbench(watchdog, background=True)
    for bench in benches:
        simulator.add_testbench(bench)
    simulator.run()


async def send(ctx, channel, payload):
    ctx.set(channel.payload, payload)
    ctx.set(channel.valid, 1)
    await ctx.tick().until(channel.ready)
    ctx.set(channel.valid, 0)


async def receive(ctx, channel, *, stall=0.0, rng=None):
    while stall and rng.random() < stall:
        await ctx.tick()
    ctx.set(channel.ready, 1)
    (payload,) = await ctx.tick().sample(channel.payload).until(channel.valid)
    ctx.set(channel.ready, 0)
    return payload
