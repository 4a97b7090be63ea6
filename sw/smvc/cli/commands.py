"""What each command does with its options."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from smv.config import Config, load_config
from smvc import api
from smvc.cli import smaug_flags
from smvc.cli.display import TerminalObserver, print_report
from smvc.custom.operators import load_custom
from smvc.disassembler import disassemble
from smvc.errors import InputError
from smvc.files import check_writable, write_arrays
from smvc.inputs import read_inputs
from smvc.models import Model, load_model
from smvc.program_file import save_program


def _run(options: Namespace) -> None:
    smaug_flags.answer_gem5_flags(options)
    if options.report and Path(options.report).suffix.lower() in (".html", ".htm"):
        raise InputError(f"{options.report}: a report is JSON; name it {Path(options.report).with_suffix('.json')}")
    _check_destinations(options, options.output, options.report, options.waves, smaug_flags.last_output_path(options))
    model, config = _load(options)
    inputs = read_inputs(model.interface, options.input)
    if options.dump_graph:
        smaug_flags.dump_graph(model)
    with TerminalObserver(model, options.debug_level) as observer:
        result = api.run(
            model,
            inputs=inputs,
            config=config,
            simulator=options.sim,
            tolerance=options.tolerance,
            waves=options.waves,
            observer=observer,
        )
    if options.output is not None:
        write_arrays(options.output, result.outputs)
    if options.report is not None:
        result.report.save(options.report)
    print_report(result.report)
    if options.print_last_output is not None:
        smaug_flags.print_last_output(options, model, result.outputs)


def _compile(options: Namespace) -> None:
    _check_destinations(options, options.output)
    model, config = _load(options)
    program = api.compile(model, config=config)
    save_program(program, options.output)
    for accuracy in program.tables:
        print(accuracy)
    print(
        f"Wrote {options.output} for {config.name}: {program.command_count:,} commands, "
        f"{program.memory_bytes:,} bytes of memory."
    )


def _disassemble(options: Namespace) -> None:
    model, config = _load(options)
    for line in disassemble(api.compile(model, config=config)):
        print(line)


def _verilog(options: Namespace) -> None:
    from smv.verilog import write_verilog  # imports all of the RTL, which no other command needs

    config = replace(_config(options), units=load_custom(options.custom).units)
    try:
        paths = write_verilog(config, Path(options.output))
    except OSError as error:
        raise InputError(f"cannot write into {options.output}: {error.strerror}") from None
    for path in paths:
        print(f"Wrote {path}")


def _load(options: Namespace) -> tuple[Model, Config]:
    model = load_model(options.model, options.params, options.random_weights, options.custom)
    return model, _config(options, model.program.config if model.program else None)


def _config(options: Namespace, compiled_for: Config | None = None) -> Config:
    if options.config is not None:
        return load_config(options.config, options.set)
    start = compiled_for or Config()
    restated = [f"{key}={value}" for key, value in start.settings().items()]
    return replace(load_config(assignments=[*restated, *options.set]), name=start.name)


def _check_destinations(options: Namespace, *destinations: str | None) -> None:
    sources = options.model, options.params, *options.custom
    taken = [Path(source).resolve() for source in sources if source and Path(source).is_file()]
    for destination in destinations:
        if destination is not None:
            check_writable(destination)
            if Path(destination).resolve() in taken:
                raise InputError(f"cannot write {destination}: this command uses that file for something else")
            taken.append(Path(destination).resolve())


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "run": _run,
    "compile": _compile,
    "disassemble": _disassemble,
    "verilog": _verilog,
}
