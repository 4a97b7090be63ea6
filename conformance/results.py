"""The recorded pass counts, and the operator table of docs/tosa.md that is made from them and from the importer."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from smvc.importers.tosa.operators import SUPPORTED

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs" / "tosa.md"
OPERATORS = sorted(SUPPORTED.keys() - {"CONST_SHAPE"})  # which has no tests of its own
COLUMNS = {"golden": "Golden model", "rtl": "RTL", "error_if": "ERROR_IF refused"}

_BEGIN, _END = "<!-- operator table -->\n", "<!-- end of operator table -->\n"


@dataclass
class Count:
    total: int  # whether they were run or not
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    run_on: str = ""

    @property
    def not_run(self) -> int:
        return self.total - self.passed - len(self.failed)

    def __str__(self) -> str:
        others = [
            f"{count} {what}" for what, count in (("failed", len(self.failed)), ("not run", self.not_run)) if count
        ]
        return ", ".join([f"{self.passed} of {self.total}", *others])


Results = dict[str, dict[str, Count]]  # by operator, then by column


def load() -> Results:
    stored = json.loads(RESULTS.read_text())
    return {operator: {column: Count(**it) for column, it in row.items()} for operator, row in stored.items()}


def record(operator: str, counts: dict[str, Count]) -> None:
    """Replace these counts, keep the others, and write the table again."""
    results = load()
    results.setdefault(operator, {}).update(counts)
    lines = (f'"{name}": {json.dumps(results[name], default=asdict, sort_keys=True)}' for name in sorted(results))
    RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    PAGE.write_text(with_table(PAGE.read_text(), results))


def with_table(page: str, results: Results) -> str:
    before, rest = page.split(_BEGIN)
    return before + _BEGIN + _table(results) + _END + rest.split(_END)[1]


def _table(results: Results) -> str:
    counts = {operator: _row(results[operator]) for operator in OPERATORS}
    sums = [
        Count(
            sum(it.total for it in cells), sum(it.passed for it in cells), [name for it in cells for name in it.failed]
        )
        for cells in zip(*counts.values(), strict=True)
    ]
    rows = [
        ["Operator", "Input types", *COLUMNS.values()],
        ["---", "---", *["--:"] * len(COLUMNS)],
        *([operator, _input_types(operator), *map(str, row)] for operator, row in counts.items()),
        ["**All**", "", *map(str, sums)],
    ]
    places = sorted({row["rtl"].run_on for row in results.values() if "rtl" in row})
    footnote = f"\nThe RTL counts are from {' and '.join(places)}.\n" if places else ""
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + footnote


def _row(recorded: dict[str, Count]) -> list[Count]:
    positive = next(recorded[column].total for column in ("golden", "rtl") if column in recorded)
    return [recorded.get(column, Count(positive)) for column in COLUMNS]


def _input_types(operator: str) -> str:
    return ", ".join(dict.fromkeys(mode.split()[0] for mode in SUPPORTED[operator].modes.split(",")))
