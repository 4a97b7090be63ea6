import json
import random
from dataclasses import dataclass, replace
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pytest

from smv.config import PRESETS
from smvc.errors import InputError
from smvc.ir import ops
from smvc.ir.builder import Builder
from smvc.program import LayerInfo, Program
from smvc.program_file import load_program, save_program
from smvc.program_file.codec import Decoder, Encoder

MANIFEST = "smv-program.json"


@pytest.fixture
def program():
    builder = Builder("block")
    x = builder.input("x", (1, 4, 4, 2), np.float16, default=np.ones((1, 4, 4, 2), np.float16))
    weights = builder.constant(np.arange(36, dtype=np.float16).reshape(2, 3, 3, 2))
    y = builder.apply(ops.Conv(padding=(1, 1, 1, 1)), x, weights)
    y = builder.apply(ops.Clamp(-0.0, np.inf), builder.apply(ops.Add(), y, y))
    return Program(
        config=PRESETS["tiny"].with_settings({"memory_latency": 7}),
        graph=builder.finish({"y": y}),
        image=bytes(range(64)),
        command_bytes=32,
        command_count=3,
        memory_bytes=256,
        inputs={"x": 64},
        outputs={"y": 128},
        trace=192,
        layers=(LayerInfo("conv", ("conv", "add", "clamp"), "clamp", 576, (0, 64)),),
    )


@pytest.fixture
def path(program, tmp_path):
    save_program(program, tmp_path / "block")
    return tmp_path / "block"


def rewrite(path, change=lambda text: text, compression=ZIP_STORED):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, change(content.decode()) if name == MANIFEST else content)


def test_a_program_comes_back_whole_and_saves_to_the_same_bytes(program, path, tmp_path):
    loaded = load_program(path)
    assert repr(loaded) == repr(program)
    assert loaded.image == program.image
    assert loaded.graph.nodes[0].inputs[1].value.ravel().tolist() == list(range(36))
    assert loaded.graph.defaults["x"].tolist() == program.graph.defaults["x"].tolist()
    assert loaded.graph.nodes[1].inputs == (loaded.graph.nodes[0].output,) * 2
    save_program(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_new_operator_needs_no_code_of_its_own():
    @dataclass(frozen=True)
    class Novel(ops.Op):
        axes: tuple[tuple[int, str], ...]
        limit: float | None

    op = Novel(((np.int64(1), "rows"),), None)
    stored = json.loads(json.dumps(Encoder().encode(op)))
    assert Decoder([], read_blob=None).decode(stored, ops.Op) == op


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "program format 2, not 1; compile the model again"),
        ('"class": "Add"', '"class": "Config"', "Config"),
        ('"padding": [1, 1, 1, 1]', '"padding": [1, 1, 1, "1"]', "'1' has the wrong type"),
        ('"padding": [1, 1, 1, 1]', '"padding": [0, 0, 0, 0]', "conv"),
        ('"float16", "shape"', '"object", "shape"', "object"),
        ('"pes": 2', '"pes": 3', "pes is 3"),
        ('"y": 128', '"y": 200', "output 'y' lies outside its memory"),
        ('"x": 64', '"z": 64', "not those of its graph"),
        ('"trace": 192', '"trace": -8', "trace lies outside its memory"),
        ('"memory_bytes": 256', '"memory_bytes": 1099511627776', "the limit is"),
    ],
)
def test_a_manifest_that_does_not_hold_together_is_refused(path, old, new, message):
    rewrite(path, lambda text: text.replace(old, new))
    with pytest.raises(InputError, match=f"block .*{message}"):
        load_program(path)


def test_a_compressed_archive_is_refused_unread(path):
    rewrite(path, compression=ZIP_DEFLATED)
    with pytest.raises(InputError, match="is compressed"):
        load_program(path)


def test_a_cut_or_changed_file_is_refused_or_still_the_same_program(program, path):
    rng, good, refused = random.Random(0), path.read_bytes(), 0
    for _ in range(150):
        at = rng.randrange(len(good))
        for damaged in (good[:at], good[:at] + bytes([good[at] ^ 1 << rng.randrange(8)]) + good[at + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = load_program(path)
            except InputError:
                refused += 1
            else:
                assert (repr(loaded), loaded.image) == (repr(program), program.image)
    assert refused > 250


def test_a_failed_save_leaves_the_earlier_file(program, path):
    earlier = path.read_bytes()
    with pytest.raises(TypeError):
        save_program(replace(program, trace=object()), path)
    assert path.read_bytes() == earlier
    assert list(path.parent.iterdir()) == [path]
