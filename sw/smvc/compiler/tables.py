"""Keeps track of what the vector unit's table holds, and loads what it lacks."""

import numpy as np

from smv import isa
from smv.isa import Opcode
from smv.table import DIRECTORY_OFFSET, ENTRY, SEGMENTS, TABLE_BYTES, TABLE_WORDS
from smvc.compiler.stream import Stream
from smvc.tables import used_segments

_WORD = 8
TABLE = range(isa.TABLE_ADDRESS, isa.TABLE_ADDRESS + _WORD * TABLE_WORDS)


def hold_table(stream: Stream, table: bytes) -> int:
    """Make sure that the hardware has `table`, and return its bank.

    The segments of bank 0 begin at the first word and those of bank 1 end at the last. An integer table takes all.
    """
    held, words = stream.tables, _words(table)
    bank = next((bank for bank, image in held.items() if image == table), None)
    if bank is None:
        latest = next(reversed(held), 1)
        bank = 1 - latest if held and words + _words(held[latest]) <= SEGMENTS else 0
        if words + _words(held.get(1 - bank, b"")) > SEGMENTS:
            del held[1 - bank]
        first = bank * (SEGMENTS - words)
        _load(stream, table[: _WORD * words], _WORD * first, _WORD)
        if len(table) == TABLE_BYTES:
            directory = np.frombuffer(table[DIRECTORY_OFFSET:], "<u4") + np.uint32(first << ENTRY["first"].offset)
            _load(stream, directory.tobytes(), DIRECTORY_OFFSET + _WORD * bank, 2 * _WORD)
    held.pop(bank, None)
    held[bank] = table
    return bank


def _words(table: bytes) -> int:
    return max(used_segments(table), 1) if len(table) == TABLE_BYTES else len(table) // _WORD


def _load(stream: Stream, words: bytes, offset: int, step: int) -> None:
    count = len(words) // _WORD
    inside = {"address": TABLE.start + offset, "run": _WORD, "loops": [{"count": count, "step": step}]}
    fields = {"memory": {"run": len(words)}, "scratchpad": inside}
    cycles = max(count, len(words) / stream.config.bus_bytes)
    stream.add(Opcode.LOAD, fields, cycles, writes=[TABLE], memory=stream.memory.store(words))
