"""LSTM layers, unrolled into plain operators."""

from collections.abc import Mapping, Sequence

import numpy as np

from smaug.core.types_pb2 import NC
from smaug.files import NUMPY_TYPES
from smaug.python.ops.activation_ops import get_activation_op, sigmoid
from smaug.python.ops.array_ops import concat, expand_dims, split, unstack
from smaug.python.ops.math_ops import add, mul
from smaug.python.ops.nn_ops import mat_mul, weight_features
from smaug.python.tensor import Tensor


class LSTM:
    """An LSTM without biases. The weights are W [4U, D] and R [4U, U] in NC, with the gates in the order i, f, g, o.

    The states `h` and `c` start at zero and carry over from one call to the next.
    """

    def __init__(
        self,
        weight_tensors: Sequence[Tensor],
        activation: str = "tanh",
        activation_params: Mapping[str, float] | None = None,
        name: str = "lstm",
    ) -> None:
        self._name = name
        self._input_weight, self._recurrent_weight = weight_tensors
        self._activation = get_activation_op(activation)
        self._activation_params = activation_params or {}
        gates, _ = weight_features(self._input_weight, name)
        recurrent_gates, self._units = weight_features(self._recurrent_weight, name)
        if not gates == recurrent_gates == 4 * self._units:
            raise ValueError(f"{name}: the weights must be [4U, D] and [4U, U], not {list(weight_tensors)}")
        self.prepare_states()

    def prepare_states(self) -> None:
        """Clear `h` and `c`."""
        zeros = np.zeros((1, self._units), NUMPY_TYPES[self._recurrent_weight.data_type])
        self.h = Tensor(name=f"{self._name}:/h", data_layout=NC, tensor_data=zeros)
        self.c = Tensor(name=f"{self._name}:/c", data_layout=NC, tensor_data=zeros)

    def __call__(
        self, input_tensor: Tensor | list[Tensor], concat_output: bool = False
    ) -> tuple[Tensor | list[Tensor], Tensor]:
        """Run over an NTC tensor or a list of NC steps. Return every h, as NTC if `concat_output`, and the last c."""
        outputs = self._run(input_tensor)
        return _join_steps(outputs, self._name) if concat_output else outputs, self.c

    def step(self, input_tensor: Tensor, timestep: int) -> tuple[Tensor, Tensor]:
        """Advance by one NC input and return the new (h, c). `timestep` goes into the names of the nodes."""
        prefix = f"{self._name}:step{timestep}:"
        from_input = mat_mul(input_tensor, self._input_weight, name=prefix + "mm_f")
        from_state = mat_mul(self.h, self._recurrent_weight, name="mm_u")
        i, f, g, o = split(add(from_input, from_state, prefix + "add_z"), 4, axis=1)
        input_gate = sigmoid(i, prefix + "sigmoid_i")
        kept = mul(sigmoid(f, prefix + "sigmoid_f"), self.c, prefix + "mul_f")
        written = mul(input_gate, self._activate(g, prefix + "act0"), prefix + "mul_i")
        self.c = add(kept, written, prefix + "add_c")
        self.h = mul(sigmoid(o, prefix + "sigmoid_o"), self._activate(self.c, prefix + "act1"), prefix + "mul_h")
        return self.h, self.c

    def _run(self, sequence: Tensor | list[Tensor]) -> list[Tensor]:
        steps = _as_steps(sequence, f"{self._name}:unstack")
        return [self.step(x, timestep)[0] for timestep, x in enumerate(steps)]

    def _activate(self, tensor: Tensor, name: str) -> Tensor:
        return self._activation(tensor, **self._activation_params, name=name)


class BidirectionalLSTM:
    """Two LSTMs, one of which reads the steps last to first.

    Output t joins the t-th result of each pass: unlike in Keras, the backward results are not put back in time order.
    """

    def __init__(
        self,
        fwd_weight_tensors: Sequence[Tensor],
        bwd_weight_tensors: Sequence[Tensor],
        activation: str = "tanh",
        activation_params: Mapping[str, float] | None = None,
        name: str = "bidir_lstm",
    ) -> None:
        self._name = name
        self.fwd_lstm = LSTM(fwd_weight_tensors, activation, activation_params, f"{name}:fwd_lstm")
        self.bwd_lstm = LSTM(bwd_weight_tensors, activation, activation_params, f"{name}:bwd_lstm")

    def __call__(
        self, input_tensor: Tensor | list[Tensor], concat_output: bool = False
    ) -> tuple[Tensor | list[Tensor], Tensor, Tensor]:
        """Like `LSTM`, but return (outputs, forward c, backward c). As in SMAUG, a list is left reversed."""
        forward = self.fwd_lstm._run(input_tensor)
        steps = _as_steps(input_tensor, "unstack")
        steps.reverse()
        backward = self.bwd_lstm._run(steps)
        outputs = [concat(pair, 1, f"{self._name}:concat") for pair in zip(forward, backward, strict=True)]
        return _join_steps(outputs, self._name) if concat_output else outputs, self.fwd_lstm.c, self.bwd_lstm.c


def _as_steps(sequence: Tensor | list[Tensor], name: str) -> list[Tensor]:
    return unstack(sequence, 1, name) if isinstance(sequence, Tensor) else sequence


def _join_steps(steps: list[Tensor], name: str) -> Tensor:
    return concat([expand_dims(step, 1, f"{name}:expand_dims") for step in steps], 1, f"{name}:concat")
