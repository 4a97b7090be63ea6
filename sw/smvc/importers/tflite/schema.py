"""The numbers of the TensorFlow Lite file format: operator codes, types and the fields of option tables."""

from typing import NamedTuple

import numpy as np

IDENTIFIER, VERSION = b"TFL3", 3

_OPERATORS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC
    LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH
    SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE
    TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK
    LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL
    FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL
    REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND
    HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
    HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
    ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU
    DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
    UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT
"""
_TYPES = """
    float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant uint32
    uint16 int4 bfloat16
"""
OPERATOR_NAMES = dict(enumerate(_OPERATORS.split()))
TYPE_NAMES = dict(enumerate(_TYPES.split()))
ACTIVATION_NAMES = dict(enumerate(("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")))
SAME, VALID = 0, 1

# Each option has one type and default, whichever table it is in. Those that are not listed are int32, by default 0.
OPTION_TYPES = {
    **dict.fromkeys(("padding", "activation", "weights_format", "bias_type"), np.int8),
    **dict.fromkeys(("alpha", "beta"), np.float32),
    **dict.fromkeys(("keep_dims", "align_corners", "half_pixel_centers", "offset", "adj_x", "adj_y"), np.bool_),
}
OPTION_DEFAULTS = {"dilation_w": 1, "dilation_h": 1}
VECTOR_OPTIONS = ("new_shape", "squeeze_dims", "quant_spec")


class OptionTable(NamedTuple):
    tag: int  # in the union of all option tables
    fields: str  # in order; "_" is retired, repeats what the tensors say, or is for types that are refused


_POOL = OptionTable(5, "padding stride_w stride_h filter_w filter_h activation")
_REDUCER = OptionTable(27, "keep_dims")
OPTION_TABLES = {
    "ADD": OptionTable(11, "activation _"),
    "AVERAGE_POOL_2D": _POOL,
    "BATCH_MATMUL": OptionTable(101, "adj_x adj_y _"),
    "CONCATENATION": OptionTable(10, "axis activation"),
    "CONV_2D": OptionTable(1, "padding stride_w stride_h activation dilation_w dilation_h bias_type"),
    "DEPTHWISE_CONV_2D": OptionTable(2, "padding stride_w stride_h _ activation dilation_w dilation_h"),
    "DEPTH_TO_SPACE": OptionTable(94, "block_size"),
    "FULLY_CONNECTED": OptionTable(8, "activation weights_format keep_dims _ bias_type quant_spec"),
    "LEAKY_RELU": OptionTable(75, "alpha"),
    "MAX_POOL_2D": _POOL,
    "MEAN": _REDUCER,
    "MUL": OptionTable(21, "activation"),
    "PACK": OptionTable(59, "_ axis"),
    "REDUCE_MAX": _REDUCER,
    "REDUCE_MIN": _REDUCER,
    "RESHAPE": OptionTable(17, "new_shape"),
    "RESIZE_BILINEAR": OptionTable(15, "_ _ align_corners half_pixel_centers"),
    "RESIZE_NEAREST_NEIGHBOR": OptionTable(74, "align_corners half_pixel_centers"),
    "SOFTMAX": OptionTable(9, "beta"),
    "SPACE_TO_DEPTH": OptionTable(19, "block_size"),
    "SQUEEZE": OptionTable(30, "squeeze_dims"),
    "STRIDED_SLICE": OptionTable(32, "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset"),
    "SUB": OptionTable(28, "activation _"),
    "SUM": _REDUCER,
    "TRANSPOSE_CONV": OptionTable(49, "padding stride_w stride_h activation bias_type"),
    "UNPACK": OptionTable(64, "_ axis"),
}
