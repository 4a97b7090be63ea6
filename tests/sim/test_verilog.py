import re
from pathlib import Path

from sim.copier import Copier
from smv.config import PRESETS, Config
from smv.verilog import to_verilog, write_verilog


def ports(verilog, module):
    body = re.search(rf"^module {module}\(.*?^endmodule", verilog, re.DOTALL | re.MULTILINE)[0]
    return {name: direction for direction, name in re.findall(r"^  (input|output) (?:\S+ )?(\S+);", body, re.MULTILINE)}


def test_ports_are_flat_and_keep_their_direction_even_when_unused():
    found = ports(to_verilog(Copier(Config()), "copier"), "copier")
    assert all(re.fullmatch(r"clk|rst|irq|(m_axi|s_axil)_[a-z]+", name) for name in found)
    assert {found[name] for name in ("clk", "rst", "m_axi_rid", "s_axil_awvalid")} == {"input"}
    assert {found[name] for name in ("irq", "m_axi_awvalid", "m_axi_awlock", "s_axil_rdata")} == {"output"}


def test_the_export_is_reproducible_and_names_no_path(tmp_path):
    folders = tmp_path / "first one", tmp_path / "second/nested"
    (first,), (second,) = (write_verilog(PRESETS["tiny"], folder) for folder in folders)
    verilog = first.read_text()
    assert verilog == second.read_text()
    assert list(folders[0].iterdir()) == [folders[0] / "smv.v"]
    assert "m_axi_araddr" in ports(verilog, "smv")
    assert ".py" not in verilog and str(Path.cwd()) not in verilog
