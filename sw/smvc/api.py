"""`smvc.compile` and `smvc.run`: what a model, a configuration and a simulator mean together."""

from dataclasses import dataclass, replace
from pathlib import Path

from smv.config import Config, load_config
from smvc import DEFAULT_TOLERANCE
from smvc.compiler import compile_graph
from smvc.errors import InputError
from smvc.files import PathLike, check_writable
from smvc.float32 import CastProgram, for_hardware
from smvc.inputs import Arrays, Inputs, bind_inputs
from smvc.models import Model, Source, load_model
from smvc.program import Program
from smvc.report import Report
from smvc.runner import Observer, Runner
from smvsim import SIMULATORS


@dataclass(frozen=True)
class Result:
    outputs: Arrays  # in the graph's order
    report: Report


def compile(
    model: Source,
    params: PathLike | None = None,
    *,
    config: Config | PathLike | None = None,
    random_weights: int | None = None,
) -> Program:
    """Compile a model for `config`, by default `smv256`. A program is checked against `config` and passed on."""
    loaded = load_model(model, params, random_weights)
    chosen = _choose_config(loaded, config)
    if loaded.program:
        return replace(loaded.program, config=chosen)
    program = replace(compile_graph(graph := for_hardware(loaded.graph), chosen), edges=loaded.edges)
    return program if graph is loaded.graph else CastProgram(**vars(program), float32_graph=loaded.graph)


def run(
    model: Source,
    params: PathLike | None = None,
    *,
    inputs: Inputs = None,
    config: Config | PathLike | None = None,
    simulator: str | None = None,
    random_weights: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    waves: PathLike | None = None,
    observer: Observer | None = None,
) -> Result:
    """Run a model on the RTL and check every output bit against the golden model, or run the golden model alone.

    Without `simulator`, a graph on SMAUG's Reference backend runs in float32 on the host, and any other on Verilator.
    Raises `InputError` for what cannot be run, and `HardwareError` for a fault, a stall or a wrong bit.
    """
    if simulator not in (None, "golden", *SIMULATORS):
        raise InputError(f"there is no simulator {simulator!r}; the simulators are {', '.join(SIMULATORS)}, golden")
    if not tolerance >= 0:
        raise InputError(f"the tolerance is {tolerance}; it is a share of the peak, such as {DEFAULT_TOLERANCE}")
    loaded = load_model(model, params, random_weights).sized_for(inputs)
    simulator = simulator or (
        "reference" if loaded.topology and loaded.topology.backend == "Reference" else "verilator"
    )
    if waves is not None:
        if simulator not in SIMULATORS:
            raise InputError(f"a {simulator} run has no waveform; choose one of the simulators {', '.join(SIMULATORS)}")
        check_writable(waves)
    chosen = _choose_config(loaded, config)
    arrays = loaded.edges.enter(bind_inputs(loaded.interface, inputs))
    runner = Runner(loaded.graph, arrays, chosen, simulator, tolerance, observer or Observer())

    if simulator == "reference":
        outputs, report = runner.on_host(loaded.graph)
    elif simulator == "golden":
        outputs, report = runner.on_host(loaded.program.graph if loaded.program else for_hardware(loaded.graph))
    else:
        with runner.timing("compile"):
            program = compile(loaded, config=chosen)
        outputs, report = runner.on_rtl(program, None if waves is None else Path(waves))
    return Result(loaded.edges.leave(outputs), replace(report, host_steps=loaded.edges.host_steps()))


def _choose_config(model: Model, config: Config | PathLike | None) -> Config:
    if config is None:
        return model.program.config if model.program else Config()
    chosen = config if isinstance(config, Config) else load_config(Path(config))
    if model.program:
        _require_same_hardware(model.program.config, chosen)
    return chosen


def _require_same_hardware(built_for: Config, asked: Config) -> None:
    differing = [key for key, value in built_for.hardware().items() if asked.hardware()[key] != value]

    def describe(config: Config) -> str:
        return f"{config.name} ({', '.join(f'{key}={config.hardware()[key]}'.lower() for key in differing)})"

    if differing:
        raise InputError(
            f"the program was compiled for {describe(built_for)} and cannot run on {describe(asked)}; "
            "compile the model again for that hardware"
        )
