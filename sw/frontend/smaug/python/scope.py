"""The graphs that `with` statements hold open."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smaug.python.graph import Graph

innermost_graph: ContextVar[Graph | None] = ContextVar("innermost_graph", default=None)


def current_graph() -> Graph:
    """The graph that new operators go into."""
    graph = innermost_graph.get()
    if graph is None:
        raise AssertionError("no graph is open: call operators inside `with smaug.Graph(...):`")
    return graph
