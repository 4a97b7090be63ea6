"""Feed-forward pipelines that never stall."""

from typing import Any

from amaranth.hdl import Module, Signal, Value

from smv.rtl.streams import storage, wire


class Pipeline:
    """Writes a pipeline as straight-line code.

    `step` ends a stage by registering named values. Reading a name as an attribute gives its value in the current
    stage, through as many registers as that takes. Registers load only when their stage is valid, so an idle pipeline
    does not toggle.
    """

    def __init__(self, m: Module, name: str, valid: Value, **values: Any) -> None:
        self._m, self._name, self._valid = m, name, [valid]
        self._values = {key: (0, value) for key, value in values.items()}

    @property
    def valid(self) -> Value:
        return self._valid[-1]

    @property
    def stage(self) -> int:
        return len(self._valid) - 1

    def let(self, **values: Any) -> None:
        """Name values within the current stage."""
        for key, value in values.items():
            self._values[key] = self.stage, wire(self._m, f"{self._name}_{key}", value)

    def step(self, **values: Any) -> None:
        for key, value in values.items():
            self._register(key, self.stage, value)
        valid = Signal(name=f"{self._name}{self.stage + 1}_valid")
        self._m.d.sync += valid.eq(self.valid)
        self._valid.append(valid)

    def branch(self, name: str, taken: Value, **values: Any) -> "Pipeline":
        """A pipeline that goes on from this stage with the items for which `taken` holds."""
        return Pipeline(self._m, name, wire(self._m, f"{name}_valid", self.valid & taken), **values)

    def __getattr__(self, key: str) -> Any:
        while self._values[key][0] < self.stage:
            self._register(key, *self._values[key])
        return self._values[key][1]

    def _register(self, key: str, stage: int, value: Any) -> None:
        register = storage(value.shape(), f"{self._name}{stage + 1}_{key}")
        with self._m.If(self._valid[stage]):
            self._m.d.sync += register.eq(value)
        self._values[key] = stage + 1, register
