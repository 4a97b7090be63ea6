"""One run of a model: on the host, or on a simulator while the golden model works beside it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from time import perf_counter
from typing import Any, TypeVar

import smvsim
from smv.config import Config
from smv.registers import Register
from smvc.compiler import compile_graph
from smvc.driver import Execution, execute
from smvc.errors import HardwareError, InputError
from smvc.float32 import cast_inputs, checked_outputs, reference_outputs
from smvc.inputs import Arrays
from smvc.ir.graph import Graph
from smvc.program import Program
from smvc.report import Report
from smvc.trace import mac_utilisation
from smvc.verification import golden_outputs, require_equal

T = TypeVar("T")


class Observer:
    """Hears how a run is getting on. Override what is of interest."""

    def notice(self, text: str) -> None:
        """A slow step begins, such as building a simulator."""

    def starting(self, graph: Graph, inputs: Arrays, program: Program | None) -> None:
        """`graph` is about to run: as `program`, or else on the host."""

    def progress(self, finished: int, total: int) -> None:
        """The hardware has finished this many of its commands."""


@dataclass
class Runner:
    source: Graph  # the model in its own precision
    inputs: Arrays  # for `source`
    config: Config
    simulator: str
    tolerance: float
    observer: Observer
    seconds: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("compile", "build", "simulate", "golden"), 0.0)
    )

    def on_host(self, graph: Graph) -> tuple[Arrays, Report]:
        """Evaluate `graph`, which is the source or its cast to float16."""
        inputs = self._inputs_for(graph)
        self.observer.starting(graph, inputs, None)
        outputs, distance = self._golden(graph, inputs)
        return outputs, self._report(float32_distance=distance)

    def on_rtl(self, program: Program, waves: Path | None) -> tuple[Arrays, Report]:
        inputs = self._inputs_for(program.graph)
        self.observer.starting(program.graph, inputs, program)
        golden = _in_background(lambda: self._golden(program.graph, inputs))
        execution = self._simulate(program, inputs, waves)
        expected, distance = golden.result()

        def run_graph(graph: Graph) -> Arrays:
            self.observer.notice("An output is wrong. Running again to find the first layer that differs.")
            return self._simulate(compile_graph(graph, self.config), inputs, None).outputs

        require_equal(program, inputs, execution.outputs, expected, run_graph)
        cycles, macs = execution.counters[Register.CYCLES], sum(layer.macs for layer in execution.layers)
        return execution.outputs, self._report(
            verified=True,
            cycles=cycles,
            macs=macs,
            mac_utilisation=mac_utilisation(macs, cycles, self.config.macs_per_cycle),
            dram_read_bytes=execution.counters[Register.READ_BEATS] * self.config.bus_bytes,
            dram_write_bytes=execution.counters[Register.WRITE_BEATS] * self.config.bus_bytes,
            float32_distance=distance,
            layers=execution.layers,
        )

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.seconds[step] += perf_counter() - start

    def _inputs_for(self, graph: Graph) -> Arrays:
        return self.inputs if graph is self.source else cast_inputs(self.inputs)

    def _golden(self, graph: Graph, inputs: Arrays) -> tuple[Arrays, float | None]:
        with self.timing("golden"):
            if self.simulator == "reference":
                return reference_outputs(graph, inputs), None
            if graph is self.source:
                return golden_outputs(graph, inputs), None
            return checked_outputs(graph, self.source, self.inputs, self.tolerance)

    def _simulate(self, program: Program, inputs: Arrays, waves: Path | None) -> Execution:
        try:
            with self.timing("build"):
                device = smvsim.open_device(
                    self.simulator, self.config, program.memory_bytes, waves=waves, notify=self.observer.notice
                )
        except smvsim.SimulatorError as error:
            raise InputError(str(error)) from None  # no hardware has run, so none is at fault
        try:
            with self.timing("simulate"), device:
                return execute(device, program, inputs, self.observer.progress)
        except smvsim.SimulatorError as error:
            raise HardwareError(str(error)) from None

    def _report(self, **figures: Any) -> Report:
        return Report(
            model=self.source.name, simulator=self.simulator, config=self.config, seconds=self.seconds, **figures
        )


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread holds up neither an error nor Ctrl-C."""
    future: Future[T] = Future()

    def finish() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=finish, daemon=True).start()
    return future
