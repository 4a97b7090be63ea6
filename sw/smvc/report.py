"""What a run found out."""

import json
from dataclasses import asdict, dataclass

from smv.config import Config
from smvc.files import PathLike, write_bytes
from smvc.ir.accuracy import Accuracy
from smvc.trace import LayerFigures

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Report:
    """Figures that only hardware can give are those of the slowest run, and None after a run on the host."""

    model: str
    simulator: str
    config: Config
    verified: bool = False
    runs: int = 1
    run_cycles: tuple[int, ...] = ()  # of each run
    cycles: int | None = None
    macs: int | None = None
    mac_utilisation: float | None = None
    dram_read_bytes: int | None = None
    dram_write_bytes: int | None = None
    float32_distance: float | None = None  # the worst, as a share of the peak, if the model was cast to float16
    host_steps: tuple[str, ...] = ()  # the model's operators that the host did, at its float edges
    tables: tuple[Accuracy, ...] = ()  # the worst errors of custom functions
    layers: tuple[LayerFigures, ...] = ()
    seconds: dict[str, float]

    def save(self, path: PathLike) -> None:
        """Write the report as JSON."""
        config = {
            "name": self.config.name,
            **self.config.settings(),
            **self.config.hardware(),
            "macs_per_cycle": self.config.macs_per_cycle,
        }
        content = {"format_version": FORMAT_VERSION, **asdict(self), "config": config}
        write_bytes(path, f"{json.dumps(content, indent=2)}\n".encode())
