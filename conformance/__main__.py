"""Runs Arm's TOSA conformance tests, and has Arm's verifier judge the results. Exit status 0 means that none failed."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

import smvc
from conformance import results, suite
from conformance.results import Count
from conformance.suite import Kind, Test
from smv.config import Config, load_config
from smvc.errors import HardwareError, InputError
from smvc.models import load_model
from smvsim import SIMULATORS


def run_positive(simulator: str, config: Config, test: Test) -> str | None:
    """What went wrong, if anything."""
    try:
        model = load_model(test.graph)
        inputs = {name: _signed(array) for name, array in test.inputs().items()}
        (result,) = smvc.run(model, inputs=inputs, simulator=simulator, config=config).outputs.values()
    except (HardwareError, InputError) as error:
        return str(error)
    return test.complaint(result)


def _signed(array: np.ndarray) -> np.ndarray:
    """TOSA's integer types have no sign of their own, but Arm's files for an unsigned RESCALE do."""
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


def run_error_if(test: Test) -> str | None:
    try:
        load_model(test.graph)
    except InputError:
        return None
    return "it was not refused"


def tally(tests: list[Test], chosen: list[Test], run: Callable[[Test], str | None], run_on: str = "") -> Count:
    count = Count(len(tests), run_on=run_on)
    suite.build(chosen)
    for test in chosen:
        if complaint := run(test):
            print(f"FAIL {test.folder.name}: {complaint}", flush=True)
            count.failed.append(test.folder.name)
        else:
            count.passed += 1
    return count


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    add = parser.add_argument
    add("--sim", default="verilator", choices=[*SIMULATORS, "golden"])
    add("--config", default="smv256", metavar="PRESET|FILE.toml")
    add("--operators", nargs="+", default=results.OPERATORS, type=str.upper, choices=results.OPERATORS, metavar="NAME")
    add("--sample", type=int, metavar="N", help="run only N positive tests of each operator")
    add("--seed", type=int, default=0, help="of the sample")
    add("--max-elements", type=int, default=sys.maxsize, metavar="N", help="leave out tests with larger operands")
    add("--record", action="store_true", help="write the counts to conformance/results.json and docs/tosa.md")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    try:
        config = load_config(options.config)
    except ValueError as error:
        sys.exit(str(error))
    column, run_on = ("golden", "") if options.sim == "golden" else ("rtl", f"`{config.name}` on {options.sim}")
    suite.install_tools()
    every: list[Count] = []
    for operator in options.operators:
        tests = suite.list_tests(operator)
        positive, error_if = ([test for test in tests if test.kind == kind] for kind in Kind)
        chosen = suite.draw(positive, options.sample, options.seed, options.max_elements)
        row = {
            column: tally(positive, chosen, partial(run_positive, options.sim, config), run_on),
            "error_if": tally(error_if, error_if, run_error_if),
        }
        print(f"{operator}: passed {row[column]}; refused {row['error_if']}", flush=True)
        every += row.values()
        if options.record:
            results.record(operator, row)
    failed = sum(len(it.failed) for it in every)
    print(f"{sum(it.passed for it in every)} passed, {failed} failed, {sum(it.not_run for it in every)} not run")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
