"""Imports a SMAUG graph of either backend."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from smaug.core import types_pb2 as types
from smaug.core.graph_pb2 import GraphProto
from smaug.core.node_pb2 import NodeProto
from smaug.core.tensor_pb2 import TensorDataArray, TensorProto
from smaug.files import NUMPY_TYPES
from smvc.custom.operators import NO_CUSTOM, CustomOperators
from smvc.errors import InputError
from smvc.importers.calibrate import calibrate_weights
from smvc.importers.emitter import Emitter
from smvc.importers.smaug_operators import ACTIVATIONS, FUSE_ACTIVATIONS, OPERATORS, Lowering
from smvc.importers.smaug_topology import Role, Topology
from smvc.importers.smaug_values import random_values, stored_values
from smvc.ir import ops
from smvc.ir.graph import Graph, Tensor
from smvc.ir.prune import remove_dead_nodes
from smvc.ir.text import format_type
from smvc.ir.verify import check_tensor

BACKENDS = ("SMV", "Reference")
NAMES_LISTED = 3  # for each unsupported operator


def import_smaug(
    topology: GraphProto,
    params: TensorDataArray | None,
    *,
    random_weights: int | None = None,
    custom: CustomOperators = NO_CUSTOM,
) -> Graph:
    """The graph, with the values of `params` or else with random ones from the seed `random_weights`.

    A Data node that only feeds weight slots becomes a constant. Any other becomes an input of the node's name, with its
    value as the default. The outputs are those of the nodes that nothing reads, with SMAUG's final output first.
    An output that a Switch leaves dead is all zeros.
    """
    if (params is None) == (random_weights is None):
        raise InputError(f"{topology.name} needs either its parameters or a seed for random weights")
    if topology.backend not in BACKENDS:
        raise InputError(f"{topology.name} is for the backend {topology.backend!r}, not {' or '.join(BACKENDS)}")
    structure = Topology(topology)
    _refuse_unsupported(topology.nodes)
    for node in topology.nodes:
        _check_declaration(node)

    roles, data_nodes = structure.roles(), [node for node in topology.nodes if node.op == types.Data]
    if params is not None:
        return _lower(topology.name, structure, roles, stored_values(data_nodes, roles, params), custom)
    values = random_values(data_nodes, roles, random_weights or 0)
    return calibrate_weights(_lower(topology.name, structure, roles, values, custom))


def _refuse_unsupported(nodes: Iterable[NodeProto]) -> None:
    users = defaultdict(list)
    for node in nodes:
        fused = node.params.act_params.activation
        if node.op not in (*OPERATORS, types.Data):
            users[_operator_name(node.op)].append(node.name)
        elif fused and not (fused in ACTIVATIONS and node.op in (*FUSE_ACTIVATIONS, fused)):
            users[f"{_operator_name(fused)} fused into {_operator_name(node.op)}"].append(node.name)
    listed = []
    for operator, names in users.items():
        more = f" and {len(names) - NAMES_LISTED} more" if len(names) > NAMES_LISTED else ""
        listed.append(f"{operator} ({', '.join(names[:NAMES_LISTED])}{more})")
    if listed:
        raise InputError(f"these operators are not supported: {'; '.join(listed)}")


def _operator_name(op: types.OpType) -> str:
    return types.OpType.Name(op) if op in types.OpType.values() else f"unknown operator {op}"


def _check_declaration(node: NodeProto) -> None:
    """What can be checked without looking at other nodes."""
    operator, inputs, outputs = _operator_name(node.op), len(node.parents), len(node.output_tensors)
    wanted_inputs = 0 if node.op == types.Data else OPERATORS[node.op][1] or max(inputs, 1)
    wanted_outputs = {types.Split: max(outputs, 1), types.Switch: 2}.get(node.op, 1)
    if (inputs, outputs) != (wanted_inputs, wanted_outputs):
        raise InputError(
            f"{node.name}: it has {inputs} parents and {outputs} outputs, "
            f"but {operator} needs {wanted_inputs} and {wanted_outputs}"
        )
    if len(node.input_tensors) != max(inputs, 1):
        raise InputError(f"{node.name}: it lists {len(node.input_tensors)} input tensors, not {max(inputs, 1)}")
    for proto in (*node.input_tensors, *node.output_tensors):
        check_tensor(node.name, _declared(node, proto))


def _declared(node: NodeProto, proto: TensorProto) -> Tensor:
    if proto.data_type not in NUMPY_TYPES:
        raise InputError(f"{node.name}: {proto.name} has no known data type")
    return Tensor(proto.name, tuple(proto.shape.dims), NUMPY_TYPES[proto.data_type])


def _check_agreement(node: NodeProto, protos: Iterable[TensorProto], tensors: Iterable[Tensor]) -> None:
    for proto, tensor in zip(protos, tensors, strict=True):
        declared, actual = format_type(_declared(node, proto)), format_type(tensor)
        if declared != actual:
            raise InputError(f"{node.name}: {proto.name} is declared as {declared}, but works out as {actual}")


def _lower(
    name: str, structure: Topology, roles: dict[str, Role], values: dict[str, np.ndarray], custom: CustomOperators
) -> Graph:
    emitter = Emitter(name)
    emitter.reserve(*structure.nodes)
    results: dict[str, list[Tensor]] = {}
    for node in structure.order:
        if node.op == types.Data:
            results[node.name] = [_data(emitter, node, roles[node.name], values.pop(node.name, None))]
        else:
            edges = list(zip(node.parents, node.src_tensors_indices, strict=True))
            inputs = [results[parent][index] for parent, index in edges]
            layouts = [structure.nodes[parent].output_tensors[index].shape.layout for parent, index in edges]
            _check_agreement(node, node.input_tensors, inputs)
            results[node.name] = OPERATORS[node.op][0](Lowering(emitter, node, inputs, layouts, custom))
        _check_agreement(node, node.output_tensors, results[node.name])

    inputs = [results[node.name][0] for node in structure.order if node.op == types.Data]
    mortal = emitter.mortal_tensors()
    outputs: dict[str, Tensor] = {}
    for node in structure.sinks():
        for proto, tensor in zip(node.output_tensors, results[node.name], strict=True):
            if proto.name in outputs:
                raise InputError(f"{node.name}: another output of the graph is also named {proto.name}")
            if tensor in mortal:
                zeros = emitter.constant(np.zeros(tensor.shape, tensor.dtype), f"{node.name}:zeros")
                tensor = emitter.emit(emitter.unique_name(f"{node.name}:or_zeros"), ops.Merge(), tensor, zeros)
            elif tensor in inputs or tensor in outputs.values():  # each output is the result of a node of its own
                tensor = emitter.emit(
                    emitter.unique_name(f"{node.name}:copy"), ops.Reshape(), tensor, shape=tensor.shape
                )
            outputs[proto.name] = tensor
    return remove_dead_nodes(emitter.finish(outputs))


def _data(emitter: Emitter, node: NodeProto, role: Role, value: np.ndarray | None) -> Tensor:
    stored = _declared(node, node.input_tensors[0])
    if role == Role.INPUT:
        return emitter.input(node.name, stored.shape, stored.dtype, default=value)
    return Tensor(node.name, stored.shape, stored.dtype, value)
