"""ResNet-50 in the shape that SMAUG's model zoo gives it."""

from string import ascii_lowercase

import smaug as sg
from smvc.examples.layers import RandomLayers

# Residual branches add up, so each is small. A projected shortcut regains what the next ReLU takes, less that growth.
_RESIDUAL_GAIN = 0.3
_SHORTCUT_GAIN = 1.2


def resnet50() -> sg.Graph:
    """ResNet-50 on a 225x225 image, with a dense layer of 10 classes in place of the average pooling."""
    layers = RandomLayers()
    with sg.Graph("resnet50", "SMV") as graph:
        x = layers.conv(layers.input([1, 225, 225, 3]), 64, 7, None, stride=2, name="conv0")
        x = sg.nn.max_pool(layers.batch_norm(x, "relu", name="bn0"), [3, 3], [2, 2], name="pool")
        for stage, width, blocks, stride in (2, 64, 3, 1), (3, 128, 4, 2), (4, 256, 6, 2), (5, 512, 3, 2):
            for letter in ascii_lowercase[:blocks]:
                x = _bottleneck(layers, x, width, stride if letter == "a" else 1, f"{stage}{letter}")
        layers.dense(x, 10, activation=None, name="fc")
    return graph


def _bottleneck(layers: RandomLayers, x: sg.Tensor, width: int, stride: int, block: str) -> sg.Tensor:
    y = layers.conv(x, width, 1, None, name=f"res{block}_2a")
    y = layers.batch_norm(y, "relu", name=f"bn{block}_2a")
    y = layers.conv(y, width, 3, None, stride=stride, name=f"res{block}_2b")
    y = layers.batch_norm(y, "relu", name=f"bn{block}_2b")
    y = layers.conv(y, 4 * width, 1, None, name=f"res{block}_2c")
    y = layers.batch_norm(y, gain=_RESIDUAL_GAIN, name=f"bn{block}_2c")
    if x.shape.dims != y.shape.dims:
        x = layers.conv(x, 4 * width, 1, None, stride=stride, name=f"res{block}_1")
        x = layers.batch_norm(x, gain=_SHORTCUT_GAIN, name=f"bn{block}_1")
    return sg.nn.relu(sg.math.add(y, x, name=f"add{block}"), name=f"relu{block}")
