from smaug.core import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TensorShapeProto(_message.Message):
    __slots__ = ("dims", "layout", "alignment")
    DIMS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    ALIGNMENT_FIELD_NUMBER: _ClassVar[int]
    dims: _containers.RepeatedScalarFieldContainer[int]
    layout: _types_pb2.DataLayout
    alignment: int
    def __init__(self, dims: _Optional[_Iterable[int]] = ..., layout: _Optional[_Union[_types_pb2.DataLayout, str]] = ..., alignment: _Optional[int] = ...) -> None: ...

class TensorData(_message.Message):
    __slots__ = ("name", "half_data", "float_data", "double_data", "int_data", "int64_data", "bool_data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    HALF_DATA_FIELD_NUMBER: _ClassVar[int]
    FLOAT_DATA_FIELD_NUMBER: _ClassVar[int]
    DOUBLE_DATA_FIELD_NUMBER: _ClassVar[int]
    INT_DATA_FIELD_NUMBER: _ClassVar[int]
    INT64_DATA_FIELD_NUMBER: _ClassVar[int]
    BOOL_DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    half_data: _containers.RepeatedScalarFieldContainer[int]
    float_data: _containers.RepeatedScalarFieldContainer[float]
    double_data: _containers.RepeatedScalarFieldContainer[float]
    int_data: _containers.RepeatedScalarFieldContainer[int]
    int64_data: _containers.RepeatedScalarFieldContainer[int]
    bool_data: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, name: _Optional[str] = ..., half_data: _Optional[_Iterable[int]] = ..., float_data: _Optional[_Iterable[float]] = ..., double_data: _Optional[_Iterable[float]] = ..., int_data: _Optional[_Iterable[int]] = ..., int64_data: _Optional[_Iterable[int]] = ..., bool_data: _Optional[_Iterable[bool]] = ...) -> None: ...

class TensorProto(_message.Message):
    __slots__ = ("name", "data_type", "shape", "data_format", "data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_TYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FORMAT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    data_type: _types_pb2.DataType
    shape: TensorShapeProto
    data_format: _types_pb2.DataStorageFormat
    data: TensorData
    def __init__(self, name: _Optional[str] = ..., data_type: _Optional[_Union[_types_pb2.DataType, str]] = ..., shape: _Optional[_Union[TensorShapeProto, _Mapping]] = ..., data_format: _Optional[_Union[_types_pb2.DataStorageFormat, str]] = ..., data: _Optional[_Union[TensorData, _Mapping]] = ...) -> None: ...

class TensorDataArray(_message.Message):
    __slots__ = ("data_array",)
    DATA_ARRAY_FIELD_NUMBER: _ClassVar[int]
    data_array: _containers.RepeatedCompositeFieldContainer[TensorData]
    def __init__(self, data_array: _Optional[_Iterable[_Union[TensorData, _Mapping]]] = ...) -> None: ...
