"""`smaug.tensor`: operators that move elements without changing them. An axis may be negative, as in numpy."""

import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from smaug.core import types_pb2
from smaug.core.node_pb2 import ConcatParams, PaddingParams, Params, SplitParams
from smaug.core.types_pb2 import CN, NC, NCHW, NCT, NHWC, NTC, DataLayout, N, OpType, UnknownLayout, X
from smaug.python.backends import BACKENDS
from smaug.python.ops.common import add_node, existing_results
from smaug.python.scope import current_graph
from smaug.python.tensor import Tensor

_TRANSPOSES = [{NCHW, NHWC}, {NTC, NCT}, {NC, CN}]


def reorder(input_tensor: Tensor, target_layout: DataLayout, name: str = "reorder") -> Tensor:
    """Transpose between NCHW and NHWC, NTC and NCT, or NC and CN; or flatten an image to NC in its stored order."""
    layout, dims = input_tensor.shape.layout, input_tensor.shape.dims
    axes, target_axes = DataLayout.Name(layout), DataLayout.Name(target_layout)
    if layout in (NCHW, NHWC) and target_layout == NC:
        target_dims = [dims[0], math.prod(dims[1:])]
    elif {layout, target_layout} in _TRANSPOSES and len(dims) == len(axes):
        target_dims = [dims[axes.index(axis)] for axis in target_axes]
    else:
        raise ValueError(f"{name}: cannot reorder {input_tensor} to {target_axes}")
    return add_node(name, types_pb2.Reorder, [input_tensor], [target_dims], target_layout)[0]


def flatten(input_tensor: Tensor, name: str = "flatten") -> Tensor:
    """Turn a batch of images into a batch of rows."""
    if len(input_tensor.shape.dims) != 4:
        raise ValueError(f"{name}: needs a 4-D tensor, not {input_tensor}")
    return reorder(input_tensor, NC, name)


def concat(input_tensors: Sequence[Tensor], axis: int = 0, name: str = "concat") -> Tensor:
    """Join tensors along an axis."""
    if not input_tensors:
        raise ValueError(f"{name}: needs at least one tensor")
    first = input_tensors[0]
    axis = _axis_of(first, axis, name)
    for tensor in input_tensors:
        same_rank = len(tensor.shape.dims) == len(first.shape.dims)
        if not same_rank or _resized(tensor, axis, 0) != _resized(first, axis, 0):
            raise ValueError(f"{name}: {first} and {tensor} may differ only along axis {axis}")
    dims = _resized(first, axis, sum(tensor.dims(axis) for tensor in input_tensors))
    params = Params(concat_params=ConcatParams(concat_axis=axis))
    return add_node(name, types_pb2.Concat, input_tensors, [dims], X, params=params)[0]


