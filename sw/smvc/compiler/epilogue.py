"""Fits elementwise operators into the stages of the vector unit."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from smv.isa import Lookup, Source
from smv.table import SEGMENTS
from smvc import golden
from smvc.ir import ops
from smvc.ir.graph import Node, Tensor
from smvc.tables import function_table

STAGES = ("clamp_in", "first", "clamp_first", "lookup", "second", "clamp_second", "pool")
_CLAMPS, _SCALERS = ("clamp_in", "clamp_first", "clamp_second"), ("first", "second")


def word(value: float, floating: bool) -> int:
    """The 32 bits that stand for `value` in a vector lane."""
    return int(np.array(value, np.float32 if floating else np.int32).view(np.uint32))


def _constant(tensor: Tensor) -> np.ndarray:
    assert tensor.value is not None
    return tensor.value


def is_byte_function(node: Node) -> bool:
    """Whether a table of 256 entries can stand for the node."""
    return isinstance(node.op, ops.Rescale) and node.inputs[0].dtype == np.int8 and not _by_channel(node)


def _by_channel(node: Node) -> bool:
    return any(parameter.size > 1 for parameter in node.inputs[1:])


def _byte_table(*nodes: Node) -> bytes:
    table = np.zeros((SEGMENTS, 2), "<i4")
    for half, node in enumerate(nodes):
        table[:, half] = golden.apply(node, np.arange(SEGMENTS).astype(np.int8), *map(_constant, node.inputs[1:]))
    return table.tobytes()


@dataclass(frozen=True, eq=False)
class Epilogue:
    """Settings of the vector unit. Each `with_` method gives them with one more operator, or None if it has no room."""

    stages: dict[str, Any] = field(default_factory=dict)  # fields of `isa.VECTOR`
    used: int = 0  # how many of STAGES lie behind the last operator
    parameters: np.ndarray | None = None  # [2, channels] words for the first scaler
    table: bytes | None = None
    operand: Tensor | None = None

    def _place(self, choices: tuple[str, ...], settings: Any, **changes: Any) -> "Epilogue | None":
        if "operand" in changes and self.operand:
            return None
        for stage in choices:
            if STAGES.index(stage) >= self.used:
                return replace(self, stages=self.stages | {stage: settings}, used=STAGES.index(stage) + 1, **changes)
        return None

    def with_pool(self) -> "Epilogue | None":
        return None if self.operand or self.used == len(STAGES) else replace(self, used=len(STAGES))

    def with_factor(self, factor: float, **settings: Any) -> "Epilogue | None":
        """Adding -0 changes no float."""
        scaler = {"enable": 1, "factor": word(factor, True), "addend": word(-0.0, True), "to_half": 1}
        return self._place(_SCALERS, scaler | settings)

    def with_byte_sum(self, own: Node, other: Node, operand: Tensor) -> "Epilogue | None":
        """The sum of two byte functions, of the value in the lane and of `operand`."""
        return self._place(("lookup",), Lookup.BYTE_PAIR, table=_byte_table(own, other), operand=operand)

    def with_node(self, node: Node, operand: Tensor | None = None) -> "Epilogue | None":
        floating = node.output.dtype.kind == "f"
        match node.op:
            case ops.Clamp(low, high):
                return self._with_clamp(*np.array([low, high], node.output.dtype), floating)
            case ops.LeakyRelu(slope):
                return self.with_factor(slope, negative_only=1)
            case ops.Function():
                return self._place(("lookup",), Lookup.FUNCTION, table=function_table(node.op))
            case ops.Scale():
                sources = {"factor_from": Source.CHANNEL, "addend_from": Source.CHANNEL}
                return self._with_parameters(node, {"enable": 1, "to_half": 1, **sources})
            case ops.Add():
                scaler = {"enable": 1, "factor": word(1, floating), "addend_from": Source.OPERAND, "to_half": floating}
                return self._place(_SCALERS, scaler, operand=operand)
            case ops.Mul():
                scaler = {"enable": 1, "factor_from": Source.OPERAND, "addend": word(-0.0, floating)}
                return self._place(_SCALERS, scaler | {"to_half": floating}, operand=operand)
            case ops.Rescale() if not node.op.input_zero:
                return self.with_rescale(node)
            case ops.Rescale() if is_byte_function(node):
                return self._place(("lookup",), Lookup.BYTE, table=_byte_table(node))
        return None

    def with_rescale(self, node: Node) -> "Epilogue | None":
        """For a value from which the input's zero point is already gone."""
        assert isinstance(node.op, ops.Rescale)
        scaler = {"enable": 1, "addend": word(node.op.output_zero, False), "double_round": node.op.double_round}
        if _by_channel(node):
            scaled = self._with_parameters(node, scaler | {"factor_from": Source.CHANNEL})
        else:
            multiplier, shift = (_constant(tensor).item() for tensor in node.inputs[1:])
            scaled = self._place(_SCALERS, scaler | {"factor": multiplier, "shift": shift})
        if scaled is None or node.output.dtype == np.int32:
            return scaled
        return scaled._with_clamp(np.iinfo(node.output.dtype).min, np.iinfo(node.output.dtype).max, False)

    def _with_parameters(self, node: Node, scaler: dict[str, Any]) -> "Epilogue | None":
        rows = [np.broadcast_to(_constant(tensor), node.output.shape[-1:]) for tensor in node.inputs[1:]]
        return self._place(("first",), scaler, parameters=np.stack(rows).view(np.uint32))

    def _with_clamp(self, low: float, high: float, floating: bool) -> "Epilogue | None":
        start = self
        if not floating and self.used and (stage := STAGES[self.used - 1]) in _CLAMPS:
            earlier = np.array([self.stages[stage]["low"], self.stages[stage]["high"]], np.uint32).view(np.int32)
            (low, high), start = np.clip(earlier, low, high), replace(self, used=self.used - 1)
        return start._place(_CLAMPS, {"enable": 1, "low": word(low, floating), "high": word(high, floating)})
