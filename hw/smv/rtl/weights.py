"""Reads the next pass's weights and channel parameters while the array works on this one."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import Config
from smv.rtl.access import Reader
from smv.rtl.lane import CHANNEL
from smv.rtl.operands import decode, operand_row, row_signals, set_row
from smv.rtl.scratchpad import read_port
from smv.rtl.sequencer import weight_pass
from smv.rtl.streams import assign, fires, storage, wire


class WeightReader(wiring.Component):
    """One PE's weights, or one parameter of every PE, per cycle.

    `staged` says that all reads for the next pass have been granted, and `opens` that its first window has; only
    then may the reads for another begin. Both kinds of data take equally long to the array, so they arrive there in the
    order of their grants. `swap` is the moment that the first window does.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "passes": In(stream.Signature(weight_pass(config))),
                "scratchpad": Out(read_port(config)),
                "staged": Out(1),
                "opens": In(1),
                "swap": In(1),
                "row": Out(operand_row(config)),
                "load": Out(config.pes),
                "bias": Out(32).array(config.pes),
                "channel": Out(CHANNEL).array(config.pes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config = Module(), self._config
        pes, parameter_row = config.pes, config.pes * isa.PARAMETER_BYTES
        job, busy = storage(weight_pass(config), "job"), Signal()
        tag = data.StructLayout({"target": pes + 3, "last": 1, "type": isa.Type, "zero": job.zero.shape()})
        m.submodules.reader = reader = Reader(config, [max(2 * config.lanes, parameter_row)], tag)
        wiring.connect(m, reader.port, wiring.flipped(self.scratchpad))

        # A pass that wants nothing still makes one empty read, which stages it.
        rest = wire(m, "rest", job.wanted & (job.wanted - 1), pes + 3)
        target, request = wire(m, "target", job.wanted & ~rest), reader.request
        for_weights = job.wanted[:pes].any()
        parameter = Mux(job.wanted[pes], job.bias, job.parameters + Mux(job.wanted[pes + 1], 0, parameter_row))
        m.d.comb += [
            request.valid.eq(busy),
            request.payload.addresses.eq(Mux(for_weights, job.address, parameter)),
            request.payload.length.eq(Mux(for_weights, job.length, parameter_row)),
            request.payload.unused.eq(job.wanted == 0),
            *assign(request.payload.tag, target=target, last=rest == 0, type=job.type, zero=job.zero),
            self.passes.ready.eq(~busy | request.ready & (rest == 0)),
            reader.allow.eq(~self.staged),
        ]
        with m.If(self.passes.ready):
            m.d.sync += [busy.eq(self.passes.valid), job.eq(self.passes.payload)]
        with m.Elif(fires(request)):
            m.d.sync += assign(job, wanted=rest, address=job.address + job.channel_step)
        m.d.sync += self.staged.eq(reader.granted & reader.next_tag.last | self.staged & ~self.opens)

        arrived = wire(m, "arrived", Mux(reader.valid, reader.tag.target, 0))
        m.d.sync += self.load.eq(arrived)
        decoded = operand_row(config).create(path=("decoded",))
        lanes = range(config.lanes)
        operands = [decode(m, f"weight{n}", config, reader.run0, n, reader.tag.type, reader.tag.zero) for n in lanes]
        m.d.comb += set_row(config, decoded, operands)
        for output, value in zip(row_signals(self.row), row_signals(decoded), strict=True):
            held = storage(value.shape(), f"held_{value.name}")
            m.d.comb += output.eq(held)
            with m.If(reader.valid):
                m.d.sync += held.eq(value)

        destinations = {
            "bias": self.bias,
            "factor": [channel.factor for channel in self.channel],
            "addend": [channel.addend for channel in self.channel],
        }
        for n, (name, outputs) in enumerate(destinations.items()):
            spare, active = storage(8 * parameter_row, f"spare_{name}"), storage(8 * parameter_row, name)
            m.d.comb += Cat(outputs).eq(active)
            with m.If(self.swap):
                m.d.sync += [active.eq(spare), spare.eq(0)]
            with m.If(arrived[pes + n]):
                m.d.sync += spare.eq(reader.run0)
        return m
