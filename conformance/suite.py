"""Arm's tests, reference model and verifier, from tosa-tools in an environment of its own. Tests are made once."""

import json
import random
import subprocess
import sys
from dataclasses import dataclass
from enum import Enum
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from filelock import FileLock

TOOLS_VERSION = "2026.11.0"
CACHE = Path(__file__).parents[1] / "build" / "conformance"

_ENVIRONMENT = CACHE / "tools"
_BINARIES = _ENVIRONMENT / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages" / "tosa_tools" / "bin"
_GENERATOR = Path(__file__).with_name("arm_generator.py")


class Kind(Enum):
    POSITIVE = "positive"
    ERROR_IF = "error_if"


@dataclass(frozen=True)
class Test:
    folder: Path
    kind: Kind
    elements: int  # of its operands

    @property
    def graph(self) -> Path:
        return self.folder / self._description()["tosa_file"]

    def inputs(self) -> dict[str, np.ndarray]:
        description = self._description()
        files = zip(description["ifm_name"], description["ifm_file"], strict=True)
        return {name: np.load(self.folder / file) for name, file in files}

    def complaint(self, result: np.ndarray) -> str | None:
        """What Arm's verifier finds wrong with this result."""
        description = self._description()
        (reference,) = description["ofm_file"]
        self._compute_reference()
        files = {"--test_desc": "desc.json", "--ref_result_file": reference}
        if description["test_requirements"]["bounds_file_required"]:
            files["--bnd_result_file"] = f"bounds_{reference}"
        with NamedTemporaryFile(suffix=".npy") as ours:
            np.save(ours.name, result)
            command = [str(_BINARIES / "tosa_verify"), "--imp_result_file", ours.name, *chain(*files.items())]
            verdict = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        return " ".join(f"not compliant: {verdict.stderr} {verdict.stdout}".split()) if verdict.returncode else None

    def _compute_reference(self) -> None:
        with FileLock(self.folder / "lock"):
            if not (done := self.folder / "referenced").exists():
                _call(_BINARIES / "tosa_reference_model", "--test_desc", self.folder / "desc.json", "--precise_mode=1")
                done.touch()

    def _description(self) -> dict[str, Any]:
        return json.loads((self.folder / "desc.json").read_text())


def install_tools() -> None:
    if not (done := _ENVIRONMENT / f"installed-{TOOLS_VERSION}").exists():
        _call(sys.executable, "-m", "venv", _ENVIRONMENT)
        _call(_ENVIRONMENT / "bin" / "python", "-m", "pip", "install", f"tosa-tools=={TOOLS_VERSION}")
        done.touch()


def list_tests(operator: str) -> list[Test]:
    """The official positive tests in the integer and float16 types, and all the ERROR_IF tests."""
    folder = CACHE / f"tests-{TOOLS_VERSION}" / operator.lower()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (listing := folder / "tests.json").exists():
            _generator("select", folder, operator.lower())
    return [
        Test(folder / name, Kind.ERROR_IF if entry["error_if"] else Kind.POSITIVE, entry["elements"])
        for name, entry in json.loads(listing.read_text()).items()
    ]


def draw(tests: list[Test], count: int | None, seed: int, max_elements: int) -> list[Test]:
    """Up to `count` of the tests that are small enough. With the same seed, a larger sample holds a smaller one."""
    shuffled = random.Random(seed).sample(tests, len(tests))
    return [test for test in shuffled if test.elements <= max_elements][:count]


def build(tests: list[Test]) -> None:
    """Write the files of these tests, which are of one operator."""
    for folder in {test.folder.parent for test in tests}:
        with FileLock(folder / "lock"):
            if missing := [test.folder.name for test in tests if not test.folder.exists()]:
                _generator("build", folder, *missing)


def _generator(*arguments: str | Path) -> None:
    _call(_ENVIRONMENT / "bin" / "python", "-I", _GENERATOR, *arguments)


def _call(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command[:6]))} failed:\n{done.stdout}{done.stderr}")
