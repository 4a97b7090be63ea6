import re
from pathlib import Path

from smaug import files

PAGE = Path(__file__).parents[2] / "docs" / "smaug.md"


def test_the_script_in_the_docs_prints_what_they_show(tmp_path, monkeypatch, capsys):
    script, output = re.findall(r"```(?:python|text)\n(.*?)```", PAGE.read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(script, {})
    assert capsys.readouterr().out == output
    assert len(files.read_topology("digits_topo.pbtxt").nodes) == 7
    assert len(files.read_params("digits_params.pb").data_array) == 3
