"""A constant, or the result of a node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from smaug import files
from smaug.core.tensor_pb2 import TensorDataArray, TensorProto, TensorShapeProto
from smaug.core.types_pb2 import NCHW, DataLayout, DataStorageFormat, DataType, Uncompressed, UnknownDataType
from smaug.python.scope import innermost_graph

if TYPE_CHECKING:
    from smaug.python.node import Node

_DATA_TYPES = {dtype.name: data_type for data_type, dtype in files.NUMPY_TYPES.items()}


class Tensor:
    """A shape and a type, with values if it is a constant.

    `tensor_data` overrides `dims` and `data_type`; it is copied and never cast. `alignment` defaults to that of the
    open graph, or 0 outside any graph. `targets` is ignored: nodes enter themselves there as they read the tensor.
    """

    def __init__(
        self,
        dims: Iterable[int] | None = None,
        name: str | None = None,
        data_layout: DataLayout = NCHW,
        data_type: DataType | None = None,
        data_format: DataStorageFormat = Uncompressed,
        tensor_data: np.ndarray | None = None,
        source: Node | None = None,
        source_index: int | None = None,
        targets: object = None,
        alignment: int | None = None,
    ) -> None:
        if source is not None and source_index is None:
            raise ValueError(f"a tensor that {source.name} produces needs a source_index")
        if alignment is None:
            graph = innermost_graph.get()
            alignment = graph.alignment if graph else 0
        if tensor_data is not None:
            tensor_data = np.atleast_1d(tensor_data)
            if tensor_data.dtype.name not in _DATA_TYPES:
                raise ValueError(f"tensor_data is {tensor_data.dtype}; use one of {', '.join(_DATA_TYPES)}")
            dims, data_type = tensor_data.shape, _DATA_TYPES[tensor_data.dtype.name]
        self.name = name
        self._shape = TensorShapeProto(dims=dims, layout=data_layout, alignment=alignment)
        self._data_type = data_type or UnknownDataType
        self._data_format = data_format
        self._tensor_data = None if tensor_data is None else self._pad_rows(tensor_data)
        self._source = source
        self._source_index = source_index
        self._targets: list[Node] = []

    @property
    def shape(self) -> TensorShapeProto:
        return self._shape

    @property
    def data_type(self) -> DataType:
        return self._data_type

    @property
    def data_format(self) -> DataStorageFormat:
        return self._data_format

    @property
    def tensor_data(self) -> np.ndarray | None:
        """The values of a constant, with the last axis padded to the alignment."""
        return self._tensor_data

    @property
    def source(self) -> Node | None:
        """The node that produces this tensor."""
        return self._source

    @property
    def source_index(self) -> int | None:
        """Which output of `source` this is."""
        return self._source_index

    @property
    def targets(self) -> list[Node]:
        """The nodes that read this tensor, once for each input slot."""
        return self._targets

    def dims(self, index: int) -> int:
        return self._shape.dims[index]

    def calc_padding(self, value: int) -> int:
        """The distance from `value` up to a multiple of the alignment."""
        return -value % (self._shape.alignment or 1)

    def to_tensor_proto(self, tensor_proto: TensorProto, tensor_data_array: TensorDataArray | None = None) -> None:
        """Describe this tensor in `tensor_proto`, and append its values, if any, to `tensor_data_array`."""
        tensor_proto.CopyFrom(
            TensorProto(name=self.name, data_type=self._data_type, shape=self._shape, data_format=self._data_format)
        )
        if self._tensor_data is not None and tensor_data_array is not None:
            files.pack(self._tensor_data[..., : self.dims(-1)], tensor_proto, tensor_data_array)

    def __repr__(self) -> str:
        data_type, layout = DataType.Name(self._data_type), DataLayout.Name(self._shape.layout)
        return f"{self.name or 'constant'} {data_type} {list(self._shape.dims)} {layout}"

    def _pad_rows(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, self.calc_padding(values.shape[-1]))])
