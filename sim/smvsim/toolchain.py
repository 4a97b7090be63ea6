"""Finds Verilator, or installs it with its compiler and make."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from smvsim.cache import cached
from smvsim.device import Notify, SimulatorError

OLDEST_VERILATOR = "5.036"  # for cocotb 2
_PACKAGES = (f"verilator >={OLDEST_VERILATOR},<6", "lz4-c", "zlib")  # FST waveforms need the last two


@dataclass(frozen=True)
class Toolchain:
    verilator: str
    environment: dict[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()  # that every Verilator command needs

    def run(self, *command: str, folder: Path | None = None) -> str:
        # An enclosing make must not pass its variables and job server to ours.
        environment = os.environ | {"MAKEFLAGS": ""} | self.environment
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
        if result.returncode:
            complaint = "\n".join(result.stderr.splitlines()[:20])
            raise SimulatorError(f"{Path(command[0]).name} failed with status {result.returncode}:\n{complaint}")
        return result.stdout.strip()

    def version(self) -> str:
        return self.run(self.verilator, "--version")

    def root(self) -> Path:
        return Path(self.run(self.verilator, "--getenv", "VERILATOR_ROOT"))


def find_toolchain(notify: Notify) -> Toolchain:
    """The Verilator on PATH if it is recent enough, else conda-forge's, which is installed on first use."""
    if verilator := shutil.which("verilator"):
        toolchain = Toolchain(verilator)
        release = re.search(r"\d+\.\d{3}", toolchain.version())
        if release and float(release[0]) >= float(OLDEST_VERILATOR):
            return toolchain
    prefix = cached("toolchain", _PACKAGES, lambda folder: _install(folder, notify))
    environment = {
        "PATH": os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()]),
        "VERILATOR_ROOT": str(prefix / "share/verilator"),
    }
    headers, libraries = (shlex.quote(str(prefix / name)) for name in ("include", "lib"))
    options = "-CFLAGS", f"-isystem {headers}", "-LDFLAGS", f"-L{libraries} -Wl,--enable-new-dtags,-rpath,{libraries}"
    # Not `verilator`, a Perl wrapper that fails when its path has a space.
    return Toolchain(str(prefix / "bin/verilator_bin"), environment, options)


def _install(prefix: Path, notify: Notify) -> None:
    import asyncio  # these are slow to import, and needed once

    import rattler
    from rattler.exceptions import GatewayError, InstallerError, SolverError

    async def download(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        # The folder is about to be renamed, and a space in its path would break the compiler's settings.
        await rattler.install(
            records, prefix, cache_dir=downloads, show_progress=False, alternative_target_prefix="/nonexistent"
        )

    notify("installing Verilator and its compiler from conda-forge, once (240 MiB)...")
    try:
        with TemporaryDirectory(dir=prefix) as downloads:
            asyncio.run(download(Path(downloads)))
    except (GatewayError, InstallerError, SolverError) as error:
        raise SimulatorError(
            f"cannot install Verilator from conda-forge ({' '.join(str(error).split())}). Connect to the network, or "
            f"put Verilator {OLDEST_VERILATOR} or later on PATH (https://verilator.org/guide/latest/install.html), or "
            "use --sim amaranth, which needs none"
        ) from None
