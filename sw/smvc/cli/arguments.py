"""The command line's grammar. Nothing slow is imported here."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from smv.config import PRESETS
from smvc import DEFAULT_TOLERANCE
from smvc.errors import InputError
from smvsim import SIMULATORS

_EPILOG = """\
`smaug TOPO PARAMS [flags]`, SMAUG's own spelling, means `smaug run TOPO PARAMS [flags]`.
Exit status: 0 right, 1 a mismatch or a hardware fault, 2 bad input."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    parser, commands = _build_parsers()
    if not arguments or arguments[0] in ("-h", "--help"):
        return parser.parse_args(arguments)
    first, *rest = arguments
    if first in commands:
        return commands[first].parse_intermixed_args(rest)
    if first.isalpha() and not Path(first).exists():
        parser.error(f"{first!r} is neither a command ({', '.join(commands)}) nor a topology file")
    return commands["run"].parse_intermixed_args(arguments)


def _build_parsers() -> tuple[ArgumentParser, dict[str, _Parser]]:
    parser = _Parser(
        prog="smaug",
        description="Compile neural networks for a generated accelerator, and run them on its RTL.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, summary: str) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(command=name)
        _add_hardware(command)
        return command

    run = add_command("run", "run a model on the RTL and check every bit against the golden model")
    _add_model(run)
    _add_run(run)
    _add_smaug_flags(run)
    compiler = add_command("compile", "compile a model into a program file")
    _add_model(compiler)
    compiler.add_argument("-o", "--output", metavar="FILE", required=True, help="the program file to write")
    _add_model(add_command("disassemble", "print the commands of a model or a program"))
    verilog = add_command("verilog", "write the accelerator as Verilog")
    verilog.add_argument("-o", "--output", metavar="DIR", required=True, help="the folder to write into")
    return parser, commands.choices


def _add_hardware(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("hardware").add_argument
    add("--config", metavar="PRESET|FILE.toml", help=f"{', '.join(PRESETS)} (default: smv256, or a program's own)")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="change one setting; may be repeated")
    add(
        "--custom",
        metavar="FILE.py",
        action="append",
        default=[],
        help="a Python file of custom operators, which is run; may be repeated",
    )


def _add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model", metavar="MODEL", help="an example's name such as cifar, a SMAUG topology, .tosa, .tflite, or a program"
    )
    add("params", metavar="PARAMS", nargs="?", help="the topology's parameter file")
    add("--random-weights", metavar="SEED", type=int, help="make up weights and inputs for a topology without PARAMS")


def _add_run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--sim",
        choices=(*SIMULATORS, "golden"),
        help="golden is the numpy model alone (default: verilator, but float32 numpy for SMAUG's Reference backend)",
    )
    add(
        "--input",
        metavar="X.npy|NAME=X.npy|X.npz",
        action="append",
        default=[],
        help="values for inputs, in the model's own shapes, or with an extra leading axis for many runs; "
        "may be repeated (default: the model's stored values)",
    )
    add("--output", metavar="OUT.npz", help="write every output by name")
    add("--report", metavar="R.json", help="write the verdict and the figures")
    add("--waves", metavar="FILE", help="write a waveform")
    add(
        "--tolerance",
        metavar="SHARE",
        type=float,
        default=DEFAULT_TOLERANCE,
        help="how far float16 may take a float32 model's outputs, as a share of their peak (default: %(default)s)",
    )


def _add_smaug_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("SMAUG's flags").add_argument
    add(
        "-p",
        "--print-last-output",
        metavar="stdout|proto|FILE",
        nargs="?",
        const="stdout",
        help="the final output as text, as a TensorProto in output.pb, or as text in FILE",
    )
    add("--dump-graph", action="store_true", help="write <graph name>_dataflow_graph.dot")
    add(
        "--debug-level",
        type=int,
        choices=range(-1, 3),
        metavar="N",
        nargs="?",
        const=0,
        default=-1,
        help="0 lists the nodes, 1 adds the commands, 2 adds every tensor's values",
    )
    add("--gem5", action="store_true", help="not needed")
    add("--num-threads", metavar="N", type=int, nargs="?", const=1, help="not needed")
    add("--use-systolic-array", action="store_true", help="refused: the hardware is the SMV array")
