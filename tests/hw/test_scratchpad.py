import random

from amaranth.hdl import Module
from amaranth.lib import wiring

from smv.config import PRESETS
from smv.rtl.access import Reader, Writer
from smv.rtl.scratchpad import Scratchpad
from support.benches import send, simulate

TINY = PRESETS["tiny"]
REGION = 160


def test_competing_unaligned_writes_and_reads_keep_every_byte():
    m, rng = Module(), random.Random(4)
    m.submodules.scratchpad = scratchpad = Scratchpad(TINY)
    sizes = {"result": 4 * TINY.pes, "load": TINY.bus_bytes, "weights": 2 * TINY.lanes, "operand": 8, "store": 4}
    clients = {}
    for name, size in sizes.items():
        clients[name] = Writer(TINY, size, 0) if name in ("result", "load") else Reader(TINY, [size], 0)
        m.submodules[name] = clients[name]
        wiring.connect(m, clients[name].port, getattr(scratchpad, name))
    content, writing = bytearray(2 * REGION), {"result", "load"}

    def runs(name, start, stop):
        for _ in range(150):
            length = rng.randint(1, sizes[name])
            yield rng.randrange(start, stop - length), length, rng.randint(0, sizes[name] - length)

    def writer(name, start):
        async def bench(ctx):
            for address, length, skip in runs(name, start, start + REGION):
                data = rng.randbytes(sizes[name])
                content[address : address + length] = data[skip : skip + length]
                fields = {"address": address, "length": length, "skip": skip, "data": int.from_bytes(data, "little")}
                await send(ctx, clients[name].request, fields)
            await ctx.tick().repeat(2)
            writing.remove(name)

        return bench

    def reader(name):
        requests = list(runs(name, 0, len(content)))

        async def ask(ctx):
            while writing:
                await ctx.tick()
            for address, length, skip in requests:
                await send(ctx, clients[name].request, {"addresses": [address], "length": length, "skip": skip})

        async def check(ctx):
            for address, length, skip in requests:
                (data,) = await ctx.tick().sample(clients[name].run0).until(clients[name].valid)
                assert data.to_bytes(sizes[name], "little")[skip : skip + length] == content[address : address + length]

        return ask, check

    readers = [bench for name in ("weights", "operand", "store") for bench in reader(name)]
    simulate(m, writer("result", 0), writer("load", REGION), *readers, max_cycles=800)
