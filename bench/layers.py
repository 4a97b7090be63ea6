"""Runs single layers on the RTL, from memory to memory, and prints their cycles beside their floors."""

import argparse
from statistics import median

import numpy as np

import smvc
from smv.config import load_config
from smvc.ir import ops
from smvc.ir.builder import Builder

IMAGE = (1, 61, 67, 45)


class Layer(Builder):
    def __init__(self, rng, dtype):
        super().__init__()
        self.rng, self.dtype = rng, np.dtype(dtype)

    def values(self, shape):
        return (self.rng.standard_normal(shape) * (0.2 if self.dtype.kind == "f" else 30)).astype(self.dtype)

    def given(self, *shape):
        return self.input(self.unique_name("x"), shape, self.dtype, default=self.values(shape))

    def odd(self, low, high):
        return int(np.exp(self.rng.uniform(np.log(low), np.log(high)))) | 1

    def product(self, op, x, *shape):
        y = self.apply(op, x, self.constant(self.values(shape)))
        words = (self.constant(np.full(y.shape[-1], word, np.int32)) for word in (1 << 30, 40))
        return y if self.dtype.kind == "f" else self.apply(ops.Rescale(), y, *words)

    def random_product(self, kind):
        """Returns the result and its multiply-accumulates."""
        if kind is ops.MatMul:
            depth = self.odd(16, 2048)
            y = self.product(kind(), self.given(self.odd(1, 512), depth), self.odd(16, 1024), depth)
            return y, y.size * depth
        side, stride = int(self.rng.choice([3, 3, 5] + [1, 1] * (kind is ops.Conv))), int(self.rng.choice([1, 1, 2]))
        x = self.given(1, self.odd(7, 64), self.odd(7, 64), self.odd(3, 256))
        op, kernel = kind(stride=(stride, stride), padding=(side // 2,) * 4), (side, side, x.shape[3])
        y = self.product(op, x, *([self.odd(8, 256)] if kind is ops.Conv else []), *kernel)
        return y, y.size * side * side * (x.shape[3] if kind is ops.Conv else 1)


def measure(builder, y, config, macs=0):
    """Prints and returns the cycles as a multiple of the floor."""
    graph = builder.finish(y)
    read = {tensor for node in graph.nodes for tensor in node.inputs if tensor.value is not None}
    moved = sum(tensor.nbytes for tensor in (*graph.inputs.values(), *read, y))
    floor = max(macs / config.macs_per_cycle, moved / config.bus_bytes, y.size / config.pes * bool(macs))
    cycles, first = smvc.run(graph, config=config).report.cycles, graph.nodes[0]
    shapes = " ".join("x".join(map(str, tensor.shape)) for tensor in (*first.inputs[:2], y))
    print(
        f"{type(first.op).__name__:<10}{builder.dtype.name:<8}{shapes:<44}{cycles:>10,}{cycles / floor:>7.2f}",
        flush=True,
    )
    return cycles / floor


def products(config, seed):
    rng, ratios = np.random.default_rng(seed), []
    while len(ratios) < 30:
        builder = Layer(rng, (np.float16, np.int8)[len(ratios) % 2])
        y, macs = builder.random_product((ops.Conv, ops.Depthwise, ops.MatMul)[len(ratios) % 3])
        if 1e6 <= macs <= 1e8:
            ratios.append(measure(builder, y, config, macs))
    print(f"median {median(ratios):.2f}, worst {max(ratios):.2f}")


OTHERS = [
    lambda it: it.apply(ops.Add(), it.given(*IMAGE), it.given(*IMAGE)),
    lambda it: it.apply(ops.Mul(), it.given(*IMAGE), it.given(1, 1, 1, IMAGE[3])),
    lambda it: it.apply(ops.Clamp(0, 6), it.given(*IMAGE)),
    lambda it: it.apply(ops.MaxPool((2, 2), (2, 2)), it.given(*IMAGE)),
    lambda it: it.apply(ops.MaxPool((3, 3), (2, 2)), it.given(*IMAGE)),
    lambda it: it.apply(ops.MaxPool((3, 3), (1, 1)), it.given(*IMAGE)),
    lambda it: it.apply(ops.Reduce("sum", 1), it.given(1, 3001, 61)),
    lambda it: it.apply(ops.Concat(3), it.given(*IMAGE), it.given(*IMAGE)),
    lambda it: it.apply(ops.Pad((0, 1, 1, 0)), it.given(*IMAGE), shape=(1, 63, 69, 45)),
    lambda it: it.apply(ops.Transpose((0, 2, 1, 3)), it.given(*IMAGE)),
    lambda it: it.apply(ops.Transpose((0, 3, 1, 2)), it.given(*IMAGE)),
]
FLOAT_ONLY = [
    lambda it: it.apply(ops.Function("tanh"), it.given(*IMAGE)),
    lambda it: it.apply(ops.AvgPool((3, 3), (2, 2)), it.given(*IMAGE)),
    lambda it: it.apply(ops.Softmax(), it.given(191, 1000)),
    lambda it: it.apply(ops.Softmax(), it.given(4087, 45)),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["products", "others"], help="30 random layers, or one of each other operator")
    parser.add_argument("--config", default="smv256")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    config = load_config(options.config)
    if options.kind == "products":
        return products(config, options.seed)
    for dtype, makers in ((np.float16, OTHERS + FLOAT_ONLY), (np.int8, OTHERS)):
        for make in makers:
            builder = Layer(np.random.default_rng(options.seed), dtype)
            measure(builder, make(builder), config)


if __name__ == "__main__":
    main()
