"""What a driver sees of a simulated accelerator: its memory, its registers and its interrupt."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

MEMORY_BASE = 0x1000_3000  # neither zero nor round, so that a program which ignores its base fails
REGISTER_TIMEOUT = 100  # cycles that a register access may take

Notify = Callable[[str], None]


class SimulatorError(RuntimeError):
    """A simulator that cannot be built, started or driven. The message is meant for the user."""


class Device(ABC):
    """An accelerator, just out of reset, and its zeroed memory. Time passes only in register accesses and `wait`."""

    base = MEMORY_BASE
    """Bus address of the memory. The accelerator's accesses outside it are answered with DECERR."""

    slice_cycles: int
    """A wait that takes a few tenths of a second, for progress bars and Ctrl-C."""

    def __init__(self, memory_bytes: int) -> None:
        self.memory_bytes = memory_bytes

    def write_memory(self, offset: int, data: bytes) -> None:
        self._check_range(offset, len(data))
        self._write_memory(offset, data)

    def read_memory(self, offset: int, size: int) -> bytes:
        self._check_range(offset, size)
        return self._read_memory(offset, size)

    @abstractmethod
    def write_register(self, offset: int, value: int) -> None:
        """One AXI4-Lite write. A run that is under way goes on meanwhile, undisturbed."""

    @abstractmethod
    def read_register(self, offset: int) -> int:
        """One AXI4-Lite read. A run that is under way goes on meanwhile, undisturbed."""

    @abstractmethod
    def wait(self, cycles: int) -> bool:
        """Advance by at most `cycles`, stopping at the interrupt. Returns whether the interrupt is up."""

    @abstractmethod
    def close(self) -> None:
        """End the simulation and finish its waveform."""

    @abstractmethod
    def _write_memory(self, offset: int, data: bytes) -> None: ...

    @abstractmethod
    def _read_memory(self, offset: int, size: int) -> bytes: ...

    def _check_range(self, offset: int, size: int) -> None:
        if not 0 <= offset <= offset + size <= self.memory_bytes:
            raise ValueError(f"{size} bytes at offset {offset} do not lie in a memory of {self.memory_bytes} bytes")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
