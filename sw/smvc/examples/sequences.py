"""Models of sequences."""

import smaug as sg
from smvc.examples.layers import RandomLayers

_DEPTH = 32


def lstm() -> sg.Graph:
    """Two LSTM layers of 32 units over four steps."""
    layers = RandomLayers()
    with sg.Graph("lstm", "SMV") as graph:
        x: sg.Tensor | list[sg.Tensor] = layers.input([1, 4, _DEPTH], sg.NTC, "input")
        # The gates shrink a layer's output, and the next layer's larger weights make up for it.
        for name, gain in ("lstm0", 2), ("lstm1", 5):
            weights = [layers.weight([4 * _DEPTH, _DEPTH], gain) for _ in range(2)]
            x, _ = sg.nn.LSTM(weights, name=name)(x)
    return graph


def attention() -> sg.Graph:
    """Bahdanau attention of two queries, each over its own eight steps."""
    layers = RandomLayers()
    with sg.Graph("attention", "SMV") as graph:
        memory = layers.input([2, 8, _DEPTH], sg.NTC, "memory")
        query = layers.input([2, _DEPTH], sg.NC, "query")
        w_encoder, w_decoder = layers.weight([_DEPTH, _DEPTH]), layers.weight([_DEPTH, _DEPTH])
        w_alignment = layers.weight([1, _DEPTH], gain=2)
        sg.nn.BahdanauAttention(memory, w_encoder, w_decoder, w_alignment, name="attention")(query)
    return graph
