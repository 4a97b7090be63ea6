"""Example models: float16 on the SMV backend, and int8. They are untrained: weights and inputs are seeded noise."""

from collections.abc import Callable

import smaug as sg
from smvc.examples.classifiers import cifar, elu, lenet5, minerva, tutorial, vgg
from smvc.examples.quantised import resnet_int8
from smvc.examples.resnet import resnet50
from smvc.examples.sequences import attention, lstm

EXAMPLES: dict[str, Callable[[], sg.Graph]] = {
    build.__name__: build for build in (tutorial, minerva, lenet5, cifar, lstm, vgg, elu, resnet50, attention)
}
QUANTISED_EXAMPLES = {resnet_int8.__name__: resnet_int8}
