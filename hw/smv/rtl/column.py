"""A processing element with its vector lane: everything that one output channel passes through."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from smv.config import Config
from smv.isa import PASS_CYCLES
from smv.rtl.lane import CHANNEL, ROUNDING_LATENCY, VectorLane
from smv.rtl.pe import ProcessingElement, pe_latency
from smv.rtl.streams import storage


class Column(wiring.Component):
    """The ports of `ProcessingElement` and `VectorLane` but those between them. `channel` is timed like `bias`."""

    def __init__(self, config: Config) -> None:
        self._config, self._pe, self._lane = config, ProcessingElement(config), VectorLane(config)
        members = dict(self._pe.signature.members) | dict(self._lane.signature.members)
        members["bypassing"] = In(1)  # the command at the vector unit is one that skips the PE
        super().__init__({name: member for name, member in members.items() if name not in ("drained", "sum")})

    def elaborate(self, platform: Any) -> Module:
        m, pe, lane = Module(), self._pe, self._lane
        m.submodules.pe, m.submodules.lane = pe, lane
        m.d.comb += [lane.drained.eq(pe.drained), lane.sum.eq(pe.sum), lane.channel.eq(self._relay_channel(m))]
        outer = {path: signal for path, _, signal in self.signature.flatten(self)}
        for unit in (pe, lane):
            for path, member, signal in unit.signature.flatten(unit):
                if path in outer and path != ("channel",):
                    m.d.comb += outer[path].eq(signal) if member.flow == Out else signal.eq(outer[path])
        return m

    def _relay_channel(self, m: Module) -> Value:
        """Bring a pass's parameters to the first scaler along with its first value.

        They change at most once in `PASS_CYCLES`, so a register in every so many stages is enough.
        """
        integer_delay = pe_latency(self._config) + 1
        float_delay = pe_latency(self._config) + ROUNDING_LATENCY
        opened = Signal(float_delay + 1)  # bit n: a pass opened n cycles ago
        history = Signal(float_delay)
        m.d.comb += opened.eq(Cat((self.valid | self.bypass.valid) & self.step.opens, history))
        m.d.sync += history.eq(opened)

        relays = [self.channel]
        for stage in range(PASS_CYCLES - 1, float_delay, PASS_CYCLES):
            relays.append(storage(CHANNEL, f"channel{stage}"))
            with m.If(opened[stage]):
                m.d.sync += relays[-1].eq(relays[-2])

        def after(delay: int) -> Value:
            return Cat(opened[delay], relays[delay // PASS_CYCLES])

        summed = Mux(self.floating, after(float_delay), after(integer_delay))
        chosen, arrived = Mux(self.bypassing, after(1), summed), storage(CHANNEL, "arrived")
        with m.If(chosen[0]):
            m.d.sync += arrived.eq(chosen[1:])
        return arrived
