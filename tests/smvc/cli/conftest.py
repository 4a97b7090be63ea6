from types import SimpleNamespace

import numpy as np
import pytest

import smaug as sg
from smvc.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def smaug(capsys):
    """Runs a command line in this process, and requires an exit status."""

    def run(line, *more, status=0):
        returned = main([*line.split(), *more])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


@pytest.fixture
def write_model():
    """Writes `net_topo.pbtxt` and `net_params.pb`: two dense layers that float16 computes exactly."""

    def write(backend="SMV", *, stem="net", graph_name="net", first_layer="hidden"):
        rng, dtype = np.random.default_rng(0), np.float16 if backend == "SMV" else np.float32
        x, w1, w2 = (rng.integers(-3, 4, shape).astype(dtype) for shape in ((2, 12), (9, 12), (3, 9)))
        with sg.Graph(graph_name, backend) as graph:
            data = sg.input_data(sg.Tensor(data_layout=sg.NC, tensor_data=x), name="x")
            hidden = sg.nn.mat_mul(data, sg.Tensor(data_layout=sg.NC, tensor_data=w1), "relu", name=first_layer)
            sg.nn.mat_mul(hidden, sg.Tensor(data_layout=sg.NC, tensor_data=w2), name="scores")
        graph.write_graph(stem)
        hidden = np.maximum(x.astype(float) @ w1.T, 0)
        return SimpleNamespace(x=x, hidden=hidden, answer=lambda x: np.maximum(x.astype(float) @ w1.T, 0) @ w2.T)

    return write


@pytest.fixture
def net(write_model):
    return write_model()
