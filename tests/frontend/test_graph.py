import numpy as np
import pytest

import smaug as sg
from frontend.building import constant, node_names, noise, shape_of, zeros
from frontend.interpreter import evaluate
from smaug import files
from smaug.core import node_pb2, types_pb2
from smaug.python.graph import get_node_proto
from smaug.python.ops import common

SUMMARY = f"""\
{"=" * 65}
      Summary of the network: net (SMV)
{"=" * 65}
Host memory access policy: AllAcp.
{"-" * 65}
Name: data (Data)
Parents:
Children:add add\x20
Input tensors:
  data/input0 Float16 [1, 28, 28, 1] NHWC alignment(0)
Output tensors:
  data/output0 Float16 [1, 28, 28, 1] NHWC alignment(8)
{"-" * 65}
Name: add (EltwiseAdd)
Parents:data data\x20
Children:
Input tensors:
  data/output0 Float16 [1, 28, 28, 1] NHWC alignment(8)
  data/output0 Float16 [1, 28, 28, 1] NHWC alignment(8)
Output tensors:
  add/output0 Float16 [1, 28, 28, 1] NHWC alignment(8)
{"-" * 65}
"""


def test_summary_text(capsys):
    image = zeros(1, 28, 28, 1, layout=sg.NHWC)
    with sg.Graph("net", "SMV", sg.AllAcp) as graph:
        sg.math.add(image, image)
    graph.print_summary()
    assert capsys.readouterr().out == SUMMARY


def test_enums_are_exported_as_plain_integers():
    assert (sg.NHWC, sg.N, sg.AllAcpWithDmaForWeights, sg.Padding, sg.Bool) == (2, 64, 4, 29, 6)
    assert (sg.OpType.Name(8), sg.DataLayout.Name(sg.N)) == ("ReLU", "N")


def test_written_files_hold_the_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sg.Graph("net", "SMV") as graph:
        sg.nn.relu(constant(noise(2, 3)))
    graph.write_graph()
    graph.write_graph("other")
    for name in "net", "other":
        assert (files.read_topology(f"{name}_topo.pbtxt"), files.read_params(f"{name}_params.pb")) == graph.to_proto()
    topology, _ = graph.to_proto()
    assert (topology.name, topology.backend, topology.mem_policy) == ("net", "SMV", sg.AllDma)
    assert get_node_proto(topology, "relu").parents == ["data"]
    assert get_node_proto(topology, "tanh") is None


def test_unknown_backend_is_refused():
    with pytest.raises(ValueError, match="unknown backend 'GPU'"):
        sg.Graph(backend="GPU")


def test_operators_need_an_open_graph_even_after_a_failure_inside_one():
    with pytest.raises(KeyError), sg.Graph():
        raise KeyError
    with pytest.raises(AssertionError, match="no graph is open"):
        sg.nn.relu(zeros(1, 8))


def test_graph_cannot_be_opened_inside_itself(graph):
    with pytest.raises(ValueError, match="already open"), graph:
        pass


def test_repeated_names_count_up_and_skip_taken_ones(graph):
    assert [graph.create_unique_name(name) for name in ("a", "a_2", "a", "a", "a_1")] == [
        "a",
        "a_2",
        "a_1",
        "a_3",
        "a_1_1",
    ]


def test_nested_graph_shares_names_and_hands_over_its_nodes(graph):
    x = sg.nn.relu(zeros(1, 8))
    with sg.Graph("inner", "SMV") as inner:
        y = sg.nn.relu(x)
        assert inner.get_root_graph() is graph
        assert (inner.get_node("relu"), inner.get_node("relu", recursive=True)) == (None, x.source)
        assert graph.get_node("relu_1") is None
    assert node_names(graph) == ["data", "relu", "relu_1"]
    assert graph.get_node("relu_1") is y.source


def test_merge_appends_nodes_and_refuses_a_clash():
    with sg.Graph() as first:
        sg.input_data(zeros(1, 8), "a")
    with sg.Graph() as second:
        sg.input_data(zeros(1, 8), "b")
    first.merge(second)
    assert node_names(first) == ["a", "b"]
    assert first.create_unique_name("b") == "b_1"
    with pytest.raises(ValueError, match="both have a node named 'b'"):
        first.merge(second)


