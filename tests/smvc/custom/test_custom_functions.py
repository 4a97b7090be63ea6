import json
from pathlib import Path

import numpy as np
import pytest

import smaug as sg
import smvc

NET = "net_topo.pbtxt net_params.pb"
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
FINITE = np.unique(HALVES[np.isfinite(HALVES)])


def run(graph, function):
    result = smvc.run(graph, custom=function, simulator="golden")
    return result.outputs["layer/output0"].ravel(), *result.report.tables


def errors(got, true):
    """The largest in steps, and the largest absolute."""
    steps = np.searchsorted(FINITE, got) - np.searchsorted(FINITE, true.astype(np.float16))
    return np.abs(steps).max(), np.abs(got - true).max()


@pytest.mark.parametrize(
    ("function", "domain"),
    [
        (lambda x: np.logaddexp(0, x), None),
        (lambda x: np.clip(x, 0, 6.1), None),
        (np.sin, (-8, 8)),
        (np.arcsin, (-1, 1)),
        (np.sqrt, (0.25, 3)),
    ],
)
def test_a_function_is_within_a_step_with_inputs_clamped_to_its_domain_and_reports_its_true_error(
    one_node, function, domain
):
    got, accuracy = run(one_node("f", FINITE), smvc.CustomFunction("f", function, domain=domain))
    steps, error = errors(got, function(np.clip(FINITE.astype(float), *domain or (None, None))))
    assert steps <= 1
    assert (accuracy.steps, accuracy.error, accuracy.wrong_nans) == (steps, error, 0)


def test_a_function_that_no_table_holds_reports_its_larger_error_and_is_close_where_it_can_be(one_node):
    got, accuracy = run(one_node("f", FINITE), smvc.CustomFunction("f", np.sin))
    true = np.sin(FINITE.astype(float))
    assert (accuracy.steps, accuracy.error) == errors(got, true)
    assert np.abs(got - true)[np.float16(accuracy.error_at) == FINITE] == accuracy.error > 0.5
    assert np.abs(got - true)[np.abs(FINITE) <= 16].max() < 2**-10


def test_results_that_should_be_nan_and_are_not_are_counted(one_node):
    got, accuracy = run(one_node("f", FINITE), smvc.CustomFunction("f", np.arcsin))
    assert accuracy.wrong_nans == (np.isnan(got) != (np.abs(FINITE) > 1)).sum() > 0
    assert f"wrong about NaN for {accuracy.wrong_nans:,} inputs" in str(accuracy)


def test_a_program_keeps_the_table_and_verifies_without_the_function(smaug, one_node):
    x = [[-100, -3, -0.0, 1e-7, 0.5, 7.5, np.inf, np.nan]]
    one_node("sine", x)
    worst_error = smaug(f"compile {NET} --custom tables.py --config tiny -o net.smv").splitlines()[0]
    Path("tables.py").unlink()
    printed = smaug("run net.smv --sim amaranth --output out.npz --report r.json")
    assert worst_error.startswith("Table for sine from -8 to 8: worst error 1 step")
    assert worst_error in printed
    assert "PASS" in printed
    np.testing.assert_allclose(np.load("out.npz")["layer/output0"], np.sin(np.clip(x, -8, 8)), rtol=2**-10, atol=2**-24)
    (table,) = json.loads(Path("r.json").read_text())["tables"]
    assert (table["function"], table["domain"], table["steps"]) == ("sine", [-8, 8], 1)


@pytest.mark.parametrize("backend", ["SMV", "Reference"])
def test_a_function_joins_the_layer_before_it_on_either_backend(backend):
    def ones(*shape):
        return sg.Tensor(data_layout=sg.NC, tensor_data=np.ones(shape, "f2" if backend == "SMV" else "f4"))

    with sg.Graph("net", backend) as graph:
        sg.custom("sine", sg.nn.mat_mul(ones(1, 3), ones(2, 3), name="dense"))
    program = smvc.compile(graph, custom="tables.py", config="tiny")
    assert [layer.nodes for layer in program.layers] == [("dense", "sine:domain", "sine")]
    result = smvc.run(graph, custom="tables.py", simulator="golden" if backend == "SMV" else None)
    np.testing.assert_allclose(result.outputs["sine/output0"], np.sin([[3, 3]]), rtol=2**-10)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("f = F('f', lambda x: x.nothing)", "custom function f raised AttributeError at ops.py:2: "),
        ("f = F('f', lambda x: x[1:])", "custom function f returned float64[86015] for float64[86016]; it must"),
        ("f = F('f', lambda x: None)", "custom function f returned object[]"),
        ("f = F('f', lambda x: 1j * x)", "custom function f returned complex128"),
        ("f = F('f', 3)", "custom function f raised TypeError: 'int' object is not callable"),
        ("f = F('f', abs, domain=(2, 1))", "its domain is (2, 1), but must be two finite float16 values"),
        ("f = F('f', abs, domain=(0, 1e6))", "its domain is (0, 1000000.0)"),
        ("f = F('f', abs, domain=4)", "its domain is 4"),
        ("f, g = F('f', abs), F('f', abs)", "two custom operators are named f"),
        ("g = F('g', abs)", "layer: there is no custom operator 'f', only g; name the Python file"),
        ("F('f', abs)", "ops.py has no CustomFunction or CustomUnit"),
        ("import nowhere", "ops.py raised ModuleNotFoundError at ops.py:2: No module named 'nowhere'"),
        ("raise SystemExit(0)", "ops.py raised SystemExit"),
        ("import smvc; smvc.run('tutorial', custom=__file__)", "ops.py loads itself; put its run under `if __name__"),
        ("def f(", "ops.py raised SyntaxError"),
    ],
)
def test_a_mistake_in_the_file_gets_one_message(smaug, one_node, line, complaint):
    one_node("f", [1, 2])
    Path("ops.py").write_text(f"from smvc import CustomFunction as F\n{line}\n")
    assert complaint in smaug(f"run {NET} --custom ops.py --sim golden", status=2)


def test_a_mistake_in_the_command_or_the_graph_gets_one_message(smaug, one_node):
    one_node("sine", [1, 2], [3, 4])
    assert "layer: there is no custom operator 'sine'; name the Python file" in smaug(f"run {NET}", status=2)
    assert "missing.py: there is no such file" in smaug(f"run {NET} --custom missing.py", status=2)
    assert "layer: sine takes 1 input, not 2" in smaug(f"run {NET} --custom tables.py", status=2)
    assert "cannot write tables.py" in smaug(f"compile {NET} --custom tables.py -o tables.py", status=2)
    with pytest.raises(smvc.InputError, match="a ufunc is no custom operator"):
        smvc.compile("tutorial", custom=np.sin)
