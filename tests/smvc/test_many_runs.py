import os
import signal
from threading import Barrier, Event, main_thread

import numpy as np
import pytest

import smvc
from smvc import runner
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.threads import on_all_cores

X = np.arange(-20, 20, dtype=np.float16).reshape(5, 1, 8)


def sum_of_two(dtype=np.float16):
    builder = Builder()
    x, y = (builder.input(name, (1, 8), dtype, default=np.ones((1, 8), dtype)) for name in "xy")
    return builder.finish({"sum": builder.apply(ops.Add(), x, y, name="add")})


class Recorder(runner.Observer):
    def __init__(self):
        self.programs, self.steps = [], []

    def starting(self, graph, inputs, program):
        self.programs.append(program)

    def progress(self, finished, total):
        self.steps.append((finished, total))


@pytest.mark.parametrize("simulator", ["golden", "verilator"])
@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("y", [X, X[3], None], ids=["stacked", "shared", "stored"])
def test_outputs_gain_the_extra_axis_of_the_inputs(simulator, count, y):
    inputs = {"x": X[:count]} | ({} if y is None else {"y": y[:count]})
    result = smvc.run(sum_of_two(), inputs=inputs, config="tiny", simulator=simulator)
    np.testing.assert_array_equal(result.outputs["sum"], X[:count] + inputs.get("y", 1), strict=True)
    assert (result.report.runs, result.report.verified) == (count, simulator == "verilator")


def test_the_report_has_the_cycles_of_each_run_and_the_figures_of_the_slowest():
    builder = Builder()
    x, deep = builder.input("x", (1, 8), np.float16, default=X[0]), builder.input("deep", (1,), bool)
    y, z = (builder.apply(ops.Switch(when), x, deep) for when in (True, False))
    y = builder.apply(ops.MatMul(), y, builder.constant(np.eye(8, dtype=np.float16)))
    program = smvc.compile(builder.finish(builder.apply(ops.Merge(), y, z)), config="tiny")
    short, long = (smvc.run(program, inputs={"deep": [taken]}).report for taken in (False, True))
    seen = Recorder()
    report = smvc.run(program, inputs={"deep": [[False], [True], [False]]}, observer=seen).report
    assert short.cycles < long.cycles
    assert report.run_cycles == (short.cycles, long.cycles, short.cycles)
    assert (report.cycles, report.macs, report.layers) == (long.cycles, long.macs, long.layers)
    total = 3 * program.command_count
    assert len(seen.programs) == 1
    assert seen.steps == sorted(seen.steps) and seen.steps[-1] == (total, total)


def test_the_distance_from_float32_is_that_of_the_worst_run():
    x = np.zeros((3, 1, 8))
    x[1, 0, :2] = 2048, 4095
    assert smvc.run(sum_of_two(np.float32), inputs={"x": x}, simulator="golden").report.float32_distance == 1 / 4096


@pytest.mark.parametrize(
    ("dtype", "inputs", "message"),
    [
        (np.float16, {"x": X, "y": X[:2]}, "same number of runs, but 'x' has 5, 'y' has 2"),
        (np.float16, {"x": X[:0]}, "at least one run, but 'x' has 0"),
        (np.float16, {"x": X[:, 0]}, r"takes \[1, 8\], or \[N, 1, 8\] for N runs"),
        (np.float16, {"x": np.where(X == 5, np.float64(1e6), X)}, "^run 3: input 'x' holds"),
        (np.float16, {"x": X, "y": np.full((1, 8), 1e6)}, "^input 'y' holds"),
        (np.float32, {"x": (X > 0) * 6e4, "y": np.full((1, 8), 6e4)}, "^run 2: layer 'add' overflows"),
    ],
)
def test_a_refusal_names_the_counts_or_the_first_bad_run(dtype, inputs, message):
    with pytest.raises(smvc.InputError, match=message):
        smvc.run(sum_of_two(dtype), inputs=inputs, simulator="golden")


def test_a_wrong_bit_in_one_run_names_it(monkeypatch):
    execute = runner.execute

    def faulty(device, program, inputs, progress):
        return execute(device, program, inputs | {"x": np.where(inputs["x"] == 15, 0, inputs["x"])}, progress)

    monkeypatch.setattr(runner, "execute", faulty)
    with pytest.raises(smvc.HardwareError, match=r"^run 4: .* layer 'add'.* element \[0, 3\]"):
        smvc.run(sum_of_two(), inputs={"x": X}, config="tiny")


def test_every_core_has_a_run_at_once():
    together = Barrier(os.cpu_count(), timeout=30)
    assert sorted(on_all_cores(lambda _: together.wait(), together.parties, Event())) == list(range(together.parties))


def test_ctrl_c_ends_the_runs_under_way_and_starts_no_more(monkeypatch):
    started, ended = [], []

    def endless(device, program, inputs, progress):
        started.append(device)
        if device is started[0]:
            signal.pthread_kill(main_thread().ident, signal.SIGINT)
        try:
            for _ in range(100_000):
                device.wait(1000)
                progress(0, 1)
        finally:
            ended.append(device)

    monkeypatch.setattr(runner, "execute", endless)
    with pytest.raises(KeyboardInterrupt):
        smvc.run(sum_of_two(), inputs={"x": np.zeros((os.cpu_count() + 3, 1, 8))}, config="tiny")
    assert len(ended) == len(started) <= os.cpu_count()
