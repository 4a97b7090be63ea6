"""Runs a SMAUG graph in numpy from its serialised form, so that tests can judge graphs by what they compute."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import smaug as sg
from smaug import files


def evaluate(graph, *tensors):
    """The values of some node outputs; None for one that is dead."""
    outputs = run(*graph.to_proto())
    values = [outputs[tensor.source.name][tensor.source_index] for tensor in tensors]
    return values[0] if len(values) == 1 else values


def run(topology, params):
    """The outputs of every node by its name. Floats are widened to float32 and never rounded back."""
    nodes = {node.name: node for node in topology.nodes}
    stored = {data.name: data for data in reversed(params.data_array)}  # the first of a name wins

    @functools.cache
    def outputs_of(name):
        node = nodes[name]
        if node.op == sg.Data:
            values = files.unpack(stored[node.input_tensors[0].name], node.input_tensors[0])
            return [values.astype(np.float32) if values.dtype.kind == "f" else values]
        inputs = [outputs_of(parent)[i] for parent, i in zip(node.parents, node.src_tensors_indices, strict=True)]
        live = [value for value in inputs if value is not None]
        if node.op == sg.Merge:
            return [live[0] if live else None]
        if len(live) < len(inputs):
            return [None] * len(node.output_tensors)
        if node.op == sg.Switch:
            return [None, inputs[0]] if inputs[1].item() else [inputs[0], None]
        results = _split(node, *inputs) if node.op == sg.Split else [_compute(node, *inputs)]
        assert [list(result.shape) for result in results] == [t.shape.dims for t in node.output_tensors], name
        return [_activate(node.params.act_params.activation, node.params.act_params, result) for result in results]

    return {name: outputs_of(name) for name in nodes}


def _split(node, x):
    axis = node.params.split_params.split_axis
    return np.split(x, np.cumsum([tensor.shape.dims[axis] for tensor in node.output_tensors[:-1]], dtype=int), axis)


def _compute(node, x, *others):
    params, shape = node.params, node.output_tensors[0].shape
    layouts = [sg.DataLayout.Name(tensor.shape.layout) for tensor in node.input_tensors]
    layout = sg.DataLayout.Name(shape.layout)
    match node.op:
        case sg.Convolution3d | sg.ConvolutionDepthwise:
            filters = np.einsum(f"{layouts[1]}->NCHW", others[0])
            x, taps = np.einsum(f"{layouts[0]}->NHWC", x), filters.shape[2:]
            if params.conv_params.padding == sg.SamePadding:
                x = np.pad(x, [(0, 0), *((k // 2, (k - 1) // 2) for k in taps), (0, 0)])
            windows = _windows(x, taps, params.conv_params.stride)
            if node.op == sg.ConvolutionDepthwise:
                return np.einsum(f"NHWC->{layout}", (windows * filters[0]).sum((4, 5)))
            return np.einsum(f"NHWC->{layout}", np.tensordot(windows, filters, ([3, 4, 5], [1, 2, 3])))
        case sg.MaxPooling | sg.AveragePooling:
            windows = _windows(np.einsum(f"{layout}->NHWC", x), params.pool_params.pool_size, params.pool_params.stride)
            return np.einsum(f"NHWC->{layout}", (np.max if node.op == sg.MaxPooling else np.mean)(windows, (4, 5)))
        case sg.InnerProduct:
            return x @ np.einsum(f"{layouts[1]}->CN", others[0])
        case sg.BatchNorm:
            mean, scale, gamma, beta = (p.reshape(-1, 1, 1) if layout == "NCHW" else p for p in others)
            return (x - mean) * scale * gamma + beta
        case sg.Reorder if len(layout) == len(layouts[0]):
            return np.einsum(f"{layouts[0]}->{layout}", x)
        case sg.Reorder | sg.Reshape:
            return x.reshape(shape.dims)
        case sg.Concat:
            return np.concatenate([x, *others], params.concat_params.concat_axis)
        case sg.Repeat:
            return np.tile(x, np.array(shape.dims) // x.shape)
        case sg.Padding:
            return np.pad(x, np.reshape(params.padding_params.padding_size, (-1, 2)))
    if others:
        assert x.shape == others[0].shape, node.name
        return _BINARY[node.op](x, others[0])
    return _activate(node.op, params.act_params, x)


def _windows(x, size, stride):
    return sliding_window_view(x, tuple(size), (1, 2))[:, :: stride[0], :: stride[1]]


def _activate(op, params, x):
    def elu():
        return np.where(x >= 0, x, params.elu_params.alpha * np.expm1(np.minimum(x, 0)))

    def softmax():
        powers = np.exp(x - x.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    return {
        sg.UnknownOp: lambda: x,
        sg.ReLU: lambda: np.maximum(x, 0),
        sg.LReLU: lambda: np.where(x >= 0, x, params.lrelu_params.slope * x),
        sg.ELU: elu,
        sg.SELU: lambda: params.elu_params.lambda_param * elu(),
        sg.Tanh: lambda: np.tanh(x),
        sg.HardTanh: lambda: np.clip(x, params.hard_tanh_params.min, params.hard_tanh_params.max),
        sg.Sigmoid: lambda: 1 / (1 + np.exp(-x)),
        sg.Softmax: softmax,
    }[op]()


_BINARY = {
    sg.EltwiseAdd: np.add,
    sg.EltwiseMul: np.multiply,
    sg.Less: np.less,
    sg.LessEqual: np.less_equal,
    sg.Greater: np.greater,
    sg.GreaterEqual: np.greater_equal,
}
