"""One operator in a graph."""

from collections.abc import Iterable

from smaug.core.node_pb2 import NodeProto, Params
from smaug.core.tensor_pb2 import TensorDataArray
from smaug.core.types_pb2 import OpType
from smaug.python.tensor import Tensor


class Node:
    """An operator with its tensors. It keeps the `targets` of its inputs up to date."""

    def __init__(
        self,
        name: str,
        op: OpType,
        params: Params | None = None,
        inputs: Iterable[Tensor] | None = None,
        outputs: Iterable[Tensor] | None = None,
    ) -> None:
        self._name = name
        self._op = op
        self._params = params
        self._inputs: list[Tensor] = []
        self._outputs = list(outputs or ())
        for tensor in inputs or ():
            self.add_input(tensor)

    @property
    def name(self) -> str:
        return self._name

    @property
    def op(self) -> OpType:
        return self._op

    @property
    def inputs(self) -> list[Tensor]:
        return self._inputs

    @property
    def outputs(self) -> list[Tensor]:
        return self._outputs

    def add_input(self, tensor: Tensor) -> None:
        """Append an input. One without a name is called `<node>/input<i>`."""
        if tensor.name is None:
            tensor.name = f"{self._name}/input{len(self._inputs)}"
        self._inputs.append(tensor)
        tensor.targets.append(self)

    def add_output(self, tensor: Tensor) -> None:
        self._outputs.append(tensor)

    def update_input(self, tensor: Tensor, index: int) -> None:
        """Read `tensor` in place of input `index`."""
        self._inputs[index].targets.remove(self)
        self._inputs[index] = tensor
        tensor.targets.append(self)

    def get_parents(self) -> list[str]:
        """The name of the producer of each input that has one."""
        return [tensor.source.name for tensor in self._inputs if tensor.source]

    def get_children(self) -> list[str]:
        """The name of each reader of each output."""
        return [target.name for tensor in self._outputs for target in tensor.targets]

    def to_proto(self, tensor_data_array: TensorDataArray | None) -> NodeProto:
        """Describe this node, and append the values of its constants to `tensor_data_array`."""
        proto = NodeProto(
            name=self._name,
            op=self._op,
            parents=self.get_parents(),
            src_tensors_indices=[tensor.source_index or 0 for tensor in self._inputs if tensor.source],
            params=self._params,
        )
        for tensor in self._inputs:
            tensor.to_tensor_proto(proto.input_tensors.add(), tensor_data_array)
        for tensor in self._outputs:
            tensor.to_tensor_proto(proto.output_tensors.add(), tensor_data_array)
        return proto
