"""Reads the main block of a .tosa file into plain records."""

from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from math import prod
from typing import Any

import numpy as np

from smvc.errors import InputError
from smvc.files import PathLike
from smvc.importers.flatbuffer import Table, read_root
from smvc.importers.tosa import schema


@dataclass(frozen=True)
class Declaration:
    """A tensor, or a list of sizes if its type is "shape"."""

    name: str
    shape: tuple[int, ...]
    type: str
    data: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Operator:
    kind: str
    attributes: dict[str, Any]
    inputs: list[Declaration]
    outputs: list[Declaration]

    def __str__(self) -> str:
        return " ".join([self.kind, *(repr(output.name) for output in self.outputs[:1])])


@dataclass(frozen=True)
class Block:
    operators: list[Operator]  # in the file's order
    inputs: list[Declaration]
    outputs: list[Declaration]


def read_block(path: PathLike) -> Block:
    root = read_root(path, schema.IDENTIFIER, "a TOSA graph")
    version, blocks = root.table(0), [block for region in root.tables(1) for block in region.tables(1)]
    if version is None or not blocks:
        raise InputError(f"{path} is truncated or damaged: it has no version or no block of operators")
    major, minor = version.scalar(0, np.int32, -1), version.scalar(1, np.int32, -1)
    if major != 1:
        raise InputError(f"{path} is TOSA {major}.{minor}; write it again as TOSA 1.0")
    main = blocks[0]
    declared = {it.name: it for it in (*map(_tensor, main.tables(2)), *map(_shape, main.tables(5)))}

    def find(names: list[str], user: str) -> list[Declaration]:
        if missing := [name for name in names if name not in declared]:
            raise InputError(f"{path}: {user} names the tensor {missing[0]!r}, which is not declared")
        return [declared[name] for name in names]

    def operator(table: Table) -> Operator:
        kind = _name(schema.OPERATORS, table.scalar(0, np.uint32), "operator")
        values = table.table(2)
        fields = enumerate(schema.ATTRIBUTES.get(kind, ()))
        attributes = {name: _attribute(values, number, name) for number, name in fields} if values else {}
        return Operator(kind, attributes, find(table.strings(3), kind), find(table.strings(4), kind))

    edges = (find(main.strings(number), "the graph") for number in (3, 4))
    return Block([operator(table) for table in main.tables(1)], *edges)


def in_running_order(operators: list[Operator]) -> list[Operator]:
    """The given order, as far as each operator then follows those whose results it reads."""
    makers = {output.name: index for index, operator in enumerate(operators) for output in operator.outputs}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for index, operator in enumerate(operators):
        sorter.add(index, *(makers[it.name] for it in operator.inputs if it.name in makers))
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(f"{operators[error.args[1][0]]} depends on its own result") from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heappush(ready, index)
        ordered.append(heappop(ready))
        sorter.done(ordered[-1])
    return [operators[index] for index in ordered]


def decode(declared: Declaration) -> np.ndarray:
    """The stored values. Writers may pad them with more bytes."""
    dtype, count = schema.NUMPY_TYPES[declared.type], prod(declared.shape)
    width = schema.INT48_BYTES if declared.type == "int48" else dtype.itemsize
    if len(declared.data) < count * width:
        raise InputError(
            f"{declared.name!r} holds {len(declared.data)} bytes, "
            f"but {declared.type} {list(declared.shape)} takes {count * width}"
        )
    octets = np.frombuffer(declared.data, np.uint8, count * width).reshape(count, width)
    if declared.type == "int48":
        values = np.pad(octets, [(0, 0), (2, 0)]).view(dtype) >> 16
    else:
        values = octets != 0 if declared.type == "bool" else octets.view(dtype)
    return values.reshape(declared.shape)


def _tensor(table: Table) -> Declaration:
    shape, kind = tuple(table.array(1, np.int32).tolist()), _name(schema.TYPES, table.scalar(2, np.uint32), "type")
    unranked = table.scalar(5, np.bool_)
    return Declaration(table.string(0), (-1,) if unranked else shape, kind, table.array(3, np.uint8).tobytes())


def _shape(table: Table) -> Declaration:
    return Declaration(table.string(0), (table.scalar(1, np.uint32),), "shape", table.array(2, np.uint8).tobytes())


def _attribute(table: Table, number: int, name: str) -> Any:
    if name in schema.ENUM_ATTRIBUTES:
        return _name(schema.ENUM_ATTRIBUTES[name], table.scalar(number, np.uint32), "value")
    if name in schema.INT32_LIST_ATTRIBUTES:
        return tuple(table.array(number, np.int32).tolist())
    if name in schema.BYTES_ATTRIBUTES:
        return table.array(number, np.uint8).tobytes()
    return table.scalar(number, np.int32) if name == "axis" else table.scalar(number, np.bool_, False)


def _name(names: list[str], number: int, what: str) -> str:
    return names[number] if number < len(names) else f"{what} {number}"
