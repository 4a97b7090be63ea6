"""Reads the main subgraph of a .tflite file into plain records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from smvc.errors import InputError
from smvc.files import PathLike
from smvc.importers.flatbuffer import Table, read_root
from smvc.importers.tflite import schema

T = TypeVar("T")

_ABSENT = -1  # in place of an optional input


@dataclass(frozen=True, eq=False)
class FileTensor:
    name: str
    shape: tuple[int, ...]
    free_batch: bool  # the first axis may have any size
    type: str
    scales: np.ndarray  # float32: none, one, or one for each place along `quantised_axis`
    zeros: np.ndarray
    quantised_axis: int
    data: np.ndarray = field(repr=False)  # bytes; none unless it is a constant
    peculiarity: str | None  # a way of storing it that we cannot read


@dataclass(frozen=True, eq=False)
class FileOperator:
    name: str  # made up from its kind and its place in the file, which names tensors alone
    kind: str
    inputs: tuple[FileTensor | None, ...]
    outputs: tuple[FileTensor, ...]
    options: dict[str, Any]


@dataclass(frozen=True)
class FileModel:
    name: str
    inputs: tuple[FileTensor, ...]
    outputs: tuple[FileTensor, ...]
    operators: tuple[FileOperator, ...]


def read_tflite(path: PathLike) -> FileModel:
    root = read_root(path, schema.IDENTIFIER, "a TensorFlow Lite model")
    if (version := root.scalar(0, np.uint32)) != schema.VERSION:
        raise InputError(f"{path} has schema version {version}, not {schema.VERSION}")

    def pick(items: Sequence[T], index: int, what: str) -> T:
        if not 0 <= index < len(items):
            raise InputError(f"{path} is damaged: it has no {what} {index}")
        return items[index]

    kinds, subgraph, buffers = list(map(_kind, root.tables(1))), pick(root.tables(2), 0, "subgraph"), root.tables(4)
    tensors = [_tensor(table, pick(buffers, table.scalar(2, np.uint32), "buffer")) for table in subgraph.tables(0)]

    def listed(table: Table, number: int) -> tuple[FileTensor, ...]:
        return tuple(pick(tensors, index, "tensor") for index in table.array(number, np.int32).tolist())

    def operator(place: int, table: Table) -> FileOperator:
        kind = pick(kinds, table.scalar(0, np.uint32), "operator code")
        inputs = (None if index == _ABSENT else pick(tensors, index, "tensor") for index in table.array(1, np.int32))
        return FileOperator(
            f"{kind.split()[0].lower()}_{place}", kind, tuple(inputs), listed(table, 2), _options(kind, table)
        )

    operators = tuple(operator(place, table) for place, table in enumerate(subgraph.tables(3)))
    return FileModel(Path(path).stem, listed(subgraph, 1), listed(subgraph, 2), operators)


def _kind(table: Table) -> str:
    code = max(table.scalar(0, np.int8), table.scalar(3, np.int32))  # old files have only the narrow field
    kind = schema.OPERATOR_NAMES.get(code, f"BUILTIN_{code}")
    return f"CUSTOM {table.string(1)!r}" if kind == "CUSTOM" else kind


def _tensor(table: Table, buffer: Table) -> FileTensor:
    code, quantisation = table.scalar(1, np.int8), table.table(4)
    peculiarities = {
        "a variable": table.scalar(5, np.bool_),
        "sparse": table.table(6),
        "stored outside the flatbuffer": buffer.scalar(1, np.uint64) > 1 or table.scalar(10, np.uint32),
        "quantised in blocks or in a custom way": quantisation and quantisation.scalar(4, np.uint8),
    }
    return FileTensor(
        name=table.string(3),
        shape=tuple(table.array(0, np.int32).tolist()),
        free_batch=table.array(7, np.int32)[:1].tolist() == [-1],
        type=schema.TYPE_NAMES.get(code, f"type {code}"),
        scales=quantisation.array(2, np.float32) if quantisation else np.zeros(0, np.float32),
        zeros=quantisation.array(3, np.int64) if quantisation else np.zeros(0, np.int64),
        quantised_axis=quantisation.scalar(6, np.int32) if quantisation else 0,
        data=buffer.array(0, np.uint8),
        peculiarity=next((name for name, present in peculiarities.items() if present), None),
    )


def _options(kind: str, operator: Table) -> dict[str, Any]:
    if kind not in schema.OPTION_TABLES:
        return {}
    tag, fields = schema.OPTION_TABLES[kind]
    table = operator.table(4) if operator.scalar(3, np.uint8) == tag else None

    def option(number: int, name: str) -> Any:
        if name in schema.VECTOR_OPTIONS:
            return table.array(number, np.int32).tolist() if table else []
        default = schema.OPTION_DEFAULTS.get(name, 0)
        return table.scalar(number, schema.OPTION_TYPES.get(name, np.int32), default) if table else default

    return {name: option(number, name) for number, name in enumerate(fields.split()) if name != "_"}
