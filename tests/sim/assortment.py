"""A design made of every kind of logic that the Verilog writer must get right, wired at random."""

import operator
import random

from amaranth import Array, Cat, Module, Mux, Shape, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from smv.rtl.axi import accelerator_ports

ASSORTMENT = "sim.assortment:Assortment"
PARTS = 6

_BINARY = [getattr(operator, name) for name in ("add", "sub", "mul", "and_", "or_", "xor")]
_COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]


def _fold(values):
    return sum(value[low : low + 32] for value in values for low in range(0, len(value), 32))


class _Part(wiring.Component):
    noise: In(96)
    digest: Out(32)

    def __init__(self, seed):
        self._rng = random.Random(seed)
        super().__init__()

    def _shape(self):
        return Shape(self._rng.choice([1, 2, 5, 8, 16, 31, 32, 33, 64, 70]), self._rng.random() < 0.5)

    def _noise(self, width):
        return self.noise.rotate_left(self._rng.randrange(96))[:width]

    def _expression(self, pool):
        rng, amount = self._rng, self._noise(self._rng.randint(0, 4))
        a, b = rng.choices(pool, k=2)
        return rng.choice(
            [
                *(apply(a, b) for apply in _BINARY),
                *(Cat(apply(a, b) for apply in _COMPARISONS), Cat(a.any(), a.all(), a.xor(), a.bool())),
                *(-a, ~a, abs(a), a << amount, a >> amount, a.bit_select(amount, 9), a.word_select(amount, 3)),
                *(Mux(self._noise(1), a, b), Array(rng.choices(pool, k=4))[self._noise(2)]),
                *(Cat(a, b).as_signed(), a[len(a) // 2 :], a * rng.randint(-9, 9)),
            ]
        )

    def _assign(self, m, registers, pool, depth):
        rng = self._rng
        for register in rng.sample(registers, 2):
            target = register if rng.random() < 0.8 else register[len(register) // 2 :]
            m.d.sync += target.eq(rng.choice(pool[-24:]))
        if depth and rng.random() < 0.7:
            for clause in m.If, m.Elif:
                with clause(self._noise(1) ^ rng.choice(pool)[0]):
                    self._assign(m, registers, pool, depth - 1)
        elif depth:
            with m.Switch(self._noise(3)):
                for patterns in (0,), (1, 6), (3,):
                    with m.Case(*patterns):
                        self._assign(m, registers, pool, depth - 1)

    def _memory(self, m, pool):
        rng = self._rng
        m.submodules.table = table = memory.Memory(shape=72, depth=4, init=[rng.getrandbits(72), 0, 5])
        write = table.write_port(granularity=rng.choice([None, 24]))
        reads = [table.read_port(), table.read_port(transparent_for=[write]), table.read_port(domain="comb")]
        m.d.comb += [write.data.eq(rng.choice(pool)), write.en.eq(self._noise(3))]
        m.d.comb += [port.addr.eq(self._noise(2)) for port in (write, *reads)]
        m.d.comb += [port.en.eq(self._noise(1)) for port in reads[:2]]
        return [port.data for port in reads]

    def elaborate(self, platform):
        m, rng = Module(), self._rng
        registers = [Signal(self._shape(), name="reg", reset_less=n % 3 > 0) for n in range(12)]
        registers.append(Signal(9, name="begin", init=0x15A))
        pool = [*registers, *(self._noise(n) for n in (3, 17, 64)), *(self._noise(n).as_signed() for n in (7, 40))]
        for _ in range(40):
            pool.append(Signal(self._shape(), name="wire"))
            m.d.comb += pool[-1].eq(self._expression(pool[:-1]))
        self._assign(m, registers, pool, depth=2)
        for register in registers[::2]:
            with m.If(self.noise[rng.randrange(2)]):
                m.d.sync += register.eq(self._expression(pool) ^ self._expression(pool))

        ripple = Signal(6)  # one operation, some bits of which feed others
        m.d.comb += ripple.eq(Cat(self.noise[0], ripple[:-1]) ^ self._noise(6))
        m.d.sync += self.digest.eq(self.digest.rotate_left(1) + _fold([*registers, ripple, *self._memory(m, pool)]))
        return m


class Assortment(wiring.Component):
    """Register 4n reads a digest of all that part n has ever held. The last part equals the first."""

    def __init__(self, config):
        super().__init__(accelerator_ports(config))

    def elaborate(self, platform):
        m, control = Module(), self.s_axil
        noise = Signal(96, init=0x243F6A8885A308D313198A2E)
        m.d.sync += noise.eq((noise * 0x5851F42D4C957F2D14057B7D + 1) ^ noise[48:])
        parts = [_Part(seed % (PARTS - 1)) for seed in range(PARTS)]
        for n, part in enumerate(parts):
            m.submodules[f"part{n}"] = part
            m.d.comb += part.noise.eq(noise)
        m.d.comb += control.arready.eq(1)
        m.d.sync += control.rvalid.eq(control.arvalid)
        m.d.sync += control.rdata.eq(Array(part.digest for part in parts)[control.araddr[2:]])
        return m
