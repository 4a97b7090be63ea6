import pytest

from sim.copier import BURSTS, COPIER, SOURCE
from smv.config import Config
from smvsim import SimulatorError, open_device
from smvsim.cocotb_backend import run_tests


def run_cases(test_filter):
    environment = {"COPY_BYTES": "256"}
    return run_tests(Config(), "sim.cocotb_cases", test_filter=test_filter, environment=environment, design=COPIER)


def test_a_users_module_runs_on_the_cached_build():
    assert run_cases("stalls") == 1


def test_a_failing_cocotb_test_fails_with_its_message():
    with pytest.raises(SimulatorError, match="nothing was started"):
        run_cases("fails")


def test_running_no_test_is_not_a_pass():
    with pytest.raises(SimulatorError, match="did not pass"):
        run_cases("no_such_test")


def test_a_breach_of_the_protocol_ends_the_device_with_the_log():
    with open_device("cocotb", Config(), 8192, design=COPIER) as device:
        device.write_register(SOURCE, device.base + 4096 - 16)  # the burst crosses a page
        with pytest.raises(SimulatorError, match="AssertionError"):
            device.write_register(BURSTS, 1)
            device.wait(100)
        with pytest.raises(SimulatorError):
            device.wait(1)