def test_constant_keeps_its_first_data_node_but_input_data_always_adds_one(graph):
    values = noise(1, 8)
    x = constant(values)
    first, second = sg.input_data(x), sg.input_data(x)
    assert sg.nn.relu(x).source.inputs == [first]
    assert node_names(graph) == ["data", "data_1", "relu"]
    assert len(graph.to_proto()[1].data_array) == 1
    np.testing.assert_array_equal(evaluate(graph, second), values)


def test_constant_serves_several_graphs():
    shared = constant([[1, 2]])
    with sg.Graph():
        sg.nn.relu(shared)
    with sg.Graph() as graph:
        total = sg.math.add(constant([[10, 20]]), shared)
    assert evaluate(graph, total).tolist() == [[11, 22]]


def test_constants_that_share_a_name_keep_their_own_values(graph):
    parts = [constant([[value]], name=name) for value, name in enumerate(["w", "w", "w_1", "w"])]
    assert evaluate(graph, sg.tensor.concat(parts, 1)).tolist() == [[0, 1, 2, 3]]


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8", "<i4", "<i8"])
def test_fortran_ordered_data_is_written_row_major(graph, dtype):
    values = np.arange(24, dtype=dtype).reshape(8, 3).T
    x = sg.input_data(sg.Tensor(data_layout=sg.NC, tensor_data=values))
    np.testing.assert_array_equal(evaluate(graph, x), values)


def test_serialising_leaves_tensor_data_alone(graph):
    x = constant([[1, 2, 3]])
    sg.input_data(x)
    assert graph.to_proto() == graph.to_proto()
    np.testing.assert_array_equal(x.tensor_data, np.array([[1, 2, 3, 0, 0, 0, 0, 0]], np.float16), strict=True)


def test_tensor_data_overrides_dims_and_type(graph):
    x = sg.Tensor([9], data_type=sg.Float16, tensor_data=np.zeros((2, 11), np.int64))
    assert (shape_of(x), x.data_type, x.dims(1)) == (([2, 11], sg.NCHW), sg.Int64, 11)
    assert [x.calc_padding(value) for value in (1, 8, 11)] == [7, 0, 5]
    assert sg.Tensor([9], alignment=0).calc_padding(9) == 0


def test_tensor_refuses_bad_arguments():
    with pytest.raises(ValueError, match="tensor_data is uint8"):
        sg.Tensor(tensor_data=np.zeros(3, np.uint8))
    with pytest.raises(ValueError, match="source_index"):
        sg.Tensor([1], source=sg.Node("relu", sg.ReLU))


def test_update_input_moves_the_edge(graph):
    a, b = sg.input_data(zeros(1, 8), "a"), sg.input_data(zeros(1, 8), "b")
    node = sg.math.add(a, a).source
    node.update_input(b, 1)
    assert (node.get_parents(), a.source.get_children(), b.source.get_children()) == (["a", "b"], ["add"], ["add"])


def test_graph_add_node_adds_no_data_nodes(graph):
    (result,) = graph.add_node("mine", sg.ReLU, [zeros(1, 8)], [[1, 8]])
    assert node_names(graph) == ["mine"]
    assert (result.data_type, result.shape.layout, result.source.inputs[0].name) == (sg.Float32, sg.NCHW, "mine/input0")


def test_custom_operator_inherits_type_and_layout_from_its_first_input(graph):
    params = node_pb2.Params(split_params={"split_axis": 1})
    halves = common.add_node("mine", types_pb2.Split, [constant([[1, 2]])], [[1, 1]] * 2, types_pb2.X, params=params)
    assert node_names(graph) == ["data", "mine"]
    assert [(half.name, half.data_type, half.shape.layout) for half in halves] == [
        ("mine/output0", sg.Float16, sg.NC),
        ("mine/output1", sg.Float16, sg.NC),
    ]
    assert [value.item() for value in evaluate(graph, *halves)] == [1, 2]
