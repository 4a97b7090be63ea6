"""Activation functions, as nodes of their own or fused into another operator."""

import inspect
from collections.abc import Callable, Mapping
from typing import NamedTuple

from smaug.core import types_pb2
from smaug.core.node_pb2 import ActivationParams, Params
from smaug.core.types_pb2 import OpType, X
from smaug.python.ops.array_ops import check_and_add_layout_transform
from smaug.python.ops.common import add_node
from smaug.python.tensor import Tensor


def relu(input_tensor: Tensor, name: str = "relu") -> Tensor:
    """max(x, 0)"""
    return _add_activation("relu", input_tensor, name)


def lrelu(input_tensor: Tensor, slope: float = 0.2, name: str = "lrelu") -> Tensor:
    """x where x >= 0, else slope * x"""
    return _add_activation("lrelu", input_tensor, name, slope=slope)


def elu(input_tensor: Tensor, alpha: float = 0.1, name: str = "relu") -> Tensor:
    """x where x >= 0, else alpha * (exp(x) - 1). The default name is SMAUG's."""
    return _add_activation("elu", input_tensor, name, alpha=alpha)


def selu(input_tensor: Tensor, alpha: float = 1.6733, lambda_param: float = 1.0507, name: str = "selu") -> Tensor:
    """lambda_param * elu(x, alpha)"""
    return _add_activation("selu", input_tensor, name, alpha=alpha, lambda_param=lambda_param)


def tanh(input_tensor: Tensor, name: str = "tanh") -> Tensor:
    """The hyperbolic tangent."""
    return _add_activation("tanh", input_tensor, name)


def hard_tanh(input_tensor: Tensor, min: float = -1, max: float = 1, name: str = "hard_tanh") -> Tensor:
    """x clamped to [min, max]"""
    return _add_activation("hard_tanh", input_tensor, name, min=min, max=max)


def sigmoid(input_tensor: Tensor, name: str = "sigmoid") -> Tensor:
    """1 / (1 + exp(-x))"""
    return _add_activation("sigmoid", input_tensor, name)


def softmax(input_tensor: Tensor, name: str = "softmax") -> Tensor:
    """The softmax of each row. An image is flattened first."""
    (rows,) = check_and_add_layout_transform(name, types_pb2.Softmax, [input_tensor])
    return _add_activation("softmax", rows, name)


class _Activation(NamedTuple):
    function: Callable[..., Tensor]
    op: OpType
    params_field: str = ""


_ACTIVATIONS = {
    "relu": _Activation(relu, types_pb2.ReLU),
    "lrelu": _Activation(lrelu, types_pb2.LReLU, "lrelu_params"),
    "elu": _Activation(elu, types_pb2.ELU, "elu_params"),
    "selu": _Activation(selu, types_pb2.SELU, "elu_params"),
    "tanh": _Activation(tanh, types_pb2.Tanh),
    "hard_tanh": _Activation(hard_tanh, types_pb2.HardTanh, "hard_tanh_params"),
    "sigmoid": _Activation(sigmoid, types_pb2.Sigmoid),
    "softmax": _Activation(softmax, types_pb2.Softmax),
}


def get_activation_op(activation: str) -> Callable[..., Tensor]:
    """The function that adds this activation as a node of its own."""
    return _look_up(activation).function


def to_proto(activation: str, params: Mapping[str, float] | None) -> ActivationParams:
    """A fused activation. `params` holds keywords of its function; the others keep their defaults."""
    function, op, params_field = _look_up(activation)
    _input, *keywords, _name = inspect.signature(function).parameters.values()
    values = {keyword.name: keyword.default for keyword in keywords}
    for keyword, value in (params or {}).items():
        if keyword not in values:
            raise ValueError(f"{activation} has no parameter {keyword!r}; it takes {', '.join(values) or 'none'}")
        values[keyword] = value
    proto = ActivationParams(activation=op)
    for keyword, value in values.items():
        setattr(getattr(proto, params_field), keyword, value)
    return proto


def _look_up(activation: str) -> _Activation:
    if activation not in _ACTIVATIONS:
        raise ValueError(f"unknown activation {activation!r}; use one of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[activation]


def _add_activation(activation: str, input_tensor: Tensor, name: str, **values: float) -> Tensor:
    act_params = to_proto(activation, values)
    op = act_params.activation
    act_params.ClearField("activation")  # that field marks a fused activation
    params = Params(act_params=act_params) if values else None
    return add_node(name, op, [input_tensor], [input_tensor.shape.dims], X, params=params)[0]
