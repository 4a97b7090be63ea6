"""Finds and imports a model, in whichever form the user has it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import smaug
from smaug.core.graph_pb2 import GraphProto
from smaug.core.tensor_pb2 import TensorDataArray
from smaug.files import FormatError, read_params, read_topology
from smv.units import UnitSlot
from smvc.custom.operators import Custom, CustomOperators, load_custom
from smvc.edges import Edges
from smvc.errors import InputError
from smvc.examples import EXAMPLES, QUANTISED_EXAMPLES
from smvc.files import PathLike
from smvc.float32 import CastProgram
from smvc.importers.smaug_graph import import_smaug
from smvc.importers.tflite.graph import import_tflite
from smvc.importers.tflite.reader import FileModel, read_tflite
from smvc.importers.tosa import import_tosa
from smvc.inputs import Inputs, name_inputs
from smvc.ir.graph import Graph
from smvc.ir.verify import verify
from smvc.program import Program
from smvc.program_file import is_program_file, load_program

_EXAMPLES: dict[str, Callable[[], smaug.Graph | Graph]] = {**EXAMPLES, **QUANTISED_EXAMPLES}
_UNSUPPORTED = {".onnx": "ONNX"}


@dataclass(frozen=True)
class Model:
    graph: Graph  # in the model's own precision
    topology: GraphProto | None = None  # if it is a SMAUG model
    program: Program | None = None  # if it is compiled already
    edges: Edges = field(default_factory=Edges)
    tflite: FileModel | None = None  # if it is a TensorFlow Lite model
    units: tuple[UnitSlot, ...] = ()  # the custom units that came with it, for the hardware

    @property
    def interface(self) -> Graph:
        return self.edges.interface(self.graph)

    def sized_for(self, inputs: Inputs) -> "Model":
        """The model with the batch size of these inputs, if its file leaves that open."""
        if self.tflite:
            arrays = name_inputs(self.interface, inputs)
            for tensor in self.tflite.inputs:
                shape = np.shape(arrays.get(tensor.name, 0))[-len(tensor.shape) :]  # without an axis of runs
                if tensor.free_batch and shape[1:] == tensor.shape[1:] and shape[:1] > (1,):
                    return replace(_import_tflite(self.tflite, shape[0]), units=self.units)
        return self


Source = PathLike | smaug.Graph | Graph | Program | Model


def load_model(
    source: Source, params: PathLike | None = None, random_weights: int | None = None, custom: Custom = ()
) -> Model:
    """`params` and `random_weights` are the two ways to give a SMAUG topology file its values."""
    operators = load_custom(custom)
    model = _load(source, params, random_weights, operators)
    return replace(model, units=operators.units or model.units)


def _load(source: Source, params: PathLike | None, random_weights: int | None, custom: CustomOperators) -> Model:
    try:
        found = _open(source) if isinstance(source, str | os.PathLike) else source
        if isinstance(found, GraphProto):
            return _import(found, _read_values(str(source), params, random_weights), custom, random_weights)
        if params is not None or random_weights is not None:
            raise InputError(
                "this model has its weights already: parameters and random weights are for a topology file"
            )
        if isinstance(found, smaug.Graph):
            return _import(*found.to_proto(), custom)
    except FormatError as error:
        raise InputError(str(error)) from None
    if isinstance(found, CastProgram):
        found = replace(found, float32_graph=custom.bind(found.float32_graph))
    if isinstance(found, Program):
        found = replace(found, graph=custom.bind(found.graph))
        graph = found.float32_graph if isinstance(found, CastProgram) else found.graph
        return Model(graph, program=found, edges=found.edges)
    if isinstance(found, Graph):
        verify(found)
        return Model(found)
    if isinstance(found, Model):
        return found
    raise InputError(f"a {type(found).__name__} is no model: give a name, a path, a graph or a program")


def _open(source: PathLike) -> smaug.Graph | Graph | GraphProto | Program | Model:
    if isinstance(source, str) and source in _EXAMPLES:
        return _EXAMPLES[source]()
    try:
        compiled = is_program_file(source)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}; the examples are {', '.join(_EXAMPLES)}") from None
    if compiled:
        return load_program(source)
    if Path(source).suffix.lower() == ".tosa":
        return import_tosa(source)
    if Path(source).suffix.lower() == ".tflite":
        return _import_tflite(read_tflite(source))
    if kind := _UNSUPPORTED.get(Path(source).suffix.lower()):
        raise InputError(f"{source}: {kind} models are not supported; give a SMAUG topology, a program or an example")
    return read_topology(source)


def _import_tflite(content: FileModel, batch: int = 1) -> Model:
    graph, edges = import_tflite(content, batch)
    return Model(graph, edges=edges, tflite=content)


def _read_values(topology: str, params: PathLike | None, random_weights: int | None) -> TensorDataArray | None:
    if (params is None) == (random_weights is None):
        raise InputError(f"{topology} is a topology: give either its parameter file or --random-weights SEED")
    if random_weights is not None and random_weights < 0:
        raise InputError(f"the seed for random weights is {random_weights}; it cannot be negative")
    return None if params is None else read_params(params)


def _import(
    topology: GraphProto, values: TensorDataArray | None, custom: CustomOperators, random_weights: int | None = None
) -> Model:
    return Model(import_smaug(topology, values, random_weights=random_weights, custom=custom), topology=topology)
