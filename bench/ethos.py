"""Arm's Ethos-U cores with 256 MACs, as its Vela compiler estimates them."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.processes import BUILD, HERE, install_peer, timed
from bench.results import Part, Peer
from smv.config import Config

_ARMS_SYSTEMS = {"U55": "Ethos_U55_High_End_Embedded", "U65": "Ethos_U65_High_End", "U85": "Ethos_U85_SYS_Flash_Low"}


def best_estimates(paths: list[Path]) -> Part:
    vela = install_peer("vela", "ethos-u-vela==5.2.0") / "vela"
    best = (min(_estimates(vela, path), key=lambda peer: peer.cycles, default=None) for path in paths)
    return Part(peers=[peer for peer in best if peer])


def _estimates(vela: Path, model: Path) -> Iterator[Peer]:
    for core, system in _ARMS_SYSTEMS.items():
        memories = {
            "all in SRAM": ["--config=Arm/vela.ini", f"--system-config={system}", "--memory-mode=Sram_Only"],
            "same bus": [
                *(f"--config={HERE / 'ethos.ini'}", f"--system-config=Bus_{core}", "--memory-mode=Off_Chip"),
                f"--arena-cache-size={Config().scratchpad_bytes}",
            ],
        }
        for memory, settings in memories.items():
            options = f"--accelerator-config=ethos-{core.lower()}-256", "--optimise=Performance", *settings
            with TemporaryDirectory(dir=BUILD) as folder:
                summary = timed(vela, model, *options, "--verbose-cycle-estimate", folder=Path(folder)).output
            if "CPU operators = 0 " in summary:  # or else the estimate leaves work out
                (cycles,) = re.findall(r"Total cycles +(\d+)", summary)
                yield Peer(model.stem, int(cycles), f"Ethos-{core}-256, {memory}, estimate")
