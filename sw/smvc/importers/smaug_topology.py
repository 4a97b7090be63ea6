"""The structure of a SMAUG graph: its edges, its order, its outputs, and which of its Data nodes are weights."""

import heapq
from collections import Counter
from enum import Enum, auto
from graphlib import CycleError, TopologicalSorter

from smaug.core import types_pb2 as types
from smaug.core.graph_pb2 import GraphProto
from smaug.core.node_pb2 import NodeProto
from smvc.errors import InputError

LAYOUT_OPERATORS = {types.Reorder, types.Concat, types.Split, types.Reshape, types.Repeat, types.Padding}


class Role(Enum):
    """What the values of a Data node are used for."""

    INPUT = auto()
    WEIGHT = auto()
    OFFSET = auto()  # a batch norm's mean or beta
    FACTOR = auto()  # its inverse deviation or gamma


SLOT_ROLES = {
    (types.Convolution3d, 1): Role.WEIGHT,
    (types.ConvolutionDepthwise, 1): Role.WEIGHT,
    (types.InnerProduct, 1): Role.WEIGHT,
    (types.BatchNorm, 1): Role.OFFSET,
    (types.BatchNorm, 2): Role.FACTOR,
    (types.BatchNorm, 3): Role.FACTOR,
    (types.BatchNorm, 4): Role.OFFSET,
}


class Topology:
    """A graph whose nodes have unique names, whose edges all have a source, and which has no cycle."""

    def __init__(self, graph: GraphProto) -> None:
        self.nodes: dict[str, NodeProto] = {}  # in the file's order
        for node in graph.nodes:
            if not node.name:
                raise InputError(f"node {len(self.nodes) + 1} of the graph has no name")
            if node.name in self.nodes:
                raise InputError(f"{node.name}: two nodes have this name")
            self.nodes[node.name] = node
        if not self.nodes:
            raise InputError(f"the graph {graph.name} has no nodes")
        self._readers: dict[str, list[tuple[NodeProto, int]]] = {name: [] for name in self.nodes}
        for node in graph.nodes:
            self._check_edges(node)
            for slot, parent in enumerate(node.parents):
                self._readers[parent].append((node, slot))
        self.order = self._sort()

    def roles(self) -> dict[str, Role]:
        """By node name. Values are weights if they only reach weight slots, perhaps through layout operators."""
        roles: dict[str, Role] = {}
        for node in reversed(self.order):
            uses = [
                roles[reader.name] if reader.op in LAYOUT_OPERATORS else SLOT_ROLES.get((reader.op, slot), Role.INPUT)
                for reader, slot in self._readers[node.name]
            ]
            roles[node.name] = uses[0] if uses and Role.INPUT not in uses else Role.INPUT
        return roles

    def sinks(self) -> list[NodeProto]:
        """The nodes that nothing reads. The first gives the final output: it is the last in SMAUG's queue."""
        queue = sorted(name for name, node in self.nodes.items() if not node.parents)
        arrived: Counter[str] = Counter()
        for name in queue:
            for reader, _ in self._readers[name]:
                arrived[reader.name] += 1
                if arrived[reader.name] == len(reader.parents):
                    queue.append(reader.name)
        return [self.nodes[name] for name in dict.fromkeys([queue[-1], *self.nodes]) if not self._readers[name]]

    def _check_edges(self, node: NodeProto) -> None:
        if len(node.parents) != len(node.src_tensors_indices):
            raise InputError(
                f"{node.name}: it has {len(node.parents)} parents but {len(node.src_tensors_indices)} source indices"
            )
        for parent, index in zip(node.parents, node.src_tensors_indices, strict=True):
            if parent not in self.nodes:
                raise InputError(f"{node.name}: its parent {parent} is not in the graph")
            if not 0 <= index < len(self.nodes[parent].output_tensors):
                raise InputError(f"{node.name}: its parent {parent} has no output {index}")

    def _sort(self) -> list[NodeProto]:
        """The file's order as far as the edges allow, which keeps a layer next to the one that feeds it."""
        position = {name: index for index, name in enumerate(self.nodes)}
        sorter = TopologicalSorter({name: node.parents for name, node in self.nodes.items()})
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = error.args[1]
            raise InputError(f"{cycle[0]}: it is part of a cycle, {' -> '.join(cycle)}") from None
        ready: list[tuple[int, str]] = []
        order = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (position[name], name))
            _, name = heapq.heappop(ready)
            sorter.done(name)
            order.append(self.nodes[name])
        return order
