"""What can go wrong, by exit status."""


class InputError(ValueError):
    """A model, file or option that cannot be used (exit status 2). The message names the cause."""


class HardwareError(RuntimeError):
    """The hardware reported a fault, stalled, or disagreed with the golden model (exit status 1)."""
