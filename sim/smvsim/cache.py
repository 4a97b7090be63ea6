"""Folders that are slow to make, kept between runs."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

from platformdirs import user_cache_path

from smvsim.device import SimulatorError


def cache_root() -> Path:
    return Path(os.environ.get("SMAUG_CACHE") or user_cache_path("smaug-smv")).absolute()


def cached(kind: str, key: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills, made at most once for each `repr(key)`.

    A second process that wants it waits for the first. It gets its name only when complete, so one whose maker
    failed or was killed is never used.
    """
    entry = cache_root() / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    try:
        if not entry.exists():
            _make_once(entry, make)
    except OSError as error:
        raise SimulatorError(f"cannot fill {entry}: {error}; SMAUG_CACHE chooses another cache folder") from None
    return entry


def _make_once(entry: Path, make: Callable[[Path], None]) -> None:
    from filelock import FileLock  # slow to import, and a warm start does not need it

    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if entry.exists():
            return
        for abandoned in entry.parent.glob(f"{entry.name}.partial-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        staging = Path(mkdtemp(prefix=f"{entry.name}.partial-", dir=entry.parent))
        try:
            make(staging)
            staging.rename(entry)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
