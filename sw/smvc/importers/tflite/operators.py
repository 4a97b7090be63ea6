"""Every operator that can be imported, and its lowering."""

from collections.abc import Callable

from smvc.importers.tflite import activations, binary, layout, products, resize, windows
from smvc.importers.tflite.call import LIMITS, Call
from smvc.ir.graph import Tensor

OPERATORS: dict[str, Callable[[Call], Tensor | list[Tensor]]] = {
    "CONV_2D": products.conv,
    "DEPTHWISE_CONV_2D": products.depthwise,
    "FULLY_CONNECTED": products.fully_connected,
    "TRANSPOSE_CONV": products.transpose_conv,
    "BATCH_MATMUL": products.batch_mat_mul,
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), windows.pool),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), windows.reduce),
    "ARG_MAX": windows.arg_max,
    **dict.fromkeys(("ADD", "SUB"), binary.add),
    "MUL": binary.multiply,
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), binary.extreme),
    "PRELU": binary.prelu,
    **dict.fromkeys(activations.FUNCTIONS, activations.function),
    **dict.fromkeys(LIMITS, activations.relu),
    "LEAKY_RELU": activations.leaky_relu,
    "HARD_SWISH": activations.hard_swish,
    "SOFTMAX": activations.softmax,
    "QUANTIZE": activations.quantize,
    "DEQUANTIZE": activations.dequantize,
    "RESIZE_NEAREST_NEIGHBOR": resize.nearest,
    "RESIZE_BILINEAR": resize.bilinear,
    "SHAPE": layout.shape_of,
    "RESHAPE": layout.reshape,
    "SQUEEZE": layout.squeeze,
    "EXPAND_DIMS": layout.expand_dims,
    "TRANSPOSE": layout.transpose,
    "CONCATENATION": layout.concatenate,
    "PACK": layout.pack,
    "SPLIT": layout.split,
    "SPLIT_V": layout.split_unevenly,
    "UNPACK": layout.unpack,
    "SLICE": layout.slice_,
    "STRIDED_SLICE": layout.strided_slice,
    **dict.fromkeys(("PAD", "PADV2"), layout.pad),
    "TILE": layout.tile,
    **dict.fromkeys(("SPACE_TO_DEPTH", "DEPTH_TO_SPACE"), layout.regroup_blocks),
}
