"""Unique names for nodes and constants."""

from collections import Counter
from collections.abc import Iterable


class Namespace:
    """Keeps a name at its first use and appends `_1`, `_2`, ... at later ones, skipping names that are taken."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._last_suffix: Counter[str] = Counter()

    def unique(self, name: str) -> str:
        candidate = name
        while candidate in self._taken:
            self._last_suffix[name] += 1
            candidate = f"{name}_{self._last_suffix[name]}"
        self._taken.add(candidate)
        return candidate

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)
