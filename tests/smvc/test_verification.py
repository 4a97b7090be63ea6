import numpy as np
import pytest

from smvc.errors import HardwareError
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.program import LayerInfo, Program
from smvc.verification import golden_outputs, require_equal

INPUTS = {"x": np.array([[0, 1], [2, np.nan]], np.float16)}


@pytest.fixture
def program():
    builder = Builder()
    y = builder.input("x", (2, 2), np.float16)
    for name in "abc":
        y = builder.apply(ops.Add(), y, y, name=name)
    layers = tuple(LayerInfo(f"layer {name}", (name,), name, 0, ()) for name in "abc")
    return Program(None, builder.finish({"a": y}), b"", 0, 0, 0, {}, {}, 0, layers)


def hardware(*wrong, index=(1, 0), bit=1):
    def run_graph(graph):
        outputs = golden_outputs(graph, INPUTS)
        for name, tensor in graph.outputs.items():
            outputs[name].view(np.uint16)[index] ^= bit * (tensor.name in wrong)
        return outputs

    return run_graph


def check(program, first_run, second_run):
    require_equal(program, INPUTS, first_run(program.graph), golden_outputs(program.graph, INPUTS), second_run)


def test_equal_bits_need_no_second_run_even_if_they_are_nan(program):
    check(program, hardware(), lambda graph: pytest.fail("ran again"))


def test_a_mismatch_names_the_first_layer_and_element_with_both_values(program):
    message = r"'layer b': element \[1, 0\] is 8.01 \(0x4801\), not 8.0 \(0x4800\); 1 of 4 differ"
    with pytest.raises(HardwareError, match=message):
        check(program, hardware("b", "c"), hardware("b", "c"))


def stall(graph):
    raise HardwareError("stalled")


@pytest.mark.parametrize("second_run", [hardware(), stall])
def test_a_mismatch_that_does_not_recur_names_the_output(program, second_run):
    with pytest.raises(HardwareError, match=r"'layer c' \(output 'a'\): element \[0, 0\] is -0.0 \(0x8000\), not 0.0"):
        check(program, hardware("c", index=(0, 0), bit=0x8000), second_run)
