"""Shorthands for the tests that build graphs."""

import numpy as np

import smaug as sg


def constant(values, layout=sg.NC, dtype=np.float16, **keywords):
    return sg.Tensor(data_layout=layout, tensor_data=np.asarray(values, dtype), **keywords)


def zeros(*dims, layout=sg.NC):
    return constant(np.zeros(dims), layout)


def noise(*dims, seed=0):
    """Values that float16 holds exactly, as float32."""
    return np.random.default_rng([seed, *dims]).uniform(-1, 1, dims).astype(np.float16).astype(np.float32)


def node_names(graph):
    return [node.name for node in graph.get_nodes()]


def shape_of(tensor):
    return list(tensor.shape.dims), tensor.shape.layout


def params_of(tensor):
    return tensor.source.to_proto(None).params
