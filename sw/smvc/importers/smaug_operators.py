"""Each SMAUG operator in terms of the IR's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf, prod

import numpy as np

from smaug.core import types_pb2 as types
from smaug.core.node_pb2 import NodeProto
from smaug.core.tensor_pb2 import TensorProto
from smvc.custom.operators import CustomOperators
from smvc.errors import InputError
from smvc.importers.emitter import TO_NCHW, TO_NHWC, Emitter
from smvc.importers.precision import narrow, rounded_clamp
from smvc.ir import ops
from smvc.ir.graph import Tensor
from smvc.ir.infer import infer
from smvc.ir.text import format_type

ACTIVATIONS = {types.ReLU, types.LReLU, types.ELU, types.SELU, types.Tanh, types.HardTanh, types.Sigmoid, types.Softmax}
BINARY = {
    types.EltwiseAdd: ops.Add(),
    types.EltwiseMul: ops.Mul(),
    types.Less: ops.Compare(less=True),
    types.LessEqual: ops.Compare(less=True, equal=True),
    types.Greater: ops.Compare(greater=True),
    types.GreaterEqual: ops.Compare(greater=True, equal=True),
}
FUSE_ACTIVATIONS = {types.Convolution3d, types.ConvolutionDepthwise, types.InnerProduct, types.BatchNorm}
AXIS_NAMES = {
    types.NCHW: "NCHW",
    types.NHWC: "NHWC",
    types.NC: "NC",
    types.CN: "CN",
    types.NCT: "NCT",
    types.NTC: "NTC",
}


@dataclass(frozen=True)
class Lowering:
    """One node on its way into the IR. Its main operator gets its name, and the others a suffix as well."""

    emitter: Emitter
    node: NodeProto
    inputs: Sequence[Tensor]
    layouts: Sequence[types.DataLayout]
    custom: CustomOperators

    def refuse(self, complaint: str) -> InputError:
        return InputError(f"{self.node.name}: {complaint}")

    def name(self, suffix: str) -> str:
        return self.emitter.unique_name(f"{self.node.name}:{suffix}") if suffix else self.node.name

    def emit(self, op: ops.Op, *inputs: Tensor, suffix: str = "", shape: Sequence[int] | None = None) -> Tensor:
        return self.emitter.emit(self.name(suffix), op, *inputs, shape=shape)

    def constant(self, value: np.ndarray, suffix: str) -> Tensor:
        return self.emitter.constant(value, f"{self.node.name}:{suffix}")

    def axes(self, slot: int, *allowed: str) -> str:
        """The names of an input's axes, which must be one of `allowed`."""
        tensor, names = self.inputs[slot], AXIS_NAMES.get(self.layouts[slot], "no known layout")
        if names not in allowed or len(names) != len(tensor.shape):
            raise self.refuse(f"{tensor.name} is {format_type(tensor)} in {names}, but must be {' or '.join(allowed)}")
        return names

    def image(self, slot: int) -> Tensor:
        """An input in NHWC order."""
        return self.inputs[slot] if self.axes(slot, "NHWC", "NCHW") == "NHWC" else self.to_nhwc(self.inputs[slot])

    def like_image(self, result: Tensor) -> Tensor:
        """An NHWC result in the order of the first input."""
        return result if self.layouts[0] == types.NHWC else self.to_nchw(result)

    def to_nhwc(self, x: Tensor) -> Tensor:
        return self.emitter.transpose(self.name("nhwc"), x, TO_NHWC)

    def to_nchw(self, x: Tensor) -> Tensor:
        return self.emitter.transpose(self.name("nchw"), x, TO_NCHW)

    def pair(self, what: str, values: Sequence[int]) -> ops.Pair:
        if len(values) != 2:
            raise self.refuse(f"its {what} {list(values)} must have two numbers, for rows and columns")
        return values[0], values[1]

    def axis(self, axis: int) -> int:
        rank = len(self.inputs[0].shape)
        if not -rank <= axis < rank:
            raise self.refuse(f"{format_type(self.inputs[0])} has no axis {axis}")
        return axis % rank

    def product(self, op: ops.Product, x: Tensor, weights: Tensor) -> Tensor:
        """Constant weights of the other float width take the input's."""
        if weights.value is not None and {x.dtype.name, weights.dtype.name} == {"float16", "float32"}:
            what = f"{self.node.name}: {weights.name}"
            value = narrow(weights.value, what) if x.dtype == np.float16 else weights.value.astype(x.dtype)
            weights = self.constant(value, "weights")
        return self.activated(self.emit(op, x, weights))

    def activated(self, x: Tensor) -> Tensor:
        kind = self.node.params.act_params.activation
        return self.emit(self.activation(kind), x, suffix=types.OpType.Name(kind).lower()) if kind else x

    def activation(self, kind: types.OpType) -> ops.Op:
        """Parameters that the node lacks have the defaults of SMAUG's Python API."""
        params = self.node.params.act_params
        has, elu, limits = params.HasField, params.elu_params, params.hard_tanh_params
        match kind:
            case types.ReLU:
                return ops.Clamp(0.0, inf)
            case types.LReLU:
                return ops.LeakyRelu(params.lrelu_params.slope if has("lrelu_params") else 0.2)
            case types.ELU:
                return ops.Function("elu", (elu.alpha if has("elu_params") else 0.1, 1.0))
            case types.SELU:
                return ops.Function("elu", (elu.alpha, elu.lambda_param) if has("elu_params") else (1.6733, 1.0507))
            case types.Softmax:
                return ops.Softmax()
            case types.HardTanh:
                low, high = (limits.min, limits.max) if has("hard_tanh_params") else (-1.0, 1.0)
                return rounded_clamp(low, high, self.inputs[0].dtype)
        return ops.Function({types.Tanh: "tanh", types.Sigmoid: "sigmoid"}[kind])

    @property
    def declared(self) -> TensorProto:
        return self.node.output_tensors[0]


