import shutil
from pathlib import Path

import numpy as np
import pytest

import smaug as sg
from smvc.cli import main

EXAMPLES = Path(__file__).parents[3] / "examples/custom_operators"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs beside a copy of the examples."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def smaug(capsys):
    """Runs a command line in this process and requires an exit status. Returns its output, or its last complaint."""

    def run(line, status=0):
        returned, printed = main(line.split()), capsys.readouterr()
        assert returned == status, printed.err
        assert status != 2 or printed.err.count("\n") == 1
        return printed.err.splitlines()[-1] if status else printed.out

    return run


@pytest.fixture
def one_node():
    """Builds a graph whose node "layer" applies a custom operator, and writes its files as `net`."""

    def build(operator, *arrays, backend="SMV"):
        dtype = np.float16 if backend == "SMV" else np.float32
        with sg.Graph("net", backend) as graph:
            tensors = [sg.Tensor(data_layout=sg.NC, tensor_data=np.array(it, dtype, ndmin=2)) for it in arrays]
            sg.custom(operator, *tensors, name="layer")
        graph.write_graph()
        return graph

    return build
