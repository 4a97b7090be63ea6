"""Enumerations with a width in hardware."""

import enum
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Amaranth ships no types, and its enumerations are the standard ones with a `shape`

    class Code(enum.IntEnum):
        def __init_subclass__(cls, *, shape: int) -> None: ...

else:
    from amaranth.lib.enum import IntEnum as Code

__all__ = ["Code"]
