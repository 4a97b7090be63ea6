"""Layers that draw their own weights, scaled so that the root mean square of the activations stays near 1."""

import math

import numpy as np

import smaug as sg

# About what a rectifier and a max pooling each do to the root mean square of noise.
_RECTIFIER_GAIN = math.sqrt(0.5)
_POOLING_GAIN = 1.4


class RandomLayers:
    """Adds layers to the open graph. The same calls always give the same weights."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def noise(self, dims: list[int], layout: sg.DataLayout, deviation: float = 1, mean: float = 0) -> sg.Tensor:
        """A constant with uniformly distributed values."""
        width = deviation * math.sqrt(12)
        values = (self._rng.random(dims, np.float32) - 0.5) * width + mean
        return sg.Tensor(data_layout=layout, tensor_data=values.astype(np.float16))

    def input(self, dims: list[int], layout: sg.DataLayout = sg.NHWC, name: str = "data") -> sg.Tensor:
        return sg.input_data(self.noise(dims, layout), name)

    def weight(self, dims: list[int], gain: float = 1) -> sg.Tensor:
        """Filters or matrix rows, along axis 0, that scale their input's root mean square by about `gain`."""
        return self.noise(dims, sg.NHWC if len(dims) == 4 else sg.NC, gain / math.sqrt(math.prod(dims[1:])))

    def conv(
        self,
        x: sg.Tensor,
        channels: int,
        size: int,
        activation: str | None = "relu",
        *,
        stride: int = 1,
        padding: str = "same",
        name: str = "conv",
    ) -> sg.Tensor:
        filters = self.weight([channels, size, size, x.dims(3)], _gain(x, activation))
        return sg.nn.convolution(x, filters, [stride, stride], padding, activation, name=name)

    def dense(self, x: sg.Tensor, features: int, activation: str | None = "relu", name: str = "mat_mul") -> sg.Tensor:
        weight = self.weight([features, math.prod(x.shape.dims[1:])], _gain(x, activation))
        return sg.nn.mat_mul(x, weight, activation, name=name)

    def batch_norm(
        self, x: sg.Tensor, activation: str | None = None, *, gain: float = 1, name: str = "batch_norm"
    ) -> sg.Tensor:
        gain *= _gain(x, activation)
        mean, inverse_deviation, gamma, beta = (
            self.noise([1, x.dims(-1)], sg.NC, deviation, centre)
            for centre, deviation in [(0, 0.1), (1, 0.1), (gain, 0.1 * gain), (0, 0.1 * gain)]
        )
        return sg.nn.batch_norm(x, mean, inverse_deviation, gamma, beta, activation, name=name)


def _gain(x: sg.Tensor, activation: str | None) -> float:
    """The gain with which a layer makes up for its own activation, and for a pooling just before it."""
    pooled = x.source is not None and x.source.op == sg.MaxPooling
    return 1 / (_POOLING_GAIN if pooled else 1) / (_RECTIFIER_GAIN if activation else 1)
