import numpy as np
import pytest

from smvc.errors import InputError
from smvc.models import load_model
from tflite_models.catalogue import FLOAT, INDEX, MODELS, PROBABILITY, Random
from tflite_models.writer import Value

STRIDES = {"stride_h": 1, "stride_w": 1}


def refusal(sketch, folder):
    with pytest.raises(InputError) as caught:
        load_model(sketch.save(folder / "net.tflite"))
    return str(caught.value)


def test_all_obstacles_are_listed_in_one_message(tmp_path):
    m = Random(True)
    x = m.feed(1, 4, 4, 2)
    for _ in range(5):
        x = m.declare("LSTM", x, result=m.noise(1, 4, 4, 2))
    x = m.conv(m.declare("CUSTOM", x, result=m.noise(1, 4, 4, 2)), 2)
    x = m.declare("ADD", x, x, result=m.noise(1, 4, 4, 2), activation=4)
    assert refusal(m.output(x), tmp_path) == (
        "net cannot run: LSTM (lstm_0, lstm_1, lstm_2 and 2 more): not supported; "
        "CUSTOM 'Mystery' (custom_5): not supported; ADD (add_7): the fused activation TANH is not supported"
    )


def conv(m, x=None, weights=None, **options):
    x, weights = x or m.feed(1, 4, 4, 2), weights or m.noise(3, 1, 1, 2, like=Value(np.int8(0), np.float32(0.1)))
    return m.declare("CONV_2D", x, weights, None, result=m.noise(1, 4, 4, 3, like=x), **STRIDES | options)


def constant(*values):
    return Value(np.int32(values))


def unary(m, kind, *more, shape=(1, 4, 4, 2), like=None, **options):
    x = m.feed(*shape)
    return m.declare(kind, x, *more, result=m.noise(*shape, like=like or x), **options)


REFUSED = {
    "dynamic-range quantisation": lambda m: conv(m, m.feed(1, 4, 4, 2, like=FLOAT)),
    "takes int8 or float32, not uint8": lambda m: conv(m, m.feed(1, 4, 4, 2, like=Value(np.uint8(0), 0.1))),
    "int16 is not supported": lambda m: conv(m, m.feed(1, 4, 4, 2, like=Value(np.int16(0), 0.1))),
    "weights must have a zero point of 0": lambda m: conv(m, weights=Value(np.ones((3, 1, 1, 2), np.int8), 0.1, 5)),
    "one scale, or 3 along axis 0": lambda m: conv(m, weights=Value(np.ones((3, 1, 1, 2), np.int8), [1, 1], 0, 3)),
    "is not quantised": lambda m: conv(m, weights=Value(np.ones((3, 1, 1, 2), np.int8))),
    "scale that is not positive": lambda m: conv(m, weights=Value(np.ones((3, 1, 1, 2), np.int8), 0.0)),
    "do not fit 2 channels": lambda m: conv(m, weights=m.noise(3, 1, 1, 5)),
    "the stride [0, 1] must be positive": lambda m: conv(m, stride_h=0),
    "no padding mode 2": lambda m: conv(m, padding=2),
    "sums of int64": lambda m: conv(m, bias_type=4),
    "shuffled weights": lambda m: unary(m, "FULLY_CONNECTED", m.noise(3, 2), weights_format=1),
    "input 1 is missing": lambda m: unary(m, "ADD"),
    "must be a constant": lambda m: unary(m, "RESHAPE", m.input(constant(4, 8))),
    "the scale 1/256": lambda m: unary(m, "SOFTMAX", beta=1),
    "at most 4,095 classes": lambda m: unary(m, "SOFTMAX", shape=(1, 4096), like=PROBABILITY, beta=1),
    "one scale and zero point": lambda m: unary(m, "CONCATENATION", m.noise(1, 4, 4, 2), axis=0),
    "a fused activation is not": lambda m: unary(m, "CONCATENATION", activation=1),
    "both alignments": lambda m: unary(m, "RESIZE_BILINEAR", constant(8, 8), align_corners=1, half_pixel=1),
    "empty or too large": lambda m: unary(m, "TILE", constant(1, 2**20, 2**20, 1)),
    "the result is empty": lambda m: unary(m, "STRIDED_SLICE", constant(1), constant(1), constant(1)),
    "no axis 4 among 4": lambda m: unary(m, "MEAN", constant(4)),
    "cannot make int32 from int8": lambda m: unary(m, "QUANTIZE", like=INDEX),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_honoured_is_refused(reason, tmp_path):
    m = Random(True)
    assert reason in refusal(m.output(REFUSED[reason](m)), tmp_path)


def test_another_kind_of_file_is_refused(tmp_path):
    (path := tmp_path / "net.tflite").write_text("no flatbuffer at all")
    with pytest.raises(InputError, match="is not a TensorFlow Lite model"):
        load_model(path)


def test_a_truncated_file_is_refused(tmp_path):
    content, path = MODELS["classifier_int8"]().encode(), tmp_path / "net.tflite"
    for length in range(8, len(content) - 8, 97):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated or damaged"):
            load_model(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["classifier_int8", "float_edges", "slices_float32"])
def test_a_damaged_file_imports_or_is_refused_and_nothing_else(name, tmp_path):
    path, rng = tmp_path / "net.tflite", np.random.default_rng(0)
    content, refused = MODELS[name]().encode(), 0
    for _ in range(100):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(content), size=2)] = rng.choice([0, 1, 2, 5, 255], 2)
        path.write_bytes(damaged.tobytes())
        try:
            load_model(path)
        except InputError:
            refused += 1
    assert 10 < refused < 100
