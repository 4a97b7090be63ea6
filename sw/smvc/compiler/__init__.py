"""From a graph to a program: fuse, tile and place, emit, schedule, assemble."""

from smv.config import Config
from smvc.compiler.assemble import assemble
from smvc.compiler.emit_copy import emit_copy
from smvc.compiler.emit_window import WindowEmitter
from smvc.compiler.fusion import fuse
from smvc.compiler.layers import CopyLayer
from smvc.compiler.memory import Memory
from smvc.compiler.residency import plan_layers
from smvc.compiler.stream import Stream
from smvc.ir.graph import Graph
from smvc.program import Program


def compile_graph(graph: Graph, config: Config) -> Program:
    layers, outputs = fuse(graph, config)
    plans, residents = plan_layers(config, layers, set(outputs.values()))
    stream = Stream(config, Memory(config, layers, [*graph.inputs.values(), *outputs.values()], residents))
    for stream.layer, plan in enumerate(plans):
        if isinstance(plan.layer, CopyLayer):
            emit_copy(stream, plan.layer, list(plan.free))
        else:
            WindowEmitter(stream, plan, residents).emit()
    return assemble(graph, layers, outputs, stream)
