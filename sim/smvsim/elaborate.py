"""Prints the Verilog that a build compiles. `smvsim.verilate` runs this as a program."""

import gc
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from pkgutil import resolve_name

from smv.config import Config
from smv.custom import run_file, unit_slots
from smv.verilog import TOP_MODULE, to_verilog
from smvsim.bench.top import Bench

if __name__ == "__main__":
    gc.set_threshold(200_000)  # by default a third of the time goes into looking for garbage
    top, design, settings, unit_files, fingerprint, every_signal = json.loads(sys.argv[1])
    with redirect_stdout(sys.stderr):  # a user's file may print
        config = Config(**settings, units=unit_slots({file: run_file(file) for file in map(Path, unit_files)}))
        if config.fingerprint() != fingerprint:
            sys.exit(f"the custom units of {', '.join(unit_files)} have changed since they were loaded")
        component = Bench(design, config) if top == "bench" else resolve_name(design)(config)
        verilog = to_verilog(component, "bench" if top == "bench" else TOP_MODULE, every_signal=every_signal)
    print(verilog)
