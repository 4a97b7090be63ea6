"""Dataclasses to JSON values and back, with their arrays and bytes set aside as blobs.

Decoding follows the type annotations. It therefore builds only the classes that they name, and checks every value.
"""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from smv.units import Origin
from smvc.ir.graph import Tensor

_DTYPES = {np.dtype(code).name: np.dtype(code) for code in np.typecodes["AllInteger"] + "?efd"}
_annotations = cache(get_type_hints)


class Encoder:
    """Tensors compare by identity, so each goes into `tensors` once and is referred to by its index."""

    def __init__(self) -> None:
        self.blobs: list[bytes] = []
        self.tensors: list[dict[str, Any]] = []
        self._indices: dict[Tensor, int] = {}

    def encode(self, value: Any) -> Any:
        match value:
            case Tensor():
                if value not in self._indices:
                    self._indices[value] = len(self.tensors)
                    self.tensors.append(self._record(value))
                return self._indices[value]
            case Origin():
                return None  # a file must not be able to name code to run
            case bytes():
                self.blobs.append(value)
                return len(self.blobs) - 1
            case np.ndarray():
                return {"dtype": value.dtype.name, "shape": value.shape, "blob": self.encode(value.tobytes())}
            case np.dtype():
                return value.name
            case np.generic():
                return value.item()
            case tuple() | list():
                return [self.encode(item) for item in value]
            case dict():
                return {key: self.encode(item) for key, item in value.items()}
            case _:
                return self._record(value) if is_dataclass(value) else value

    def _record(self, value: Any) -> dict[str, Any]:
        members = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
        return {"class": type(value).__name__, **members}


class Decoder:
    """Raises `ValueError`, `TypeError` or `LookupError` for anything that an `Encoder` cannot have written."""

    def __init__(self, tensors: Any, read_blob: Callable[[int], bytes]) -> None:
        self._read_blob = read_blob
        self._tensors: dict[int, Tensor] = {}
        for index, record in enumerate(_checked(tensors, list)):
            self._tensors[index] = self._record(record, Tensor)

    def decode(self, value: Any, kind: Any) -> Any:
        container, parameters = get_origin(kind), get_args(kind)
        if container is UnionType:
            (present,) = set(parameters) - {NoneType}
            return None if value is None else self.decode(value, present)
        if container is tuple:
            kinds = parameters[:1] * len(value) if parameters[-1] is ... else parameters
            return tuple(self.decode(*pair) for pair in zip(_checked(value, list), kinds, strict=True))
        if container is dict:
            return {key: self.decode(item, parameters[1]) for key, item in _checked(value, dict).items()}
        if kind is Tensor:
            return self._tensors[value]
        if kind is bytes:
            return self._read_blob(value)
        if kind is np.dtype:
            return _DTYPES[value]
        if kind is np.ndarray:
            return np.frombuffer(self._read_blob(value["blob"]), _DTYPES[value["dtype"]]).reshape(value["shape"])
        if is_dataclass(kind):
            return self._record(value, kind)
        if issubclass(kind, Enum):
            return kind(value)
        return _checked(value, (int, float) if kind is float else kind)

    def _record(self, value: Any, base: Any) -> Any:
        members = dict(_checked(value, dict))
        chosen = _classes(base)[members.pop("class")]
        return chosen(**{name: self.decode(item, _annotations(chosen)[name]) for name, item in members.items()})


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} has the wrong type")
    return value


def _classes(base: type) -> dict[str, Any]:
    return {kind.__name__: kind for kind in _family(base)}


def _family(base: type[object]) -> Iterator[type]:
    yield base
    for child in base.__subclasses__():
        yield from _family(child)
