"""Writes small TOSA flatbuffers. int64 arrays stand for int48."""

from dataclasses import dataclass

import flatbuffers
import numpy as np

from smvc.importers.tosa import schema

TYPE_NAMES = {dtype: name for name, dtype in schema.NUMPY_TYPES.items() if name != "shape"}


@dataclass(frozen=True)
class Input:
    """An operand that is given at run time."""

    value: np.ndarray


class Sizes(tuple):
    """An operand of the type shape."""


class Model:
    """Operands are results of `add`, `Input`s, `Sizes`, or arrays, which become constants."""

    def __init__(self):
        self.version = (1, 0)
        self.tensors = {}  # name: shape, type, data
        self.shapes = {}
        self.operators = []  # kind, attributes, inputs, outputs
        self.inputs = {}
        self.outputs = []

    def add(self, kind, operands, shape, dtype, **attributes):
        names = [self.operand(it) for it in operands]
        result = self._declare(kind.lower(), shape, dtype)
        self.operators.append((kind, attributes, names, [result]))
        self.outputs = [result]
        return result

    def operand(self, value):
        if isinstance(value, str):
            return value
        if isinstance(value, Input):
            name = self._declare("input", value.value.shape, value.value.dtype)
            self.inputs[name] = value.value
        elif isinstance(value, Sizes):
            name = f"shape{len(self.shapes)}"
            self.shapes[name] = value
            self.operators.append(("CONST_SHAPE", {}, [], [name]))
        else:
            name = self._declare("const", value.shape, value.dtype, encode(value))
            self.operators.append(("CONST", {}, [], [name]))
        return name

    def _declare(self, stem, shape, dtype, data=b""):
        name = f"{stem}{len(self.tensors)}"
        self.tensors[name] = shape, dtype if isinstance(dtype, str) else TYPE_NAMES[np.dtype(dtype)], data
        return name

    def save(self, path):
        file = _File()
        operators = [file.operator(*it) for it in self.operators]
        tensors = [
            file.table(name, np.array(shape, np.int32), schema.TYPES.index(kind), data)
            for name, (shape, kind, data) in self.tensors.items()
        ]
        shapes = [file.table(name, len(it), np.array(it, np.int64).tobytes()) for name, it in self.shapes.items()]
        block = file.table("main", operators, tensors, list(self.inputs), self.outputs, shapes)
        root = file.table(file.table(*self.version, 0, False), [file.table("main", [block])])
        file.Finish(root, schema.IDENTIFIER)
        path.write_bytes(file.Output())
        return path


def encode(array):
    if array.dtype == np.int64:
        return b"".join(value.to_bytes(6, "little", signed=True) for value in array.ravel().tolist())
    return array.tobytes()


class _Offset(int):
    pass


class _File(flatbuffers.Builder):
    def __init__(self):
        super().__init__()
        self.ForceDefaults(True)

    def operator(self, kind, attributes, inputs, outputs):
        def field(name):
            value = attributes.get(name)
            if name in schema.ENUM_ATTRIBUTES:
                return value and schema.ENUM_ATTRIBUTES[name].index(value)
            return np.array(value, np.int32) if isinstance(value, tuple) else value

        number, table = schema.OPERATORS.index(kind), self.table(*map(field, schema.ATTRIBUTES.get(kind, ())))
        return self.table(number, np.uint8(number), table, inputs, outputs)

    def table(self, *fields):
        fields = [self._stored(it) for it in fields]
        self.StartObject(len(fields))
        for number, value in enumerate(fields):
            if isinstance(value, _Offset):
                self.PrependUOffsetTRelativeSlot(number, value, 0)
            elif isinstance(value, bool | np.uint8):
                self.PrependUint8Slot(number, int(value), 0)
            elif value is not None:
                self.PrependInt32Slot(number, value, 0)
        return _Offset(self.EndObject())

    def _stored(self, value):
        match value:
            case str():
                return _Offset(self.CreateString(value))
            case bytes():
                return _Offset(self.CreateByteVector(value))
            case np.ndarray():
                return _Offset(self.CreateNumpyVector(value))
            case list():
                items = [self._stored(it) for it in value]
                self.StartVector(4, len(items), 4)
                for item in reversed(items):
                    self.PrependUOffsetTRelative(item)
                return _Offset(self.EndVector())
        return value
