from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UnknownDataType: _ClassVar[DataType]
    Int32: _ClassVar[DataType]
    Int64: _ClassVar[DataType]
    Float16: _ClassVar[DataType]
    Float32: _ClassVar[DataType]
    Float64: _ClassVar[DataType]
    Bool: _ClassVar[DataType]

class DataLayout(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UnknownLayout: _ClassVar[DataLayout]
    NCHW: _ClassVar[DataLayout]
    NHWC: _ClassVar[DataLayout]
    NC: _ClassVar[DataLayout]
    CN: _ClassVar[DataLayout]
    NCT: _ClassVar[DataLayout]
    NTC: _ClassVar[DataLayout]
    N: _ClassVar[DataLayout]
    X: _ClassVar[DataLayout]
    EndDataLayout: _ClassVar[DataLayout]

class DataStorageFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UnknownStorageFormat: _ClassVar[DataStorageFormat]
    Uncompressed: _ClassVar[DataStorageFormat]
    CSR: _ClassVar[DataStorageFormat]
    PackedCSR: _ClassVar[DataStorageFormat]
    UncompressedHalfPrecision: _ClassVar[DataStorageFormat]

class OpType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UnknownOp: _ClassVar[OpType]
    Convolution3d: _ClassVar[OpType]
    ConvolutionDepthwise: _ClassVar[OpType]
    MaxPooling: _ClassVar[OpType]
    AveragePooling: _ClassVar[OpType]
    InnerProduct: _ClassVar[OpType]
    BatchNorm: _ClassVar[OpType]
    Data: _ClassVar[OpType]
    ReLU: _ClassVar[OpType]
    LReLU: _ClassVar[OpType]
    ELU: _ClassVar[OpType]
    SELU: _ClassVar[OpType]
    Tanh: _ClassVar[OpType]
    HardTanh: _ClassVar[OpType]
    Sigmoid: _ClassVar[OpType]
    Softmax: _ClassVar[OpType]
    EltwiseAdd: _ClassVar[OpType]
    Reorder: _ClassVar[OpType]
    EltwiseMul: _ClassVar[OpType]
    Concat: _ClassVar[OpType]
    Split: _ClassVar[OpType]
    Reshape: _ClassVar[OpType]
    Repeat: _ClassVar[OpType]
    Less: _ClassVar[OpType]
    LessEqual: _ClassVar[OpType]
    Greater: _ClassVar[OpType]
    GreaterEqual: _ClassVar[OpType]
    Switch: _ClassVar[OpType]
    Merge: _ClassVar[OpType]
    Padding: _ClassVar[OpType]
    Custom: _ClassVar[OpType]

class PaddingType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UnknownPadding: _ClassVar[PaddingType]
    SamePadding: _ClassVar[PaddingType]
    ValidPadding: _ClassVar[PaddingType]

class HostMemoryAccessPolicy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UnknownMemoryPolicy: _ClassVar[HostMemoryAccessPolicy]
    AllDma: _ClassVar[HostMemoryAccessPolicy]
    AllAcp: _ClassVar[HostMemoryAccessPolicy]
    AllAcpWithDmaForWeights: _ClassVar[HostMemoryAccessPolicy]
UnknownDataType: DataType
Int32: DataType
Int64: DataType
Float16: DataType
Float32: DataType
Float64: DataType
Bool: DataType
UnknownLayout: DataLayout
NCHW: DataLayout
NHWC: DataLayout
NC: DataLayout
CN: DataLayout
NCT: DataLayout
NTC: DataLayout
N: DataLayout
X: DataLayout
EndDataLayout: DataLayout
UnknownStorageFormat: DataStorageFormat
Uncompressed: DataStorageFormat
CSR: DataStorageFormat
PackedCSR: DataStorageFormat
UncompressedHalfPrecision: DataStorageFormat
UnknownOp: OpType
Convolution3d: OpType
ConvolutionDepthwise: OpType
MaxPooling: OpType
AveragePooling: OpType
InnerProduct: OpType
BatchNorm: OpType
Data: OpType
ReLU: OpType
LReLU: OpType
ELU: OpType
SELU: OpType
Tanh: OpType
HardTanh: OpType
Sigmoid: OpType
Softmax: OpType
EltwiseAdd: OpType
Reorder: OpType
EltwiseMul: OpType
Concat: OpType
Split: OpType
Reshape: OpType
Repeat: OpType
Less: OpType
LessEqual: OpType
Greater: OpType
GreaterEqual: OpType
Switch: OpType
Merge: OpType
Padding: OpType
Custom: OpType
UnknownPadding: PaddingType
SamePadding: PaddingType
ValidPadding: PaddingType
UnknownMemoryPolicy: HostMemoryAccessPolicy
AllDma: HostMemoryAccessPolicy
AllAcp: HostMemoryAccessPolicy
AllAcpWithDmaForWeights: HostMemoryAccessPolicy
