"""The numbers and names in a TOSA flatbuffer. A name's place in a list is its number."""

import numpy as np

IDENTIFIER = b"TOSA"

TYPES = [
    "unknown",
    "bool",
    "int4",
    "int8",
    "int16",
    "int32",
    "int48",
    "fp32",
    "fp16",
    "bf16",
    "shape",
    "fp8e4m3",
    "fp8e5m2",
]
NAN_MODES = ["unknown", "PROPAGATE", "IGNORE"]
RESIZE_MODES = ["unknown", "NEAREST", "BILINEAR"]
ROUNDING_MODES = ["unknown", "SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"]

_OPERATOR_NAMES = """
    UNKNOWN ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D TRANSPOSE_CONV2D
    CLAMP ERF SIGMOID TANH
    ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT
    LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE
    ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SIN
    SELECT EQUAL GREATER GREATER_EQUAL
    REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM
    CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER SCATTER RESIZE CAST RESCALE CONST IDENTITY
    CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE VARIABLE_READ CONST_SHAPE
"""
OPERATORS = _OPERATOR_NAMES.split()

# The fields of each operator's attribute table, in order.
ATTRIBUTES = {
    name: fields.split()
    for names, fields in {
        "ARGMAX REDUCE_MAX REDUCE_MIN": "axis nan_mode",
        "AVG_POOL2D": "kernel stride pad acc_type",
        "CONV2D CONV3D DEPTHWISE_CONV2D": "pad stride dilation local_bound acc_type",
        "MAX_POOL2D": "kernel stride pad nan_mode",
        "TRANSPOSE_CONV2D": "out_pad stride local_bound acc_type",
        "CLAMP": "min_val max_val nan_mode",
        "ARITHMETIC_RIGHT_SHIFT": "round",
        "MAXIMUM MINIMUM": "nan_mode",
        "REDUCE_ALL REDUCE_ANY REDUCE_PRODUCT REDUCE_SUM CONCAT REVERSE": "axis",
        "TRANSPOSE": "perms",
        "RESIZE": "mode",
        "CAST": "input_unsigned",  # from TOSA 1.1, and read only to be refused
        "RESCALE": "scale32 rounding_mode per_channel input_unsigned output_unsigned",
    }.items()
    for name in names.split()
}
# Besides these, "axis" is an int32, and every other attribute is a bool.
ENUM_ATTRIBUTES = {"acc_type": TYPES, "nan_mode": NAN_MODES, "mode": RESIZE_MODES, "rounding_mode": ROUNDING_MODES}
INT32_LIST_ATTRIBUTES = ("kernel", "stride", "pad", "dilation", "out_pad", "perms")
BYTES_ATTRIBUTES = ("min_val", "max_val")

NUMPY_TYPES: dict[str, np.dtype] = {
    "bool": np.dtype(np.bool_),
    "int8": np.dtype(np.int8),
    "int16": np.dtype(np.int16),
    "int32": np.dtype(np.int32),
    "int48": np.dtype(np.int64),
    "fp16": np.dtype(np.float16),
    "fp32": np.dtype(np.float32),
    "shape": np.dtype(np.int64),
}
INT48_BYTES = 6
