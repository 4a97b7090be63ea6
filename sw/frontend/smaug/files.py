"""SMAUG's two model files: a text topology and binary parameters."""

import math
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from smaug.core import types_pb2
from smaug.core.graph_pb2 import GraphProto
from smaug.core.tensor_pb2 import TensorData, TensorDataArray, TensorProto

NUMPY_TYPES: dict[types_pb2.DataType, np.dtype] = {
    types_pb2.Float16: np.dtype("<f2"),
    types_pb2.Float32: np.dtype("<f4"),
    types_pb2.Float64: np.dtype("<f8"),
    types_pb2.Int32: np.dtype("<i4"),
    types_pb2.Int64: np.dtype("<i8"),
    types_pb2.Bool: np.dtype(bool),
}

# The TensorData field that holds each type, and that field's element.
_STORAGE: dict[types_pb2.DataType, tuple[str, np.dtype]] = {
    types_pb2.Float16: ("half_data", np.dtype("<i4")),
    types_pb2.Float32: ("float_data", np.dtype("<f4")),
    types_pb2.Float64: ("double_data", np.dtype("<f8")),
    types_pb2.Int32: ("int_data", np.dtype("<i4")),
    types_pb2.Int64: ("int64_data", np.dtype("<i8")),
    types_pb2.Bool: ("bool_data", np.dtype(bool)),
}

_VARINT_BYTES = 5  # 32 bits at 7 a byte

_SWAP_HINT = "are the two files swapped? The topology comes first"


class FormatError(ValueError):
    """A model file, or a tensor in it, cannot be read."""


def read_topology(path: str | PathLike[str]) -> GraphProto:
    """Read a `_topo.pbtxt` file."""
    content = _read(path)
    try:
        return _parse_topology(content)
    except ValueError as cause:
        if _accepts(_parse_params, content):
            raise FormatError(f"{path} holds parameters, not a topology: {_SWAP_HINT}") from None
        raise FormatError(f"{path} is truncated or is not a SMAUG topology: {cause}") from None


def read_params(path: str | PathLike[str]) -> TensorDataArray:
    """Read a `_params.pb` file."""
    content = _read(path)
    try:
        return _parse_params(content)
    except ValueError as cause:
        if _accepts(_parse_topology, content):
            raise FormatError(f"{path} holds a topology, not parameters: {_SWAP_HINT}") from None
        raise FormatError(f"{path} is truncated or is not a SMAUG parameter file: {cause}") from None


def write_topology(path: str | PathLike[str], topology: GraphProto) -> None:
    """Write a `_topo.pbtxt` file."""
    Path(path).write_bytes(text_format.MessageToBytes(topology))


def write_params(path: str | PathLike[str], params: TensorDataArray) -> None:
    """Write a `_params.pb` file."""
    Path(path).write_bytes(params.SerializeToString())


def unpack(data: TensorData, tensor: TensorProto) -> np.ndarray:
    """The values of `tensor` in its logical shape, without alignment padding."""
    field, word = _storage(tensor)
    element, dims = NUMPY_TYPES[tensor.data_type], list(tensor.shape.dims)
    stored_shape = _stored_shape(tensor)
    count = math.prod(stored_shape)
    words = np.array(getattr(data, field), word)
    words_needed = _round_up(count * element.itemsize, word.itemsize) // word.itemsize
    if len(words) != words_needed:
        found = [f"{len(values)} {held.name}" for held, values in data.ListFields() if held.is_repeated]
        raise FormatError(
            f"tensor {tensor.name!r} is {types_pb2.DataType.Name(tensor.data_type)} {dims} and needs {words_needed} "
            f"{field} entries, but the parameters hold {' and '.join(found) or 'none'}; are they another model's?"
        )
    stored = words.view(element)[:count].reshape(stored_shape)
    return np.ascontiguousarray(stored[..., : (dims or [1])[-1]]).reshape(dims)


def pack(values: np.ndarray, tensor: TensorProto, params: TensorDataArray | None = None) -> TensorData:
    """The inverse of `unpack`. Given `params`, the result is built as its last entry, which saves a slow copy."""
    field, word = _storage(tensor)
    element, dims = NUMPY_TYPES[tensor.data_type], list(tensor.shape.dims)
    if list(values.shape) != dims or values.dtype.type != element.type:
        raise FormatError(f"tensor {tensor.name!r} is {element} {dims}, not {values.dtype} {list(values.shape)}")
    stored_shape = _stored_shape(tensor)
    count = math.prod(stored_shape)
    elements = np.zeros(_round_up(count, word.itemsize // element.itemsize), element)
    elements[:count].reshape(stored_shape)[..., : (dims or [1])[-1]] = values
    data = TensorData(name=tensor.name) if params is None else params.data_array.add(name=tensor.name)
    if tensor.data_type == types_pb2.Float16:
        data.MergeFromString(_encode_half_data(elements.view("<u4")))
    else:
        getattr(data, field).extend(elements.data)
    return data


def _encode_half_data(words: np.ndarray) -> bytes:
    """The `half_data` field in wire format, which protobuf takes in four times as fast as Python integers."""
    length_delimited = 2
    key = TensorData.HALF_DATA_FIELD_NUMBER << 3 | length_delimited
    numbers = np.concatenate([np.array([len(words) * _VARINT_BYTES], words.dtype), words])
    # A varint may be longer than it needs to be, so all get one length and no number needs a decision.
    varints = np.empty((len(numbers), _VARINT_BYTES), np.uint8)
    for index in range(_VARINT_BYTES):
        more_follow = 0x80 if index < _VARINT_BYTES - 1 else 0
        varints[:, index] = numbers >> 7 * index | more_follow
    return bytes([key]) + varints.tobytes()


def _read(path: str | PathLike[str]) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
    if not content:
        raise FormatError(f"{path} is empty")
    return content


def _parse_topology(content: bytes) -> GraphProto:
    try:
        topology = text_format.Parse(content.decode("utf-8-sig"), GraphProto())
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except text_format.ParseError as error:
        raise ValueError(f"line {error!s:.200}") from None
    # The backend follows the nodes, so this catches a file cut between two of them.
    if not topology.backend:
        raise ValueError("it names no backend")
    return topology


def _parse_params(content: bytes) -> TensorDataArray:
    try:
        params = TensorDataArray.FromString(content)
    except DecodeError:
        raise ValueError("its protobuf encoding is broken") from None
    if not params.data_array:
        raise ValueError("it holds no tensors")
    return params


def _accepts(parse: Callable[[bytes], object], content: bytes) -> bool:
    try:
        parse(content)
    except ValueError:
        return False
    return True


def _storage(tensor: TensorProto) -> tuple[str, np.dtype]:
    if tensor.data_type not in _STORAGE:
        raise FormatError(f"tensor {tensor.name!r} has no known data type")
    return _STORAGE[tensor.data_type]


def _stored_shape(tensor: TensorProto) -> list[int]:
    *outer, last = tensor.shape.dims or [1]
    if min(*outer, last, tensor.shape.alignment) < 0:
        raise FormatError(f"tensor {tensor.name!r} has a negative dimension or alignment")
    return [*outer, _round_up(last, tensor.shape.alignment or 1)]


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
