"""Operators that the user defines. The original SMAUG cannot read a graph that has one."""

from smaug.core.node_pb2 import CustomParams, Params
from smaug.core.types_pb2 import Custom, X
from smaug.python.ops.array_ops import broadcast_inputs
from smaug.python.ops.common import add_node
from smaug.python.tensor import Tensor


def custom(operator: str, x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """The elementwise `operator` of one tensor, or of two that broadcast.

    The graph holds only the operator's name. Its definition goes to the compiler.
    """
    name = name or operator
    inputs = [x] if y is None else list(broadcast_inputs(x, y, name))
    params = Params(custom_params=CustomParams(operator=operator))
    return add_node(name, Custom, inputs, [inputs[0].shape.dims], X, params=params)[0]
