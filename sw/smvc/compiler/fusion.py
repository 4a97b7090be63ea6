"""Groups a graph's nodes into layers."""

from collections import Counter
from dataclasses import replace
from math import prod
from typing import Any

from smv.config import Config
from smv.isa import Mode
from smvc.compiler.epilogue import Epilogue, is_byte_function
from smvc.compiler.layers import Axis, CopyLayer, Layer, WindowLayer
from smvc.compiler.moves import moves
from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.graph import Graph, Node, Tensor

_MOST_FUSED_POOL = 16  # pixels; each needs an accumulator, and its part of the input
_FEW_PIXELS = 16  # below this, the gap between passes outweighs the pixels in them


def fuse(graph: Graph, config: Config) -> tuple[list[Layer], dict[str, Tensor]]:
    """The layers in an order in which they can run, and the tensor that holds each of the graph's outputs.

    A node joins the layer that makes its input if nothing else needs that input and the vector unit has a stage left.
    A reshape makes no layer: its result shares the storage of its input.
    """
    fuser = _Fuser(graph, config)
    for node in graph.nodes:
        _check_types(node, config)
        fuser.add(node)
    layers = [_lengthen_passes(layer, config) for layer in fuser.layers.values()]
    return layers, {name: fuser.holder(tensor) for name, tensor in graph.outputs.items()}


def _check_types(node: Node, config: Config) -> None:
    dtype = node.inputs[0].dtype
    if dtype.kind == "f" and not isinstance(node.op, ops.Layout):
        if not config.float16:
            raise InputError(f"{node.name}: {config.name} has no float arithmetic; set float16=true")
        if dtype.itemsize != 2:
            raise InputError(f"{node.name}: the hardware computes on float16, not on {dtype}")


def _lengthen_passes(layer: Layer, config: Config) -> Layer:
    """Elementwise work that treats all channels alike can have just as many as there are vector lanes."""
    if isinstance(layer, CopyLayer) or layer.mode != Mode.BYPASS or not layer.is_pointwise:
        return layer
    wasteful = layer.channels % config.pes or prod(layer.output_shape[:3]) < _FEW_PIXELS
    return layer.as_column(config.pes) if wasteful and layer.epilogue.parameters is None else layer


