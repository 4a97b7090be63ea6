"""Removes what no output depends on."""

from dataclasses import replace

from smvc.ir.graph import Graph


def remove_dead_nodes(graph: Graph) -> Graph:
    """Afterwards every node's result is an output or is read by another node. Inputs stay, used or not."""
    needed = set(graph.outputs.values())
    for node in reversed(graph.nodes):
        if node.output in needed:
            needed.update(node.inputs)
    return replace(graph, nodes=tuple(node for node in graph.nodes if node.output in needed))
