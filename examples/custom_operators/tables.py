"""Elementwise functions in numpy, which the compiler turns into tables."""

import numpy as np

import smaug as sg
import smvc

softplus = smvc.CustomFunction("softplus", lambda x: np.logaddexp(0, x))
sine = smvc.CustomFunction("sine", np.sin, domain=(-8, 8))

if __name__ == "__main__":
    values = np.linspace(-4, 4, 24, dtype=np.float16).reshape(2, 12)
    with sg.Graph("tables", backend="SMV") as graph:
        x = sg.input_data(sg.Tensor(data_layout=sg.NC, tensor_data=values), name="x")
        sg.custom("sine", sg.custom("softplus", x))
    graph.write_graph()

    result = smvc.run(graph, custom=[softplus, sine], config="tiny", simulator="amaranth")
    print(result.report.verified, result.outputs["sine/output0"][1, -3:])
    for accuracy in result.report.tables:
        print(accuracy)
