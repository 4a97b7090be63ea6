"""The custom operators that a user hands to the compiler, and what they mean for a graph or a program."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from smv.config import Config, ConfigError
from smv.custom import run_file, unit_slots
from smv.units import CustomUnit, UnitSlot
from smvc.custom.function import CustomFunction
from smvc.errors import InputError
from smvc.files import PathLike
from smvc.ir import ops
from smvc.ir.accuracy import Accuracy
from smvc.ir.graph import Graph, Node

Custom = PathLike | CustomFunction | Sequence[PathLike | CustomFunction]
HOW_TO_GIVE = "name the Python file that defines it with --custom FILE.py, or with custom= in Python"


@dataclass(frozen=True)
class CustomOperators:
    functions: Mapping[str, CustomFunction] = field(default_factory=dict)
    units: tuple[UnitSlot, ...] = ()

    def steps(self, node: str, operator: str, inputs: int) -> tuple[ops.Op, ...]:
        """The operators that stand for a node that applies `operator` to so many inputs."""
        slot = next((slot for slot in self.units if slot.name == operator), None)
        if slot is None and operator not in self.functions:
            known = ", ".join([*self.functions, *(slot.name for slot in self.units)])
            raise InputError(
                f"{node}: there is no custom operator {operator!r}{known and f', only {known}'}; {HOW_TO_GIVE}"
            )
        if inputs != (wanted := slot.inputs if slot else 1):
            raise InputError(f"{node}: {operator} takes {wanted} input{'s' * (wanted > 1)}, not {inputs}")
        if slot is None:
            return self.functions[operator].steps
        return (ops.UnaryUnit(slot) if inputs == 1 else ops.BinaryUnit(slot),)

    def bind(self, graph: Graph) -> Graph:
        """The graph with the code of these units, which a program file leaves out."""

        def bound(node: Node) -> Node:
            if isinstance(node.op, ops.UnaryUnit | ops.BinaryUnit) and node.op.slot in self.units:
                return replace(node, op=replace(node.op, slot=self.units[self.units.index(node.op.slot)]))
            return node

        return replace(graph, nodes=tuple(map(bound, graph.nodes)))


NO_CUSTOM = CustomOperators()


def require_units(graph: Graph, config: Config) -> None:
    """Refuse a graph that uses a unit which the hardware lacks, or whose model is not at hand."""
    for node in graph.nodes:
        if isinstance(op := node.op, ops.UnaryUnit | ops.BinaryUnit) and not (
            op.slot in config.units and op.slot.origin
        ):
            raise InputError(f"{node.name}: it needs the custom unit {op.slot}; {HOW_TO_GIVE}")


def table_accuracies(graph: Graph) -> tuple[Accuracy, ...]:
    """One for each custom function that the graph uses."""
    return tuple(dict.fromkeys(node.op.accuracy for node in graph.nodes if isinstance(node.op, ops.Tabulated)))


def load_custom(custom: Custom) -> CustomOperators:
    """Runs each file, and takes the `CustomFunction`s and `CustomUnit`s at its top level."""
    items = list(custom) if isinstance(custom, list | tuple) else [custom]
    for item in items:
        if isinstance(item, CustomUnit):
            raise InputError(f"custom unit {item.name}: a simulator's build reads it from its file; {HOW_TO_GIVE}")
        if not isinstance(item, str | os.PathLike | CustomFunction):
            raise InputError(f"a {type(item).__name__} is no custom operator: give a path or a CustomFunction")
    try:
        values = {Path(item): _definitions(Path(item)) for item in items if isinstance(item, str | os.PathLike)}
        found = dict.fromkeys([*items, *(value for defined in values.values() for value in defined)])
        names = Counter(it.name for it in found if isinstance(it, CustomFunction | CustomUnit))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two custom operators are named {repeated[0]}")
        return CustomOperators({it.name: it for it in found if isinstance(it, CustomFunction)}, unit_slots(values))
    except ConfigError as error:
        raise InputError(str(error)) from None


class _LoadsItself(BaseException):
    """No `Exception`, so that it passes through the user's code as it is."""


_loading: ContextVar[tuple[Path, ...]] = ContextVar("loading", default=())


def _definitions(file: Path) -> list[CustomFunction | CustomUnit]:
    if file.resolve() in _loading.get():
        raise _LoadsItself
    token = _loading.set((*_loading.get(), file.resolve()))
    try:
        values = run_file(file)
    except _LoadsItself:
        raise InputError(f'{file} loads itself; put its run under `if __name__ == "__main__":`') from None
    finally:
        _loading.reset(token)
    if found := [value for value in values if isinstance(value, CustomFunction | CustomUnit)]:
        return found
    raise InputError(f"{file} has no CustomFunction or CustomUnit among its top-level names")
