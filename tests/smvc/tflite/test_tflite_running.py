import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import smvc
from smvc import golden
from smvc.cli import main
from smvc.edges import Edges
from smvc.errors import InputError
from smvc.importers.tflite.operators import OPERATORS
from smvc.ir import ops
from smvc.models import load_model
from tflite_models.catalogue import FLOAT, MODELS, Random, check
from tflite_models.writer import Value

PAGE = (Path(__file__).parents[3] / "docs/tflite.md").read_text()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def edged():
    sketch = MODELS["float_edges"]()
    sketch.save(Path("model.tflite"))
    np.save("x.npy", sketch.arrays["x0"])
    return sketch


def test_the_verdict_and_the_report_name_what_the_host_did(edged, capsys):
    line = "run model.tflite --sim golden --input x.npy --output y.npz --report r.json"
    assert main(line.split()) == 0
    steps = ["QUANTIZE of input 'x0'", "DEQUANTIZE of output 'y0'"]
    assert f"On the host, not the hardware: {', '.join(steps)}." in capsys.readouterr().out
    assert json.loads(Path("r.json").read_text())["host_steps"] == steps
    np.testing.assert_array_equal(np.load("y.npz")["y0"], edged.expected["y0"], strict=True)


def test_uint8_edges_need_no_host_arithmetic(tmp_path):
    assert check(MODELS["uint8_edges"](), tmp_path, simulator="golden").report.host_steps == ()


def test_the_host_quantises_halves_away_from_zero_and_saturates(tmp_path):
    m = Random(True)
    x = m.input(Value(np.float32([0.25, -0.25, 0.75, 0.2499, 1e3, -1e3])))
    y = m.apply("QUANTIZE", x, like=Value(np.int8(0), np.float32(0.5), 1))
    x.array[-2:] = np.inf, -3e38
    assert check(m.output(y), tmp_path, simulator="golden").outputs["y0"].tolist() == [2, 0, 3, 1, 127, -128]
    with pytest.raises(InputError, match="'x0' holds NaN"):
        smvc.run("model.tflite", inputs=np.full(6, np.nan), simulator="golden")


def test_a_dequantised_tensor_and_its_source_can_be_outputs_and_feed_float_layers(tmp_path):
    m = Random(True)
    x = m.feed(2, 6)
    reals = m.apply("DEQUANTIZE", x, like=FLOAT)
    m.outputs["x0"] = x
    check(m.output(reals, m.softmax(x), m.apply("MEAN", reals, [1])), tmp_path, simulator="golden")


def test_a_program_file_keeps_the_edges(edged):
    smvc.save_program(smvc.compile("model.tflite"), "model.smv")
    result = smvc.run("model.smv", inputs=edged.arrays, simulator="golden")
    np.testing.assert_array_equal(result.outputs["y0"], edged.expected["y0"], strict=True)
    assert len(result.report.host_steps) == 2


def test_a_program_file_with_an_edge_of_no_tensor_is_refused(edged):
    program = smvc.compile("model.tflite")
    smvc.save_program(replace(program, edges=Edges({"other": program.edges.inputs["x0"]})), "model.smv")
    with pytest.raises(InputError, match="damaged"):
        load_model("model.smv")


def test_a_free_batch_size_is_one_or_that_of_the_input():
    sketch = MODELS["classifier_int8"]()
    model = load_model(sketch.save(Path("model.tflite")))
    assert model.graph.inputs["x0"].shape == (1, 6, 6, 3)
    for count in 1, 2, 3:
        result = smvc.run(model, inputs=sketch.arrays["x0"][:count], simulator="golden")
        np.testing.assert_array_equal(result.outputs["y0"], sketch.expected["y0"][:count])
    twice = smvc.run(model, inputs=np.stack([sketch.arrays["x0"]] * 2), simulator="golden")
    np.testing.assert_array_equal(twice.outputs["y0"], np.stack([sketch.expected["y0"]] * 2))


def test_a_fixed_batch_size_stays(edged):
    with pytest.raises(InputError, match=r"takes \[1, 5, 5, 3\]"):
        smvc.run("model.tflite", inputs=np.zeros((2, 5, 5, 3)), simulator="golden")


def test_the_example_is_seeded_and_saturates_nowhere_but_at_its_relus():
    graph = load_model("resnet_int8").graph
    layers = [node.output for node in graph.nodes if node.output.dtype == np.int8]
    values = golden.evaluate(graph, {}, keep=layers)
    assert all(values[tensor].max() < 127 and len(np.unique(values[tensor])) >= 9 for tensor in layers)
    assert {ops.Conv, ops.Depthwise, ops.Add, ops.SumPool, ops.MatMul} <= {type(node.op) for node in graph.nodes}
    logits = smvc.run("resnet_int8", simulator="golden").outputs["logits"]
    assert logits.min() > -128 and np.array_equal(logits, values[graph.outputs["logits"]])


def test_the_page_shows_what_its_commands_print(edged, capsys):
    sessions = re.findall(r"\$ smaug (.*)\n([^$`]*)", PAGE)
    assert sessions
    for command, shown in sessions:
        assert (main(command.split()), capsys.readouterr().out) == (0, shown)


def test_the_page_lists_exactly_the_operators_that_import():
    table = PAGE.split("## Operators")[1].split("\n## ")[0]
    assert set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))) == set(OPERATORS)
