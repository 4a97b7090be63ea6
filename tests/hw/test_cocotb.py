from smv.config import PRESETS
from smvsim.cocotb_backend import run_tests


def test_the_exported_verilog_among_independent_axi_models():
    assert run_tests(PRESETS["tiny"], "support.cocotb_accelerator") == 3
