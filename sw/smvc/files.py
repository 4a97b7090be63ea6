"""Writing files so that a failure never leaves half of one in place of a good one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from smvc.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse now what `write_atomically` would refuse after a long run."""
    with _naming(path):
        TemporaryFile(dir=_target(path).parent).close()


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    with _naming(path):
        target = _target(path)
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with write_atomically(path) as file:
        file.write(content)


def write_arrays(path: PathLike, arrays: Mapping[str, np.ndarray]) -> None:
    """Write an .npz file. `numpy.savez` would mistake an array called "file" for its own argument."""
    with write_atomically(path) as file, ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _target(path: PathLike) -> Path:
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device, not a file")
    return Path(os.path.realpath(path))


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
