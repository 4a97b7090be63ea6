"""Scales random weights, so that a deep untrained network neither overflows nor fades to zero."""

from dataclasses import replace

import numpy as np

from smvc import golden
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor
from smvc.ir.types import FLOAT32

GAINS_PER_OCTAVE = 4  # coarse, so that the last bits of a machine's float32 sums do not show in the weights


def calibrate_weights(graph: Graph) -> Graph:
    """Scale each product's constant weights, assumed standard normal, for results with a root mean square near 1.

    What a layer receives is measured by running the graph's default inputs, as estimates drift with depth.
    """
    scaled: dict[Tensor, Tensor] = {}

    def scale_and_apply(node: Node, *arrays: np.ndarray) -> np.ndarray:
        """In float32, which is several times faster than exact sums."""
        if isinstance(node.op, ops.Product) and node.inputs[1].value is not None:
            (x, values, *bias), weights = arrays, node.inputs[1]
            if weights not in scaled:
                gain = _gain(x, terms=weights.size // node.output.shape[-1])
                scaled[weights] = replace(weights, value=(_widened(values) * gain).astype(weights.dtype))
            arrays = (x, np.asarray(scaled[weights].value), *bias)
        node = replace(node, inputs=tuple(map(_retyped, node.inputs)), output=_retyped(node.output))
        return golden.reference(node, *map(_widened, arrays))

    golden.evaluate(replace(graph, nodes=tuple(map(_unswitched, graph.nodes))), {}, compute=scale_and_apply)
    nodes = [replace(node, inputs=tuple(scaled.get(tensor, tensor) for tensor in node.inputs)) for node in graph.nodes]
    return replace(graph, nodes=tuple(nodes))


def _unswitched(node: Node) -> Node:
    """Both sides of a branch have weights to scale."""
    return replace(node, op=ops.Reshape(), inputs=node.inputs[:1]) if isinstance(node.op, ops.Switch) else node


def _retyped(tensor: Tensor) -> Tensor:
    """Without its value, which is passed on separately."""
    return Tensor(tensor.name, tensor.shape, FLOAT32 if tensor.dtype == np.float16 else tensor.dtype)


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _gain(x: np.ndarray, *, terms: int) -> float:
    mean_square = np.square(x, dtype=np.float64).mean()
    if not 0 < mean_square < np.inf:
        mean_square = 1
    return 2 ** (round(-np.log2(terms * mean_square) / 2 * GAINS_PER_OCTAVE) / GAINS_PER_OCTAVE)
