"""`smaug.nn`: layers and activation functions."""

# ruff: noqa: F401

from smaug.python.ops.activation_ops import (
    elu,
    get_activation_op,
    hard_tanh,
    lrelu,
    relu,
    selu,
    sigmoid,
    softmax,
    tanh,
    to_proto,
)
from smaug.python.ops.attention import AttentionBase, BahdanauAttention
from smaug.python.ops.nn_ops import (
    avg_pool,
    batch_norm,
    convolution,
    depthwise_convolution,
    mat_mul,
    max_pool,
    to_padding_type,
)
from smaug.python.ops.recurrent import LSTM, BidirectionalLSTM
