from smaug.core import node_pb2 as _node_pb2
from smaug.core import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GraphProto(_message.Message):
    __slots__ = ("name", "nodes", "backend", "mem_policy")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    MEM_POLICY_FIELD_NUMBER: _ClassVar[int]
    name: str
    nodes: _containers.RepeatedCompositeFieldContainer[_node_pb2.NodeProto]
    backend: str
    mem_policy: _types_pb2.HostMemoryAccessPolicy
    def __init__(self, name: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[_node_pb2.NodeProto, _Mapping]]] = ..., backend: _Optional[str] = ..., mem_policy: _Optional[_Union[_types_pb2.HostMemoryAccessPolicy, str]] = ...) -> None: ...
