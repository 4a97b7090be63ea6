"""Drives Arm's test generator. This script runs in the environment of tosa-tools, and imports nothing of ours.

    arm_generator.py select FOLDER OPERATOR     chooses the official tests and lists them in FOLDER/tests.json
    arm_generator.py build FOLDER TEST...       writes each one's graph, inputs and desc.json into FOLDER/TEST

Arm's own command does both at once, for every type. Apart, a sample costs only the tests that are in it.
"""

import json
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from math import prod
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from tosa_tools.conformance import tosa_verif_conformance_generator as official
from tosa_tools.generator import tosa_verif_build_tests as builder
from tosa_tools.generator.tosa_test_gen import TosaTestGen

SUITE = (
    "--tosa-version 1.0.2 --profile tosa-pro-int tosa-pro-fp --extension tosa-ext-int16 tosa-ext-doubleround --jobs 1"
)
# Types as a test's name gives them. float32 stays as the sum or the cast of float16 operands.
OTHER_TYPES = re.compile(r"(_|(?<=\d)x)(f32|bf16|f8e4m3|f8e5m2|i4)(?![^_x])|_i\d+_outf32")
GENERATOR_TYPES = {"bool", "int8", "int16", "int32", "int48", "fp16"}

Command = list[str]


def official_commands(operator: str, folder: Path) -> list[Command]:
    """The arguments with which Arm's conformance generator calls its test builder."""
    commands = []

    def note(_: Path, command: Command) -> tuple[Command, int, str, str]:
        commands.append([word for word in command[1:] if word != "--list-tests"])
        return command, 0, "", ""

    arguments = ["generator", *SUITE.split(), "--operators", operator, "--list-tests-to-file", str(folder / "unused")]
    with patch.object(official, "_run_sh_command_mp", note), patch.object(sys, "argv", arguments):
        if official.main():
            sys.exit(f"Arm's generator has no tests for {operator}")
    return sorted(commands)


def chosen_tests(command: Command) -> list[Any]:
    with patch.object(TosaTestGen, "serializeTest", return_value=True) as serialize:
        builder.main(command)
    return [call.args[0] for call in serialize.call_args_list]


def build_tests(folder: Path, command: Command, tests: list[Any]) -> None:
    with TemporaryDirectory(dir=folder) as scratch:
        options = builder.parseArgs([*command, "-o", scratch])
        generator = TosaTestGen(options, builder._get_tosa_version(options.tosa_version_str))
        for test in tests:
            if not generator.serializeTest(test):
                raise RuntimeError(f"Arm's generator could not build {test.name()}")
            Path(scratch, test.opName, test.name()).rename(folder / test.name())


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The test builder writes its options into its class, so a process can serve one command only."""
    with ProcessPoolExecutor(1, get_context("fork")) as process:
        return process.submit(function, *arguments).result()


def select(folder: Path, operator: str) -> None:
    with TemporaryDirectory() as scratch:
        commands = official_commands(operator, Path(scratch))
    recipes = {
        test.name(): (command, test)
        for command in commands
        if "negative" in command or GENERATOR_TYPES.intersection(command)
        for test in in_own_process(chosen_tests, command)
        if test.errorName or not OTHER_TYPES.search(test.name())
    }
    (folder / "recipes.pickle").write_bytes(pickle.dumps(recipes))
    listing = {
        name: {"error_if": test.errorName is not None, "elements": sum(prod(map(int, it)) for it in test.shapeList)}
        for name, (_, test) in sorted(recipes.items())
    }
    (folder / "tests.json").write_text(json.dumps(listing, indent=1))


def build(folder: Path, *names: str) -> None:
    recipes = pickle.loads((folder / "recipes.pickle").read_bytes())
    batches = defaultdict(list)
    for command, test in map(recipes.get, names):
        batches[tuple(command)].append(test)
    for command, tests in batches.items():
        in_own_process(build_tests, folder, list(command), tests)


if __name__ == "__main__":
    step, place, *words = sys.argv[1:]
    if step == "select":
        select(Path(place), *words)
    else:
        build(Path(place), *words)
