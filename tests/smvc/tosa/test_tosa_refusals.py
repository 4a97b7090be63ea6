import re
from copy import deepcopy

import numpy as np
import pytest

from smvc.cli import main
from smvc.errors import InputError
from smvc.importers.tosa import import_tosa
from tosa.case import one, values
from tosa.cases import CASES
from tosa.writer import Input, Model, Sizes


@pytest.fixture
def refusal(tmp_path):
    def message(model):
        with pytest.raises(InputError) as caught:
            import_tosa(model.save(tmp_path / "model.tosa"))
        return str(caught.value)

    return message


def changed(name, operands=None, shape=None, **attributes):
    """A case's model with other operands, by their places, another output shape or other attributes."""
    model = deepcopy(CASES[name].model)
    _, stored, inputs, (output,) = model.operators[-1]
    stored.update(attributes)
    for place, operand in (operands or {}).items():
        inputs[place] = model.operand(operand)
    if shape:
        model.tensors[output] = shape, *model.tensors[output][1:]
    return model


BROKEN = [
    ("conv2d_int8", {"stride": (0, 1)}, "stride [0, 1] must be at least 1"),
    ("conv2d_int8", {"stride": (4, 1)}, "the stride 4 must divide the 6 places"),
    ("conv2d_int8", {"pad": (1, 2, 0)}, "pad [1, 2, 0] must have 4 values"),
    ("conv2d_int8", {"shape": (2, 4, 6, 4)}, "shape must be [2, 4, 6, 5], not [2, 4, 6, 4]"),
    ("conv2d_int8", {"acc_type": "int48"}, "acc_type must be int32, not int48"),
    ("conv2d_int8", {"operands": {2: values(np.int32, 2)}}, "the bias must have 1 or 5 values"),
    ("conv2d_int8", {"operands": {1: values(np.int8, 5, 3, 2, 4)}}, "the weights cannot have 4"),
    ("conv2d_int16", {"operands": {3: one(1, np.int16)}}, "input_zp must be 0 for any type but int8"),
    ("conv3d_int8", {"operands": {0: Input(values(np.int8, 4, 3, 5, 2))}}, "must have rank 5, not 4"),
    ("transpose_conv2d_int8_gaps", {"out_pad": (0, -2, 2, 0)}, "must crop less than the kernel"),
    ("matmul_int8_to_int32_few", {"operands": {1: values(np.int8, 2, 36, 5)}}, "[N, H, C] and [N, C, W]"),
    ("max_pool2d_int8", {"pad": (3, 0, 0, 1)}, "must be smaller than the kernel"),
    ("max_pool2d_float16", {"nan_mode": None}, "nan_mode must be PROPAGATE or IGNORE"),
    ("argmax_int8", {"axis": 3}, "axis 3 must be at least 0 and less than the rank"),
    ("reduce_any", {"shape": (9, 3, 2)}, "shape must be [9, 3, 1]"),
    ("add_int32", {"operands": {1: values(np.int32, 4, 11)}}, "must have one rank"),
    ("add_int32", {"operands": {1: values(np.int32, 2, 4, 11)}}, "must broadcast"),
    ("mul_int8", {"operands": {2: one(1, np.int8)}}, "shift must be 0 for any type but int32"),
    ("clamp_int8", {"min_val": b"\x7f"}, "must not be less than min_val"),
    ("clamp_ignore_nan", {"max_val": one(np.nan, np.float16).tobytes()}, "must not be NaN"),
    ("table_int8", {"operands": {1: values(np.int8, 255)}}, "the table must have the shape [256]"),
    ("concat_int16", {"axis": 0}, "may differ only along axis 0"),
    ("pad_int16", {"operands": {1: Sizes((2, -1, 0, 2, 3, 1))}}, "must be at least 0"),
    ("reshape", {"shape": (10, 8)}, "the input's 70 elements"),
    ("slice", {"operands": {1: Sizes((1, 4, 0))}}, "must lie inside the input's [2, 7, 5]"),
    ("transpose_int16", {"perms": (2, 0, 0)}, "each of the 3 axes once"),
    ("gather", {"operands": {1: values(np.int32, 1, 3)}}, "the values' batch of 2"),
    ("scatter", {"operands": {2: values(np.int8, 2, 3, 4)}}, "the input's shape must be [2, 3, 5]"),
    ("resize_int8_nearest", {"operands": {1: Sizes((2049, 1, 1, 1))}}, "must be at most 2048"),
    ("resize_int8_nearest", {"mode": "BILINEAR"}, "wider for BILINEAR"),
    ("rescale_scale16", {"rounding_mode": "DOUBLE_ROUND"}, "DOUBLE_ROUND needs scale32"),
    ("rescale_int48", {"scale32": True}, "scale32 must be false for an int48 input"),
    ("rescale_single", {"output_unsigned": True}, "both must be int8 or int16"),
    ("rescale_from_uint16_zero_0", {"operands": {3: one(5, np.int16)}}, "must be 0 or 32768"),
]


