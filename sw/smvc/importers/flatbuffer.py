"""Reads FlatBuffers tables by field number, without generated code. A damaged file gives one `InputError`."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import DTypeLike

from smvc.errors import InputError
from smvc.files import PathLike

_OFFSET_BYTES = 4
_VTABLE_HEADER_BYTES, _VTABLE_ENTRY_BYTES = 4, 2


class Table:
    """Fields count from 0 in the schema's order. A union takes two numbers: its type, a uint8, and then its table.

    A field that is absent gives its default, an empty sequence or None.
    """

    def __init__(self, content: bytes, position: int, origin: str) -> None:
        self._content, self._origin = content, origin
        with self._checked():
            self._table = flatbuffers.Table(content, position)

    def scalar(self, field: int, dtype: DTypeLike, default: Any = 0) -> Any:
        """A Python bool, int or float."""
        with self._checked():
            offset = self._offset(field)
            return self._numbers(self._table.Pos + offset, 1, dtype).item() if offset else default

    def array(self, field: int, dtype: DTypeLike) -> np.ndarray:
        """A vector of scalars, as a read-only view of the file."""
        with self._checked():
            return self._numbers(*self._vector(field), dtype)

    def string(self, field: int) -> str:
        return self.array(field, np.uint8).tobytes().decode(errors="replace")

    def strings(self, field: int) -> list[str]:
        with self._checked():
            return [self._string_at(position) for position in self._targets(field)]

    def table(self, field: int) -> "Table | None":
        with self._checked():
            offset = self._offset(field)
            return self._table_at(self._table.Indirect(self._table.Pos + offset)) if offset else None

    def tables(self, field: int) -> list["Table"]:
        with self._checked():
            return [self._table_at(position) for position in self._targets(field)]

    def _offset(self, field: int) -> int:
        return self._table.Offset(_VTABLE_HEADER_BYTES + field * _VTABLE_ENTRY_BYTES)

    def _vector(self, field: int) -> tuple[int, int]:
        """Where its first element is, and its length."""
        offset = self._offset(field)
        return (self._table.Vector(offset), self._table.VectorLen(offset)) if offset else (0, 0)

    def _numbers(self, start: int, count: int, dtype: DTypeLike) -> np.ndarray:
        return np.frombuffer(self._content, np.dtype(dtype).newbyteorder("<"), count, start).view(dtype)

    def _targets(self, field: int) -> list[int]:
        start, count = self._vector(field)
        offsets = self._numbers(start, count, np.uint32).tolist()
        return [start + index * _OFFSET_BYTES + offset for index, offset in enumerate(offsets)]

    def _string_at(self, position: int) -> str:
        length = self._numbers(position, 1, np.uint32).item()
        return self._numbers(position + _OFFSET_BYTES, length, np.uint8).tobytes().decode(errors="replace")

    def _table_at(self, position: int) -> "Table":
        return Table(self._content, position, self._origin)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        """`flatbuffers` refuses a negative position with TypeError; `struct` and numpy refuse one past the end."""
        try:
            yield
        except (struct.error, TypeError, ValueError):
            raise InputError(f"{self._origin} is truncated or damaged") from None


def read_root(path: PathLike, identifier: bytes, kind: str) -> Table:
    """The root table of a file that has these four identifying bytes. `kind` is, say, "a TOSA graph"."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not flatbuffers.util.BufferHasIdentifier(content, 0, identifier):
        raise InputError(f"{path} is not {kind}: it lacks the file identifier {identifier.decode()}")
    return Table(content, int.from_bytes(content[:_OFFSET_BYTES], "little"), str(path))
