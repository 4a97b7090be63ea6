"""A small int8 residual network, quantised layer by layer on its own seeded input."""

from typing import NamedTuple

import numpy as np

from smvc import golden
from smvc.importers import quantised
from smvc.importers.compose import Composer
from smvc.importers.quantised import Quantisation
from smvc.ir import ops
from smvc.ir.graph import Graph, Tensor

_SAME = (1, 1, 1, 1)
_HEADROOM = 1.25  # of each tensor's range over the values seen, so that other inputs fit too


class _Activation(NamedTuple):
    tensor: Tensor
    quantisation: Quantisation


def resnet_int8() -> Graph:
    """32x32x3 to 10 logits. Each ReLU is the saturation of a tensor whose zero point is -128."""
    net = _Network("resnet_int8")
    x = net.layer("stem", ops.Conv, net.image((1, 32, 32, 3)), (16, 3, 3, 3), padding=_SAME)
    y = net.layer("block_a", ops.Conv, x, (16, 3, 3, 16), padding=_SAME)
    y = net.layer("block_b", ops.Conv, y, (16, 3, 3, 16), padding=_SAME, relu=False)
    x = net.add("block_sum", y, x)
    x = net.layer("depthwise", ops.Depthwise, x, (3, 3, 16), stride=(2, 2), padding=(0, 1, 0, 1))
    x = net.layer("pointwise", ops.Conv, x, (32, 1, 1, 16))
    x = net.layer("dense", ops.MatMul, net.pool("pool", x, 8), (10, 2 * 2 * 32), relu=False)
    return net.finish({"logits": x.tensor})


class _Network(Composer):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._rng = np.random.default_rng(0)

    def image(self, shape: tuple[int, ...]) -> _Activation:
        pixels = self._rng.integers(-128, 128, shape, np.int8)
        return _Activation(self.input("image", shape, np.int8, default=pixels), Quantisation(1 / 128, 0))

    def layer(
        self, name: str, kind: type, x: _Activation, shape: tuple[int, ...], relu: bool = True, **geometry: object
    ) -> _Activation:
        self.scope, channels = name, shape[-1 if kind is ops.Depthwise else 0]
        weights = self.literal(self._rng.integers(-127, 128, shape), np.int8)
        bias = self.literal(self._rng.integers(-2000, 2000, channels), np.int32)
        sums = self.step(kind(input_zero=x.quantisation.zero, **geometry), x.tensor, weights, bias)
        scales = x.quantisation.scale * self._rng.uniform(0.5, 1, channels) / 127
        result = _covering(self._values(sums) * scales, relu)
        return _Activation(quantised.rescale(self, sums, scales / result.scale, result.zero), result)

    def add(self, name: str, a: _Activation, b: _Activation) -> _Activation:
        self.scope = name
        first, second = ((self._values(tensor) - it.zero) * it.scale for tensor, it in (a, b))
        result = _covering(first + second, relu=True)
        return _Activation(quantised.add(self, a.tensor, b.tensor, (a.quantisation, b.quantisation), result), result)

    def pool(self, name: str, x: _Activation, size: int) -> _Activation:
        self.scope = name
        means = quantised.average_pool(self, x.tensor, ops.SumPool((size, size), (size, size)))
        return _Activation(self.reshape(means, 1, -1), x.quantisation)

    def _values(self, tensor: Tensor) -> np.ndarray:
        return golden.evaluate(self.finish(tensor), {})[tensor].astype(np.float64)


def _covering(reals: np.ndarray, relu: bool) -> Quantisation:
    low, high = 0 if relu else _HEADROOM * min(reals.min(), 0), _HEADROOM * max(reals.max(), 0)
    scale = float(np.float32((high - low) / 255))
    return Quantisation(scale, round(-128 - low / scale))
