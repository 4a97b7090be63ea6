"""Convolution, pooling, batch norm and matrix multiplication. Strides and window sizes are [rows, columns]."""

from collections.abc import Mapping, Sequence

from smaug.core import types_pb2
from smaug.core.node_pb2 import ActivationParams, ConvParams, Params, PoolParams
from smaug.core.types_pb2 import CN, NC, NCHW, NHWC, DataLayout, OpType, PaddingType, SamePadding, ValidPadding, X
from smaug.python.ops import activation_ops
from smaug.python.ops.array_ops import check_and_add_layout_transform
from smaug.python.ops.common import add_node
from smaug.python.tensor import Tensor

_PADDING_TYPES = {"same": SamePadding, "valid": ValidPadding}


def to_padding_type(padding: str) -> PaddingType:
    """The enum value for "same" or "valid"."""
    if padding not in _PADDING_TYPES:
        raise ValueError(f"unknown padding {padding!r}; use 'same' or 'valid'")
    return _PADDING_TYPES[padding]


def convolution(
    input_tensor: Tensor,
    filter_tensor: Tensor,
    stride: Sequence[int],
    padding: str,
    activation: str | None = None,
    activation_params: Mapping[str, float] | None = None,
    name: str = "conv",
) -> Tensor:
    """Cross-correlate images with the filters along axis 0 of `filter_tensor`. There is no bias.

    Along an axis with k taps, "same" padding adds k - 1 zeros whatever the stride, k // 2 of them in front.
    """
    fused = _fused(activation, activation_params)
    return _convolve(types_pb2.Convolution3d, input_tensor, filter_tensor, stride, padding, fused, name)


def depthwise_convolution(
    input_tensor: Tensor,
    filter_tensor: Tensor,
    stride: Sequence[int],
    padding: str,
    activation: str | None = None,
    activation_params: Mapping[str, float] | None = None,
    name: str = "depthwise",
) -> Tensor:
    """Cross-correlate each channel with its own channel of one filter, padded as in `convolution`."""
    result = _convolve(types_pb2.ConvolutionDepthwise, input_tensor, filter_tensor, stride, padding, None, name)
    if activation is None:
        return result
    # The original SMAUG would drop a fused activation here, so it becomes a node of its own.
    activate = activation_ops.get_activation_op(activation)
    return activate(result, **(activation_params or {}), name=f"{name}:{activation}")


def max_pool(input_tensor: Tensor, pool_size: Sequence[int], stride: Sequence[int], name: str = "max_pool") -> Tensor:
    """The maximum of each window, without padding."""
    return _pool(types_pb2.MaxPooling, input_tensor, pool_size, stride, name)


def avg_pool(input_tensor: Tensor, pool_size: Sequence[int], stride: Sequence[int], name: str = "avg_pool") -> Tensor:
    """The mean of each window, without padding."""
    return _pool(types_pb2.AveragePooling, input_tensor, pool_size, stride, name)


def batch_norm(
    input_tensor: Tensor,
    mean_tensor: Tensor,
    var_tensor: Tensor,
    gamma_tensor: Tensor,
    beta_tensor: Tensor,
    activation: str | None = None,
    activation_params: Mapping[str, float] | None = None,
    name: str = "batch_norm",
) -> Tensor:
    """(x - mean) * var * gamma + beta for each channel. `var_tensor` must already be 1 / sqrt(variance + epsilon)."""
    if len(input_tensor.shape.dims) == 2:
        channels = input_tensor.dims(1)
    else:
        (input_tensor,) = check_and_add_layout_transform(name, types_pb2.BatchNorm, [input_tensor])
        channels = _image_axes(input_tensor, name)["C"]
    statistics = [mean_tensor, var_tensor, gamma_tensor, beta_tensor]
    for tensor in statistics:
        if list(tensor.shape.dims) != [1, channels]:
            raise ValueError(f"{name}: {input_tensor} needs parameters of shape [1, {channels}], not {tensor}")
    params = Params(act_params=_fused(activation, activation_params))
    inputs = [input_tensor, *statistics]
    return add_node(name, types_pb2.BatchNorm, inputs, [input_tensor.shape.dims], X, params=params)[0]


