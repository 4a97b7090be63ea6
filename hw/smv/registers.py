"""The AXI4-Lite register map, and the trace records that the hardware writes to memory."""

from enum import IntEnum

from amaranth.lib import data

from smv.codes import Code

REGISTER_ADDRESS_BITS = 8
BASE_ALIGNMENT = 4096
IDENTITY = 0x534D5601  # "SMV", then the version of the command set


class Register(IntEnum):
    """A 32-bit register, by its byte offset."""

    meaning: str

    def __new__(cls, offset: int, meaning: str = "") -> "Register":
        register = int.__new__(cls, offset)
        register._value_, register.meaning = offset, meaning
        return register

    IDENTITY = 0x00, f"read: 0x{IDENTITY:08X}"
    FINGERPRINT = 0x04, "read: CRC-32 of the hardware settings"
    CONTROL = 0x08, "write: bit 0 starts a run unless one is under way; bit 1 lowers the interrupt"
    STATUS = 0x0C, "read: bit 0 busy, bit 1 done (the interrupt), bits 2-3 the fault, bits 4-5 the unit at fault"
    BASE = 0x10, f"read and write: bus address of the program's memory, a multiple of {BASE_ALIGNMENT}"
    SIZE = 0x14, "read and write: bytes in the program's memory, a multiple of 64; nothing outside is touched"
    TRACE = 0x18, "read and write: offset in that memory for trace records, a multiple of 16"
    CYCLES = 0x20, "read: cycles from the start write to the interrupt"
    READ_BEATS = 0x24, "read: AXI4 read beats, commands included"
    WRITE_BEATS = 0x28, "read: AXI4 write beats, trace records included"
    WINDOW_BEATS = 0x2C, "read: cycles in which the compute unit read a window"
    LOADS = 0x30, "read: load commands finished"
    COMPUTES = 0x34, "read: compute commands finished"
    STORES = 0x38, "read: store commands finished"
    RECORDS = 0x3C, "read: trace records written"


START, ACKNOWLEDGE = 1, 2  # bits of CONTROL


class Unit(Code, shape=2):
    LOAD = 0
    COMPUTE = 1
    STORE = 2
    FETCH = 3


WORKERS = (Unit.LOAD, Unit.COMPUTE, Unit.STORE)


class Fault(Code, shape=2):
    NONE = 0
    BAD_COMMAND = 1
    BAD_ADDRESS = 2
    BUS_ERROR = 3


STATUS = data.StructLayout({"busy": 1, "done": 1, "fault": Fault, "unit": Unit})

# Written when a marked command finishes. `command` is its offset. `work` counts the unit's bus beats, or the cycles in
# which the array multiplied, since the start of the run; like `cycle`, it wraps.
TRACE_RECORD = data.StructLayout({"cycle": 32, "work": 32, "command": 32, "unit": Unit})
TRACE_RECORD_BYTES = 16
