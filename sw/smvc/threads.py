"""Work on other threads. Unlike an executor's, these hold up neither an error nor Ctrl-C.

Threads are enough to fill the cores: Verilator's loop, cocotb's process and numpy's kernels all run without the GIL.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")

_CLOSING_SECONDS = 1  # for simulators to end their slice and clean up; a golden model cannot be stopped, and is left


def in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    Thread(target=_settle, args=(future, work), daemon=True).start()
    return future


def on_all_cores(work: Callable[[int], T], count: int, abandoned: Event) -> list[T]:
    """`work` of each index, or the error of the lowest index that fails. Long work should watch `abandoned`."""
    futures: list[Future[T]] = [Future() for _ in range(count)]
    unclaimed = iter(range(count))

    def serve() -> None:
        for index in unclaimed:
            if abandoned.is_set():
                return
            _settle(futures[index], work, index)

    workers = []
    try:
        for _ in range(min(count, os.cpu_count() or 1)):
            workers.append(in_background(serve))
        return [future.result() for future in futures]
    finally:
        abandoned.set()
        wait(workers, _CLOSING_SECONDS)


def _settle(future: Future[T], work: Callable[..., T], *arguments: object) -> None:
    try:
        future.set_result(work(*arguments))
    except BaseException as error:
        future.set_exception(error)
