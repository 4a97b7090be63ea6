"""Elementwise operators, and those that only move elements."""

from itertools import permutations

import numpy as np

from tosa import reference
from tosa.case import INT48, Case, one, single, special, values
from tosa.reference import saturate, widen
from tosa.writer import Input, Model, Sizes

INTEGERS = ("int8", "int16", "int32")


def unary():
    halves, words = special(5, 13), np.maximum(values(np.int32, 3, 11), 1 - 2**31) >> np.arange(33).reshape(3, 11) % 32
    words = words.astype(np.int32)
    for kind, function in {"ABS": np.abs, "CEIL": np.ceil, "FLOOR": np.floor}.items():
        yield f"{kind.lower()}_float16", single(kind, [Input(halves)], function(halves))
    functions = {
        "EXP": np.exp,
        "LOG": np.log,
        "RECIPROCAL": lambda x: 1 / x,
        "RSQRT": lambda x: 1 / np.sqrt(x),
        "SIGMOID": lambda x: 1 / (1 + np.exp(-x)),
        "TANH": np.tanh,
    }
    for kind, function in functions.items():
        yield kind.lower(), single(kind, [Input(halves)], function(widen(halves)).astype(np.float16), steps=1)
    yield "abs_int32", single("ABS", [Input(words)], np.abs(words))
    yield "clz", single("CLZ", [Input(words)], (32 - np.frexp(words.view(np.uint32))[1]).astype(np.int32))
    for dtype in (*INTEGERS, "bool"):
        x = values(dtype, 3, 11)
        yield f"not_{dtype}", single("LOGICAL_NOT" if dtype == "bool" else "BITWISE_NOT", [Input(x)], ~x)
    for x, zeros in (values(np.int8, 41), (20, -7)), (values(np.int16, 41), (0, 0)), (words, (0, 0)), (halves, (0, 0)):
        expected = -x if x is halves else saturate(sum(zeros) - widen(x), x.dtype)
        yield f"negate_{x.dtype}", single("NEGATE", [Input(x), *(one(zero, x.dtype) for zero in zeros)], expected)


def clamps_and_tables():
    for name, x in {"int8": values(np.int8, 37), "int16": values(np.int16, 37), "propagate_nan": special(37)}.items():
        limits = {"min_val": one(-3, x.dtype).tobytes(), "max_val": one(90, x.dtype).tobytes().ljust(8, b"\0")}
        yield f"clamp_{name}", single("CLAMP", [Input(x)], np.clip(x, -3, 90), nan_mode="PROPAGATE", **limits)
    yield "clamp_ignore_nan", single("CLAMP", [Input(x)], np.fmin(np.fmax(x, -3), 90), nan_mode="IGNORE", **limits)

    x, table = values(np.int8, 3, 21), values(np.int8, 256)
    yield "table_int8", single("TABLE", [Input(x), table], table[widen(x) + 128])
    x, table = values(np.int16, 3, 21), values(np.int16, 513) // 2
    line = np.interp(x, np.arange(-32768, 32769, 128), table) * 128
    yield "table_int16", single("TABLE", [Input(x), table], line.astype(np.int32))


def casts():
    for source, result in permutations(("bool", *INTEGERS, "float16"), 2):
        if {source, result} != {"bool", "float16"}:
            x = values(source, 45) * 20 if source == "float16" else values(source, 45) * values(bool, 45, seed=1)
            expected = saturate(np.rint(widen(x)), result) if source == "float16" else x.astype(result)
            yield f"cast_{source}_to_{result}", single("CAST", [Input(x)], expected)
    for x in special(19), values(np.int8, 19):
        yield f"cast_{x.dtype}_to_float32", single("CAST", [Input(x)], x.astype(np.float32))


def binary():
    def case(kind, function, a, b, *more, dtype=None, **attributes):
        expected = function(widen(a), widen(b)).astype(dtype or a.dtype)
        return single(kind, [Input(a), Input(b), *more], expected, **attributes)

    def pair(dtype):
        return values(dtype, 3, 1, 11), values(dtype, 1, 4, 11, seed=1)

    halves, words = (special(3, 1, 11), special(3, 4, 1)), [it >> 1 for it in pair(np.int32)]
    words[1][0, 0] = words[0][0, 0]
    for operands in halves, words:
        dtype = operands[0].dtype
        for kind, function in {"ADD": np.add, "SUB": np.subtract}.items():
            yield f"{kind.lower()}_{dtype}", case(kind, function, *operands)
        for kind, function in {"MAXIMUM": np.maximum, "MINIMUM": np.minimum}.items():
            yield f"{kind.lower()}_{dtype}", case(kind, function, *operands, nan_mode="PROPAGATE")
        for kind, function in {"EQUAL": np.equal, "GREATER": np.greater, "GREATER_EQUAL": np.greater_equal}.items():
            yield f"{kind.lower()}_{dtype}", case(kind, function, *operands, dtype=bool)
    for kind, function in {"MAXIMUM": np.fmax, "MINIMUM": np.fmin}.items():
        yield f"{kind.lower()}_ignore_nan", case(kind, function, *halves, nan_mode="IGNORE")
    yield "intdiv", case("INTDIV", lambda a, b: np.trunc(a / b), words[0], words[1] >> 15 | 1)
    yield "mul_float16", case("MUL", np.multiply, *halves, one(0, np.int8))
    yield "mul_shift", case("MUL", lambda a, b: reference.scale(a, b, 31), *words, one(31, np.int8))

    for dtype in (*INTEGERS, "bool"):
        for name, function in {"AND": np.bitwise_and, "OR": np.bitwise_or, "XOR": np.bitwise_xor}.items():
            kind = f"LOGICAL_{name}" if dtype == "bool" else f"BITWISE_{name}"
            yield f"{name.lower()}_{dtype}", case(kind, function, *pair(dtype))
    for dtype in INTEGERS:
        (a, b), bits = pair(dtype), np.iinfo(dtype).bits
        shifted = a, b % bits
        yield f"mul_{dtype}", case("MUL", np.multiply, a, b, one(0, np.int8), dtype=np.int32)
        yield f"shift_left_{dtype}", case("LOGICAL_LEFT_SHIFT", np.left_shift, *shifted)
        yield f"shift_right_{dtype}", case("LOGICAL_RIGHT_SHIFT", lambda a, b, n=bits: a % 2**n >> b, *shifted)
        yield f"shift_signed_{dtype}", case("ARITHMETIC_RIGHT_SHIFT", np.right_shift, *shifted, round=False)
        rounded = case("ARITHMETIC_RIGHT_SHIFT", lambda a, b: np.floor(a / 2**b + 0.5), *shifted, round=True)
        yield f"shift_rounded_{dtype}", rounded
    for a, b in (*map(pair, (*INTEGERS, bool)), halves):
        condition = values(bool, 1, 4, 11, seed=2)
        yield f"select_{a.dtype}", single("SELECT", [*map(Input, (condition, a, b))], np.where(condition, a, b))