@pytest.mark.parametrize(("name", "changes", "rule"), BROKEN)
def test_a_broken_rule_is_named_with_its_operator(name, changes, rule, refusal):
    kind, _, _, (output,) = CASES[name].model.operators[-1]
    message = refusal(changed(name, **changes))
    assert message.startswith(f"{kind} {output!r} breaks a rule of TOSA: ")
    assert rule in message


def test_all_that_is_lacking_is_listed_once(refusal):
    model, x = Model(), values(np.float16, 4)
    for kind in "SIN", "ERF", "SIN":
        model.add(kind, [Input(x)], (4,), np.float16)
    model.add("CAST", model.outputs, (4,), "bf16")
    model.add("ADD", [values(np.int8, 4)] * 2, (4,), np.int8)
    assert refusal(model).endswith("not supported: SIN; ERF; CAST (fp16) -> bf16; ADD (int8, int8) -> int8")


def test_a_zero_point_must_be_known_at_compile_time(refusal):
    assert "input_zp must be a constant" in refusal(changed("conv2d_int8", {3: Input(one(1, np.int8))}))


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda model: setattr(model, "version", (0, 80)), "is TOSA 0.80"),
        (lambda model: model.tensors.pop("input0"), "'input0', which is not declared"),
        (lambda model: model.inputs.clear(), "neither an input nor an operator's result"),
        (lambda model: model.outputs.clear(), "has no output"),
        (lambda model: model.operators[-1][2].pop(), "it cannot have 1 inputs"),
        (lambda model: model.operators[-1][3].clear(), "it must have one output"),
        (lambda model: model.operators.append(model.operators[-1]), "written only once"),
        (lambda model: model.operators[-1][2].__setitem__(0, "table2"), "depends on its own result"),
        (lambda model: model.tensors.update(input0=((-1, 21), "int8", b"")), "every size must be known"),
        (lambda model: model.tensors.update(input0=((1,) * 7, "int8", b"")), "a rank of at most 6"),
        (lambda model: model.tensors.update(const1=((256,), "int8", b"abc")), "holds 3 bytes"),
    ],
)
def test_a_malformed_graph_is_refused(spoil, complaint, refusal):
    model = changed("table_int8")
    spoil(model)
    assert complaint in refusal(model)


def test_a_damaged_file_is_refused_or_read_but_never_crashes(tmp_path):
    path, rng, refused = tmp_path / "model.tosa", np.random.default_rng(1), 0
    content = np.frombuffer(CASES["residual_block"].model.save(path).read_bytes(), np.uint8)
    for _ in range(150):
        damaged = content.copy()
        damaged[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        try:
            import_tosa(path)
        except InputError:
            refused += 1
    assert refused > 75


@pytest.mark.parametrize(("kept", "complaint"), [(0, "is not a TOSA graph"), (200, "is truncated or damaged")])
def test_the_command_says_so_when_a_file_is_cut_short(kept, complaint, tmp_path, capsys):
    path = CASES["conv2d_int8"].model.save(tmp_path / "model.tosa")
    path.write_bytes(path.read_bytes()[:kept])
    assert main(["run", str(path), "--sim", "golden"]) == 2
    assert complaint in re.sub(r"\s+", " ", capsys.readouterr().err)
