"""The values of a SMAUG graph's Data nodes, by node name: from a parameter file, or made up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from smaug.core.node_pb2 import NodeProto
from smaug.core.tensor_pb2 import TensorData, TensorDataArray
from smaug.files import NUMPY_TYPES, FormatError, unpack
from smvc.errors import InputError
from smvc.importers.smaug_topology import Role


def stored_values(
    nodes: Sequence[NodeProto], roles: Mapping[str, Role], params: TensorDataArray
) -> dict[str, np.ndarray]:
    """Tensors that share a name take the entries of that name in turn. An input may lack a value, a weight may not."""
    entries: defaultdict[str, list[TensorData]] = defaultdict(list)
    for entry in params.data_array:
        entries[entry.name].append(entry)
    values = {}
    for node in nodes:
        tensor = node.input_tensors[0]
        if namesakes := entries[tensor.name]:
            try:
                values[node.name] = unpack(namesakes.pop(0) if len(namesakes) > 1 else namesakes[0], tensor)
            except FormatError as error:
                raise InputError(f"{node.name}: {error}") from None
        elif roles[node.name] != Role.INPUT:
            raise InputError(f"{node.name}: the parameters have no tensor {tensor.name!r}; are they another model's?")
    return values


def random_values(nodes: Sequence[NodeProto], roles: Mapping[str, Role], seed: int) -> dict[str, np.ndarray]:
    """Inputs and weights are standard normal, and batch norms are close to the identity."""
    rng = np.random.default_rng(seed)

    def draw(node: NodeProto) -> np.ndarray:
        shape, dtype = tuple(node.input_tensors[0].shape.dims), NUMPY_TYPES[node.input_tensors[0].data_type]
        if dtype.kind != "f":
            return rng.integers(2, size=shape).astype(dtype)
        values = rng.standard_normal(shape, np.float32)
        if roles[node.name] in (Role.OFFSET, Role.FACTOR):
            values /= 10
            values += roles[node.name] == Role.FACTOR
        return values.astype(dtype, copy=False)

    return {node.name: draw(node) for node in nodes}