def mat_mul(
    input_tensor: Tensor,
    weight_tensor: Tensor,
    activation: str | None = None,
    activation_params: Mapping[str, float] | None = None,
    name: str = "mat_mul",
) -> Tensor:
    """Multiply rows by a weight that is [out, in] if NC, or [in, out] if CN. An image is flattened first."""
    rows, weight = check_and_add_layout_transform(name, types_pb2.InnerProduct, [input_tensor, weight_tensor])
    outputs, inputs = weight_features(weight, name)
    if list(rows.shape.dims[1:]) != [inputs]:
        raise ValueError(f"{name}: the weight takes rows of {inputs} elements, not {rows}")
    params = Params(act_params=_fused(activation, activation_params))
    return add_node(name, types_pb2.InnerProduct, [rows, weight], [[rows.dims(0), outputs]], NC, params=params)[0]


def weight_features(weight: Tensor, name: str) -> tuple[int, int]:
    """The numbers of outputs and of inputs of a `mat_mul` weight."""
    axes = _named_axes(weight, (NC, CN), name)
    return axes["N"], axes["C"]


def _fused(activation: str | None, params: Mapping[str, float] | None) -> ActivationParams | None:
    return None if activation is None else activation_ops.to_proto(activation, params)


def _convolve(
    op: OpType,
    image: Tensor,
    filters: Tensor,
    stride: Sequence[int],
    padding: str,
    fused: ActivationParams | None,
    name: str,
) -> Tensor:
    params = Params(conv_params=ConvParams(padding=to_padding_type(padding), stride=stride), act_params=fused)
    image, filters = check_and_add_layout_transform(name, op, [image, filters])
    axes, taps = _image_axes(image, name), _image_axes(filters, name)
    if taps["C"] != axes["C"]:
        raise ValueError(f"{name}: {image} has {axes['C']} channels, but the filters have {taps['C']}")
    if op == types_pb2.Convolution3d:
        axes["C"] = taps["N"]
    elif taps["N"] != 1:
        raise ValueError(f"{name}: a depthwise filter has length 1 along axis 0, unlike {filters}")
    if params.conv_params.padding == SamePadding:
        axes["H"] += taps["H"] - 1
        axes["W"] += taps["W"] - 1
    dims = _slide(axes, [taps["H"], taps["W"]], stride, name)
    return add_node(name, op, [image, filters], [dims], X, params=params)[0]


def _pool(op: OpType, image: Tensor, pool_size: Sequence[int], stride: Sequence[int], name: str) -> Tensor:
    (image,) = check_and_add_layout_transform(name, op, [image])
    dims = _slide(_image_axes(image, name), pool_size, stride, name)
    params = Params(pool_params=PoolParams(stride=stride, pool_size=pool_size))
    return add_node(name, op, [image], [dims], X, params=params)[0]


def _slide(axes: dict[str, int], window: Sequence[int], stride: Sequence[int], name: str) -> list[int]:
    """The dims of an image with one pixel for each position of the window."""
    if len(window) != 2 or len(stride) != 2 or min(*window, *stride) < 1:
        raise ValueError(f"{name}: window {list(window)} and stride {list(stride)} must each be two positive numbers")
    if window[0] > axes["H"] or window[1] > axes["W"]:
        raise ValueError(f"{name}: a {window[0]}x{window[1]} window does not fit a {axes['H']}x{axes['W']} image")
    positions = {axis: (axes[axis] - size) // step + 1 for axis, size, step in zip("HW", window, stride, strict=True)}
    return list((axes | positions).values())


def _image_axes(image: Tensor, name: str) -> dict[str, int]:
    return _named_axes(image, (NHWC, NCHW), name)


def _named_axes(tensor: Tensor, layouts: Sequence[DataLayout], name: str) -> dict[str, int]:
    """The length of each axis under its letter in the layout's name, in stored order."""
    letters = DataLayout.Name(tensor.shape.layout)
    if tensor.shape.layout not in layouts or len(tensor.shape.dims) != len(letters):
        raise ValueError(f"{name}: needs an {' or '.join(map(DataLayout.Name, layouts))} tensor, not {tensor}")
    return dict(zip(letters, tensor.shape.dims, strict=True))
