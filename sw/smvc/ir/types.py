"""The element types of tensors."""

import numpy as np

Shape = tuple[int, ...]

FLOAT16, FLOAT32, BOOL = map(np.dtype, ("float16", "float32", "bool"))
INT8, INT16, INT32, INT64 = map(np.dtype, ("int8", "int16", "int32", "int64"))
FLOATS = (FLOAT16, FLOAT32)
INTEGERS = (INT8, INT16, INT32)
NUMBERS = (*FLOATS, *INTEGERS)
LANE_TYPES = (*FLOATS, INT8, INT16)  # the operands of products
TYPES = (*NUMBERS, INT64, BOOL)
