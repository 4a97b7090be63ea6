"""The one configuration that the RTL, the compiler and the simulators all derive from."""

import tomllib
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from smv.units import MOST_UNITS, UnitSlot

BANKS = 16
DEPTHWISE_SIDE = 3  # a depthwise pass covers up to this many kernel rows and columns
SCRATCHPAD_ADDRESS_BITS = 21


class ConfigError(ValueError):
    """A configuration that cannot be built, or a setting that does not exist."""


def _setting(default: int, allowed: Iterable[int], meaning: str, *, hardware: bool = True) -> Any:
    return field(default=default, metadata={"allowed": allowed, "meaning": meaning, "hardware": hardware})


def _powers_of_two(low: int, high: int) -> tuple[int, ...]:
    return tuple(1 << n for n in range(low.bit_length() - 1, high.bit_length()))


def describe_allowed(allowed: Any) -> str:
    if isinstance(allowed, range):
        return f"{allowed.start:,} to {allowed.stop - 1:,}"
    return ", ".join(str(value).lower() for value in allowed)


@dataclass(frozen=True, kw_only=True)
class Config:
    """Every setting. The defaults are the `smv256` preset; whatever is accepted here can be built."""

    name: str = field(default="smv256", compare=False)
    pes: int = _setting(8, _powers_of_two(1, 32), "processing elements, each with one vector lane")
    lanes: int = _setting(32, _powers_of_two(8, 64), "multipliers in each processing element")
    float16: bool = _setting(True, (False, True), "float16 arithmetic beside the integer types")
    scratchpad_bytes: int = _setting(
        96 * 1024, range(2048, (1 << SCRATCHPAD_ADDRESS_BITS) + 1), "on-chip memory for inputs, weights and results"
    )
    accumulators: int = _setting(168, range(4, 4097), "partial sums that each processing element holds")
    window_rows: int = _setting(4, range(1, 9), "kernel rows that one scratchpad read can gather")
    bus_bytes: int = _setting(16, _powers_of_two(4, 64), "width of the AXI4 data bus")
    burst_beats: int = _setting(16, _powers_of_two(2, 64), "longest AXI4 burst")
    dma_requests: int = _setting(16, range(2, 65), "bursts that each DMA direction keeps in flight")
    memory_latency: int = _setting(
        64, range(1, 100_001), "cycles from a request to its first read beat or write response", hardware=False
    )
    memory_requests: int = _setting(16, range(1, 129), "requests that the memory holds at once", hardware=False)
    units: tuple[UnitSlot, ...] = ()  # custom ones, from `smv.custom.unit_slots`

    def __post_init__(self) -> None:
        for setting in SETTINGS:
            value, allowed = getattr(self, setting.name), setting.metadata["allowed"]
            if type(value) is not type(setting.default) or value not in allowed:
                raise ConfigError(f"{setting.name} is {value!r}; it can be {describe_allowed(allowed)}")
        if self.scratchpad_bytes % self.line_bytes or self.scratchpad_bytes < 32 * self.line_bytes:
            raise ConfigError(
                f"scratchpad_bytes is {self.scratchpad_bytes}; with this array and bus it must be a multiple of "
                f"{self.line_bytes} and at least {32 * self.line_bytes}"
            )
        if len(self.units) > MOST_UNITS:
            raise ConfigError(f"there are {len(self.units)} custom units, but a lane has room for {MOST_UNITS}")
        if self.units and not self.float16:
            raise ConfigError(f"the custom unit {self.units[0].name} needs float arithmetic; set float16=true")

    @property
    def macs_per_cycle(self) -> int:
        return self.pes * self.lanes

    @property
    def word_bytes(self) -> int:
        """Width of one bank: enough that the widest access covers half of the banks."""
        return 2 * max(2 * self.lanes, 8 * self.pes, self.bus_bytes) // BANKS

    @property
    def line_bytes(self) -> int:
        """Addresses this far apart lie in the same bank."""
        return BANKS * self.word_bytes

    @property
    def address_bits(self) -> int:
        """Width of a scratchpad byte address."""
        return (self.scratchpad_bytes - 1).bit_length()

    @property
    def depthwise_columns(self) -> int:
        """Kernel columns in one depthwise pass."""
        return min(DEPTHWISE_SIDE, self.lanes // DEPTHWISE_SIDE)

    def depthwise_rows(self, element_bytes: int) -> int:
        """Kernel rows in one depthwise pass: as many as the banks can deliver at once."""
        row_bytes = self.depthwise_columns * self.pes * element_bytes
        return min(DEPTHWISE_SIDE, self.window_rows, self.line_bytes // row_bytes)

    def settings(self) -> dict[str, int]:
        return {setting.name: getattr(self, setting.name) for setting in SETTINGS}

    def hardware(self) -> dict[str, int | str]:
        """All that shapes the RTL. Equal values run the same programs and share one simulator build."""
        shaping = {setting.name: getattr(self, setting.name) for setting in SETTINGS if setting.metadata["hardware"]}
        return shaping | ({"units": "+".join(map(str, self.units))} if self.units else {})

    def fingerprint(self) -> int:
        """What the hardware built from this configuration answers in its FINGERPRINT register."""
        return zlib.crc32(repr(self.hardware()).encode())

    def with_settings(self, changes: Mapping[str, Any]) -> "Config":
        if unknown := [key for key in changes if key not in self.settings()]:
            raise ConfigError(f"there is no setting {unknown[0]!r}; the settings are {', '.join(self.settings())}")
        return replace(self, **changes)


SETTINGS = tuple(setting for setting in fields(Config) if setting.metadata)

_ECP5 = Config(name="ecp5", pes=4, lanes=16, scratchpad_bytes=128 * 1024, accumulators=256, bus_bytes=8)
PRESETS = {
    config.name: config
    for config in (
        Config(),
        Config(name="tiny", pes=2, lanes=8, scratchpad_bytes=4096, accumulators=32, window_rows=2, bus_bytes=4),
        _ECP5,
        replace(_ECP5, name="ecp5-int8", float16=False),
        Config(name="smv1024", pes=16, lanes=64, scratchpad_bytes=512 * 1024, accumulators=256, bus_bytes=32),
    )
}


def load_config(source: str | Path = "smv256", assignments: Iterable[str] = ()) -> Config:
    """A preset or a TOML file, changed by `KEY=VALUE` assignments.

    A file holds settings, and may name the preset that it starts from as `preset`.
    """
    preset, name, changes = str(source), str(source).lower(), {}
    if Path(source).suffix.lower() == ".toml":
        try:
            changes = {key.lower(): value for key, value in tomllib.loads(Path(source).read_text("utf-8-sig")).items()}
        except (OSError, ValueError) as error:
            raise ConfigError(f"{source}: {getattr(error, 'strerror', error)}") from None
        preset, name = str(changes.pop("preset", "smv256")), Path(source).stem
    if preset.lower() not in PRESETS:
        raise ConfigError(f"{preset!r} is neither a preset ({', '.join(PRESETS)}) nor a .toml file")
    for assignment in assignments:
        try:
            changes |= tomllib.loads(assignment.lower())
        except ValueError:
            raise ConfigError(f"{assignment!r} is not KEY=VALUE with an integer, true or false as its value") from None
    return replace(PRESETS[preset.lower()].with_settings(changes), name=name)
