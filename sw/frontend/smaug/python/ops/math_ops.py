"""`smaug.math`: elementwise operators on two tensors of one rank. Axes of length 1 are broadcast."""

from smaug.core import types_pb2
from smaug.core.types_pb2 import Bool, DataType, OpType, X
from smaug.python.ops.array_ops import broadcast_inputs
from smaug.python.ops.common import add_node
from smaug.python.tensor import Tensor


def add(tensor_a: Tensor, tensor_b: Tensor, name: str = "add") -> Tensor:
    """a + b"""
    return _elementwise(types_pb2.EltwiseAdd, tensor_a, tensor_b, name)


def mul(tensor_a: Tensor, tensor_b: Tensor, name: str = "mul") -> Tensor:
    """a * b"""
    return _elementwise(types_pb2.EltwiseMul, tensor_a, tensor_b, name)


def less(tensor_a: Tensor, tensor_b: Tensor, name: str = "less") -> Tensor:
    """a < b"""
    return _elementwise(types_pb2.Less, tensor_a, tensor_b, name, Bool)


def less_equal(tensor_a: Tensor, tensor_b: Tensor, name: str = "less_equal") -> Tensor:
    """a <= b"""
    return _elementwise(types_pb2.LessEqual, tensor_a, tensor_b, name, Bool)


def greater(tensor_a: Tensor, tensor_b: Tensor, name: str = "great") -> Tensor:
    """a > b"""
    return _elementwise(types_pb2.Greater, tensor_a, tensor_b, name, Bool)


def greater_equal(tensor_a: Tensor, tensor_b: Tensor, name: str = "great_equal") -> Tensor:
    """a >= b"""
    return _elementwise(types_pb2.GreaterEqual, tensor_a, tensor_b, name, Bool)


def _elementwise(op: OpType, a: Tensor, b: Tensor, name: str, result_type: DataType | None = None) -> Tensor:
    a, b = broadcast_inputs(a, b, name)
    return add_node(name, op, [a, b], [a.shape.dims], X, result_type)[0]
