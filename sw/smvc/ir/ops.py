"""The operators of the graph IR. The golden model defines what each one computes.

Images are NHWC. "Channels" means the last axis. Every operator rounds its result to its output tensor's type.
Float arithmetic outside `Product` is float32, in which values below the normal range count as zeros of their sign; it
takes float16 and float32 in any mix and gives either. Integer arithmetic is int32; it takes int8, int16 and int32 in
any mix, and the result wraps to whichever of them the output has.
"""

from dataclasses import dataclass, field

from smv.units import UnitSlot
from smvc.ir.accuracy import Accuracy

Pair = tuple[int, int]  # rows, columns
Padding = tuple[int, int, int, int]  # top, bottom, left, right


@dataclass(frozen=True)
class Op:
    pass


@dataclass(frozen=True)
class Product(Op):
    """An exact sum of products, with an optional bias [M] as the third input, rounded once.

    float16 operands take a float16 bias and give float16 or float32. int8 or int16 operands (both of one type) take an
    int32 bias and give int32: the low 32 bits of the sum, or with `upper`, the sum shifted down by 24 bits. Zero points
    are for int8.
    """

    input_zero: int = 0
    weight_zero: int = 0
    upper: bool = False


@dataclass(frozen=True)
class MatMul(Product):
    """x [N, K] times the transpose of weights [M, K]."""


@dataclass(frozen=True)
class Convolution(Product):
    """Taps that fall in the padding are left out of the sum."""

    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = (0, 0, 0, 0)


@dataclass(frozen=True)
class Conv(Convolution):
    """x [N, H, W, C] with weights [M, KH, KW, C]."""


@dataclass(frozen=True)
class Depthwise(Convolution):
    """x [N, H, W, C] with weights [KH, KW, C]."""


@dataclass(frozen=True)
class Window(Op):
    """One result for each window of each channel, padding left out. No window may be all padding."""

    window: Pair
    stride: Pair
    padding: Padding = (0, 0, 0, 0)


@dataclass(frozen=True)
class MaxPool(Window):
    """Any lane type, bool and int32 too. NaN wins, and -0 is less than +0."""


@dataclass(frozen=True)
class MinPool(Window):
    """As `MaxPool`; NaN wins here too."""


@dataclass(frozen=True)
class SumPool(Window):
    """As a `Depthwise` with weights of 1, but for int32 too."""

    input_zero: int = 0


@dataclass(frozen=True)
class Scale(Op):
    """Floats: x * scale + offset, with float32 constants [C], each step rounded to float32."""


@dataclass(frozen=True)
class Clamp(Op):
    """Limits are values of the tensor's type. NaN passes, and -0 is less than +0."""

    low: float
    high: float


@dataclass(frozen=True)
class LeakyRelu(Op):
    """Floats: x where its sign bit is clear, else x * float32(slope) as in `Scale`."""

    slope: float


@dataclass(frozen=True)
class Function(Op):
    """Floats: the named function of `smvc.functions`, as its table gives it (see `smv.table`)."""

    name: str
    parameters: tuple[float, ...] = ()


@dataclass(frozen=True)
class Tabulated(Op):
    """Floats: a user's function, as this table image gives it."""

    table: bytes = field(repr=False)
    accuracy: Accuracy


@dataclass(frozen=True)
class UnaryUnit(Op):
    """Floats: the model of a custom unit, whose inputs and result are rounded to float16."""

    slot: UnitSlot


@dataclass(frozen=True)
class Table(Op):
    """Looks x up in a constant, whose first entry is for the lowest value.

    int8 with 256 entries of any integer type gives that type. int16 with 513 int16 entries gives int32, interpolated as
    in TOSA's TABLE.
    """


@dataclass(frozen=True)
class Abs(Op):
    """Floats or integers."""


@dataclass(frozen=True)
class Floor(Op):
    """Floats, with results of the input's type."""


@dataclass(frozen=True)
class Ceil(Op):
    """Floats, with results of the input's type."""


@dataclass(frozen=True)
class LeadingZeros(Op):
    """int32."""


@dataclass(frozen=True)
class Cast(Op):
    """To the output's type: among floats, among integers, from bool to integers, and between integers and float16.

    float16 to an integer rounds to nearest even and saturates; NaN gives the largest value.
    """


@dataclass(frozen=True)
class Binary(Op):
    """Two inputs of one rank, both floats or both integers, whose axes of size 1 broadcast."""


@dataclass(frozen=True)
class Add(Binary):
    pass


@dataclass(frozen=True)
class Sub(Binary):
    pass


@dataclass(frozen=True)
class Mul(Binary):
    """An integer product is 64 bits wide until `shift` (0 to 63) divides it by a power of two, rounding halves up."""

    shift: int = 0


