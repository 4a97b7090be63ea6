"""An operator composed from existing ones. The graph's files are plain SMAUG files."""

import numpy as np

import smaug as sg
import smvc


def swish(x: sg.Tensor, name: str = "swish") -> sg.Tensor:
    return sg.math.mul(x, sg.nn.sigmoid(x, name=f"{name}_gate"), name=name)


if __name__ == "__main__":
    values = np.linspace(-4, 4, 24, dtype=np.float16).reshape(2, 12)
    with sg.Graph("composed", backend="SMV") as graph:
        swish(sg.input_data(sg.Tensor(data_layout=sg.NC, tensor_data=values), name="x"))

    result = smvc.run(graph, config="tiny", simulator="amaranth")
    print(result.report.verified, result.outputs["swish/output0"][1, -3:])
