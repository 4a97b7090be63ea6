"""Runs graphs on the RTL and holds them against the golden model."""

import numpy as np

import smvsim
from smvc import driver, golden
from smvc.compiler import compile_graph


def run_on_rtl(graph, config, simulator="verilator", inputs=None):
    """The execution, after checking that every output has the golden model's bits."""
    inputs = inputs or graph.defaults
    program = compile_graph(graph, config)
    with smvsim.open_device(simulator, config, program.memory_bytes) as device:
        execution = driver.execute(device, program, inputs)
    expected = golden.evaluate(graph, inputs)
    for name, tensor in graph.outputs.items():
        bits = f"u{tensor.dtype.itemsize}"
        np.testing.assert_array_equal(execution.outputs[name].view(bits), expected[tensor].view(bits), err_msg=name)
    return execution
