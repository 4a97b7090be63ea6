"""The timing of the external memory."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from smv.config import SETTINGS
from smv.rtl.axi import ADDRESS_BITS, ID_BITS, axi4
from smvsim.device import MEMORY_BASE

OKAY, DECERR = 0b00, 0b11
MOST_REQUESTS = next(max(setting.metadata["allowed"]) for setting in SETTINGS if setting.name == "memory_requests")

# `due` is the cycle of the first read beat or of the write response, if nothing holds it up.
_BURST = data.StructLayout({"due": 32, "offset": ADDRESS_BITS, "len": 8, "id": ID_BITS})
_RESPONSE = data.StructLayout({"due": 32, "resp": 2, "id": ID_BITS})


def storage_port(bus_bytes: int) -> wiring.Signature:
    """Bytes that the simulator keeps. Before each rising edge it makes the write, if any, and then the read."""
    return wiring.Signature(
        {
            "write": Out(1),
            "write_offset": Out(ADDRESS_BITS),
            "write_data": Out(8 * bus_bytes),
            "write_strobes": Out(bus_bytes),
            "read": Out(1),
            "read_offset": Out(ADDRESS_BITS),
            "read_data": In(8 * bus_bytes),
        }
    )


def _reached(cycle: Value, due: Value) -> Value:
    return ~(cycle - due)[31]  # still right when the counter wraps


class _BurstQueue(wiring.Component):
    """Holds bursts, and steps through the beats of the oldest. One that finds it empty is offered in the same cycle."""

    def __init__(self, bus_bytes: int) -> None:
        self._bus_bytes = bus_bytes
        super().__init__(
            {
                "bursts": In(stream.Signature(_BURST, always_ready=True)),
                "oldest": Out(_BURST),
                "waiting": Out(1),
                "offset": Out(ADDRESS_BITS),
                "last": Out(1),
                "advance": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo = fifo = SyncFIFO(width=_BURST.size, depth=MOST_REQUESTS)
        beat = Signal(8)
        finished = self.advance & self.last
        m.d.comb += [
            self.oldest.eq(Mux(fifo.r_rdy, fifo.r_data, self.bursts.payload)),
            self.waiting.eq(fifo.r_rdy | self.bursts.valid),
            self.offset.eq(self.oldest.offset + beat * self._bus_bytes),
            self.last.eq(beat == self.oldest.len),
            fifo.w_data.eq(self.bursts.payload),
            fifo.w_en.eq(self.bursts.valid & (fifo.r_rdy | ~finished)),
            fifo.r_en.eq(finished),
        ]
        with m.If(self.advance):
            m.d.sync += beat.eq(Mux(self.last, 0, beat + 1))
        return m


class TimedMemory(wiring.Component):
    """An AXI4 subordinate for full-width, aligned INCR bursts, with `size` bytes at `MEMORY_BASE`.

    1. It holds `requests` bursts, each from its address to its last read beat or its write response.
    2. A first read beat comes `latency` cycles after its address, or as soon after that as the bus is free.
    3. A write response comes `latency` cycles after its address, and at least a cycle after its last beat.
    4. One beat moves per cycle. When reads and writes both wait, for the bus or for a place, they take turns.
    5. Each direction answers in order. What lies outside the memory is answered with DECERR.
    """

    def __init__(self, bus_bytes: int) -> None:
        self._bus_bytes = bus_bytes
        super().__init__(
            {
                "axi": In(axi4(bus_bytes)),
                "storage": Out(storage_port(bus_bytes)),
                "latency": In(32),
                "requests": In(32),
                "size": In(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.reads = reads = _BurstQueue(self._bus_bytes)
        m.submodules.writes = writes = _BurstQueue(self._bus_bytes)
        cycle = Signal(32)
        m.d.sync += cycle.eq(cycle + 1)

        for queue, channel in (reads, "ar"), (writes, "aw"):
            valid, ready, address, length, tag = (
                getattr(self.axi, channel + name) for name in ("valid", "ready", "addr", "len", "id")
            )
            m.d.comb += [
                queue.bursts.valid.eq(valid & ready),
                queue.bursts.payload.due.eq(cycle + self.latency),
                queue.bursts.payload.offset.eq(address - MEMORY_BASE),
                queue.bursts.payload.len.eq(length),
                queue.bursts.payload.id.eq(tag),
            ]
        self._admit(m, reads.bursts.valid, writes.bursts.valid)
        self._write(m, writes, cycle)
        self._read(m, reads, cycle, yield_bus=writes.waiting & self.axi.wvalid & ~self.axi.wready)
        return m

    def _admit(self, m: Module, read_admitted: Value, write_admitted: Value) -> None:
        axi = self.axi
        held, writes_turn = Signal(range(MOST_REQUESTS + 1)), Signal()
        has_place, has_two_places = held < self.requests, held + 1 < self.requests
        m.d.comb += [
            axi.arready.eq(has_two_places | has_place & ~(axi.awvalid & writes_turn)),
            axi.awready.eq(has_two_places | has_place & ~(axi.arvalid & ~writes_turn)),
        ]
        retired = (axi.rvalid & axi.rready & axi.rlast) + (axi.bvalid & axi.bready)
        m.d.sync += held.eq(held + read_admitted + write_admitted - retired)
        with m.If(read_admitted != write_admitted):
            m.d.sync += writes_turn.eq(read_admitted)

    def _read(self, m: Module, reads: _BurstQueue, cycle: Value, yield_bus: Value) -> None:
        """Fetch each beat a cycle ahead, so that no logic of the accelerator depends on the simulator's inputs."""
        axi, storage = self.axi, self.storage
        inside = reads.offset < self.size
        channel_free = ~axi.rvalid | axi.rready
        m.d.comb += [
            reads.advance.eq(reads.waiting & _reached(cycle + 1, reads.oldest.due) & channel_free & ~yield_bus),
            storage.read.eq(reads.advance & inside),
            storage.read_offset.eq(reads.offset),
        ]
        with m.If(channel_free):
            m.d.sync += axi.rvalid.eq(reads.advance)
        with m.If(reads.advance):
            m.d.sync += [
                axi.rdata.eq(Mux(inside, storage.read_data, 0)),
                axi.rresp.eq(Mux(inside, OKAY, DECERR)),
                axi.rid.eq(reads.oldest.id),
                axi.rlast.eq(reads.last),
            ]

    def _write(self, m: Module, writes: _BurstQueue, cycle: Value) -> None:
        axi, storage = self.axi, self.storage
        m.submodules.responses = responses = SyncFIFO(width=_RESPONSE.size, depth=MOST_REQUESTS)
        response = _RESPONSE(responses.r_data)
        inside = writes.offset < self.size
        m.d.comb += [
            axi.wready.eq(writes.waiting & ~(axi.rvalid & axi.rready)),
            writes.advance.eq(axi.wvalid & axi.wready),
            storage.write.eq(writes.advance & inside),
            storage.write_offset.eq(writes.offset),
            storage.write_data.eq(axi.wdata),
            storage.write_strobes.eq(axi.wstrb),
            # The memory starts on a page, so a burst that leaves it does so with its last beat.
            responses.w_data.eq(Cat(writes.oldest.due, Mux(inside, OKAY, DECERR), writes.oldest.id)),
            responses.w_en.eq(writes.advance & writes.last),
            axi.bvalid.eq(responses.r_rdy & _reached(cycle, response.due)),
            axi.bresp.eq(response.resp),
            axi.bid.eq(response.id),
            responses.r_en.eq(axi.bvalid & axi.bready),
        ]
