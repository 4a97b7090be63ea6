"""Timed commands, and the peers' environments."""

import os
import shlex
import subprocess
import sys
import venv
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parent
BUILD = ROOT / "build/bench"


class Finished(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def timed(*command: str | Path, folder: Path = ROOT, environment: Mapping[str, str] = {}) -> Finished:
    """Run a command to its end. One that fails ends the benchmark."""
    result = subprocess.run(
        [sys.executable, "-I", "-S", HERE / "stopwatch.py", *command],
        cwd=folder,
        env={**os.environ, "MAKEFLAGS": "", **environment},  # an enclosing make keeps its variables to itself
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    *lines, figures = result.stdout.splitlines()
    seconds, peak_bytes = figures.split()
    return Finished(float(seconds), int(peak_bytes), "\n".join(lines))


def install_peer(name: str, *requirements: str) -> Path:
    """The folder of programs of an environment that holds the requirements."""
    venv.create(BUILD / name, symlinks=True, with_pip=True)
    timed(BUILD / name / "bin/python", "-m", "pip", "install", *requirements)
    return BUILD / name / "bin"
