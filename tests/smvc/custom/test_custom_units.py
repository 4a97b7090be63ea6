import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import smaug as sg
import smvc
from smv.config import PRESETS, ConfigError
from smvc.custom.operators import load_custom

NET = "net_topo.pbtxt net_params.pb"
REVERSE = """\
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
import numpy as np
import smvc

class Reverse(wiring.Component):
    x: In(16)
    result: Out(16)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.result.eq(self.x[::-1])
        return m

def model(x):
    return sum((x.view(np.uint16) >> n & 1) << 15 - n for n in range(16)).view(np.float16)

print("a file may print")
reverse = smvc.CustomUnit("reverse", Reverse, model, latency=0)
"""


def write_reverse(old="", new=""):
    assert old in REVERSE
    Path("reverse.py").write_text(REVERSE.replace(old, new))
    return "reverse.py"


def test_units_are_verified_on_verilator_and_a_model_that_disagrees_fails_by_layer(smaug):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    rng = np.random.default_rng(0)

    def tensor(values):
        return sg.Tensor(data_layout=sg.NC, tensor_data=values.astype(np.float16))

    with sg.Graph("net", "SMV") as graph:
        sg.custom("reverse", tensor(halves), name="every_input")
        sg.custom("prune", tensor(halves[::8]), tensor(rng.permuted(halves[::8], axis=0)), name="pairs")
        dense = sg.nn.mat_mul(tensor(rng.normal(size=(5, 9))), tensor(rng.normal(size=(7, 9))), name="dense")
        pruned = sg.custom("prune", dense, tensor(rng.normal(size=(1, 7))), name="fused")
        sg.custom("prune", tensor(rng.normal(size=(5, 1))), sg.nn.tanh(pruned), name="broadcast_first")
    graph.write_graph()
    command = f"run {NET} --config tiny --custom unit.py --custom {write_reverse()} --report r.json"
    assert "PASS" in smaug(command)
    report = json.loads(Path("r.json").read_text())
    assert report["config"]["units"].startswith("prune@")
    assert "fused" not in [layer["name"] for layer in report["layers"]]

    write_reverse("x.view(np.uint16)", "np.where(x == 3, 4, x).view(np.uint16)")  # the same hardware, so no new build
    assert "differs from the golden model in layer 'every_input': element [66, 0]" in smaug(command, status=1)


def test_a_program_runs_only_with_the_same_unit_and_never_loads_one_itself(smaug, one_node):
    one_node("reverse", [2, -0.0], backend="Reference")
    smaug(f"compile {NET} --config tiny --custom {write_reverse()} -o net.smv")
    (slot,) = load_custom("reverse.py").units
    assert b"reverse.py" not in Path("net.smv").read_bytes()
    smaug("run net.smv --custom reverse.py --sim golden --output out.npz")
    assert np.load("out.npz")["layer/output0"].view(np.uint16).tolist() == [[2, 1]]
    assert f"for tiny (units={slot}) and cannot run on tiny (units=none); give" in smaug("run net.smv", status=2)

    (other,) = load_custom(write_reverse("self.x[::-1]", "self.x")).units
    refusal = smaug("run net.smv --custom reverse.py", status=2)
    assert f"(units={slot}) and cannot run on tiny (units={other})" in refusal
    configs = [replace(PRESETS["tiny"], units=units) for units in ((), (slot,), (other,))]
    assert len({config.fingerprint() for config in configs}) == 3

    with ZipFile("net.smv") as original, ZipFile("edited.smv", "w") as edited:
        for name in original.namelist():
            edited.writestr(name, original.read(name).replace(b'"origin": null', b'"origin": ["reverse.py", null]'))
    assert "edited.smv is damaged" in smaug("run edited.smv", status=2)


def test_a_units_digest_follows_the_modules_that_its_file_imports():
    def digest(module, logic):
        Path(f"{module}.py").write_text(REVERSE.replace("self.x[::-1]", logic))
        Path("ops.py").write_text(f"from {module} import reverse")
        return load_custom("ops.py").units[0].digest

    assert digest("plain_logic", "self.x") == digest("commented_logic", "self.x # \n") != digest("other_logic", "0")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("x: In(16)", "x: In(8)", "reverse: its ports are x: In(8), result: Out(16); they must be x: In(16), result"),
        ("x: In(16)", "x: In(16); z: In(16)", "its ports are x: In(16), z: In(16), result: Out(16)"),
        ("x: In(16)", "x: In(16); y: In(16)", "layer: reverse takes 2 inputs, not 1"),
        ("self.x[::-1]", "self.a", "reverse: elaborating its component raised AttributeError at reverse.py:13"),
        ("self.x[::-1]", "self.x // self.x[:4]", "the Verilog writer does not know this $divfloor cell"),
        ("m.d.comb", "m.d.fast", "it uses the clock domain fast, but a lane has only sync"),
        (", Reverse,", ", Module,", "its component is a Module, not a wiring.Component"),
        ("latency=0", "latency=-1", "its latency is -1; it can be 0 to 64 cycles"),
        ('"reverse"', '"re verse"', "its name must be an identifier"),
        ("return sum", "return 1 // 0 + sum", "layer: the model of reverse raised ZeroDivisionError at reverse.py:17"),
        ("view(np.float16)", "view(np.uint8)", "layer: the model of reverse returned uint8[4] for float16[2]"),
    ],
)
def test_a_mistake_in_a_unit_gets_one_message(smaug, one_node, old, new, complaint):
    one_node("reverse", [1, 2])
    assert complaint in smaug(f"run {NET} --custom {write_reverse(old, new)} --sim golden", status=2)


def test_units_need_room_floats_and_a_file():
    (slot,) = load_custom("unit.py").units
    with pytest.raises(ConfigError, match="9 custom units, but a lane has room for 8"):
        replace(PRESETS["tiny"], units=(slot,) * 9)
    with pytest.raises(ConfigError, match="prune needs float arithmetic"):
        replace(PRESETS["ecp5-int8"], units=(slot,))
    with pytest.raises(smvc.InputError, match=r"custom unit prune: .* name the Python file"):
        smvc.compile("tutorial", custom=slot.unit)
