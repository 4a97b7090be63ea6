"""Data nodes, through which inputs and weights enter a graph."""

from smaug.core.types_pb2 import Data
from smaug.python.scope import current_graph
from smaug.python.tensor import Tensor


def input_data(input_tensor: Tensor, name: str = "data") -> Tensor:
    """Add a new Data node that holds `input_tensor`."""
    shape = input_tensor.shape
    return current_graph().add_node(
        name, Data, [input_tensor], [shape.dims], shape.layout, input_tensor.data_type, input_tensor.data_format
    )[0]
