from smaug.core import tensor_pb2 as _tensor_pb2
from smaug.core import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ConvParams(_message.Message):
    __slots__ = ("padding", "stride")
    PADDING_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    padding: _types_pb2.PaddingType
    stride: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, padding: _Optional[_Union[_types_pb2.PaddingType, str]] = ..., stride: _Optional[_Iterable[int]] = ...) -> None: ...

class PoolParams(_message.Message):
    __slots__ = ("stride", "pool_size")
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    POOL_SIZE_FIELD_NUMBER: _ClassVar[int]
    stride: _containers.RepeatedScalarFieldContainer[int]
    pool_size: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, stride: _Optional[_Iterable[int]] = ..., pool_size: _Optional[_Iterable[int]] = ...) -> None: ...

class PaddingParams(_message.Message):
    __slots__ = ("padding_size",)
    PADDING_SIZE_FIELD_NUMBER: _ClassVar[int]
    padding_size: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, padding_size: _Optional[_Iterable[int]] = ...) -> None: ...

class ConcatParams(_message.Message):
    __slots__ = ("concat_axis",)
    CONCAT_AXIS_FIELD_NUMBER: _ClassVar[int]
    concat_axis: int
    def __init__(self, concat_axis: _Optional[int] = ...) -> None: ...

class SplitParams(_message.Message):
    __slots__ = ("split_axis",)
    SPLIT_AXIS_FIELD_NUMBER: _ClassVar[int]
    split_axis: int
    def __init__(self, split_axis: _Optional[int] = ...) -> None: ...

class LreluParams(_message.Message):
    __slots__ = ("slope",)
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    slope: float
    def __init__(self, slope: _Optional[float] = ...) -> None: ...

class EluParams(_message.Message):
    __slots__ = ("alpha", "lambda_param")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    LAMBDA_PARAM_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    lambda_param: float
    def __init__(self, alpha: _Optional[float] = ..., lambda_param: _Optional[float] = ...) -> None: ...

class HardTanhParams(_message.Message):
    __slots__ = ("min", "max")
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    min: float
    max: float
    def __init__(self, min: _Optional[float] = ..., max: _Optional[float] = ...) -> None: ...

class ActivationParams(_message.Message):
    __slots__ = ("activation", "lrelu_params", "elu_params", "hard_tanh_params")
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    LRELU_PARAMS_FIELD_NUMBER: _ClassVar[int]
    ELU_PARAMS_FIELD_NUMBER: _ClassVar[int]
    HARD_TANH_PARAMS_FIELD_NUMBER: _ClassVar[int]
    activation: _types_pb2.OpType
    lrelu_params: LreluParams
    elu_params: EluParams
    hard_tanh_params: HardTanhParams
    def __init__(self, activation: _Optional[_Union[_types_pb2.OpType, str]] = ..., lrelu_params: _Optional[_Union[LreluParams, _Mapping]] = ..., elu_params: _Optional[_Union[EluParams, _Mapping]] = ..., hard_tanh_params: _Optional[_Union[HardTanhParams, _Mapping]] = ...) -> None: ...

class CustomParams(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: str
    def __init__(self, operator: _Optional[str] = ...) -> None: ...

class Params(_message.Message):
    __slots__ = ("conv_params", "pool_params", "concat_params", "split_params", "padding_params", "custom_params", "act_params")
    CONV_PARAMS_FIELD_NUMBER: _ClassVar[int]
    POOL_PARAMS_FIELD_NUMBER: _ClassVar[int]
    CONCAT_PARAMS_FIELD_NUMBER: _ClassVar[int]
    SPLIT_PARAMS_FIELD_NUMBER: _ClassVar[int]
    PADDING_PARAMS_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_PARAMS_FIELD_NUMBER: _ClassVar[int]
    ACT_PARAMS_FIELD_NUMBER: _ClassVar[int]
    conv_params: ConvParams
    pool_params: PoolParams
    concat_params: ConcatParams
    split_params: SplitParams
    padding_params: PaddingParams
    custom_params: CustomParams
    act_params: ActivationParams
    def __init__(self, conv_params: _Optional[_Union[ConvParams, _Mapping]] = ..., pool_params: _Optional[_Union[PoolParams, _Mapping]] = ..., concat_params: _Optional[_Union[ConcatParams, _Mapping]] = ..., split_params: _Optional[_Union[SplitParams, _Mapping]] = ..., padding_params: _Optional[_Union[PaddingParams, _Mapping]] = ..., custom_params: _Optional[_Union[CustomParams, _Mapping]] = ..., act_params: _Optional[_Union[ActivationParams, _Mapping]] = ...) -> None: ...

class NodeProto(_message.Message):
    __slots__ = ("name", "op", "parents", "src_tensors_indices", "input_tensors", "output_tensors", "params")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    SRC_TENSORS_INDICES_FIELD_NUMBER: _ClassVar[int]
    INPUT_TENSORS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TENSORS_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    name: str
    op: _types_pb2.OpType
    parents: _containers.RepeatedScalarFieldContainer[str]
    src_tensors_indices: _containers.RepeatedScalarFieldContainer[int]
    input_tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorProto]
    output_tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorProto]
    params: Params
    def __init__(self, name: _Optional[str] = ..., op: _Optional[_Union[_types_pb2.OpType, str]] = ..., parents: _Optional[_Iterable[str]] = ..., src_tensors_indices: _Optional[_Iterable[int]] = ..., input_tensors: _Optional[_Iterable[_Union[_tensor_pb2.TensorProto, _Mapping]]] = ..., output_tensors: _Optional[_Iterable[_Union[_tensor_pb2.TensorProto, _Mapping]]] = ..., params: _Optional[_Union[Params, _Mapping]] = ...) -> None: ...
