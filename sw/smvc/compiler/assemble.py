"""Turns scheduled commands into a program: commands, constants, the arena, then room for the trace."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from smv import isa
from smv.encoding import encode
from smv.isa import Opcode
from smv.registers import TRACE_RECORD_BYTES, Unit
from smvc.compiler.layers import Layer, layer_name
from smvc.compiler.memory import ALIGNMENT, Address
from smvc.compiler.placement import round_up
from smvc.compiler.schedule import schedule
from smvc.compiler.stream import Stream
from smvc.errors import InputError
from smvc.ir.graph import Graph, Tensor
from smvc.program import LayerInfo, Program

_MOST_MEMORY = 1 << 31


def assemble(graph: Graph, layers: Sequence[Layer], outputs: Mapping[str, Tensor], stream: Stream) -> Program:
    config, memory, bus = stream.config, stream.memory, stream.config.bus_bytes
    ends = [{name: memory.address(tensor) for name, tensor in group.items()} for group in (graph.inputs, outputs)]
    opcodes = [*(command.opcode for command in stream.commands), Opcode.END]
    command_bytes = sum(isa.command_beats(opcode, bus) for opcode in opcodes) * bus
    constants = round_up(command_bytes, ALIGNMENT)
    arena = constants + memory.constant_bytes
    trace = arena + memory.arena_bytes
    if trace > _MOST_MEMORY:
        raise InputError(f"{graph.name} needs {trace:,} bytes of memory; the limit is {_MOST_MEMORY:,}")

    def locate(address: Address) -> int:
        return address.offset + (constants if address.constant else arena)

    encoded, marks = [], defaultdict(list)
    for command, header in schedule(config, stream.commands):
        fields = command.fields | header
        if command.memory:
            fields["memory"] = fields["memory"] | {"address": locate(command.memory)}
        if fields["header"]["mark"]:
            marks[command.layer].append(Unit[command.opcode.name])
        try:
            encoded.append(encode(fields, bus))
        except OverflowError as error:
            raise InputError(f"{layer_name(layers[command.layer])}: too large for a command: {error}") from None
    encoded += [encode({"header": {"opcode": Opcode.END}}, bus), bytes(constants - command_bytes)]

    inputs, results = ({name: locate(address) for name, address in group.items()} for group in ends)
    return Program(
        config=config,
        graph=graph,
        image=b"".join([*encoded, *memory.constants()]),
        command_bytes=command_bytes,
        command_count=len(stream.commands),
        memory_bytes=trace + round_up(TRACE_RECORD_BYTES * sum(map(len, marks.values())), ALIGNMENT),
        inputs=inputs,
        outputs=results,
        trace=trace,
        layers=tuple(
            LayerInfo(
                layer_name(layer),
                tuple(n.name for n in layer.nodes),
                layer.output.name,
                layer.macs,
                tuple(marks[index]),
            )
            for index, layer in enumerate(layers)
        ),
    )
