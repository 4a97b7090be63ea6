"""Turns scheduled commands into a program: commands, constants, the arena, then room for the trace."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

from smv import isa
from smv.encoding import encode
from smv.isa import Opcode
from smv.registers import TRACE_RECORD_BYTES
from smvc.compiler.layers import Layer
from smvc.compiler.memory import ALIGNMENT, Address
from smvc.compiler.placement import round_up
from smvc.compiler.schedule import schedule
from smvc.compiler.stream import Stream
from smvc.compiler.view import View
from smvc.errors import InputError
from smvc.ir.graph import Graph
from smvc.program import LayerInfo, Program

_MOST_MEMORY = 1 << 31


def assemble(graph: Graph, layers: Sequence[Layer], outputs: Mapping[str, View], stream: Stream) -> Program:
    config, memory, bus = stream.config, stream.memory, stream.config.bus_bytes
    inputs = {name: View.of(tensor) for name, tensor in graph.inputs.items()}
    ends = [{name: memory.address(view) for name, view in group.items()} for group in (inputs, outputs)]
    opcodes = [*(command.opcode for command in stream.commands), Opcode.END]
    beats = {opcode: isa.command_beats(opcode, bus) for opcode in Opcode}
    starts = [0, *accumulate(map(beats.__getitem__, opcodes))]  # scheduling moves nothing past a branch or its end
    command_bytes = starts[-1] * bus
    constants = round_up(command_bytes, ALIGNMENT)
    arena = constants + memory.constant_bytes
    trace = arena + memory.arena_bytes
    if trace > _MOST_MEMORY:
        raise InputError(f"{graph.name} needs {trace:,} bytes of memory; the limit is {_MOST_MEMORY:,}")

    def locate(address: Address) -> int:
        return address.offset + (constants if address.constant else arena)

    encoded, marks, offset = [], defaultdict(list), 0
    for index, (command, header) in enumerate(schedule(config, stream.commands)):
        fields = command.fields | header
        if command.memory and command.opcode == Opcode.BRANCH:
            fields |= {"predicate": locate(command.memory), "skip": starts[command.end] - starts[index + 1]}
        elif command.memory:
            fields["memory"] = fields["memory"] | {"address": locate(command.memory)}
        if fields["header"]["mark"]:
            marks[command.layer].append(offset)
        offset += beats[command.opcode] * bus
        try:
            encoded.append(encode(fields, bus))
        except OverflowError as error:
            raise InputError(f"{layers[command.layer].name}: too large for a command: {error}") from None
    encoded += [encode({"header": {"opcode": Opcode.END}}, bus), bytes(constants - command_bytes)]

    sources, results = ({name: locate(address) for name, address in group.items()} for group in ends)
    overrun = 4 * config.pes  # an elementwise layer may read this far past the last tensor
    return Program(
        config=config,
        graph=graph,
        image=b"".join([*encoded, *memory.constants()]),
        command_bytes=command_bytes,
        command_count=sum(command.opcode != Opcode.BRANCH for command in stream.commands),
        memory_bytes=trace + round_up(max(TRACE_RECORD_BYTES * sum(map(len, marks.values())), overrun), ALIGNMENT),
        inputs=sources,
        outputs=results,
        trace=trace,
        layers=tuple(
            LayerInfo(
                layer.name,
                tuple(n.name for n in layer.nodes),
                layer.output.name,
                layer.macs,
                tuple(marks[index]),
            )
            for index, layer in enumerate(layers)
        ),
    )
