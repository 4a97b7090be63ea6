"""One processing element: a dot product across the lanes, accumulated exactly."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Value, signed
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from smv.config import Config
from smv.rtl.bits import log2
from smv.rtl.operands import FRACTION_BITS, decode_half, operand_row, row_signals
from smv.rtl.pipeline import Pipeline
from smv.rtl.streams import storage, wire

EXACT_BITS = 104  # holds 2**23 float16 products, in units of 2**-48
INTEGER_BITS = 56  # likewise for int16, without float16
_LOW_BITS, _HIGH_BITS = 32, 49  # the two limbs of a shifted product
SPECIALS = data.StructLayout({"nan": 1, "plus_infinity": 1, "minus_infinity": 1})


def step_layout(config: Config) -> data.StructLayout:
    """What to do with one window. `opens` marks the first of a pass."""
    return data.StructLayout({"opens": 1, "clear": 1, "drain": 1, "floating": 1, "index": range(config.accumulators)})


def sum_layout(config: Config) -> data.StructLayout:
    if config.float16:
        return data.StructLayout({"total": signed(EXACT_BITS), "specials": SPECIALS})
    return data.StructLayout({"total": signed(INTEGER_BITS)})


def _tree_stages(config: Config) -> int:
    """The first adder level shares a stage with the shifters, and the others go two to a stage."""
    return 1 + log2(config.lanes) // 2


def pe_latency(config: Config) -> int:
    return _tree_stages(config) + 3


def _add_pairs(terms: Sequence[Value]) -> list[Value]:
    return [terms[n] + terms[n + 1] for n in range(0, len(terms), 2)] if len(terms) > 1 else list(terms)


def _without_offsets(total: Value) -> Value:
    """The signed sum of terms whose top bits were flipped to make them unsigned, which simulates faster."""
    return Cat(total[:-1], ~total[-1]).as_signed()


class ProcessingElement(wiring.Component):
    """One window per cycle; a drained sum leaves `pe_latency` cycles later.

    `load` takes `weights` into a spare set of registers, and `swap`, one cycle before a pass opens, brings them into
    use. `bias` must hold for `PASS_CYCLES` from the opening of a pass that clears. Lanes that are not `live` must
    carry the value 0.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "valid": In(1),
                "step": In(step_layout(config)),
                "window": In(operand_row(config)),
                "live": In(config.lanes),
                "weights": In(operand_row(config)),
                "load": In(1),
                "swap": In(1),
                "bias": In(32),
                "drained": Out(1),
                "sum": Out(sum_layout(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config = Module(), self._config
        weights = self._hold_weights(m)
        p = Pipeline(m, "pe", self.valid, job=self.step)
        products = {f"product{n}": self.window.value[n] * weights.value[n] for n in range(config.lanes)}
        if config.float16:
            shifts = {f"shift{n}": self.window.coarse[n] + weights.coarse[n] for n in range(config.lanes)}
            p.step(**products, **shifts, specials=self._specials(weights))
            limbs = zip(*(self._limbs(m, p, n) for n in range(config.lanes)), strict=True)
            trees = dict(zip(("low", "high"), map(list, limbs), strict=True))
        else:
            p.step(**products)
            trees = {"low": [getattr(p, name).as_unsigned() ^ 1 << 31 for name in products]}

        m.submodules.sums = sums = memory.Memory(shape=sum_layout(config), depth=config.accumulators, init=[])
        read, write = sums.read_port(), sums.write_port()
        bias = storage(32, "held_bias")
        for stage in range(_tree_stages(config)):
            if stage == _tree_stages(config) - 1:
                m.d.comb += [read.addr.eq(p.job.index), read.en.eq(p.valid)]
                with m.If(p.valid & p.job.opens):
                    m.d.sync += bias.eq(self.bias)
            for _ in range(2 if stage else 1):
                trees = {name: _add_pairs(terms) for name, terms in trees.items()}
            p.step(**{f"{name}{n}": term for name, terms in trees.items() for n, term in enumerate(terms)})
            trees = {name: [getattr(p, f"{name}{n}") for n in range(len(terms))] for name, terms in trees.items()}

        before = Mux(p.job.clear, self._bias_sum(m, bias, p.job.floating), read.data)
        if config.float16:
            high = _without_offsets(p.high0) + p.low0[_LOW_BITS:]
            p.step(before=before, dot=Cat(p.low0[:_LOW_BITS], high).as_signed())
            total = (p.before[:EXACT_BITS] + p.dot)[:EXACT_BITS]
            p.step(after=Cat(total, p.before[EXACT_BITS:] | p.specials))
        else:
            p.step(before=before, dot=_without_offsets(p.low0))
            p.step(after=(p.before + p.dot)[:INTEGER_BITS])
        m.d.comb += [
            write.addr.eq(p.job.index),
            write.data.eq(p.after),
            write.en.eq(p.valid & ~p.job.drain),
            self.drained.eq(p.valid & p.job.drain),
            self.sum.eq(p.after),
        ]
        return m

    def _hold_weights(self, m: Module) -> Any:
        active = operand_row(self._config).create(path=("active",))
        for given, used in zip(row_signals(self.weights), row_signals(active), strict=True):
            spare, held = storage(given.shape(), f"spare_{used.name}"), storage(given.shape(), f"held_{used.name}")
            with m.If(self.load):
                m.d.sync += spare.eq(given)
            with m.If(self.swap):
                m.d.sync += held.eq(spare)
            m.d.comb += used.eq(held)
        return active

    def _specials(self, weights: Any) -> Value:
        window = self.window
        special, negative = (window.special | weights.special) & self.live, window.negative ^ weights.negative
        nan = special & (window.degenerate | weights.degenerate)
        return Cat(nan.any(), (special & ~negative).any(), (special & negative).any())

    @staticmethod
    def _limbs(m: Module, p: Pipeline, lane: int) -> tuple[Value, Value]:
        """A shifted product as two unsigned limbs, so that no lane needs an 81-bit signal."""
        product, shift = getattr(p, f"product{lane}"), getattr(p, f"shift{lane}")
        shifted = wire(m, f"shifted{lane}", product << Cat(Const(0, 2), shift[:3]))
        high = Mux(shift[3], shifted, shifted >> _LOW_BITS)[:_HIGH_BITS]
        return Mux(shift[3], 0, shifted[:_LOW_BITS]), high ^ 1 << _HIGH_BITS - 1

    def _bias_sum(self, m: Module, bias: Value, floating: Value) -> Value:
        if not self._config.float16:
            return wire(m, "bias_total", bias.as_signed(), signed(INTEGER_BITS)).as_unsigned()
        half = decode_half(m, "bias", bias[:16])
        scaled = (half.value << Cat(Const(0, 2), half.coarse)).shift_left(FRACTION_BITS)
        total = wire(m, "bias_total", Mux(floating, scaled, bias.as_signed()), signed(EXACT_BITS))
        infinite = half.special & ~half.degenerate
        return Cat(total, half.special & half.degenerate, infinite & ~half.negative, infinite & half.negative)
