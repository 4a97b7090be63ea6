"""The command set. The RTL decodes with these layouts, and the compiler encodes and disassembles with them.

Addresses, steps and lengths are in bytes. A count of 0 acts as 1. No layout depends on the configuration.
"""

from typing import Any

from amaranth.hdl import signed
from amaranth.lib import data, enum

from smv.config import SCRATCHPAD_ADDRESS_BITS

ADDRESS = SCRATCHPAD_ADDRESS_BITS
LENGTH = ADDRESS + 1
POSITION = signed(ADDRESS + 2)
TABLE_ADDRESS = 1 << ADDRESS  # loads to here and above fill the lookup table, in runs of 4 aligned bytes
TRANSFER_LOOPS = 3
PARAMETER_BYTES = 4  # of one channel's bias, factor or addend
NO_WAIT = 255


class Record(data.StructLayout):
    """A layout whose fields, given as (shape, meaning), explain themselves."""

    def __init__(self, **members: tuple[Any, str]) -> None:
        super().__init__({name: shape for name, (shape, _) in members.items()})
        self.meanings = {name: meaning for name, (_, meaning) in members.items()}


class Opcode(enum.IntEnum, shape=4):
    END = 1
    LOAD = 2
    STORE = 3
    COMPUTE = 4


class Type(enum.IntEnum, shape=3):
    """The low two bits are log2 of the size, and the third marks floats."""

    INT8 = 0
    INT16 = 1
    INT32 = 2
    FLOAT16 = 5
    FLOAT32 = 6


class Mode(enum.IntEnum, shape=2):
    DENSE = 0  # every PE multiplies the same window by the weights of its output channel
    DEPTHWISE = 1  # each PE takes its own channel of the window
    BYPASS = 2  # one element per PE goes straight to the vector unit


class Source(enum.IntEnum, shape=2):
    IMMEDIATE = 0
    CHANNEL = 1
    OPERAND = 2


class Lookup(enum.IntEnum, shape=2):
    OFF = 0
    FUNCTION = 1
    BYTE = 2
    BYTE_PAIR = 3


def loop(count_bits: int, step_bits: int) -> data.StructLayout:
    return data.StructLayout({"count": count_bits, "step": step_bits})


HEADER = Record(
    opcode=(Opcode, "END waits for every earlier command, then raises the interrupt"),
    mark=(1, "write a trace record when the command finishes"),
    reserved=(3, "zero"),
    after=(
        data.ArrayLayout(8, 3),
        "for loads, computes and stores: start when at most this many of the earlier ones are unfinished",
    ),
)


def _walk(address_bits: int, where: str) -> Record:
    return Record(
        address=(address_bits, f"first byte in {where}"),
        run=(LENGTH, "contiguous bytes, at least 1"),
        loops=(data.ArrayLayout(loop(LENGTH, address_bits), TRANSFER_LOOPS), "repeats of the run, innermost first"),
    )


TRANSFER = Record(
    header=(HEADER, ""),
    memory=(_walk(32, "the program's memory"), "one side of the copy"),
    scratchpad=(_walk(ADDRESS + 1, "the scratchpad"), "the other side, with as many bytes in all"),
)

WINDOW = Record(
    mode=(Mode, "how the window reaches the PEs"),
    type=(Type, "of the input and the weights"),
    zero=(signed(8), "subtracted from int8 inputs"),
    address=(ADDRESS, "of the image's first row; a byte's address is this plus its x and y positions"),
    x=(POSITION, "position of the first window along a row; negative in the padding"),
    y=(POSITION, "position of the first window's row"),
    width=(LENGTH, "x positions from here on are padding"),
    height=(LENGTH, "y positions from here on are padding"),
    pool_x=(loop(10, ADDRESS), "innermost pixel loop: columns of a max pool"),
    pool_y=(loop(10, ADDRESS), "rows of a max pool"),
    columns=(loop(14, ADDRESS), "output columns"),
    rows=(loop(14, ADDRESS), "outermost pixel loop: output rows"),
)

