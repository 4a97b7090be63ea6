"""Prints the Verilog that a build compiles: `python -m smvsim.elaborate bench|bare DESIGN SETTINGS_AS_JSON`."""

import json
import sys
from pkgutil import resolve_name

from smv.config import Config
from smv.verilog import TOP_MODULE, to_verilog
from smvsim.bench.top import Bench

if __name__ == "__main__":
    top, design, settings = sys.argv[1:]
    config = Config(**json.loads(settings))
    if top == "bench":
        print(to_verilog(Bench(design, config), "bench"))
    else:
        print(to_verilog(resolve_name(design)(config), TOP_MODULE))