@dataclass(frozen=True)
class Divide(Binary):
    """Integers, rounding towards zero. A divisor of zero gives -1, or 1 for a negative dividend."""


@dataclass(frozen=True)
class Maximum(Binary):
    """NaN wins, and -0 is less than +0. The inputs and the result have one type."""


@dataclass(frozen=True)
class Minimum(Binary):
    """As `Maximum`."""


@dataclass(frozen=True)
class Compare(Binary):
    """Gives bool: whether the first input is less than, equal to or greater than the second, as the flags allow.

    Zeros are equal, and NaN is none of the three.
    """

    less: bool = False
    equal: bool = False
    greater: bool = False


@dataclass(frozen=True)
class And(Binary):
    """Bit by bit, on integers or on two bools."""


@dataclass(frozen=True)
class Or(Binary):
    """As `And`."""


@dataclass(frozen=True)
class Xor(Binary):
    """As `And`."""


@dataclass(frozen=True)
class ShiftLeft(Binary):
    """Integers, by the low five bits of the second input."""


@dataclass(frozen=True)
class ShiftRight(Binary):
    """As `ShiftLeft`. `logical` brings zeros in at bit 31; `round` adds the last bit that was shifted out."""

    logical: bool = False
    round: bool = False


@dataclass(frozen=True)
class Keep(Binary):
    """The first input, a float or integer, where the second, a bool, equals `when`; elsewhere 0, or -0 for floats.

    The sum of two of these is a selection.
    """

    when: bool = True


@dataclass(frozen=True)
class BinaryUnit(Binary):
    """As `UnaryUnit`, on two inputs of one type."""

    slot: UnitSlot


@dataclass(frozen=True)
class Rescale(Op):
    """Integers, as TOSA's RESCALE, with int32 constants multiplier (not negative) and shift (2 to 62), [1] or [C].

    The scaled value plus `output_zero` is taken as a wrapped int32, then saturated to the output type. Zero points are
    for int8.
    """

    input_zero: int = 0
    output_zero: int = 0
    double_round: bool = False


@dataclass(frozen=True)
class WideRescale(Rescale):
    """Of a 48-bit value, by multipliers under 2**15, rounding once.

    The first input has its low 32 bits, and a fourth, an int32 of the same shape, has the others as its low 16.
    """


@dataclass(frozen=True)
class Composite(Op):
    """Stands for the operators into which `smvc.lowering` expands it. Those define its float16 result."""


@dataclass(frozen=True)
class AvgPool(Composite):
    """Floats: each window's exact sum, rounded to float32, times float32(1 / n), for its n taps outside the padding."""

    window: Pair
    stride: Pair
    padding: Padding = (0, 0, 0, 0)


@dataclass(frozen=True)
class BatchNorm(Composite):
    """Floats: (x - mean) * (v * gamma) + beta, in float32. The four other inputs hold one value for each channel."""


@dataclass(frozen=True)
class Softmax(Composite):
    """Floats, along the channels."""


@dataclass(frozen=True)
class Reduce(Composite):
    """The "max", "min" or "sum" along an axis, which stays with size 1. Types are those of the pools."""

    kind: str
    axis: int


@dataclass(frozen=True)
class Layout(Op):
    """Moves elements of any type and changes none."""


@dataclass(frozen=True)
class Reshape(Layout):
    """The same bytes in row-major order, in the output's shape and type."""


@dataclass(frozen=True)
class Transpose(Layout):
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Concat(Layout):
    axis: int


@dataclass(frozen=True)
class Slice(Layout):
    """A box of the output's shape that begins at `start`. A `step` may be negative; by default all are 1."""

    start: tuple[int, ...]
    step: tuple[int, ...] = ()


@dataclass(frozen=True)
class Pad(Layout):
    """`value` around x, which begins at `start` in the output."""

    start: tuple[int, ...]
    value: float = 0


@dataclass(frozen=True)
class Tile(Layout):
    """As `numpy.tile`, up to the output's shape."""


@dataclass(frozen=True)
class Gather(Layout):
    """Rows of x [N, K, C], by int32 indices [N, W] that are clamped to its K rows. Gives [N, W, C]."""


@dataclass(frozen=True)
class Scatter(Layout):
    """x [N, K, C] with the rows at int32 indices [N, W], clamped, replaced in order by those of a third input."""


@dataclass(frozen=True)
class Switch(Op):
    """x, if the second input, a bool with one element, equals `when`; otherwise dead.

    Every operator but `Merge` is dead, and does not run, if one of its inputs is. A graph's output must never be dead.
    """

    when: bool


@dataclass(frozen=True)
class Merge(Op):
    """The first input that is not dead. All have one shape and type."""
