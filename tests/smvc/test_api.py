import numpy as np
import pytest

import smaug as sg
import smvc
from smv.config import PRESETS
from smvc.ir import ops
from smvc.ir.builder import Builder


def chain(dtype, *steps):
    """A graph on x [1, 4]. A step is an operator and its constants."""
    builder = Builder()
    y = builder.input("x", (1, 4), dtype)
    for number, (op, *constants) in enumerate(steps):
        operands = [builder.constant(np.full((1, 4), value, dtype)) for value in constants]
        y = builder.apply(op, y, *operands, name=f"step{number}")
    return builder.finish({"y": y})


def golden(graph, x, **options):
    return smvc.run(graph, inputs=[x], simulator="golden", **options)


def test_a_live_graph_its_program_and_its_file_give_the_same_run(tmp_path):
    x = np.arange(-8, 8, dtype=np.float16).reshape(2, 8)
    with sg.Graph("live", "SMV") as graph:
        sg.nn.relu(sg.input_data(sg.Tensor(data_layout=sg.NC, tensor_data=x)))
    program = smvc.compile(graph, config=PRESETS["tiny"])
    smvc.save_program(program, tmp_path / "live")
    results = [smvc.run(graph, config="tiny"), smvc.run(program), smvc.run(tmp_path / "live")]
    assert all(result.outputs["relu/output0"].tolist() == np.maximum(x, 0).tolist() for result in results)
    assert all(result.report.verified and result.report.cycles == results[0].report.cycles for result in results)


def test_an_integer_graph_takes_any_integers_that_fit():
    graph = chain(np.int8, (ops.Clamp(-5, 5),))
    assert golden(graph, [-128, 0, 3, 127]).outputs["y"].tolist() == [[-5, 0, 3, 5]]
    with pytest.raises(smvc.InputError, match="int64 value 128, which int8 cannot"):
        golden(graph, [0, 0, 0, 128])
    with pytest.raises(smvc.InputError, match="is float64, but the model takes int8"):
        golden(graph, [0.0, 0.0, 0.0, 1.0])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (chain(np.int8, (ops.Clamp(0, 1),)), {}, "input 'x' needs a value"),
        ("tutorial", {"simulator": "vcs"}, "no simulator 'vcs'"),
        (42, {}, "is no model"),
    ],
)
def test_what_cannot_run_is_an_input_error(model, options, message):
    with pytest.raises(smvc.InputError, match=message):
        smvc.run(model, **options)


def test_a_cast_reports_its_distance_from_float32():
    result = golden(chain(np.float32, (ops.Mul(), 1)), [2049, 4096, 0, 1])
    assert result.outputs["y"].dtype == np.float16
    assert result.report.float32_distance == 1 / 4096


@pytest.mark.parametrize("factor", [300, 60_000])
def test_an_overflow_names_its_layer_even_if_a_later_one_hides_it(factor):
    graph = chain(np.float32, (ops.Mul(), 1), (ops.Mul(), factor), (ops.Clamp(0, 6),))
    with pytest.raises(smvc.InputError, match="layer 'step1' overflows"):
        golden(graph, [1, 2, 3, 60_000])


def test_lost_precision_names_the_layer_where_it_first_shows():
    graph = chain(np.float32, (ops.Add(), 4096), (ops.Add(), -4096), (ops.Mul(), 2))
    with pytest.raises(smvc.InputError, match=r"output 'y' is 0.25 of its peak .* layer 'step1' is the first"):
        golden(graph, [1, 3, 4, 4])
    assert golden(graph, [1, 3, 4, 4], tolerance=0.3).report.float32_distance == 0.25


def test_masks_saturate_and_are_no_overflow():
    graph = chain(np.float32, (ops.Add(), [0, -1e9, -1e9, 0]), (ops.Clamp(0, 6),))
    assert golden(graph, [1, -100, 100, -1e30]).outputs["y"].tolist() == [[1, 0, 0, 0]]
