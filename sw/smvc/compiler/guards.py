"""The conditions under which layers run."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple, Protocol, TypeVar

from smvc.compiler.view import View
from smvc.ir.graph import Tensor


class Condition(NamedTuple):
    """That the bool at `offset` in `owner` equals `when`."""

    owner: Tensor
    offset: int
    when: bool


Guard = tuple[Condition, ...]  # all must hold; each is computed whenever those before it hold


class Guarded(Protocol):
    @property
    def guard(self) -> Guard: ...
    @property
    def target(self) -> View: ...
    @property
    def reads(self) -> tuple[Tensor, ...]: ...


_Layer = TypeVar("_Layer", bound=Guarded)


def all_of(guards: Iterable[Guard]) -> Guard:
    return tuple(dict.fromkeys(condition for guard in guards for condition in guard))


def any_of(guards: Iterable[Guard]) -> Guard | None:
    """One guard that holds when any of these does, or None if none is found."""
    left = list(dict.fromkeys(guards))
    while len(left) > 1:
        for one, other in combinations(left, 2):
            differing = set(one) ^ set(other)
            opposite = len(differing) == 2 and len({condition[:2] for condition in differing}) == 1
            if opposite or set(one) <= set(other) or set(other) <= set(one):
                common = tuple(condition for condition in one if condition in other)
                left = [*(guard for guard in left if guard not in (one, other)), common]
                break
        else:
            return None
    return left[0]


def group_by_guard(layers: Sequence[_Layer]) -> list[_Layer]:
    """Move layers up to follow others with the same guard, where their inputs allow, so that one branch skips all."""
    writers: dict[Tensor, list[int]] = defaultdict(list)
    queues: dict[Guard, deque[int]] = defaultdict(deque)
    needs = []
    for index, layer in enumerate(layers):
        tensors = (*layer.reads, layer.target.owner, *(condition.owner for condition in layer.guard))
        needs.append({writer for tensor in tensors for writer in writers[tensor]})
        writers[layer.target.owner].append(index)
        queues[layer.guard].append(index)
    done: dict[int, _Layer] = {}
    for index, layer in enumerate(layers):
        queue = queues[layer.guard]
        while index not in done or (queue and needs[queue[0]] <= done.keys()):
            ready = queue.popleft()
            done[ready] = layers[ready]
    return list(done.values())
