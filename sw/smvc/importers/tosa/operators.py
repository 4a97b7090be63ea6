"""The operators that are supported: the types that each takes, and what lowers it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product

from smvc.importers.tosa import elementwise, layout, products, reductions
from smvc.importers.tosa.call import Call, TosaComposer
from smvc.importers.tosa.reader import decode
from smvc.importers.tosa.rescale import rescale
from smvc.importers.tosa.resize import resize
from smvc.ir import ops
from smvc.ir.graph import Tensor

Lower = Callable[[TosaComposer, Call], Tensor]


@dataclass(frozen=True)
class Support:
    """`operands` and `result` name types, where A, B and C stand for the first, second and third of a mode.

    Modes are separated by commas. An operand followed by "..." may repeat.
    """

    lower: Lower
    operands: str
    result: str
    modes: str

    def signatures(self, count: int) -> list[list[str]]:
        """The types of `count` operands and of the result, in each mode. Empty if that many operands will not do."""
        words = self.operands.split()
        if words[1:] == ["..."]:
            words = words[:1] * max(count, 1)
        letters = [dict(zip("ABC", mode.split(), strict=False)) for mode in self.modes.split(",")]
        return [[mode.get(word, word) for word in (*words, self.result)] for mode in letters if len(words) == count]


def _constant(c: TosaComposer, call: Call) -> Tensor:
    return c.literal(decode(call.operator.outputs[0]), call.dtype)


def _unary(op: ops.Op, modes: str) -> Support:
    return Support(partial(elementwise.unary, op), "A", "A", modes)


def _binary(op: ops.Op, modes: str, result: str = "A") -> Support:
    return Support(partial(elementwise.binary, op), "A A", result, modes)


def _reduce(kind: str, modes: str) -> Support:
    return Support(partial(reductions.reduce, kind), "A", "A", modes)


def _convolution(lower: Lower) -> Support:
    return Support(lower, "A B C A B", "C", "int8 int8 int32, int16 int8 int48, fp16 fp16 fp16, fp32 fp32 fp32")


_FLOATS = "fp16, fp32"
_INTEGERS = "int8, int16, int32"
_NARROW = f"int8, int16, {_FLOATS}"
_WORDS = f"int32, {_FLOATS}"
_NUMBERS = f"{_INTEGERS}, {_FLOATS}"
_ANY = f"bool, {_NUMBERS}"

_CASTS = ", ".join(
    " ".join(pair)
    for pair in permutations(_ANY.split(", "), 2)
    if {*pair} not in ({"bool", "fp16"}, {"bool", "fp32"}, {"int16", "fp32"}, {"int32", "fp32"})
)
_RESCALES = ", ".join(
    map(" ".join, product(f"{_INTEGERS}, int48".split(", "), _INTEGERS.split(", "), ("int16", "int32")))
)

SUPPORTED = {
    "ARGMAX": Support(reductions.argmax, "A", "int32", _NARROW),
    "AVG_POOL2D": Support(reductions.avg_pool2d, "A A A", "A", _NARROW),
    "CONV2D": _convolution(products.conv2d),
    "CONV3D": _convolution(products.conv3d),
    "DEPTHWISE_CONV2D": _convolution(products.depthwise_conv2d),
    "MATMUL": Support(products.matmul, "A A A A", "B", "int8 int32, int16 int48, fp16 fp16, fp16 fp32, fp32 fp32"),
    "MAX_POOL2D": Support(reductions.max_pool2d, "A", "A", _NARROW),
    "TRANSPOSE_CONV2D": _convolution(products.transpose_conv2d),
    "CLAMP": Support(elementwise.clamp, "A", "A", _NARROW),
    "SIGMOID": _unary(ops.Function("sigmoid"), _FLOATS),
    "TANH": _unary(ops.Function("tanh"), _FLOATS),
    "ADD": _binary(ops.Add(), _WORDS),
    "ARITHMETIC_RIGHT_SHIFT": Support(elementwise.arithmetic_right_shift, "A A", "A", _INTEGERS),
    "BITWISE_AND": _binary(ops.And(), _INTEGERS),
    "BITWISE_OR": _binary(ops.Or(), _INTEGERS),
    "BITWISE_XOR": _binary(ops.Xor(), _INTEGERS),
    "INTDIV": _binary(ops.Divide(), "int32"),
    "LOGICAL_AND": _binary(ops.And(), "bool"),
    "LOGICAL_LEFT_SHIFT": _binary(ops.ShiftLeft(), _INTEGERS),
    "LOGICAL_RIGHT_SHIFT": Support(elementwise.logical_right_shift, "A A", "A", _INTEGERS),
    "LOGICAL_OR": _binary(ops.Or(), "bool"),
    "LOGICAL_XOR": _binary(ops.Xor(), "bool"),
    "MAXIMUM": Support(partial(elementwise.extreme, ops.Maximum()), "A A", "A", _WORDS),
    "MINIMUM": Support(partial(elementwise.extreme, ops.Minimum()), "A A", "A", _WORDS),
    "MUL": Support(elementwise.mul, "A A int8", "B", "int8 int32, int16 int32, int32 int32, fp16 fp16, fp32 fp32"),
    "SUB": _binary(ops.Sub(), _WORDS),
    "TABLE": Support(elementwise.table, "A A", "B", "int8 int8, int16 int32"),
    "ABS": _unary(ops.Abs(), _WORDS),
    "BITWISE_NOT": Support(elementwise.invert, "A", "A", _INTEGERS),
    "CEIL": _unary(ops.Ceil(), _FLOATS),
    "CLZ": _unary(ops.LeadingZeros(), "int32"),
    "EXP": _unary(ops.Function("exp"), _FLOATS),
    "FLOOR": _unary(ops.Floor(), _FLOATS),
    "LOG": _unary(ops.Function("log"), _FLOATS),
    "LOGICAL_NOT": Support(elementwise.invert, "A", "A", "bool"),
    "NEGATE": Support(elementwise.negate, "A A A", "A", _NUMBERS),
    "RECIPROCAL": _unary(ops.Function("reciprocal"), _FLOATS),
    "RSQRT": _unary(ops.Function("rsqrt"), _FLOATS),
    "SELECT": Support(elementwise.select, "bool A A", "A", _ANY),
    "EQUAL": _binary(ops.Compare(equal=True), _WORDS, "bool"),
    "GREATER": _binary(ops.Compare(greater=True), _WORDS, "bool"),
    "GREATER_EQUAL": _binary(ops.Compare(equal=True, greater=True), _WORDS, "bool"),
    "REDUCE_ALL": _reduce("min", "bool"),
    "REDUCE_ANY": _reduce("max", "bool"),
    "REDUCE_MAX": _reduce("max", _NUMBERS),
    "REDUCE_MIN": _reduce("min", _NUMBERS),
    "REDUCE_PRODUCT": _reduce("product", _FLOATS),
    "REDUCE_SUM": _reduce("sum", _WORDS),
    "CONCAT": Support(layout.concat, "A ...", "A", _ANY),
    "PAD": Support(layout.pad, "A shape A", "A", _ANY),
    "RESHAPE": Support(layout.reshape, "A shape", "A", _ANY),
    "REVERSE": Support(layout.reverse, "A", "A", _ANY),
    "SLICE": Support(layout.slice_, "A shape shape", "A", _ANY),
    "TILE": Support(layout.tile, "A shape", "A", _ANY),
    "TRANSPOSE": Support(layout.transpose, "A", "A", _ANY),
    "GATHER": Support(layout.gather, "A int32", "A", _NUMBERS),
    "SCATTER": Support(layout.scatter, "A int32 A", "A", _NUMBERS),
    "RESIZE": Support(
        resize, "A shape shape shape", "B", "int8 int8, int8 int32, int16 int16, int16 int48, fp16 fp16, fp32 fp32"
    ),
    "CAST": Support(elementwise.cast, "A", "B", _CASTS),
    "RESCALE": Support(rescale, "A C int8 A B", "B", _RESCALES),
    "CONST": Support(_constant, "", "A", f"bool, {_INTEGERS}, int48, {_FLOATS}"),
    "IDENTITY": Support(elementwise.identity, "A", "A", f"bool, {_INTEGERS}, int48, {_FLOATS}"),
    "CONST_SHAPE": Support(_constant, "", "A", "shape"),
}
