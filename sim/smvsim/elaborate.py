"""Prints the Verilog that a build compiles. `smvsim.verilate` runs this as a program."""

import gc
import json
import sys
from pkgutil import resolve_name

from smv.config import Config
from smv.verilog import TOP_MODULE, to_verilog
from smvsim.bench.top import Bench

if __name__ == "__main__":
    gc.set_threshold(200_000)  # by default a third of the time goes into looking for garbage
    top, design, settings, every_signal = json.loads(sys.argv[1])
    config = Config(**settings)
    component, name = (Bench(design, config), "bench") if top == "bench" else (resolve_name(design)(config), TOP_MODULE)
    print(to_verilog(component, name, every_signal=every_signal))
