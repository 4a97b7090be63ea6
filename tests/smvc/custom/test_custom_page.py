import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import smvc

PAGE = (Path(__file__).parents[3] / "docs/custom-operators.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize(
    ("heading", "example"),
    [("A composition", "composed.py"), ("A numpy function", "tables.py"), ("An Amaranth component", "unit.py")],
)
def test_a_section_quotes_its_example_and_shows_what_its_commands_print(heading, example, smaug, capsys):
    quoted, (session,) = blocks("python", SECTIONS[heading]), blocks("console", SECTIONS[heading])
    assert quoted
    assert [code for code in quoted if code not in Path(example).read_text()] == []
    for program, arguments, shown in re.findall(r"\$ (python|smaug) (.*)\n([^$]*)", session):
        if program == "python":
            runpy.run_path(arguments, run_name="__main__")
        assert (smaug(arguments) if program == "smaug" else capsys.readouterr().out) == shown
    if example == "unit.py":
        assert re.search(r"^module \w+__custom_prune__unit ", Path("rtl/smv.v").read_text(), re.MULTILINE)


def test_the_table_of_errors_is_current(one_node):
    functions = {"np.sin": np.sin, "np.arcsin": np.arcsin, "x > 0.3": lambda x: x > 0.3}
    rows = re.findall(r"^\| `([^`]*)` \| (none|\S+ to \S+) \| (.*) \|$", PAGE, re.MULTILINE)
    assert len(rows) == 6
    for name, limits, shown in rows:
        domain = None if limits == "none" else tuple(map(float, limits.split(" to ")))
        (it,) = smvc.compile(one_node("f", [1]), custom=smvc.CustomFunction("f", functions[name], domain=domain)).tables
        assert f"{it.steps:,} | {it.error:.3g} | {it.wrong_nans:,}" == shown
