"""Image classifiers that are plain chains of layers."""

import smaug as sg
from smvc.examples.layers import RandomLayers

MNIST_IMAGE = [1, 28, 28, 1]
CIFAR_IMAGE = [1, 32, 32, 3]


def tutorial() -> sg.Graph:
    """SMAUG's tutorial model: a convolution, a pooling and a dense layer."""
    layers = RandomLayers()
    with sg.Graph("tutorial", "SMV") as graph:
        x = layers.conv(layers.input(MNIST_IMAGE), 32, 3)
        layers.dense(_halve(x), 10, activation=None)
    return graph


def minerva() -> sg.Graph:
    """Four dense layers for MNIST."""
    layers = RandomLayers()
    with sg.Graph("minerva", "SMV") as graph:
        x = layers.input(MNIST_IMAGE)
        for _ in range(3):
            x = layers.dense(x, 256)
        layers.dense(x, 10, activation=None)
    return graph


def lenet5() -> sg.Graph:
    """Two convolutions and two dense layers for MNIST."""
    layers = RandomLayers()
    with sg.Graph("lenet5", "SMV") as graph:
        x = layers.input(MNIST_IMAGE)
        x = layers.conv(x, 32, 3, padding="valid")
        x = layers.conv(x, 32, 3, padding="valid")
        x = layers.dense(_halve(x), 128)
        layers.dense(x, 10, activation=None)
    return graph


def cifar() -> sg.Graph:
    """Four convolutions with batch norms, and two dense layers, for CIFAR-10."""
    layers = RandomLayers()
    with sg.Graph("cifar", "SMV") as graph:
        x = layers.input(CIFAR_IMAGE)
        x = layers.batch_norm(layers.conv(x, 32, 3))
        x = layers.batch_norm(_halve(layers.conv(x, 32, 3)))
        x = layers.conv(x, 64, 3)
        x = layers.batch_norm(_halve(layers.conv(x, 64, 3)))
        x = layers.dense(x, 512)
        layers.dense(x, 10, activation=None)
    return graph


def vgg() -> sg.Graph:
    """Ten convolutions and two dense layers in the style of VGG, for CIFAR-10."""
    layers = RandomLayers()
    with sg.Graph("vgg", "SMV") as graph:
        x = layers.input(CIFAR_IMAGE)
        for stage in [64, 128], [128, 128], [256, 256, 256], [512, 512, 512]:
            for channels in stage:
                x = layers.conv(x, channels, 3)
            x = _halve(x)
        x = layers.dense(x, 512)
        layers.dense(x, 10, activation=None)
    return graph


def elu() -> sg.Graph:
    """Eleven convolutions with ELU activations, for CIFAR-100."""
    layers = RandomLayers()
    with sg.Graph("elu", "SMV") as graph:
        x = _halve(layers.conv(layers.input(CIFAR_IMAGE), 192, 5, "elu"))
        for channels, size in (240, 3), (260, 2), (280, 2), (300, 2):
            x = layers.conv(x, x.dims(3), 1, "elu")
            x = _halve(layers.conv(x, channels, size, "elu"))
        x = layers.conv(x, 300, 1, "elu")
        layers.conv(x, 100, 1, "elu")
    return graph


def _halve(x: sg.Tensor) -> sg.Tensor:
    return sg.nn.max_pool(x, [2, 2], [2, 2])
