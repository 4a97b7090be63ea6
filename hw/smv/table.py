"""The format of the vector unit's lookup table.

A function is a quadratic on each of up to 256 segments. The input's sign and binade choose a directory entry, whose
`split` says how many leading bits of its 23-bit float32 fraction choose among the entry's segments:

    segment = segments[entry.first + (fraction >> (23 - entry.split))]
    t       = (fraction << entry.split) % 2**23 >> 7
    v       = segment.c0 + ((segment.c1 + (segment.c2 * t >> 16)) * t >> 16)
    result  = v * 2 ** (entry.exponent + segment.exponent), negated if entry.negate

That is exact as a float32, and is rounded for a float16 result. An input below float16's range counts as zero, and one
above it as infinity.

A `v` of zero gives +0 before the negation. An INFINITE entry gives infinity before the negation, a NAN entry gives
NaN, and so does a NaN input. With the sign and scale in the directory, binades of one shape share their segments.

The hardware has two directories, so it holds two functions whose segments fit together. A directory's 64-bit word for
row `r` is loaded at `DIRECTORY_OFFSET + 8 * (2 * r + bank)`.

For int8 inputs the same 256 words hold two int32 values each: the low one is chosen by the value in the lane and the
high one by the operand, both taken as unsigned bytes. For int16 inputs the top 9 bits, unsigned, choose one of 512
pairs of int16: the results at the start and at the end of that stretch.
"""

from amaranth.hdl import signed
from amaranth.lib import data

from smv.codes import Code

SEGMENTS = 256
POSITION_BITS = 16  # of t
MAX_SPLIT = 8
LOWEST_BINADE = -24
# Directory entry 2 * row + sign: row 0 is zero, rows 1 to 40 are the binades 2**-24 to 2**15, row 41 is infinity.
DIRECTORY_ROWS = 42


class Kind(Code, shape=2):
    FINITE = 0
    INFINITE = 1
    NAN = 2


SEGMENT = data.StructLayout({"c0": signed(22), "c1": signed(20), "c2": signed(17), "exponent": 5})
ENTRY = data.StructLayout({"first": 8, "split": 4, "exponent": signed(7), "negate": 1, "kind": Kind})

# A table image: the segments as little-endian 64-bit words, then the directory as 32-bit words.
DIRECTORY_OFFSET = 8 * SEGMENTS
TABLE_BYTES = DIRECTORY_OFFSET + 4 * 2 * DIRECTORY_ROWS
DIRECTORIES = 2
TABLE_WORDS = SEGMENTS + DIRECTORIES * DIRECTORY_ROWS  # of 64 bits, in the hardware
