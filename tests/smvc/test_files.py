import errno
import os

import numpy as np
import pytest

from smvc.errors import InputError
from smvc.files import write_arrays, write_atomically, write_bytes


def test_a_full_disk_leaves_the_earlier_file_and_no_other(tmp_path):
    write_bytes(path := tmp_path / "out", b"earlier")
    with pytest.raises(InputError, match="out: No space left"), write_atomically(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [(it, it.read_bytes()) for it in tmp_path.iterdir()] == [(path, b"earlier")]


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_bytes(tmp_path / "link", b"new")
    assert (tmp_path / "target").read_bytes() == b"new"


def test_arrays_keep_any_name_and_their_order(tmp_path):
    write_arrays(tmp_path / "out", {"z/output0": np.arange(2), "file": np.ones(1), "allow_pickle": np.zeros(1)})
    with np.load(tmp_path / "out") as arrays:
        found = [(name, array.tolist()) for name, array in arrays.items()]
    assert found == [("z/output0", [0, 1]), ("file", [1]), ("allow_pickle", [0])]
