"""Writes .tflite files, and works out what each operator should give as it is added."""

from dataclasses import dataclass

import flatbuffers
import numpy as np

from tflite_models import reference

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "int16": 7, "int8": 9}
POOL = (5, "padding:b stride_w:i stride_h:i filter_w:i filter_h:i activation:b")
REDUCER = (27, "keep_dims:b")
NO_OPTIONS = (0, "")

# The operator's code, the tag of its options and their fields.
FORMATS = {
    "ADD": (0, 11, "activation:b"),
    "AVERAGE_POOL_2D": (1, *POOL),
    "CONCATENATION": (2, 10, "axis:i activation:b"),
    "CONV_2D": (3, 1, "padding:b stride_w:i stride_h:i activation:b dilation_w:i dilation_h:i bias_type:b"),
    "DEPTHWISE_CONV_2D": (4, 2, "padding:b stride_w:i stride_h:i multiplier:i activation:b dilation_w:i dilation_h:i"),
    "DEPTH_TO_SPACE": (5, 94, "block:i"),
    "DEQUANTIZE": (6, *NO_OPTIONS),
    "FULLY_CONNECTED": (9, 8, "activation:b weights_format:b keep_dims:b"),
    "LOGISTIC": (14, *NO_OPTIONS),
    "LSTM": (16, *NO_OPTIONS),
    "MAX_POOL_2D": (17, *POOL),
    "MUL": (18, 21, "activation:b"),
    "RELU": (19, *NO_OPTIONS),
    "RELU_N1_TO_1": (20, *NO_OPTIONS),
    "RELU6": (21, *NO_OPTIONS),
    "RESHAPE": (22, 17, "new_shape:v"),
    "RESIZE_BILINEAR": (23, 15, "height:i width:i align_corners:b half_pixel:b"),
    "SOFTMAX": (25, 9, "beta:f"),
    "SPACE_TO_DEPTH": (26, 19, "block:i"),
    "TANH": (28, *NO_OPTIONS),
    "CUSTOM": (32, *NO_OPTIONS),
    "PAD": (34, *NO_OPTIONS),
    "TRANSPOSE": (39, *NO_OPTIONS),
    "MEAN": (40, *REDUCER),
    "SUB": (41, 28, "activation:b"),
    "SQUEEZE": (43, 30, "axes:v"),
    "STRIDED_SLICE": (45, 32, "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_mask:i offset:b"),
    "EXP": (47, *NO_OPTIONS),
    "SPLIT": (49, 35, "count:i"),
    "PRELU": (54, *NO_OPTIONS),
    "MAXIMUM": (55, *NO_OPTIONS),
    "ARG_MAX": (56, 40, "index_type:b"),
    "MINIMUM": (57, *NO_OPTIONS),
    "PADV2": (60, *NO_OPTIONS),
    "SLICE": (65, *NO_OPTIONS),
    "TRANSPOSE_CONV": (67, 49, "padding:b stride_w:i stride_h:i activation:b"),
    "TILE": (69, *NO_OPTIONS),
    "EXPAND_DIMS": (70, *NO_OPTIONS),
    "SUM": (74, *REDUCER),
    "SHAPE": (77, 55, "index_type:b"),
    "REDUCE_MAX": (82, *REDUCER),
    "PACK": (83, 59, "count:i axis:i"),
    "UNPACK": (88, 64, "count:i axis:i"),
    "REDUCE_MIN": (89, *REDUCER),
    "RESIZE_NEAREST_NEIGHBOR": (97, 74, "align_corners:b half_pixel:b"),
    "LEAKY_RELU": (98, 75, "alpha:f"),
    "SPLIT_V": (102, 79, "count:i"),
    "ELU": (111, *NO_OPTIONS),
    "QUANTIZE": (114, *NO_OPTIONS),
    "HARD_SWISH": (117, *NO_OPTIONS),
    "BATCH_MATMUL": (126, 101, "adj_x:b adj_y:b"),
    "RELU_0_TO_1": (152, *NO_OPTIONS),
}
SLOT_TYPES = {"b": "Int8", "i": "Int32", "f": "Float32"}


@dataclass(eq=False)
class Value:
    """A tensor of the file, and what it holds in the one run that the sketch describes."""

    array: np.ndarray
    scale: np.ndarray | np.float32 | None = None
    zero: int = 0
    axis: int = 0  # of per-channel scales


