"""Decides where each operation of a netlist is evaluated.

A simulator evaluates a continuous assignment in every cycle. So a register's multiplexers become `if` statements
again, and logic that matters only when some register loads moves inside that register's condition. An idle pipeline
stage then costs one test.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from smv.verilog.netlist import INFIX, PREFIX, Bit, Bits, MemoryWrite, Netlist, Node

_SOURCES = ("input", "instance", "register")


@dataclass(eq=False)
class Scope:
    """The module's continuous assignments, an `always` block within that, or one side of an `if` within that."""

    parent: "Scope | None" = None
    temporaries: list[Node] = field(default_factory=list)
    loads: list[tuple[Node, Bits]] = field(default_factory=list)
    writes: list[MemoryWrite] = field(default_factory=list)
    branches: dict[object, tuple[Bit, "Scope", "Scope"]] = field(default_factory=dict)  # condition, then, else

    def __post_init__(self) -> None:
        self.depth: int = self.parent.depth + 1 if self.parent else 0

    def enclosing(self, other: "Scope") -> "Scope":
        """The innermost scope that holds both."""
        while self is not other:
            self, other = (self.parent or self, other) if self.depth > other.depth else (self, other.parent or other)
        return self


@dataclass
class _Demand:
    scope: Scope
    width: int = 0
    uses: list[tuple[int, int]] = field(default_factory=list)  # first bit and length


def operands(node: Node, width: int) -> tuple[Bits, ...]:
    """What the low `width` bits of `node` depend on."""
    narrow = 2 if node.kind in INFIX or node.kind == "$mux" else int(node.kind in PREFIX or node.kind == "$shl")
    return tuple(bits[:width] for bits in node.operands[:narrow]) + node.operands[narrow:]


class Schedule:
    """`visible` holds the bits that must be right at all times.

    Afterwards `widths` has each operation that matters, with how much of it does. One that is among no scope's
    temporaries has a single use, and belongs inside that expression.
    """

    def __init__(self, netlist: Netlist, visible: Iterable[Bits]) -> None:
        self._netlist = netlist
        self.continuous = Scope()
        self.blocks: dict[tuple[Bit, object], Scope] = {}  # by clock, and by what its statements share
        self.widths: dict[Node, int] = {}
        self._demands: dict[Node, _Demand] = {}
        self._looped: set[Node] = set()
        self._order = self._sort_and_merge()
        self._readers = Counter(node for reader in self._order for node in set(self._inputs(reader)))

        for bits in visible:
            self._need(bits, self.continuous)
        for node in self._looped:
            self._need(node.bits, self.continuous)
        for clock, register, value in netlist.registers:
            choice = self._choice(register, value)
            shared = self._identity(choice[2][0]) if choice else register
            self._load(register, value, self._block(clock, shared))
        for write in netlist.writes:
            scope, _ = self._branch(self._block(write.clock, write.memory), write.enable)
            scope.writes.append(write)
            self._need(write.address + write.data, scope)
        self._place_operations()

    def _identity(self, bit: Bit) -> object:
        return self._netlist.drivers.get(bit, bit)

    def _inputs(self, node: Node) -> list[Node]:
        drivers = self._netlist.drivers
        return list(dict.fromkeys(drivers[bit][0] for bits in node.operands for bit in bits if bit in drivers))

    def _sort_and_merge(self) -> list[Node]:
        """Operations, each after its operands. Of equal ones only the first remains."""
        drivers, finished, distinct = self._netlist.drivers, dict[Node, bool](), dict[object, Node]()
        stack = [(node, False) for node in dict.fromkeys(node for node, _ in drivers.values())]
        while stack:
            node, leaving = stack.pop()
            if leaving:
                finished[node] = True
                inputs = tuple(tuple(map(self._identity, bits)) for bits in node.operands)
                key = node if node.kind == "read" or node in self._looped else (node.kind, node.signed, inputs)
                first = distinct.setdefault(key, node)
                drivers.update((bit, (first, index)) for index, bit in enumerate(node.bits))
            elif node.kind in _SOURCES or finished.get(node):
                continue
            elif node in finished:
                self._looped.add(node)  # some of its bits depend on others of them
            else:
                finished[node] = False
                stack += [(node, True), *((operand, False) for operand in self._inputs(node))]
        return list(distinct.values())

    def _block(self, clock: Bit, shared: object) -> Scope:
        self._need((clock,), self.continuous)
        return self.blocks.setdefault((clock, shared), Scope(self.continuous))

    def _branch(self, scope: Scope, condition: Bit) -> tuple[Scope, Scope]:
        key = self._identity(condition)
        if key not in scope.branches:
            scope.branches[key] = condition, Scope(scope), Scope(scope)
            self._need((condition,), scope)
        return scope.branches[key][1:]

    def _choice(self, register: Node, value: Bits) -> tuple[Bits, ...] | None:
        """The operands of the multiplexer that `value` is, if it may leave `register` as it was."""
        node, first, _, stop = next(self._netlist.runs(value))
        if not node or node.kind != "$mux" or first or not stop == len(value) == len(node.bits):
            return None
        if self._readers[node] > 1 or node in self._looped:
            return None
        otherwise, then, (condition,) = node.operands
        if isinstance(condition, str):
            return self._choice(register, then if condition == "1" else otherwise)
        holds = any(bits == register.bits or self._choice(register, bits) for bits in (otherwise, then))
        return node.operands if holds else None

    def _load(self, register: Node, value: Bits, scope: Scope) -> None:
        if choice := self._choice(register, value):
            otherwise, then, (condition,) = choice
            for bits, side in zip((then, otherwise), self._branch(scope, condition), strict=True):
                self._load(register, bits, side)
        elif value != register.bits:
            scope.loads.append((register, value))
            self._need(value, scope)

    def _need(self, bits: Bits, scope: Scope) -> None:
        for node, first, start, stop in self._netlist.runs(bits):
            if node and node.kind not in _SOURCES:
                demand = self._demands.setdefault(node, _Demand(scope))
                demand.scope = demand.scope.enclosing(scope)
                demand.width = max(demand.width, first + stop - start)
                demand.uses.append((first, stop - start))

    def _place_operations(self) -> None:
        for node in reversed(self._order):
            if demand := self._demands.get(node):
                width = self.widths[node] = len(node.bits) if node.kind in ("$shr", "read") else demand.width
                if demand.uses != [(0, width)] or node in self._looped:
                    demand.scope.temporaries.insert(0, node)
                for bits in operands(node, width):
                    self._need(bits, demand.scope)