def split(
    input_tensor: Tensor, num_or_size_splits: int | Sequence[int], axis: int = 0, name: str = "split"
) -> list[Tensor]:
    """Cut a tensor along an axis, into a number of equal pieces or into pieces of the given sizes."""
    axis = _axis_of(input_tensor, axis, name)
    length = input_tensor.dims(axis)
    if isinstance(num_or_size_splits, int | np.integer):
        sizes = [length // num_or_size_splits for _ in range(num_or_size_splits)]
    else:
        sizes = list(num_or_size_splits)
    if sum(sizes) != length or min(sizes) < 1:
        raise ValueError(f"{name}: axis {axis} of {input_tensor} does not split into {num_or_size_splits}")
    if sizes == [1]:
        warnings.warn(f"{name}: axis {axis} of {input_tensor} has one element, so no node is added", stacklevel=2)
        return [input_tensor]
    dims = [_resized(input_tensor, axis, size) for size in sizes]
    params = Params(split_params=SplitParams(split_axis=axis))
    return add_node(name, types_pb2.Split, [input_tensor], dims, X, params=params)


def slices(input_tensor: Tensor, axis: int, name: str = "split") -> list[Tensor]:
    """Split an axis of any length, 1 included, into pieces of length 1."""
    length = input_tensor.dims(_axis_of(input_tensor, axis, name))
    return [input_tensor] if length == 1 else split(input_tensor, length, axis, name)


def reshape(input_tensor: Tensor, shape: Sequence[int], layout: DataLayout, name: str = "reshape") -> Tensor:
    """The same elements in the same row-major order, with a new shape and layout."""
    if min(shape, default=0) < 1 or math.prod(shape) != math.prod(input_tensor.shape.dims):
        raise ValueError(f"{name}: cannot reshape {input_tensor} to {list(shape)}")
    return add_node(name, types_pb2.Reshape, [input_tensor], [shape], layout)[0]


def expand_dims(input_tensor: Tensor, axis: int = 0, name: str = "expand_dims") -> Tensor:
    """Insert an axis of length 1, which is `axis` of the result."""
    dims = list(input_tensor.shape.dims)
    axis = normalize_axis_index(axis, len(dims) + 1, name)
    dims.insert(axis, 1)
    channels_first = axis == 2 if len(dims) == 3 else input_tensor.shape.layout == NCT
    return reshape(input_tensor, dims, _layout_of_rank(len(dims), channels_first), name)


def squeeze(input_tensor: Tensor, axis: int, name: str = "squeeze") -> Tensor:
    """Remove an axis of length 1."""
    dims = list(input_tensor.shape.dims)
    if dims.pop(_axis_of(input_tensor, axis, name)) != 1:
        raise ValueError(f"{name}: axis {axis} of {input_tensor} does not have length 1")
    return reshape(input_tensor, dims, _layout_of_rank(len(dims), input_tensor.shape.layout == NCHW), name)


def repeat(input_tensor: Tensor, multiples: Sequence[int], name: str = "repeat") -> Tensor:
    """Tile a tensor, as `np.tile` does."""
    if len(multiples) != len(input_tensor.shape.dims) or min(multiples) < 1:
        raise ValueError(f"{name}: needs a positive multiple for each axis of {input_tensor}, not {list(multiples)}")
    dims = [length * multiple for length, multiple in zip(input_tensor.shape.dims, multiples, strict=True)]
    return add_node(name, types_pb2.Repeat, [input_tensor], [dims], X)[0]


def stack(input_tensor: Tensor, multiple: int, axis: int, name: str = "stack") -> Tensor:
    """Stack `multiple` copies of one tensor along a new axis."""
    expanded = expand_dims(input_tensor, axis, f"{name}:expand_dims")
    multiples = [1] * len(expanded.shape.dims)
    multiples[axis] = multiple
    return repeat(expanded, multiples, f"{name}:repeat")


def unstack(input_tensor: Tensor, axis: int, name: str = "unstack") -> list[Tensor]:
    """One tensor for each index along an axis, without that axis."""
    return [squeeze(piece, axis, f"{name}:squeeze") for piece in slices(input_tensor, axis, f"{name}:split")]


def padding(input_tensor: Tensor, padding_size: Sequence[int], name: str = "padding") -> Tensor:
    """Add zeros. `padding_size` is [before axis 0, after axis 0, before axis 1, ...]."""
    if len(padding_size) != 2 * len(input_tensor.shape.dims) or min(padding_size) < 0:
        raise ValueError(f"{name}: needs two sizes >= 0 for each axis of {input_tensor}, not {list(padding_size)}")
    dims = [sum(parts) for parts in zip(padding_size[::2], input_tensor.shape.dims, padding_size[1::2], strict=True)]
    params = Params(padding_params=PaddingParams(padding_size=padding_size))
    return add_node(name, types_pb2.Padding, [input_tensor], [dims], X, params=params)[0]


def broadcast_inputs(tensor_a: Tensor, tensor_b: Tensor, name: str = "broadcast_inputs") -> tuple[Tensor, Tensor]:
    """Repeat the axes of length 1 in two tensors of one rank until their shapes agree."""
    pairs = list(zip_longest(tensor_a.shape.dims, tensor_b.shape.dims))
    if any(None in pair or (pair[0] != pair[1] and 1 not in pair) for pair in pairs):
        raise ValueError(f"{name}: cannot broadcast {tensor_a} with {tensor_b}")

    def grow(tensor: Tensor, suffix: str) -> Tensor:
        multiples = [max(pair) // length for pair, length in zip(pairs, tensor.shape.dims, strict=True)]
        return repeat(tensor, multiples, f"{name}:{suffix}") if max(multiples) > 1 else tensor

    return grow(tensor_a, "repeat_a"), grow(tensor_b, "repeat_b")


def check_and_add_layout_transform(name: str, op: OpType, input_tensors: Iterable[Tensor]) -> list[Tensor]:
    """The inputs, each in the layout that the backend wants for `op`. New nodes are called `reorder`, not `name`."""
    graph, inputs = current_graph(), list(input_tensors)
    if graph.layout_trans_enabled:
        for index, layout in enumerate(BACKENDS[graph.backend].input_layouts(op)[: len(inputs)]):
            inputs[index] = _in_layout(inputs[index], layout)
    return inputs


def _in_layout(tensor: Tensor, layout: DataLayout) -> Tensor:
    for candidate in tensor, *existing_results(types_pb2.Reorder, tensor):
        if candidate.shape.layout == layout:
            return candidate
    return reorder(tensor, layout)


def _axis_of(tensor: Tensor, axis: int, name: str) -> int:
    return normalize_axis_index(axis, len(tensor.shape.dims), name)


def _resized(tensor: Tensor, axis: int, length: int) -> list[int]:
    dims = list(tensor.shape.dims)
    dims[axis] = length
    return dims


def _layout_of_rank(rank: int, channels_first: bool) -> DataLayout:
    layouts = (N, NC, NCT, NCHW) if channels_first else (N, NC, NTC, NHWC)
    return dict(enumerate(layouts, start=1)).get(rank, UnknownLayout)
