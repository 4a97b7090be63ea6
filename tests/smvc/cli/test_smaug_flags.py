from pathlib import Path

import numpy as np

import smaug as sg
from smaug.core.tensor_pb2 import TensorProto
from smaug.files import unpack

NET = "net_topo.pbtxt net_params.pb"
GOLDEN = f"{NET} --sim golden"

TEXT = """\
Final network output:
relu/output0, shape = (2, 2, 3)
( 0 0 0 )
[ 0 0 0.5 \n  1 1.5 2  ]
( 1 0 0 )
[ 2.5 3 3.5 \n  4 4.5 5  ]

"""


def test_the_last_output_prints_as_matrices_on_the_screen_or_into_a_file(smaug):
    values = np.arange(-1, 11, dtype=np.float16).reshape(2, 2, 3) / 2
    with sg.Graph("net", "SMV") as graph:
        sg.nn.relu(sg.input_data(sg.Tensor(data_layout=sg.NTC, tensor_data=values)))
    graph.write_graph()
    assert smaug(f"{GOLDEN} -p").out.endswith(TEXT)
    assert "Final" not in smaug(f"--print-last-output=out.txt {GOLDEN}").out
    assert Path("out.txt").read_text() == TEXT


def test_the_last_output_as_a_proto_has_the_declared_layout_and_alignment(smaug, net):
    smaug(f"{GOLDEN} --print-last-output=proto")
    tensor = TensorProto.FromString(Path("output.pb").read_bytes())
    assert (tensor.name, tensor.shape.layout, tensor.shape.alignment) == ("scores/output0", sg.NC, 8)
    assert unpack(tensor.data, tensor).tolist() == net.answer(net.x).tolist()


def test_the_dumped_graph_quotes_names_and_stays_in_the_current_folder(smaug, write_model):
    write_model(graph_name="../net", first_layer='a"];\\')
    smaug(f"{GOLDEN} --dump-graph")
    lines = Path(".._net_dataflow_graph.dot").read_text().splitlines()
    assert {'  0 [label="x"];', r'  2 [label="a\"];\\"];', "  0 -> 2;", "  2 -> 4;"} <= set(lines)


def test_a_program_dumps_the_graph_that_it_holds(smaug, net):
    smaug(f"compile {NET} --config tiny -o net.smv")
    smaug("run net.smv --sim golden --dump-graph")
    lines = Path("net_dataflow_graph.dot").read_text().splitlines()
    assert {'  0 [label="x"];', '  3 [label="scores"];', "  0 -> 1;", "  2 -> 3;"} <= set(lines)


def test_each_debug_level_adds_to_the_one_before(smaug, net):
    silent, nodes, commands, values = (
        smaug(f"{NET} --config tiny {flag}").out for flag in ("", "--debug-level", "--debug-level=1", "--debug-level=2")
    )
    listing = smaug(f"disassemble {NET} --config tiny").out
    assert "Adding" not in silent
    assert all(f"{verb} scores (InnerProduct).\n" in nodes for verb in ("Adding", "Tiling", "Scheduling"))
    assert [listing in text for text in (nodes, commands, values)] == [False, True, True]
    assert ["shape = (2, 9)" in text for text in (commands, values)] == [False, True]


def test_gem5_flags_get_a_note_and_change_nothing(smaug, net):
    printed = smaug(f"{GOLDEN} --gem5 --num-threads=4 -p")
    assert "--gem5 is not needed" in printed.err
    assert "--num-threads is not needed" in printed.err
    assert printed.out == smaug(f"{GOLDEN} -p").out
