"""Writes NNgen's hardware for the CIFAR network in int16, a test bench and the right answer into the current folder.

This runs in NNgen's environment. The bench prints `cycles N`, then `score N` for each class.
"""

from pathlib import Path
from typing import Any

import nngen as ng
import numpy as np
from veriloggen import Module, Not, Posedge, simulation, thread
from veriloggen.types import axi

BUS_BITS = 128
INPUT_LANES, OUTPUT_LANES = 4, 8  # with 3x3 taps at once, 288 multipliers
WORD_BITS = 32  # of the memory image
ADDRESS_BITS = 23
CHUNK_BYTES = 64

rng = np.random.default_rng(0)


def parameter(*shape: int, low: int = -127) -> Any:
    variable = ng.variable(ng.int16, shape)
    variable.set_value(rng.integers(low, 128, shape))
    return variable


def product(operator: Any, x: Any, *shape: int, normalised: bool = False, **options: Any) -> Any:
    """NNgen folds a batch norm into a layer, as its bias and scale. The shift keeps the activations' size."""
    if normalised:
        options |= {"bias": parameter(shape[0]), "scale": parameter(shape[0], low=32)}
    y = operator(x, parameter(*shape), sum_dtype=ng.int64, **options)
    shift = round(np.log2(np.prod(shape[1:])) / 2 + 5.5 + 6.3 * normalised)
    y.attribute(par_ich=INPUT_LANES, par_och=OUTPUT_LANES, cshamt_out=shift)
    return y


def conv(x: Any, channels: int, normalised: bool) -> Any:
    shape = channels, 3, 3, x.shape[-1]
    return product(ng.conv2d, x, *shape, normalised=normalised, strides=(1, 1, 1, 1), act_func=ng.relu)


def dense(x: Any, features: int, activation: Any) -> Any:
    return product(ng.matmul, x, features, x.shape[-1], transposed_b=True, act_func=activation)


def halve(x: Any) -> Any:
    y = ng.max_pool_serial(x, ksize=(1, 2, 2, 1), strides=(1, 2, 2, 1))
    y.attribute(par=OUTPUT_LANES)
    return y


def cifar(x: Any) -> Any:
    x = halve(conv(conv(x, 32, True), 32, True))
    x = halve(conv(conv(x, 64, False), 64, True))
    return dense(dense(ng.reshape(x, [1, -1]), 512, ng.relu), 10, None)


def load_memory(image: Any, pixels: np.ndarray, scores: Any) -> tuple[np.ndarray, int]:
    """The memory's words, and the address from which it is free for intermediate results."""
    words = np.zeros((8 << ADDRESS_BITS) // WORD_BITS, np.int64)
    weights = ng.export_ndarray([scores], CHUNK_BYTES)
    weights_address = whole_chunks(image.addr + image.memory_size)
    axi.set_memory(words, pixels, WORD_BITS, 16, image.addr, image.aligned_shape[-1])
    axi.set_memory(words, weights, WORD_BITS, 8, weights_address)
    return words, whole_chunks(weights_address + len(weights))


def whole_chunks(size: int) -> int:
    return size + -size % CHUNK_BYTES


def make_bench(design: Module, words: np.ndarray, free_address: int, scores: Any) -> Module:
    bench = Module("bench")
    bench.copy_params(design)
    ports = bench.copy_sim_ports(design)
    bench.Instance(design, "design_u", params=bench.connect_params(design), ports=bench.connect_ports(design))
    clock, reset = ports["CLK"], bench.Wire("reset")
    reset.assign(Not(ports["RESETN"]))
    contents = {"mem_addrwidth": ADDRESS_BITS, "memimg": words, "memimg_name": "image", "memimg_datawidth": WORD_BITS}
    memory = axi.AxiMemoryModel(bench, "memory", clock, reset, datawidth=BUS_BITS, sleep_interval=0, **contents)
    memory.connect(ports, "maxi")
    host = thread.AXIMLite(bench, "host", clock, reset, noio=True)
    host.connect(ports, "saxi")
    cycle = bench.Reg("cycle", 32, initval=0)
    bench.Always(Posedge(clock))(cycle.inc())
    classes, scores_address = scores.shape[-1], scores.addr

    def drive() -> None:  # Veriloggen compiles this function into a state machine
        for _ in range(100):
            pass
        ng.sim.set_global_addrs(host, free_address)
        started = cycle.value
        ng.sim.start(host)
        ng.sim.wait(host)
        print("cycles", cycle.value - started)
        for index in range(classes):
            score = memory.read_word(index, scores_address, 16)
            print("score", score)
        thread.finish()

    thread.Thread(bench, "driver", clock, reset, drive).start()
    simulation.setup_clock(bench, clock)
    simulation.setup_reset(bench, ports["RESETN"], bench.make_reset(), polarity="low")
    return bench


def main() -> None:
    image = ng.placeholder(ng.int16, (1, 32, 32, 3), name="image")
    scores, pixels = cifar(image), rng.integers(-1000, 1000, image.shape)
    (expected,) = ng.eval([scores], image=pixels)
    Path("expected").write_text(" ".join(map(str, expected.ravel())))
    design = ng.to_veriloggen([scores], "cifar", silent=True, config={"maxi_datawidth": BUS_BITS})
    bench = make_bench(design, *load_memory(image, pixels, scores), scores)
    simulation.to_verilator(bench, [bench], sim_time=100_000_000, outputdir=".")


if __name__ == "__main__":
    main()
