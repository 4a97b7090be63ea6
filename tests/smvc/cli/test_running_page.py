import json
import re
from pathlib import Path

import pytest

from smvc.cli import main

PAGE = (Path(__file__).parents[3] / "docs/running.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def wording(text):
    """Figures move with every change to the compiler or the RTL."""
    return re.sub(r"\d[\d,.]*|─+", "#", text).split()


@pytest.mark.parametrize("session", blocks("console"), ids=["run", "compile"])
def test_the_commands_print_what_the_page_shows(session, capsys):
    for command, shown in re.findall(r"\$ smaug (.*)\n([^$]*)", session):
        status, printed = main(command.split()), capsys.readouterr()
        assert wording(printed.err if status else printed.out) == wording(shown)


def test_the_python_example_holds_and_the_page_names_every_field_of_its_report():
    (example,) = blocks("python")
    exec(example, {})
    report = json.loads(Path("report.json").read_text())
    assert [field for field in (*report, *report["layers"][0], *report["seconds"]) if f"`{field}`" not in PAGE] == []
