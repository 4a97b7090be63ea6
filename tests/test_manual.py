import re
import runpy
from pathlib import Path

import pytest

from smv.config import load_config
from smvc.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))


def test_the_reference_tables_are_those_of_the_code():
    refreshed = runpy.run_path(ROOT / "docs/tables.py")["refreshed"]
    stale = [page.name for page in PAGES if refreshed(page.read_text()) != page.read_text()]
    assert not stale, "run python docs/tables.py"


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", it).lower().replace(" ", "-") for it in headings], anchor


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in (ROOT / "README.md").read_text()] == []


def test_the_configuration_examples_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/configuration.md").read_text()
    assert [main(line.split()) for line in re.findall(r"^smaug (.*)", page, re.MULTILINE)] == [0, 0]
    assert "pes=4" in Path("build/verilog/smv.v").read_text()
    Path("mine.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert (
        load_config("mine.toml").hardware()
        == load_config("tiny", ["scratchpad_bytes=16384", "float16=false"]).hardware()
    )
