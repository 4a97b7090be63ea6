"""Spreads the rows of a window over the lanes of the array."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from smv import isa
from smv.config import DEPTHWISE_SIDE, Config
from smv.rtl import floats
from smv.rtl.bits import low_ones
from smv.rtl.lane import pool_identity
from smv.rtl.operands import FLAGS, Operand, decode, operand_row
from smv.rtl.pe import step_layout
from smv.rtl.pipeline import Pipeline
from smv.rtl.scaler import LANE_VALUE, leave
from smv.rtl.streams import storage, wire


def _shapes(config: Config, element_bytes: int) -> dict[tuple[isa.Mode, int], int]:
    """Elements taken from each row, by mode and number of rows."""
    dense = {(isa.Mode.DENSE, rows): config.lanes // rows for rows in range(1, config.window_rows + 1)}
    return dense | {(isa.Mode.DEPTHWISE, config.depthwise_rows(element_bytes)): config.depthwise_columns * config.pes}


def run_sizes(config: Config) -> list[int]:
    """The most bytes that any mode takes from each row."""
    sizes = [4 * config.pes] + [0] * (config.window_rows - 1)
    for element_bytes in (1, 2):
        for (_, rows), elements in _shapes(config, element_bytes).items():
            sizes[:rows] = (max(size, elements * element_bytes) for size in sizes[:rows])
    return sizes


def window_tag(config: Config) -> data.StructLayout:
    """Of the rows that are `inside` the image, bytes from `begin` count, up to `end` or `length`."""
    bounds = dict.fromkeys(("begin", "end", "length"), range(config.line_bytes // 2 + 1))
    elements = {name: isa.WINDOW[name].shape for name in ("mode", "type", "zero")}
    rows = {"rows": range(config.window_rows + 1), "inside": config.window_rows}
    return data.StructLayout({**bounds, **elements, **rows, "step": step_layout(config), "pool": isa.Pool, "final": 1})


class Gather(wiring.Component):
    """Two cycles from rows of bytes to every column's inputs; `swap` comes one cycle before those that open a pass.

    Dense: with R rows, each fills `lanes // R` lanes in turn. Depthwise: lane `3 * column + row` of each PE gets that
    tap of the PE's channel. Bypass: padding reads as the value that leaves the pool unchanged.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "arriving": In(1),
                "tag": In(window_tag(config)),
                **{f"run{n}": In(8 * size) for n, size in enumerate(run_sizes(config))},
                "swap": Out(1),
                "valid": Out(1),
                "step": Out(step_layout(config)),
                "windows": Out(operand_row(config)).array(config.pes),
                "live": Out(config.lanes).array(config.pes),
                "bypass": Out(LANE_VALUE).array(config.pes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, config = Module(), self._config
        packed, live = self._pack(m)
        p = Pipeline(m, "gather", self.arriving, tag=self.tag)
        p.step(packed=packed, live=live)
        tag = p.tag
        bypassing = tag.mode == isa.Mode.BYPASS
        multiplying = wire(m, "multiplying", p.valid & ~bypassing)
        m.d.comb += self.swap.eq(p.valid & tag.step.opens)
        m.d.sync += [self.valid.eq(multiplying), self.step.eq(tag.step)]

        passing = wire(m, "passing", p.valid & bypassing & tag.step.drain)
        identity = wire(m, "identity", pool_identity(tag.pool, tag.step.floating))
        for pe, bypass in enumerate(self.bypass):
            value = floats.widen(m, f"bypass{pe}", p.packed, pe, tag.type, tag.zero, config.float16)
            leave(m, bypass, (passing, Mux(p.live[0], value, identity)))

        slots = []
        for n in range(len(live)):
            operand = decode(m, f"slot{n}", config, p.packed, n, tag.type, tag.zero)
            operand = operand._replace(value=Mux(p.live[n], operand.value, 0)[:16].as_signed())
            slots.append(Operand(*(wire(m, f"slot{n}_{name}", part) for name, part in operand._asdict().items())))
        self._distribute(m, multiplying, tag.mode == isa.Mode.DEPTHWISE, slots, p.live)
        return m

    def _pack(self, m: Module) -> tuple[Value, Value]:
        """The rows end to end, and a bit for each element that counts."""
        config, tag = self._config, self.tag
        runs, wide = [getattr(self, f"run{n}") for n in range(config.window_rows)], tag.type[0]
        most = max(_shapes(config, 1).values())
        begin, end, length = (low_ones(Mux(wide, bound[1:], bound), most) for bound in (tag.begin, tag.end, tag.length))
        counted = wire(m, "counted", ~begin & end & length)
        counts = [Mux(inside, counted, 0) for inside in tag.inside]

        packed, live = runs[0], counts[0][: config.lanes]
        for element_bytes in (1, 2):
            for (mode, rows), elements in _shapes(config, element_bytes).items():
                if (mode, rows) != (isa.Mode.DENSE, 1):
                    chosen = (tag.mode == mode) & (wide == element_bytes - 1)
                    chosen = wire(m, "chosen", chosen & (tag.rows == rows) if mode == isa.Mode.DENSE else chosen)
                    packed = Mux(chosen, Cat(run[: 8 * element_bytes * elements] for run in runs[:rows]), packed)
                    live = Mux(chosen, Cat(count[:elements] for count in counts[:rows]), live)
        return packed, live

    def _distribute(self, m: Module, valid: Value, depthwise: Value, slots: list[Operand], live: Value) -> None:
        config, lanes = self._config, range(self._config.lanes)
        first_slot = {
            DEPTHWISE_SIDE * column + row: (row * config.depthwise_columns + column) * config.pes
            for row in range(config.depthwise_rows(1))
            for column in range(config.depthwise_columns)
        }

        def held(name: str, tap: Any, dense: Value) -> Value:
            register = storage(dense.shape(), name)
            with m.If(valid):
                m.d.sync += register.eq(Mux(depthwise, tap, dense))
            return register

        for part in ("value", "coarse") if config.float16 else ("value",):
            parts = [getattr(slot, part) for slot in slots]
            for lane in lanes:
                if lane in first_slot:
                    registers = [
                        held(f"pe{pe}_{part}{lane}", parts[first_slot[lane] + pe], parts[lane])
                        for pe in range(config.pes)
                    ]
                else:
                    registers = [held(f"{part}{lane}", 0, parts[lane])] * config.pes
                m.d.comb += [getattr(w, part)[lane].eq(r) for w, r in zip(self.windows, registers, strict=True)]

        if config.float16:
            for flag in (*FLAGS, "live"):
                bits = list(live) if flag == "live" else [getattr(slot, flag) for slot in slots]
                dense = wire(m, f"dense_{flag}", Cat(bits[: config.lanes]))
                for pe, window in enumerate(self.windows):
                    taps = Cat(bits[first_slot[lane] + pe] if lane in first_slot else 0 for lane in lanes)
                    output = self.live[pe] if flag == "live" else getattr(window, flag)
                    m.d.comb += output.eq(held(f"pe{pe}_{flag}", taps, dense))
