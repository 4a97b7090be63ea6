"""SMAUG's Python API: describe a network inside `with Graph(...)`, then write it out or hand it to the compiler."""

# ruff: noqa: F401, F403

from smaug.core.types_pb2 import *
from smaug.python.graph import Graph
from smaug.python.node import Node
from smaug.python.ops import array_ops as tensor
from smaug.python.ops import math_ops as math
from smaug.python.ops import nn
from smaug.python.ops.control_flow_ops import cond, merge, switch
from smaug.python.ops.custom_ops import custom
from smaug.python.ops.data_op import input_data
from smaug.python.tensor import Tensor
