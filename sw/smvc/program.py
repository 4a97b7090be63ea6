"""A compiled program: everything that the driver needs to run a graph and to check the result."""

from dataclasses import dataclass, field

from smv.config import Config
from smvc.custom.operators import table_accuracies
from smvc.edges import Edges
from smvc.ir.accuracy import Accuracy
from smvc.ir.graph import Graph


@dataclass(frozen=True)
class LayerInfo:
    """IR nodes that run as one. `marks` are the offsets of their last command in each unit, which is traced."""

    name: str
    nodes: tuple[str, ...]
    output: str  # name of the IR tensor that the layer produces
    macs: int
    marks: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Program:
    """Offsets count from the start of the program's memory, where `image` goes. Tensors are dense and row-major."""

    config: Config
    graph: Graph
    image: bytes = field(repr=False)  # commands, then constants
    command_bytes: int
    command_count: int  # loads, computes and stores
    memory_bytes: int
    inputs: dict[str, int]
    outputs: dict[str, int]
    trace: int
    layers: tuple[LayerInfo, ...]
    edges: Edges = field(default_factory=Edges, kw_only=True)

    @property
    def tables(self) -> tuple[Accuracy, ...]:
        """The worst errors of its custom functions."""
        return table_accuracies(self.graph)
