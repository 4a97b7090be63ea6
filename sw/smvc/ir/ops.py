"""The operators of the graph IR. The golden model defines what each one computes.

Images are NHWC. "Channels" means the last axis. Every operator rounds its result to its output tensor's type.
"""

from dataclasses import dataclass

Pair = tuple[int, int]  # rows, columns
Padding = tuple[int, int, int, int]  # top, bottom, left, right


@dataclass(frozen=True)
class Op:
    pass


@dataclass(frozen=True)
class Product(Op):
    """An exact sum of products with an optional constant bias [M] as the third input, rounded once.

    float16 operands take a float16 bias and give float16 or float32. int8 or int16 operands (both of one type) take an
    int32 bias and give int32, which wraps. Zero points are for int8.
    """

    input_zero: int = 0
    weight_zero: int = 0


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
class MaxPool(Op):
    """The largest value of each window, padding left out. NaN wins, and -0 is less than +0."""

    window: Pair
    stride: Pair
    padding: Padding = (0, 0, 0, 0)


@dataclass(frozen=True)
class AvgPool(Op):
    """Floats: each window's exact sum, rounded to float32, times float32(1 / area)."""

    window: Pair
    stride: Pair


@dataclass(frozen=True)
class Scale(Op):
    """Floats: x * scale + offset, with float32 constants [C], each step rounded to float32.

    Constants and intermediates below float32's normal range count as zeros of their sign.
    """


@dataclass(frozen=True)
class Clamp(Op):
    """Limits are values of the tensor's type (float, int8 or int16). NaN passes, and -0 is less than +0."""

    low: float
    high: float


@dataclass(frozen=True)
class LeakyRelu(Op):
    """Floats: x where its sign bit is clear, else x * float32(slope) as in `Scale`."""

    slope: float


@dataclass(frozen=True)
class Function(Op):
    """Floats: the named function of `smvc.functions`, which in float16 is whatever its table gives."""

    name: str
    parameters: tuple[float, ...] = ()


@dataclass(frozen=True)
class Add(Op):
    """Two tensors of one shape and type: floats, or int32, which wraps."""


@dataclass(frozen=True)
class Mul(Op):
    """Two tensors of one shape and type: floats, or int32, which wraps."""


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
class Layout(Op):
    """Moves elements of any type and changes none."""


@dataclass(frozen=True)
class Reshape(Layout):
    """The same elements in row-major order, in the output's shape."""


@dataclass(frozen=True)
class Transpose(Layout):
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Concat(Layout):
    axis: int


@dataclass(frozen=True)
class Slice(Layout):
    """A box of the output's shape that begins at `start`."""

    start: tuple[int, ...]


@dataclass(frozen=True)
class Pad(Layout):
    """Zeros around x, which begins at `start` in the output."""

    start: tuple[int, ...]


@dataclass(frozen=True)
class Tile(Layout):
    """As `numpy.tile`, up to the output's shape."""
