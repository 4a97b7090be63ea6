"""The runs that one call makes of a model: one, or one for each index of the inputs' extra leading axis."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from smvc.errors import HardwareError, InputError
from smvc.inputs import Arrays, Inputs, convert_input, given_or_stored
from smvc.ir.graph import Graph


@dataclass(frozen=True)
class Runs:
    inputs: Sequence[Arrays]
    stacked: bool  # whether the user's arrays have the extra axis, even of length one

    def __len__(self) -> int:
        return len(self.inputs)

    @contextmanager
    def naming(self, index: int) -> Iterator[None]:
        """Make a failure say which run it belongs to."""
        try:
            yield
        except (HardwareError, InputError) as error:
            if self.stacked:
                error.args = (f"run {index}: {error}",)
            raise

    def converted(self, convert: Callable[[Arrays], Arrays]) -> "Runs":
        inputs = []
        for index, arrays in enumerate(self.inputs):
            with self.naming(index):
                inputs.append(convert(arrays))
        return replace(self, inputs=inputs)

    def gather(self, outputs: Sequence[Arrays]) -> Arrays:
        """The outputs of all runs, with the extra axis if the inputs had it."""
        return {name: np.stack([run[name] for run in outputs]) for name in outputs[0]} if self.stacked else outputs[0]


def bind_runs(graph: Graph, given: Inputs) -> Runs:
    """Each run's value for every input, in its tensor's type. All runs share an input that has no extra axis."""
    values = given_or_stored(graph, given)
    stacks = {name: it for name, it in values.items() if it.ndim and it.shape[1:] == graph.inputs[name].shape}
    shared = {name: convert_input(graph, name, it) for name, it in values.items() if name not in stacks}
    slices = [{name: stack[index, ...] for name, stack in stacks.items()} for index in range(_count(stacks))]
    return Runs(slices, stacked=bool(stacks)).converted(
        lambda own: shared | {name: convert_input(graph, name, it) for name, it in own.items()}
    )


def _count(stacks: Arrays) -> int:
    count, *others = {len(stack) for stack in stacks.values()} or {1}
    described = ", ".join(f"{name!r} has {len(stack)}" for name, stack in stacks.items())
    if others:
        raise InputError(f"inputs with an extra leading axis must have the same number of runs, but {described}")
    if not count:
        raise InputError(f"an extra leading axis must have at least one run, but {described}")
    return count
