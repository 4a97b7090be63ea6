"""What every operator function, built in or a user's own, is made from."""

from collections.abc import Iterable, Iterator

from smaug.core.node_pb2 import Params
from smaug.core.types_pb2 import NCHW, Data, DataLayout, DataStorageFormat, DataType, OpType, Uncompressed, X
from smaug.python.ops.data_op import input_data
from smaug.python.scope import current_graph
from smaug.python.tensor import Tensor


def add_node(
    name: str,
    op: OpType,
    input_tensors: Iterable[Tensor],
    output_tensors_dims: Iterable[Iterable[int]],
    output_tensor_layout: DataLayout = NCHW,
    output_tensor_dtype: DataType | None = None,
    output_tensor_dformat: DataStorageFormat = Uncompressed,
    params: Params | None = None,
) -> list[Tensor]:
    """Add a node to the open graph, after a Data node for each constant that has none yet, and return its outputs.

    A type of None, or the layout `X`, stands for that of the first input.
    """
    graph = current_graph()
    inputs = [tensor if op == Data else _as_node_output(tensor) for tensor in input_tensors]
    layout = inputs[0].shape.layout if output_tensor_layout == X else output_tensor_layout
    data_type = inputs[0].data_type if output_tensor_dtype is None else output_tensor_dtype
    return graph.add_node(name, op, inputs, output_tensors_dims, layout, data_type, output_tensor_dformat, params)


def existing_results(op: OpType, tensor: Tensor) -> Iterator[Tensor]:
    """The results of the `op` nodes that already read `tensor` in the open graphs. A constant may serve others too."""
    graph = current_graph()
    for node in tensor.targets:
        if node.op == op and graph.get_node(node.name, recursive=True) is node:
            yield node.outputs[0]


def _as_node_output(tensor: Tensor) -> Tensor:
    if tensor.source:
        return tensor
    return next(existing_results(Data, tensor), None) or input_data(tensor)
