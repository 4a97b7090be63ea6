"""NNgen, from its description of the CIFAR network to a checked result under the same Verilator as ours."""

import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.processes import BUILD, HERE, install_peer, timed
from bench.results import Part, Time
from smvsim.toolchain import find_toolchain

_VERILATOR_OPTIONS = "--cc", "--exe", "--Mdir", ".", "--no-MMD", "--no-timing", "-Wno-lint", "-Wno-fatal"


def cifar() -> Part:
    python = install_peer("nngen", "nngen==1.3.4", "veriloggen==2.3.0") / "python"
    toolchain = find_toolchain(print)
    commands: list[list[str | Path]] = [
        [python, "-P", HERE / "nngen_design.py"],
        [toolchain.verilator, *_VERILATOR_OPTIONS, *toolchain.options, "out.v", "sim.cpp"],
        ["make", f"-j{os.cpu_count()}", "-f", "Vout.mk"],
        ["./Vout"],
    ]
    with TemporaryDirectory(dir=BUILD) as folder:
        steps = [timed(*command, folder=Path(folder), environment=toolchain.environment) for command in commands]
        expected = Path(folder, "expected").read_text().split()
    generate, verilate, make, simulate = steps
    if re.findall(r"score +(-?\d+)", simulate.output) != expected:
        sys.exit(f"NNgen's hardware should give {' '.join(expected)}, but printed:\n{simulate.output}")
    (cycles,) = re.findall(r"cycles +(\d+)", simulate.output)
    time = Time(
        f"NNgen 1.3.4, `cifar` in int16 ({int(cycles):,} cycles)",
        "cold",
        seconds=sum(step.seconds for step in steps),
        peak_bytes=max(step.peak_bytes for step in steps),
        steps={"compile": generate.seconds, "build": verilate.seconds + make.seconds, "simulate": simulate.seconds},
        cycles=int(cycles),
    )
    return Part(times=[time])