def rescale(source, result, zeros, shift, multiplier_type=np.int32, rounding_mode="SINGLE_ROUND"):
    """Either type may be unsigned."""
    signed = [np.dtype(it.removeprefix("u")) for it in (source, result)]
    x, shift = values(signed[0], 2, 9, 3), np.array(shift, np.int8)
    multiplier = (np.iinfo(multiplier_type).max - 4321 * np.arange(len(shift))).astype(multiplier_type)
    doubly = rounding_mode == "DOUBLE_ROUND"
    scaled = reference.scale(widen(x.view(source)) - zeros[0], widen(multiplier), widen(shift), doubly)
    return single(
        "RESCALE",
        [Input(x), multiplier, shift, *map(one, zeros, signed)],
        saturate(scaled + zeros[1], result).view(signed[1]),
        scale32=multiplier_type == np.int32,
        rounding_mode=rounding_mode,
        per_channel=len(shift) > 1,
        input_unsigned=source[0] == "u",
        output_unsigned=result[0] == "u",
    )


def rescales():
    yield "rescale_single", rescale("int32", "int8", (0, -4), [54, 55, 56])
    yield "rescale_double", rescale("int16", "int16", (0, 0), [32], rounding_mode="DOUBLE_ROUND")
    yield "rescale_scale16", rescale("int8", "int32", (17, 0), [5], np.int16)
    yield "rescale_int48", rescale("int64", "int32", (0, 0), [31, 40, 62], np.int16)
    yield "rescale_from_uint8", rescale("uint8", "int8", (200, 3), [31])
    yield "rescale_to_uint8", rescale("int8", "uint8", (-3, 140), [30, 31, 32])
    for zero in 0, 32768:
        yield f"rescale_from_uint16_zero_{zero}", rescale("uint16", "int16", (zero, 0), [31])
        yield f"rescale_to_uint16_zero_{zero}", rescale("int16", "uint16", (0, zero), [29, 30, 31])


def layouts():
    for dtype in "bool", "int16", "int32", "float16":
        x, other, fill = values(dtype, 3, 4, 5), values(dtype, 3, 2, 5), one(-3, dtype)
        padded = np.pad(x, [(1, 0), (0, 2), (3, 1)], constant_values=fill[0])
        yield f"concat_{dtype}", single("CONCAT", [Input(x), other, Input(x)], np.hstack([x, other, x]), axis=1)
        yield f"pad_{dtype}", single("PAD", [Input(x), Sizes((1, 0, 0, 2, 3, 1)), fill], padded)
        yield f"reverse_{dtype}", single("REVERSE", [Input(x)], x[:, :, ::-1], axis=2)
        yield f"transpose_{dtype}", single("TRANSPOSE", [Input(x)], x.transpose(2, 0, 1), perms=(2, 0, 1))
    x = values(np.int8, 2, 7, 5)
    yield "reshape", single("RESHAPE", [Input(x), Sizes((10, 7))], x.reshape(10, 7))
    yield "slice", single("SLICE", [Input(x), Sizes((1, 2, 0)), Sizes((1, 4, 3))], x[1:, 2:6, :3])
    yield "tile", single("TILE", [Input(x), Sizes((2, 1, 3))], np.tile(x, (2, 1, 3)))
    indices, images, rows = np.array([[6, 0, 3], [1, 2, 5]], np.int32), np.arange(2)[:, None], values(np.int8, 2, 3, 5)
    yield "gather", single("GATHER", [Input(x), Input(indices)], x[images, indices])
    scattered = x.copy()
    scattered[images, indices] = rows
    yield "scatter", single("SCATTER", [*map(Input, (x, indices, rows))], scattered)


def edges():
    wide, model = values(INT48, 2, 3), Model()
    yield "identity_int48", single("IDENTITY", [Input(wide)], wide)
    model.outputs = [model.operand(wide)]
    yield "const_int48", Case(model, wide)
    words = values(np.int32, 9) >> 1
    yield "constant_operands", single("SUB", [words, words[::-1]], words - words[::-1])
    yield "scalar_input", single("RESHAPE", [Input(np.array(-5, np.int16)), Sizes((1, 1))], np.array([[-5]], np.int16))


def all_cases():
    for family in unary, clamps_and_tables, casts, binary, rescales, layouts, edges:
        yield from family()