def convolution(it: Lowering) -> list[Tensor]:
    x, weights, params = it.image(0), it.image(1), it.node.params.conv_params
    stride, (rows, columns) = it.pair("stride", params.stride), weights.shape[1:3]
    # Unlike TensorFlow's, SMAUG's "same" padding ignores the stride and puts the odd zero first.
    same = (rows // 2, (rows - 1) // 2, columns // 2, (columns - 1) // 2)
    padding = {types.SamePadding: same, types.ValidPadding: (0, 0, 0, 0)}.get(params.padding)
    if padding is None:
        raise it.refuse("its padding must be same or valid")
    if it.node.op == types.Convolution3d:
        return [it.like_image(it.product(ops.Conv(stride=stride, padding=padding), x, weights))]
    if weights.shape[0] != 1:
        raise it.refuse(f"the first axis of a depthwise filter must be 1, not {weights.shape[0]}")
    weights = it.emit(ops.Reshape(), weights, suffix="filter", shape=weights.shape[1:])
    return [it.like_image(it.product(ops.Depthwise(stride=stride, padding=padding), x, weights))]


def pooling(it: Lowering) -> list[Tensor]:
    params, kind = it.node.params.pool_params, ops.MaxPool if it.node.op == types.MaxPooling else ops.AvgPool
    op = kind(it.pair("pool size", params.pool_size), it.pair("stride", params.stride))
    return [it.like_image(it.emit(op, it.image(0)))]


def inner_product(it: Lowering) -> list[Tensor]:
    x, weights = it.inputs
    if it.axes(1, "NC", "CN") == "CN":
        weights = it.emitter.transpose(it.name("weights"), weights, (1, 0))
    return [it.product(ops.MatMul(), x, weights)]


def batch_norm(it: Lowering) -> list[Tensor]:
    flat, parameters = len(it.inputs[0].shape) == 2, it.inputs[1:]
    x = it.inputs[0] if flat else it.image(0)
    infer(it.node.name, ops.BatchNorm(), [x, *parameters])  # the same rules hold if it is folded
    values = [tensor.value.astype(np.float32).ravel() for tensor in parameters if tensor.value is not None]
    y = _folded_batch_norm(it, x, *values) if len(values) == 4 else it.emit(ops.BatchNorm(), x, *parameters)
    return [it.activated(y) if flat else it.like_image(it.activated(y))]


@np.errstate(all="ignore")
def _folded_batch_norm(it: Lowering, x: Tensor, *values: np.ndarray) -> Tensor:
    mean, inverse_deviation, gamma, beta = values
    scale = inverse_deviation * gamma
    return it.emit(ops.Scale(), x, it.constant(scale, "scale"), it.constant(beta - mean * scale, "offset"))


def activation(it: Lowering) -> list[Tensor]:
    if it.node.op == types.Softmax:
        it.axes(0, "NC")
    return [_elementwise(it, it.activation(it.node.op), *it.inputs)]


def binary(it: Lowering) -> list[Tensor]:
    return [_elementwise(it, BINARY[it.node.op], *it.emitter.untiled(*it.inputs))]


def custom(it: Lowering) -> list[Tensor]:
    *clamps, op = it.custom.steps(it.node.name, it.node.params.custom_params.operator, len(it.inputs))
    inputs = it.emitter.untiled(*it.inputs) if len(it.inputs) == 2 else it.inputs
    for clamp in clamps:
        inputs = [_elementwise(it, clamp, *inputs, suffix="domain")]
    return [_elementwise(it, op, *inputs)]


def _elementwise(it: Lowering, op: ops.Op, *inputs: Tensor, suffix: str = "") -> Tensor:
    # Staying in NHWC order spares an NCHW network two transposes between its convolutions.
    if all(map(it.emitter.has_nhwc_form, inputs)):
        return it.to_nchw(it.emit(op, *map(it.to_nhwc, inputs), suffix=suffix))
    return it.emit(op, *inputs, suffix=suffix)


def reorder(it: Lowering) -> list[Tensor]:
    x, source, target = it.inputs[0], it.axes(0, *AXIS_NAMES.values()), AXIS_NAMES.get(it.declared.shape.layout, "")
    if source == target:
        return [it.emit(ops.Reshape(), x, shape=x.shape)]
    if len(source) == 4 and target == "NC":
        return [it.emit(ops.Reshape(), x, shape=(x.shape[0], prod(x.shape[1:])))]
    if sorted(source) != sorted(target):
        raise it.refuse(f"{source} cannot be reordered to {target or 'an unknown layout'}")
    return [it.emitter.transpose(it.node.name, x, tuple(map(source.index, target)))]


def concat(it: Lowering) -> list[Tensor]:
    return [it.emit(ops.Concat(it.axis(it.node.params.concat_params.concat_axis)), *it.inputs)]


def split(it: Lowering) -> list[Tensor]:
    x, axis = it.inputs[0], it.axis(it.node.params.split_params.split_axis)
    sizes = [prod(piece.shape.dims[axis : axis + 1]) for piece in it.node.output_tensors]
    if sum(sizes) != x.shape[axis]:
        raise it.refuse(f"pieces of {sizes} do not make up axis {axis} of {format_type(x)}")
    pieces = []
    for index, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True)):
        start, shape = [0] * len(x.shape), list(x.shape)
        start[axis], shape[axis] = end - size, size
        pieces.append(it.emit(ops.Slice(tuple(start)), x, suffix=f"output{index}", shape=shape))
    return pieces


