"""An operator in hardware of its own, which zeroes whatever is smaller than a limit."""

import numpy as np
from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

import smaug as sg
import smvc


class Prune(wiring.Component):
    """x where |x| >= |y|, else 0. NaN counts as the largest value."""

    def __init__(self) -> None:
        super().__init__({"x": In(16), "y": In(16), "result": Out(16)})

    def elaborate(self, platform: object) -> Module:
        m, held, small = Module(), Signal(16), Signal()
        # Without their signs, float16 values are in the order of their bits.
        m.d.sync += [held.eq(self.x), small.eq(self.x[:15] < self.y[:15])]
        m.d.sync += self.result.eq(Mux(small, 0, held))
        return m


def prune_model(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where((np.abs(x) >= np.abs(y)) | np.isnan(x), x, 0)


prune = smvc.CustomUnit("prune", Prune, prune_model, latency=2)

if __name__ == "__main__":
    values = np.linspace(-4, 4, 24, dtype=np.float16).reshape(2, 12)
    with sg.Graph("unit", backend="SMV") as graph:
        x = sg.input_data(sg.Tensor(data_layout=sg.NC, tensor_data=values), name="x")
        limit = sg.Tensor(data_layout=sg.NC, tensor_data=np.array([[1], [3.5]], np.float16))
        sg.custom("prune", x, limit)
    graph.write_graph()

    result = smvc.run(graph, custom=__file__, config="tiny", simulator="amaranth")
    print(result.report.verified, result.outputs["prune/output0"][1, -3:])