class Sketch:
    def __init__(self):
        self.inputs, self.outputs, self.operators = {}, {}, []
        self.free_batch = False

    def input(self, value, name=None):
        self.inputs[name or f"x{len(self.inputs)}"] = value
        return value

    def output(self, *values):
        for value in values:
            self.outputs[f"y{len(self.outputs)}"] = value
        return self

    def apply(self, kind, *inputs, like=None, **options):
        """Inputs that are no `Value` become int32 constants. The result is quantised `like` another value."""
        inputs = [it if it is None or isinstance(it, Value) else Value(np.array(it, np.int32)) for it in inputs]
        like = like or inputs[0]
        made = reference.compute(kind, like, *inputs, **options)
        arrays = made if isinstance(made, list) else [made]
        results = [Value(np.asarray(array), like.scale, like.zero) for array in arrays]
        self.operators.append((kind, inputs, results, options))
        return results if isinstance(made, list) else results[0]

    def declare(self, kind, *inputs, result, **options):
        """An operator whose result is not worked out."""
        self.operators.append((kind, inputs, [result], options))
        return result

    @property
    def arrays(self):
        return {name: value.array for name, value in self.inputs.items()}

    @property
    def expected(self):
        return {name: value.array for name, value in self.outputs.items()}

    def save(self, path):
        path.write_bytes(self.encode())
        return path

    def encode(self):
        file = File()
        results = [value for _, _, made, _ in self.operators for value in made]
        computed = [*self.inputs.values(), *results]
        values = list(dict.fromkeys([*computed, *(it for _, inputs, _, _ in self.operators for it in inputs if it)]))
        names = {value: name for name, value in (self.outputs | self.inputs).items()}
        kinds = list(dict.fromkeys(kind for kind, *_ in self.operators))

        def indices(chosen):
            return file.vector([values.index(it) if it else -1 for it in chosen])

        def operator(kind, inputs, made, options):
            _, tag, fields = FORMATS[kind]
            table = file.options(fields, options) if tag else None
            return file.table(("i", kinds.index(kind)), indices(inputs), indices(made), ("b", tag), table)

        def tensor(index, value):
            shape, quantisation = value.array.shape, None
            if value.scale is not None:
                scales = np.atleast_1d(value.scale)
                vectors = file.vector(scales, np.float32), file.vector([value.zero] * len(scales), np.int64)
                quantisation = file.table(None, None, *vectors, None, None, ("i", value.axis))
            free = self.free_batch and value in self.inputs.values()
            return file.table(
                file.vector([1, *shape[1:]] if free else shape),
                ("b", TYPES[value.array.dtype.name]),
                ("i", index + 1),
                file.builder.CreateString(names.get(value, f"tensor{index}")),
                quantisation,
                None,
                None,
                file.vector([-1, *shape[1:]]) if free else None,
            )

        def code(kind):
            custom = file.builder.CreateString("Mystery") if kind == "CUSTOM" else None
            return file.table(("b", min(FORMATS[kind][0], 127)), custom, ("i", 1), ("i", FORMATS[kind][0]))

        subgraph = file.table(
            file.tables([tensor(*pair) for pair in enumerate(values)]),
            indices(self.inputs.values()),
            indices(self.outputs.values()),
            file.tables([operator(*it) for it in self.operators]),
        )
        data = [None if it in computed else file.data(it.array) for it in values]
        buffers = file.tables([file.table(it) for it in (None, *data)])
        codes = file.tables([code(kind) for kind in kinds])
        file.builder.Finish(file.table(("i", 3), codes, file.tables([subgraph]), None, buffers), b"TFL3")
        return bytes(file.builder.Output())


class File:
    def __init__(self):
        self.builder = flatbuffers.Builder()
        self.builder.ForceDefaults(True)

    def vector(self, values, dtype=np.int32):
        return self.builder.CreateNumpyVector(np.array(values, dtype))

    def data(self, array):
        self.builder.Prep(16, array.nbytes)
        return self.builder.CreateByteVector(array.tobytes())

    def tables(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def table(self, *fields):
        """Each field is an offset, a type letter with a number, or None."""
        self.builder.StartObject(len(fields))
        for slot, field in enumerate(fields):
            if isinstance(field, tuple):
                getattr(self.builder, f"Prepend{SLOT_TYPES[field[0]]}Slot")(slot, field[1], 0)
            elif field is not None:
                self.builder.PrependUOffsetTRelativeSlot(slot, field, 0)
        return self.builder.EndObject()

    def options(self, fields, given):
        def field(name, letter):
            if name not in given:
                return None
            return self.vector(given[name]) if letter == "v" else (letter, np.asarray(given[name]).item())

        return self.table(*(field(*it.split(":")) for it in fields.split()))
