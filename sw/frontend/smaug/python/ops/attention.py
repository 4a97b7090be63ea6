"""Attention layers, built from plain operators."""

from abc import ABC, abstractmethod

from smaug.core.types_pb2 import NC, NCT, NTC
from smaug.python.ops.activation_ops import softmax, tanh
from smaug.python.ops.array_ops import concat, expand_dims, reorder, reshape, slices, unstack
from smaug.python.ops.math_ops import add
from smaug.python.ops.nn_ops import mat_mul
from smaug.python.tensor import Tensor


class AttentionBase(ABC):
    """Attention over a `memory` [B, T, D] in NTC. The constructor adds the nodes that project it to `keys`."""

    def __init__(self, memory: Tensor, w_encoder: Tensor, w_decoder: Tensor, name: str = "attention") -> None:
        if memory.shape.layout != NTC or len(memory.shape.dims) != 3:
            raise ValueError(f"{name}: the memory must be an NTC tensor, not {memory}")
        self.name = name
        self.memory = memory
        self.w_decoder = w_decoder
        self.batch_size, self.timesteps, self.depth = memory.shape.dims
        prefix = f"{name}::mem_layer:"
        keys = self._project_steps(memory, w_encoder, prefix)
        self.keys = reshape(keys, [self.batch_size, self.timesteps, keys.dims(1)], NTC, prefix + "reshape1")

    def __call__(self, query: Tensor) -> Tensor:
        """The sum [B, D] of the steps of the memory, weighted by the softmax of their scores for `query` [B, D]."""
        prefix = f"{self.name}:"
        scores = self.compute_score(mat_mul(query, self.w_decoder, name=prefix + "query_layer"))
        alignments = slices(softmax(scores, prefix + "softmax"), 0, prefix + "split")
        # mat_mul has one weight for the whole batch, so each item takes its own.
        memories = unstack(reorder(self.memory, NCT), 0, prefix + "unstack")
        contexts = [mat_mul(row, memory, name=prefix + "mm") for row, memory in zip(alignments, memories, strict=True)]
        return concat(contexts, 0, prefix + "concat")

    @abstractmethod
    def compute_score(self, query: Tensor) -> Tensor:
        """The scores [B, T] of `self.keys` for a query that `w_decoder` has already projected."""

    def _project_steps(self, steps: Tensor, weight: Tensor, prefix: str) -> Tensor:
        """Multiply every step of every batch item by `weight`, giving B * T rows."""
        rows = reshape(steps, [self.batch_size * self.timesteps, steps.dims(2)], NC, prefix + "reshape0")
        return mat_mul(rows, weight, name=prefix + "mm")


class BahdanauAttention(AttentionBase):
    """Additive attention: the score is tanh(keys + query) times `w_alignment` [1, D]."""

    def __init__(
        self,
        memory: Tensor,
        w_encoder: Tensor,
        w_decoder: Tensor,
        w_alignment: Tensor,
        name: str = "bahdanau_attention",
    ) -> None:
        super().__init__(memory, w_encoder, w_decoder, name)
        self.w_alignment = w_alignment

    def compute_score(self, query: Tensor) -> Tensor:
        prefix = f"{self.name}::score:"
        hidden = tanh(add(self.keys, expand_dims(query, 1, prefix + "expand"), prefix + "add"), prefix + "stack")
        scores = self._project_steps(hidden, self.w_alignment, prefix)
        return reshape(scores, [self.batch_size, self.timesteps], NC, prefix + "reshape1")
