"""The on-chip memory: one address space over interleaved, dual-port banks."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from smv.config import BANKS, Config
from smv.rtl.bits import chunks, log2
from smv.rtl.streams import fires, storage, wire

BANK_LATENCY = 2  # cycles from a granted read to its words on the line


def footprint(config: Config) -> data.StructLayout:
    """The banks that a run of bytes covers, and its row in the lower and in the upper half of them.

    A run is at most half a line long, so it meets each half in one row only.
    """
    row_bits = config.address_bits - log2(config.line_bytes)
    return data.StructLayout({"banks": BANKS, "rows": data.ArrayLayout(row_bits, 2)})


def read_port(config: Config, runs: int = 1) -> wiring.Signature:
    """As the reader sees it. Runs of one access must not meet in a bank, unless on the same word."""
    return wiring.Signature(
        {
            "access": Out(stream.Signature(data.ArrayLayout(footprint(config), runs))),
            "line": In(8 * config.word_bytes).array(BANKS),
        }
    )


def write_port(config: Config, size: int) -> wiring.Signature:
    """As the writer sees it. `data` repeats along the line, and `enables` has a bit for each byte of the line."""
    return wiring.Signature(
        {
            "access": Out(stream.Signature(data.ArrayLayout(footprint(config), 1))),
            "data": Out(8 * max(size, config.word_bytes)),
            "enables": Out(config.line_bytes),
        }
    )


def _any_of(values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    return _any_of(values[: len(values) // 2]) | _any_of(values[len(values) // 2 :])


class Scratchpad(wiring.Component):
    """Each bank has a wide-side port, for the array, and a narrow-side port for everything else.

    A side grants, in order of priority, every access whose banks no earlier one asks for. The window and the results
    come first, so they never wait. A write is visible to any read that is granted later.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "window": In(read_port(config, config.window_rows)),
                "weights": In(read_port(config)),
                "result": In(write_port(config, 4 * config.pes)),
                "operand": In(read_port(config)),
                "load": In(write_port(config, config.bus_bytes)),
                "store": In(read_port(config)),
                "load_indices": In(read_port(config)),
                "store_indices": In(read_port(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config = Module(), self._config
        wide_used, wide_rows = self._arbitrate(m, "wide", [self.window, self.weights])
        readers = [self.store, self.load_indices, self.store_indices]
        narrow_used, narrow_rows = self._arbitrate(m, "narrow", [self.result, self.operand, self.load, *readers])
        enables, words = self._merge_writes(m)

        for bank in range(BANKS):
            depth = config.scratchpad_bytes // config.line_bytes
            m.submodules[f"bank{bank}"] = ram = memory.Memory(shape=8 * config.word_bytes, depth=depth, init=[])
            write, wide, narrow = ram.write_port(granularity=8), ram.read_port(), ram.read_port()
            m.d.comb += [
                wide.addr.eq(wide_rows[bank]),
                wide.en.eq(wide_used[bank]),
                narrow.addr.eq(narrow_rows[bank]),
                narrow.en.eq(narrow_used[bank] & ~enables[bank].any()),
                write.addr.eq(narrow_rows[bank]),
                write.data.eq(words[bank]),
                write.en.eq(enables[bank]),
                [reader.line[bank].eq(wide.data) for reader in (self.window, self.weights)],
                [reader.line[bank].eq(narrow.data) for reader in (self.operand, *readers)],
            ]
        return m

    def _arbitrate(self, m: Module, side: str, ports: Sequence[Any]) -> tuple[Signal, list[Signal]]:
        """Which banks are in use in the next cycle, and the row of each."""
        wanted: list[Value] = []
        claims: list[tuple[Value, Any]] = []
        for rank, port in enumerate(ports):
            banks = wire(m, f"{side}_banks{rank}", _any_of([run.banks for run in port.access.payload]))
            m.d.comb += port.access.ready.eq(~(banks & _any_of(wanted)).any() if wanted else 1)
            wanted.append(Mux(port.access.valid, banks, 0))
            for run in port.access.payload:
                claims.append((wire(m, f"{side}_claim{len(claims)}", Mux(fires(port.access), run.banks, 0)), run.rows))

        used = storage(BANKS, f"{side}_used")
        rows = [storage(footprint(self._config)["rows"].shape.elem_shape, f"{side}_row{n}") for n in range(BANKS)]
        m.d.sync += used.eq(_any_of([banks for banks, _ in claims]))
        with m.If(Cat(port.access.valid for port in ports).any()):
            for bank, row in enumerate(rows):
                half = 2 * bank // BANKS
                m.d.sync += row.eq(_any_of([Mux(banks[bank], halves[half], 0) for banks, halves in claims]))
        return used, rows

    def _merge_writes(self, m: Module) -> tuple[list[Value], list[Value]]:
        """Each bank's byte enables and data for the next cycle."""
        word_bytes, result, load = self._config.word_bytes, self.result, self.load
        enables, from_result = storage(self._config.line_bytes, "enables"), storage(BANKS, "from_result")
        m.d.sync += [
            enables.eq(_any_of([Mux(fires(port.access), port.enables, 0) for port in (result, load)])),
            from_result.eq(Mux(result.access.valid, result.access.payload[0].banks, 0)),
        ]
        patterns = []
        for name, port in (("result", result), ("load", load)):
            pattern = storage(len(port.data), f"{name}_pattern")
            with m.If(port.access.valid):
                m.d.sync += pattern.eq(port.data)
            patterns.append(chunks(pattern, 8 * word_bytes))
        words = [Mux(from_result[n], *(pattern[n % len(pattern)] for pattern in patterns)) for n in range(BANKS)]
        return chunks(enables, word_bytes), words
