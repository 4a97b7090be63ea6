"""Commands as bytes, from and to nested dicts and lists that mirror the layouts of `smv.isa`."""

from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from amaranth.hdl import Shape
from amaranth.lib import data

from smv import isa

Fields = dict[str, Any]


class _Scalar(NamedTuple):
    offset: int
    width: int
    lowest: int
    kind: type


def _plan(shape: Any, offset: int) -> Any:
    """A layout as plain data, which is a hundred times quicker to walk."""
    if isinstance(shape, data.Layout):
        return {key: _plan(field.shape, offset + field.offset) for key, field in shape}
    cast = Shape.cast(shape)
    kind = shape if isinstance(shape, type) and issubclass(shape, Enum) else int
    return _Scalar(offset, cast.width, -(1 << cast.width - 1) if cast.signed else 0, kind)


@cache
def _command_plan(opcode: isa.Opcode) -> Any:
    return _plan(isa.LAYOUTS[opcode], 0)


def _pack(plan: Any, fields: Any) -> int:
    bits = 0
    for key, value in fields.items() if isinstance(fields, dict) else enumerate(fields):
        part = plan[key]
        if isinstance(part, dict):
            bits |= _pack(part, value)
        elif (int(value) - part.lowest) >> part.width:
            raise OverflowError(f"{key} = {value} does not fit a field of {part.width} bits")
        else:
            bits |= int(value) % (1 << part.width) << part.offset
    return bits


def _unpack(plan: Any, bits: int) -> Any:
    if isinstance(plan, dict):
        parts = {key: _unpack(part, bits) for key, part in plan.items()}
        return list(parts.values()) if 0 in parts else parts
    return plan.kind(((bits >> plan.offset) - plan.lowest) % (1 << plan.width) + plan.lowest)


def encode(fields: Fields, bus_bytes: int) -> bytes:
    """Fields that are left out are zero. Raises `OverflowError` if a value does not fit."""
    opcode = fields["header"]["opcode"]
    return _pack(_command_plan(opcode), fields).to_bytes(isa.command_beats(opcode, bus_bytes) * bus_bytes, "little")


def decode(stream: bytes, bus_bytes: int) -> Iterator[tuple[int, Fields]]:
    """The offset and fields of each command. Raises `ValueError` at a code that means nothing."""
    offset = 0
    while offset < len(stream):
        opcode = isa.Opcode(stream[offset] % (1 << isa.HEADER["opcode"].width))
        end = offset + isa.command_beats(opcode, bus_bytes) * bus_bytes
        yield offset, _unpack(_command_plan(opcode), int.from_bytes(stream[offset:end], "little"))
        offset = end