def reshape(it: Lowering) -> list[Tensor]:
    return [it.emit(ops.Reshape(), *it.inputs, shape=it.declared.shape.dims)]


def repeat(it: Lowering) -> list[Tensor]:
    return [it.emitter.tile(it.node.name, it.inputs[0], it.declared.shape.dims)]


def padding(it: Lowering) -> list[Tensor]:
    x, sizes = it.inputs[0], list(it.node.params.padding_params.padding_size)
    if len(sizes) != 2 * len(x.shape) or min(sizes) < 0:
        raise it.refuse(f"its padding {sizes} must have two sizes, none negative, for each axis of {format_type(x)}")
    shape = list(map(sum, zip(sizes[::2], x.shape, sizes[1::2], strict=True)))
    return [it.emit(ops.Pad(tuple(sizes[::2])), x, shape=shape)]


def switch(it: Lowering) -> list[Tensor]:
    return [it.emit(ops.Switch(when), *it.inputs, suffix=f"output{when:d}") for when in (False, True)]


def merge(it: Lowering) -> list[Tensor]:
    return [it.emit(ops.Merge(), *it.inputs)]


# Each operator's lowering and its number of inputs; None is any number but zero.
OPERATORS: dict[types.OpType, tuple[Callable[[Lowering], list[Tensor]], int | None]] = {
    types.Convolution3d: (convolution, 2),
    types.ConvolutionDepthwise: (convolution, 2),
    types.MaxPooling: (pooling, 1),
    types.AveragePooling: (pooling, 1),
    types.InnerProduct: (inner_product, 2),
    types.BatchNorm: (batch_norm, 5),
    **dict.fromkeys(ACTIVATIONS, (activation, 1)),
    **dict.fromkeys(BINARY, (binary, 2)),
    types.Reorder: (reorder, 1),
    types.Concat: (concat, None),
    types.Split: (split, 1),
    types.Reshape: (reshape, 1),
    types.Repeat: (repeat, 1),
    types.Padding: (padding, 1),
    types.Switch: (switch, 2),
    types.Merge: (merge, None),
    types.Custom: (custom, None),
}
