"""From a graph to a program: lower, fuse, tile and place, emit, schedule, assemble."""

from smv.config import Config
from smvc.compiler.assemble import assemble
from smvc.compiler.emit_copy import emit_copy, emit_indexed
from smvc.compiler.emit_window import WindowEmitter
from smvc.compiler.fusion import fuse
from smvc.compiler.layers import CopyLayer, IndexedLayer, WindowLayer
from smvc.compiler.memory import Memory
from smvc.compiler.residency import plan_layers
from smvc.compiler.siblings import join_siblings
from smvc.compiler.stream import Stream
from smvc.ir.graph import Graph
from smvc.lowering import lower
from smvc.program import Program


def compile_graph(graph: Graph, config: Config) -> Program:
    layers, outputs = fuse(join_siblings(lower(graph), config), config)
    results = [view.owner for view in outputs.values()]
    plans, residents = plan_layers(config, layers, set(results))
    stream = Stream(config, Memory(config, layers, [*graph.inputs.values(), *results], residents))
    stream.later_tables.extend(
        layer.epilogue.table for layer in layers if isinstance(layer, WindowLayer) and layer.epilogue.table
    )
    for index, plan in enumerate(plans):
        stream.begin_layer(index, plan.layer.guard)
        if isinstance(plan.layer, CopyLayer):
            emit_copy(stream, plan.layer, plan.free)
        elif isinstance(plan.layer, IndexedLayer):
            emit_indexed(stream, plan.layer, plan.free)
        else:
            WindowEmitter(stream, plan, residents).emit()
    stream.begin_layer(len(plans), ())
    return assemble(graph, layers, outputs, stream)
