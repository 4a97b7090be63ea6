"""Reading and writing the scratchpad at any byte address."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from smv.config import BANKS, Config
from smv.rtl.bits import drop_bytes, log2, low_ones, rotate_left, select_words
from smv.rtl.pipeline import Pipeline
from smv.rtl.scratchpad import BANK_LATENCY, footprint, read_port, write_port
from smv.rtl.streams import assign, fires, new_stream, registered, wire

READ_LATENCY = BANK_LATENCY + 2  # cycles from a grant to its data


def _locate(m: Module, config: Config, name: str, target: Any, address: Value, length: Value) -> None:
    word_bits, line_bits = log2(config.word_bytes), log2(config.line_bytes)
    words = wire(m, f"{name}_words", (address[:word_bits] + length + config.word_bytes - 1)[word_bits:])
    m.d.comb += [
        target.banks.eq(rotate_left(m, f"{name}_banks", low_ones(words, BANKS), address[word_bits:line_bits])),
        target.rows[0].eq(address[line_bits:] + address[line_bits - 1]),
        target.rows[1].eq(address[line_bits:]),
    ]


def _run_fields(size: int) -> dict[str, Any]:
    """`length` bytes of the scratchpad, which begin `skip` bytes into the data."""
    return {"length": range(size + 1), "skip": range(size)}


class Reader(wiring.Component):
    """Reads one run of bytes for each entry of `sizes`, all in one cycle, and one request per cycle.

    A request waits with its tag in `next_tag` until `allow` holds and its banks are free. `granted` marks that cycle,
    and the data follows `READ_LATENCY` cycles later, without back-pressure. Bytes outside a run are arbitrary.
    """

    def __init__(self, config: Config, sizes: Sequence[int], tag: Any) -> None:
        self._config, self._sizes = config, sizes
        addresses = data.ArrayLayout(config.address_bits, len(sizes))
        request = data.StructLayout(
            {"addresses": addresses, "unused": len(sizes), **_run_fields(max(sizes)), "tag": tag}
        )
        super().__init__(
            {
                "request": In(stream.Signature(request)),
                "port": Out(read_port(config, len(sizes))),
                "next_tag": Out(tag),
                "allow": In(1, init=1),
                "granted": Out(1),
                "valid": Out(1),
                "tag": Out(tag),
                **{f"run{n}": Out(8 * size) for n, size in enumerate(sizes)},
            }
        )

    @property
    def runs(self) -> list[Value]:
        return [getattr(self, f"run{n}") for n in range(len(self._sizes))]

    def elaborate(self, platform: Any) -> Module:
        m, config, request = Module(), self._config, self.request.payload
        word_bits = log2(config.word_bytes)
        origins = data.ArrayLayout(log2(config.line_bytes), len(self._sizes))
        fields = {"runs": self.port.access.payload.shape(), "origins": origins, "tag": self.tag.shape()}
        located = new_stream(data.StructLayout(fields), "located")
        m.d.comb += [located.valid.eq(self.request.valid), self.request.ready.eq(located.ready)]
        m.d.comb += located.payload.tag.eq(request.tag)
        for n, address in enumerate(request.addresses):
            _locate(m, config, f"run{n}", located.payload.runs[n], address, request.length)
            with m.If(request.unused[n]):
                m.d.comb += located.payload.runs[n].banks.eq(0)
            m.d.comb += located.payload.origins[n].eq(address - request.skip)

        head = registered(m, located, "head")
        m.d.comb += [
            self.port.access.payload.eq(head.payload.runs),
            self.port.access.valid.eq(head.valid & self.allow),
            head.ready.eq(self.port.access.ready & self.allow),
            self.next_tag.eq(head.payload.tag),
            self.granted.eq(fires(head)),
        ]

        p = Pipeline(m, "read", self.granted, origins=head.payload.origins, tag=head.payload.tag)
        for _ in range(BANK_LATENCY):
            p.step()
        counts = [-(-(size + config.word_bytes - 1) // config.word_bytes) for size in self._sizes]
        selected: dict[str, Value] = {}
        for n, count in enumerate(counts):
            words = select_words(m, f"run{n}_select", self.port.line, p.origins[n][word_bits:], count)
            selected |= {f"run{n}_word{k}": word for k, word in enumerate(words)}
        p.step(**selected)
        aligned = {}
        for n, count in enumerate(counts):
            words = [getattr(p, f"run{n}_word{k}") for k in range(count)]
            words = drop_bytes(m, f"run{n}_align", words, p.origins[n][:word_bits])
            aligned[f"run{n}"] = Cat(words)[: 8 * self._sizes[n]]
        p.step(**aligned)
        m.d.comb += [self.valid.eq(p.valid), self.tag.eq(p.tag)]
        m.d.comb += [run.eq(getattr(p, f"run{n}")) for n, run in enumerate(self.runs)]
        return m


class Writer(wiring.Component):
    """Writes up to `size` bytes per cycle. `written` marks the cycle in which the request with `tag` is granted."""

    def __init__(self, config: Config, size: int, tag: Any) -> None:
        self._config = config
        fields = {"address": config.address_bits, **_run_fields(size), "data": 8 * size, "tag": tag}
        super().__init__(
            {
                "request": In(stream.Signature(data.StructLayout(fields))),
                "port": Out(write_port(config, size)),
                "written": Out(1),
                "tag": Out(tag),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config, request, port = Module(), self._config, self.request.payload, self.port
        fields = {"run": footprint(config), "data": len(port.data), "enables": len(port.enables)}
        placed = new_stream(data.StructLayout(fields | {"tag": self.tag.shape()}), "placed")
        m.d.comb += [placed.valid.eq(self.request.valid), self.request.ready.eq(placed.ready)]
        _locate(m, config, "run", placed.payload.run, request.address, request.length)
        pattern = wire(m, "pattern", request.data, len(port.data))
        enables = wire(m, "length_mask", low_ones(request.length, len(request.data) // 8), config.line_bytes)
        origin = wire(m, "origin", request.address - request.skip)
        m.d.comb += assign(
            placed.payload,
            data=rotate_left(m, "data", pattern, origin, unit=8),
            enables=rotate_left(m, "enables", enables, request.address),
            tag=request.tag,
        )

        head = registered(m, placed, "head")
        m.d.comb += [
            port.access.payload[0].eq(head.payload.run),
            port.access.valid.eq(head.valid),
            head.ready.eq(port.access.ready),
            port.data.eq(head.payload.data),
            port.enables.eq(head.payload.enables),
            self.written.eq(fires(head)),
            self.tag.eq(head.payload.tag),
        ]
        return m
