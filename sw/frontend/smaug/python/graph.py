"""A network under construction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Self

from smaug import files
from smaug.core.graph_pb2 import GraphProto
from smaug.core.node_pb2 import NodeProto, Params
from smaug.core.tensor_pb2 import TensorDataArray
from smaug.core.types_pb2 import (
    NCHW,
    AllDma,
    Data,
    DataLayout,
    DataStorageFormat,
    DataType,
    Float32,
    HostMemoryAccessPolicy,
    OpType,
    Uncompressed,
)
from smaug.python.backends import BACKENDS
from smaug.python.names import Namespace
from smaug.python.node import Node
from smaug.python.scope import innermost_graph
from smaug.python.tensor import Tensor

_RULE_WIDTH = 65


class Graph:
    """Nodes in the order of their creation. Inside `with graph:`, operator functions add to it.

    A graph opened inside another shares its names, and hands it its nodes on closing.
    """

    def __init__(
        self, name: str = "DefaultGraph", backend: str = "Reference", mem_policy: HostMemoryAccessPolicy = AllDma
    ) -> None:
        if backend not in BACKENDS:
            raise ValueError(f"unknown backend {backend!r}; use {' or '.join(map(repr, BACKENDS))}")
        self._name = name
        self._backend = backend
        self._mem_policy = mem_policy
        self._layout_trans_enabled = True
        self._nodes: dict[str, Node] = {}
        self._names = Namespace()
        self._enclosing: Graph | None = None

    def __enter__(self) -> Self:
        graph = innermost_graph.get()
        if graph and self in graph._outwards():
            raise ValueError(f"graph {self._name!r} is already open")
        self._enclosing = graph
        innermost_graph.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        innermost_graph.set(self._enclosing)
        if self._enclosing:
            self._enclosing.merge(self)

    @property
    def name(self) -> str:
        return self._name

    @property
    def backend(self) -> str:
        return self._backend

    @property
    def mem_policy(self) -> HostMemoryAccessPolicy:
        return self._mem_policy

    @property
    def alignment(self) -> int:
        return BACKENDS[self._backend].alignment

    @property
    def layout_trans_enabled(self) -> bool:
        """Whether operators get Reorder nodes for inputs that are not in the backend's layout."""
        return self._layout_trans_enabled

    def enable_layout_transform(self) -> None:
        self._layout_trans_enabled = True

    def disable_layout_transform(self) -> None:
        self._layout_trans_enabled = False

    def get_nodes(self) -> list[Node]:
        return list(self._nodes.values())

    def get_node(self, node_name: str, recursive: bool = False) -> Node | None:
        """The node of that name. `recursive` also looks in the enclosing graphs."""
        graphs = self._outwards() if recursive else [self]
        return next((graph._nodes[node_name] for graph in graphs if node_name in graph._nodes), None)

    def get_root_graph(self) -> Graph:
        """The outermost graph around this one."""
        *_, root = self._outwards()
        return root

    def create_unique_name(self, name: str) -> str:
        """Reserve `name`, or failing that the next free `name_1`, `name_2`, ..."""
        return self.get_root_graph()._names.unique(name)

    def merge(self, other: Graph) -> None:
        """Append the nodes of `other`."""
        if clashes := [name for name in other._nodes if name in self._nodes]:
            raise ValueError(f"graphs {self._name!r} and {other._name!r} both have a node named {clashes[0]!r}")
        self._nodes.update(other._nodes)
        self.get_root_graph()._names.reserve(other._nodes)

    def add_node(
        self,
        name: str,
        op: OpType,
        input_tensors: Iterable[Tensor],
        output_tensors_dims: Iterable[Iterable[int]],
        output_tensor_layout: DataLayout = NCHW,
        output_tensor_dtype: DataType = Float32,
        output_tensor_dformat: DataStorageFormat = Uncompressed,
        params: Params | None = None,
    ) -> list[Tensor]:
        """Add exactly one node, with no Data nodes for its constants, and return its outputs."""
        node = Node(self.create_unique_name(name), op, params, input_tensors)
        for index, dims in enumerate(output_tensors_dims):
            output = Tensor(
                dims,
                name=f"{node.name}/output{index}",
                data_layout=output_tensor_layout,
                data_type=output_tensor_dtype,
                data_format=output_tensor_dformat,
                source=node,
                source_index=index,
                alignment=self.alignment,
            )
            node.add_output(output)
        self._nodes[node.name] = node
        return list(node.outputs)

    def to_proto(self) -> tuple[GraphProto, TensorDataArray]:
        """The topology and the parameters."""
        topology = GraphProto(name=self._name, backend=self._backend, mem_policy=self._mem_policy)
        params = TensorDataArray()
        # Readers find values by name, so different constants that share a name must not share it in the files.
        names = Namespace()
        stored_names: dict[Tensor, str] = {}
        for node in self._nodes.values():
            constant = node.inputs[0] if node.op == Data else None
            proto = node.to_proto(None if constant in stored_names else params)
            if constant:
                if constant not in stored_names:
                    stored_names[constant] = names.unique(proto.input_tensors[0].name)
                    if constant.tensor_data is not None:
                        params.data_array[-1].name = stored_names[constant]
                proto.input_tensors[0].name = stored_names[constant]
            topology.nodes.append(proto)
        return topology, params

    def write_graph(self, name: str | PathLike[str] | None = None) -> None:
        """Write `<name>_topo.pbtxt` and `<name>_params.pb`. The default is the graph's own name."""
        topology, params = self.to_proto()
        files.write_topology(f"{name or self._name}_topo.pbtxt", topology)
        files.write_params(f"{name or self._name}_params.pb", params)

    def print_summary(self) -> None:
        """Print each node with its neighbours and tensors."""
        print("=" * _RULE_WIDTH)
        print(f"      Summary of the network: {self._name} ({self._backend})")
        print("=" * _RULE_WIDTH)
        print(f"Host memory access policy: {HostMemoryAccessPolicy.Name(self._mem_policy)}.")
        print("-" * _RULE_WIDTH)
        for node in self._nodes.values():
            print(f"Name: {node.name} ({OpType.Name(node.op)})")
            for heading, names in ("Parents:", node.get_parents()), ("Children:", node.get_children()):
                print(heading + "".join(f"{name} " for name in names))
            for heading, tensors in ("Input tensors:", node.inputs), ("Output tensors:", node.outputs):
                print(heading)
                for tensor in tensors:
                    print(f"  {tensor} alignment({tensor.shape.alignment})")
            print("-" * _RULE_WIDTH)

    def _outwards(self) -> Iterator[Graph]:
        yield self
        if self._enclosing:
            yield from self._enclosing._outwards()


def get_node_proto(graph_proto: GraphProto, node_name: str) -> NodeProto | None:
    """The node of that name in a topology."""
    return next((node for node in graph_proto.nodes if node.name == node_name), None)
