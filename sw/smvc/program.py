"""A compiled program: everything that the driver needs to run a graph and to check the result."""

from dataclasses import dataclass, field

from smv.config import Config
from smv.registers import Unit
from smvc.ir.graph import Graph


@dataclass(frozen=True)
class LayerInfo:
    """IR nodes that run as one. `marks` names the units that write a trace record when their part is done."""

    name: str
    nodes: tuple[str, ...]
    output: str  # name of the IR tensor that the layer produces
    macs: int
    marks: tuple[Unit, ...]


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
    trace: int  # the records of each unit arrive in the order of `layers`; those of different units interleave
    layers: tuple[LayerInfo, ...]