PASSES = Record(
    pieces=(loop(14, 9), "innermost pass loop, along x; the step is also the length of a piece"),
    last_piece=(9, "length of the last piece"),
    taps=(loop(10, ADDRESS), "kernel columns that are not contiguous"),
    bands=(loop(10, ADDRESS), "bands of kernel rows"),
    band_rows=(4, "kernel rows in a band; they share the lanes equally and must lie in different banks"),
    last_band_rows=(4, "kernel rows in the last band"),
    row_step=(ADDRESS, "from one kernel row to the next"),
    groups=(loop(14, ADDRESS), "outermost pass loop: one output channel per PE; the step moves the image"),
    last_group=(6, "channels in the last group"),
    clear=(1, "each group's first pass starts its sums afresh"),
    drain=(1, "each group's last pass sends its sums to the vector unit"),
)

WEIGHTS = Record(
    address=(ADDRESS, "of the first channel's first pass"),
    zero=(signed(8), "subtracted from int8 weights"),
    channel_step=(ADDRESS, "from one output channel to the next"),
    piece_step=(9, "from one piece to the next, and the bytes read for each"),
    tap_step=(ADDRESS, "from one tap to the next"),
    band_step=(ADDRESS, "from one band to the next"),
    biased=(1, "sums start from a bias"),
    bias=(ADDRESS, "address of a 32-bit word per channel: an int32, or a float16 in the low half"),
    parameters=(ADDRESS, "address, for each group, of its CHANNEL factors and then its addends (integers: shifts)"),
)

CLAMP = Record(
    enable=(1, ""),
    low=(32, "a float32 or int32"),
    high=(32, "a float32 or int32"),
)

SCALER = Record(
    enable=(1, "floats: x * factor + addend; integers: (x * factor >> shift, rounded) + addend"),
    factor_from=(Source, "CHANNEL is for the first scaler alone"),
    addend_from=(Source, ""),
    factor=(32, "a float32 or int32"),
    addend=(32, "a float32 or int32"),
    shift=(6, "integers"),
    double_round=(1, "integers: TOSA's DOUBLE_ROUND"),
    negative_only=(1, "floats: the factor is 1 where x has no sign"),
    to_half=(1, "floats: round the result to float16"),
)

VECTOR = Record(
    sum_to_half=(1, "round float sums to float16, not float32"),
    clamp_in=(CLAMP, "first stage"),
    first=(SCALER, "second stage"),
    clamp_first=(CLAMP, "third stage"),
    lookup=(Lookup, "fourth stage: a float16 function, the table's entry for an int8, or that plus the operand's"),
    second=(SCALER, "fifth stage"),
    clamp_second=(CLAMP, "sixth stage; the maximum over the pool loops comes last"),
)


def _image(role: str) -> Record:
    return Record(
        type=(Type, f"of the {role}"),
        address=(ADDRESS, "of the first pixel's first group"),
        column_step=(ADDRESS, ""),
        row_step=(ADDRESS, ""),
        group_step=(ADDRESS, ""),
    )


COMPUTE = Record(
    header=(HEADER, ""),
    chained=(1, "the window reads what the previous compute command writes; only the weights may load sooner"),
    window=(WINDOW, "the pixels that every pass visits"),
    passes=(PASSES, "each holds one set of weights in the array"),
    weights=(WEIGHTS, ""),
    vector=(VECTOR, "what happens to results as they drain"),
    operand=(_image("operand"), "a second input, read by at most one stage, and never with a pool"),
    result=(_image("result"), ""),
)

LAYOUTS = {
    Opcode.END: Record(header=(HEADER, "")),
    Opcode.LOAD: TRANSFER,
    Opcode.STORE: TRANSFER,
    Opcode.COMPUTE: COMPUTE,
}


def command_beats(opcode: Opcode, bus_bytes: int) -> int:
    """Each command is padded with zeros to whole bus beats."""
    return -(-LAYOUTS[opcode].size // (8 * bus_bytes))
