import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/simulators.md"
DEVICE, COCOTB_MODULE, COCOTB_RUN = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_the_assertions_of_the_device_example_hold():
    exec(DEVICE, {})


def test_the_assertions_of_the_cocotb_example_hold(tmp_path, monkeypatch):
    (tmp_path / "my_tests.py").write_text(COCOTB_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    exec(COCOTB_RUN, {})