class _Fuser:
    def __init__(self, graph: Graph, config: Config) -> None:
        self._config = config
        self._uses = Counter([*(tensor for node in graph.nodes for tensor in node.inputs), *graph.outputs.values()])
        self._holders: dict[Tensor, Tensor] = {}
        self.layers: dict[Tensor, Layer] = {}  # by output, in the order of their last nodes

        # An int8 addition arrives as two rescales and a sum, which together take one table lookup.
        makers = {node.output: node for node in graph.nodes if is_byte_function(node) and self._uses[node.output] == 1}
        self._byte_sums = {
            node: (makers[node.inputs[0]], makers[node.inputs[1]])
            for node in graph.nodes
            if isinstance(node.op, ops.Add) and all(tensor in makers for tensor in node.inputs)
        }
        self._absorbed = {term for terms in self._byte_sums.values() for term in terms}

    def holder(self, tensor: Tensor) -> Tensor:
        return self._holders.get(tensor, tensor)

    def add(self, node: Node) -> None:
        if isinstance(node.op, ops.Reshape):
            self._holders[node.output] = self.holder(node.inputs[0])
        elif isinstance(node.op, ops.Layout):
            self._copy(node)
        elif isinstance(node.op, ops.Product):
            self._product(node, node.op)
        elif isinstance(node.op, ops.AvgPool):
            epilogue = Epilogue().with_factor(1 / prod(node.op.window))
            axes = self._axes(node, kernel=node.op.window, stride=node.op.stride)
            self._begin(node, Mode.DEPTHWISE, epilogue=epilogue, **axes)
        elif isinstance(node.op, ops.MaxPool):
            self._max_pool(node, node.op)
        elif node not in self._absorbed:
            self._elementwise(node)

    def _copy(self, node: Node) -> None:
        sources = [self.holder(tensor) for tensor in node.inputs]
        self.layers[node.output] = CopyLayer((node,), node.output, tuple(moves(node, sources)))

    @staticmethod
    def _axes(node: Node, **pairs: Any) -> dict[str, Any]:
        return {
            name: Axis(node.inputs[0].shape[1 + n], node.output.shape[1 + n], **{k: v[n] for k, v in pairs.items()})
            for n, name in enumerate(("rows", "columns"))
        }

    def _layer(self, x: Tensor, output: Tensor, mode: Mode, **details: Any) -> WindowLayer:
        """A layer without nodes. Tensors of other ranks than 4 count as one column of pixels."""
        images, rows, columns = x.shape[:3] if len(x.shape) == 4 else (1, prod(x.shape[:-1]), 1)
        defaults = {"rows": Axis(rows, rows), "columns": Axis(columns, columns), "epilogue": Epilogue()}
        channels = {"input_channels": prod(x.shape[-1:]), "channels": prod(output.shape[-1:])}
        return WindowLayer((), mode, self.holder(x), output, images, **(defaults | channels | details))

    def _begin(self, node: Node, mode: Mode, **details: Any) -> None:
        self.layers[node.output] = replace(self._layer(node.inputs[0], node.output, mode, **details), nodes=(node,))

    def _product(self, node: Node, op: ops.Product) -> None:
        weights, details = node.inputs[1], {}
        if isinstance(op, ops.Convolution):
            kernel = weights.shape[:2] if isinstance(op, ops.Depthwise) else weights.shape[1:3]
            details = self._axes(node, kernel=kernel, stride=op.stride, dilation=op.dilation, padding=op.padding[::2])
        if isinstance(op, ops.Depthwise):
            value = None if weights.value is None else weights.value.transpose(2, 0, 1)
            weights = Tensor(f"{node.name}:weights", (weights.shape[2], *weights.shape[:2]), weights.dtype, value)
            if value is None:
                self._copy(Node(weights.name, ops.Transpose((2, 0, 1)), (node.inputs[1],), weights))
        self._begin(
            node,
            Mode.DEPTHWISE if isinstance(op, ops.Depthwise) else Mode.DENSE,
            epilogue=Epilogue({"sum_to_half": node.output.dtype.itemsize == 2}),
            weights=self.holder(weights),
            bias=node.inputs[2].value if node.inputs[2:] else None,
            input_zero=op.input_zero,
            weight_zero=op.weight_zero,
            **details,
        )

    def _open_layer(self, tensor: Tensor) -> WindowLayer | None:
        """The layer that makes `tensor`, if its one user may join that layer."""
        layer = self.layers.get(tensor)
        return layer if isinstance(layer, WindowLayer) and self._uses[tensor] == 1 else None

    def _extend(self, layer: WindowLayer, nodes: tuple[Node, ...], **changes: Any) -> None:
        if layer.nodes:
            del self.layers[layer.output]
        output = nodes[-1].output
        self.layers[output] = replace(layer, nodes=layer.nodes + nodes, output=output, **changes)

    def _max_pool(self, node: Node, op: ops.MaxPool) -> None:
        (x,), config = node.inputs, self._config
        area, layer = prod(op.window), self._open_layer(x)
        overlaps = any(stride < size for size, stride in zip(op.window, op.stride, strict=True))
        small = area <= min(_MOST_FUSED_POOL, config.accumulators)
        if layer and small and not overlaps and not any(op.padding) and (epilogue := layer.epilogue.with_pool()):
            rows, columns = (
                replace(axis, outputs=node.output.shape[1 + n], pool=op.window[n], pool_stride=op.stride[n])
                for n, axis in enumerate((layer.rows, layer.columns))
            )
            self._extend(layer, (node,), epilogue=epilogue, rows=rows, columns=columns)
        elif 1 not in op.window and area * config.pes * x.dtype.itemsize > config.scratchpad_bytes // 4:
            # A window too large to hold is a maximum along the rows, then one down the columns.
            narrowed = Tensor(f"{node.name}:rows", (*x.shape[:2], *node.output.shape[2:]), x.dtype)
            across = ops.MaxPool((1, op.window[1]), (1, op.stride[1]), (0, 0, *op.padding[2:]))
            down = ops.MaxPool((op.window[0], 1), (op.stride[0], 1), (*op.padding[:2], 0, 0))
            self._max_pool(Node(narrowed.name, across, (x,), narrowed), across)
            self._max_pool(Node(node.name, down, (narrowed,), node.output), down)
        else:
            axes = self._axes(node, pool=op.window, pool_stride=op.stride, padding=op.padding[::2])
            self._begin(node, Mode.BYPASS, epilogue=Epilogue().with_pool(), **axes)

    def _elementwise(self, node: Node) -> None:
        terms = self._byte_sums.get(node, ())
        sides = [term.inputs[0] for term in terms] or node.inputs[: 2 if isinstance(node.op, ops.Add | ops.Mul) else 1]

        def grown(epilogue: Epilogue, side: int) -> Epilogue | None:
            operand = self.holder(sides[side - 1])
            if terms:
                return epilogue.with_byte_sum(terms[side], terms[side - 1], operand)
            return epilogue.with_node(node, operand)

        # Of two candidates the later is better: the earlier one's result can wait as the operand.
        candidates = [(side, layer) for side, tensor in enumerate(sides) if (layer := self._open_layer(tensor))]
        if len(candidates) == 2 and next(reversed(self.layers)) is sides[1]:
            candidates.reverse()
        for side, layer in candidates:
            if epilogue := grown(layer.epilogue, side):
                return self._extend(layer, (*terms, node), epilogue=epilogue)
        layer = self._layer(sides[0], node.output, Mode.BYPASS)
        if isinstance(node.op, ops.Rescale):
            return self._extend(layer, (node,), epilogue=Epilogue().with_rescale(node), input_zero=node.op.input_zero)
        return self._extend(layer, (*terms, node), epilogue=grown(Epilogue(), 0))
