import numpy as np
import pytest

from smaug import files
from smaug.core import types_pb2
from smaug.core.graph_pb2 import GraphProto
from smaug.core.tensor_pb2 import TensorData, TensorDataArray, TensorProto

TOPOLOGY = GraphProto(
    name="net", nodes=[{"name": "data", "op": "Data"}, {"name": "relu", "op": "ReLU"}], backend="SMV", mem_policy=1
)
PARAMS = TensorDataArray(data_array=[{"name": "data/input0", "half_data": range(-50, 50)}])


def describe(data_type, dims, alignment):
    return TensorProto(name="t", data_type=data_type, shape={"dims": dims, "alignment": alignment})


@pytest.fixture
def topology(tmp_path):
    files.write_topology(tmp_path / "net_topo.pbtxt", TOPOLOGY)
    return tmp_path / "net_topo.pbtxt"


@pytest.fixture
def params(tmp_path):
    files.write_params(tmp_path / "net_params.pb", PARAMS)
    return tmp_path / "net_params.pb"


def test_files_read_back_as_written(topology, params):
    assert files.read_topology(topology) == TOPOLOGY
    assert files.read_params(params) == PARAMS


def test_topology_may_have_crlf_and_a_byte_order_mark(topology):
    topology.write_bytes(b"\xef\xbb\xbf" + topology.read_bytes().replace(b"\n", b"\r\n"))
    assert files.read_topology(topology) == TOPOLOGY


@pytest.mark.parametrize("read", [files.read_topology, files.read_params])
def test_missing_and_empty_files_are_named(read, tmp_path):
    with pytest.raises(files.FormatError, match=r"cannot read .*model: No such file"):
        read(tmp_path / "model")
    (tmp_path / "model").touch()
    with pytest.raises(files.FormatError, match="model is empty"):
        read(tmp_path / "model")


def test_swapped_files_are_recognised(topology, params):
    with pytest.raises(files.FormatError, match=r"net_params\.pb holds parameters.*swapped"):
        files.read_topology(params)
    with pytest.raises(files.FormatError, match=r"net_topo\.pbtxt holds a topology.*swapped"):
        files.read_params(topology)


def test_topology_cut_anywhere_before_its_backend_is_refused(topology):
    content = topology.read_bytes()
    for length in range(1, content.index(b'"SMV"') + 5):
        topology.write_bytes(content[:length])
        with pytest.raises(files.FormatError, match=r"net_topo\.pbtxt is truncated"):
            files.read_topology(topology)


def test_truncated_params_are_refused(params):
    params.write_bytes(params.read_bytes()[:-3])
    with pytest.raises(files.FormatError, match=r"net_params\.pb is truncated"):
        files.read_params(params)


def test_unknown_operator_is_named_with_its_line(topology):
    topology.write_text(topology.read_text().replace("ReLU", "Gelu"))
    with pytest.raises(files.FormatError, match=r"line 8.*Gelu"):
        files.read_topology(topology)


def test_float16_is_stored_in_pairs_with_the_earlier_element_low():
    data = files.pack(np.array([[1, -2, 0.5]], np.float16), describe(types_pb2.Float16, [1, 3], 0))
    assert list(data.half_data) == [0xC000_3C00 - (1 << 32), 0x0000_3800]


def test_rows_are_zero_padded_to_the_alignment():
    data = files.pack(np.array([[1, 2, 3], [4, 5, 6]], np.int32), describe(types_pb2.Int32, [2, 3], 4))
    assert list(data.int_data) == [1, 2, 3, 0, 4, 5, 6, 0]


@pytest.mark.parametrize("alignment", [0, 8])
@pytest.mark.parametrize("dims", [[], [1], [3, 5], [2, 3, 1, 16]])
@pytest.mark.parametrize("data_type", files.NUMPY_TYPES)
def test_unpack_undoes_pack(data_type, dims, alignment):
    values = np.asarray(np.random.default_rng(0).integers(-3, 3, dims) * 1.5).astype(files.NUMPY_TYPES[data_type])
    tensor = describe(data_type, dims, alignment)
    np.testing.assert_array_equal(files.unpack(files.pack(values, tensor), tensor), values, strict=True)


def test_every_float16_bit_pattern_survives():
    bits, tensor = np.arange(1 << 16, dtype=np.uint16), describe(types_pb2.Float16, [1 << 16], 8)
    stored = files.pack(bits.view(np.float16), tensor).SerializeToString()
    np.testing.assert_array_equal(files.unpack(TensorData.FromString(stored), tensor).view(np.uint16), bits)


@pytest.mark.parametrize(
    ("data", "tensor", "message"),
    [
        (TensorData(half_data=[0] * 4), describe(types_pb2.Float16, [2, 3], 8), "needs 8 half_data.*hold 4 half_data"),
        (TensorData(float_data=[0] * 8), describe(types_pb2.Float16, [2, 3], 8), "needs 8 half_data.*8 float_data"),
        (TensorData(), describe(types_pb2.UnknownDataType, [1], 0), "no known data type"),
        (TensorData(int_data=[0]), describe(types_pb2.Int32, [-1, -1], 0), "negative dimension"),
    ],
)
def test_unpack_refuses_data_that_does_not_fit(data, tensor, message):
    with pytest.raises(files.FormatError, match=f"tensor 't' .*{message}"):
        files.unpack(data, tensor)


def test_pack_never_casts_or_broadcasts():
    tensor = describe(types_pb2.Float16, [2, 3], 8)
    for values in np.zeros((2, 3), np.float32), np.zeros((1, 3), np.float16):
        with pytest.raises(files.FormatError, match=r"is float16 \[2, 3\], not"):
            files.pack(values, tensor)
