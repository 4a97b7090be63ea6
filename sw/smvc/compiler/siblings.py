"""Joins nodes that do the same to several small tensors, as the steps and gates of a recurrent layer do."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate

from smv.config import Config
from smvc.compiler.moves import contiguous_view
from smvc.compiler.view import View
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor

_FEW_CYCLES = 32  # a function of this many elements per lane is mostly latency, which joining pays just once
_FEW_ROWS = 8  # a matmul of this many rows is mostly the loading of weights, likewise

Replacements = dict[Node, list[Node]]


def join_siblings(graph: Graph, config: Config) -> Graph:
    """One node does the work in the place of the first sibling, and each sibling becomes a slice of its result.

    Short matmuls with the same constants join if all their inputs are there by then. Functions join if their inputs lie
    within a short stretch of one tensor. Graphs with branches are left alone.
    """
    if any(isinstance(node.op, ops.Switch) for node in graph.nodes):
        return graph
    views: dict[Tensor, View] = {}
    positions = {node.output: index for index, node in enumerate(graph.nodes)}
    families: dict[object, dict[Node, View]] = defaultdict(dict)
    for node in graph.nodes:
        sources = [views.get(tensor) or View.of(tensor) for tensor in node.inputs]
        x, kind = sources[0], (node.op, node.inputs[1:], node.output.dtype)
        if view := contiguous_view(node, sources):
            views[node.output] = view
        elif isinstance(node.op, ops.Function) and x.dtype == x.owner.dtype:
            families[kind, x.owner][node] = x
        elif isinstance(node.op, ops.MatMul) and x.shape[0] <= _FEW_ROWS and x.dtype == x.owner.dtype:
            first = next(iter(families[kind]), node)
            constants = all(tensor.value is not None for tensor in node.inputs[1:])
            if constants and positions.get(x.owner, -1) < positions[first.output]:
                families[kind][node] = x

    replacements: Replacements = {}
    for family in families.values():
        if len(family) > 1:
            matmuls = isinstance(next(iter(family)).op, ops.MatMul)
            replacements |= _join_matmuls(family) if matmuls else _join_functions(family, config)
    return replace(graph, nodes=tuple(new for node in graph.nodes for new in replacements.get(node, [node])))


def _step(name: str, op: ops.Op, inputs: list[Tensor], *shape: int) -> Node:
    return Node(name, op, tuple(inputs), Tensor(name, shape, inputs[0].dtype))


def _span(view: View) -> range:
    return range(view.offset // view.dtype.itemsize, view.offset // view.dtype.itemsize + view.size)


def _stretch(name: str, owner: Tensor, span: range) -> list[Node]:
    flat = _step(f"{name}:flat", ops.Reshape(), [owner], owner.size)
    return [flat, _step(f"{name}:stretch", ops.Slice((span.start,)), [flat.output], len(span))]


def _join_functions(family: dict[Node, View], config: Config) -> Replacements:
    (first, view), spans = next(iter(family.items())), [_span(view) for view in family.values()]
    whole = range(min(span.start for span in spans), max(span.stop for span in spans))
    if len(whole) > _FEW_CYCLES * config.pes:
        return {}
    starts = [span.start - whole.start for span in spans]
    return _share(list(family), _stretch(first.name, view.owner, whole), (len(whole),), starts)


def _join_matmuls(family: dict[Node, View]) -> Replacements:
    first, rows = next(iter(family)), sum(view.shape[0] for view in family.values())
    stretches = [_stretch(node.name, view.owner, _span(view)) for node, view in family.items()]
    depth, pieces = first.inputs[0].shape[1], [nodes[-1].output for nodes in stretches]
    together = _step(f"{first.name}:inputs", ops.Concat(0), pieces, rows * depth)
    steps = [*(node for nodes in stretches for node in nodes), together]
    steps.append(_step(f"{first.name}:rows", ops.Reshape(), [together.output], rows, depth))
    starts = [0, *accumulate(node.output.size for node in family)]
    return _share(list(family), steps, (rows, first.output.shape[1]), starts)


def _share(siblings: list[Node], steps: list[Node], shape: tuple[int, ...], starts: list[int]) -> Replacements:
    """The first sibling takes the result of `steps`, and each finds its own result from its start in that one's."""
    first = siblings[0]
    results = Tensor(f"{first.name}:joined", shape, first.output.dtype)
    replacements = {}
    for node, start in zip(siblings, starts, strict=False):
        own = _stretch(f"{node.name}:own", results, range(start, start + node.output.size))
        replacements[node] = [*own, Node(f"{node.name}:result", ops.Reshape(), (own[-1].output,), node.output)]
    joined = replace(first, inputs=(steps[-1].output, *first.inputs[1:]), output=results)
    return replacements | {first: [*steps, joined, *replacements[first]]}
