import numpy as np
from amaranth.hdl import Mux

from smv.rtl import floats


def test_a_wrong_bit_in_the_rtl_fails_the_run_and_names_its_layer(smaug, net, monkeypatch):
    command = "run net_topo.pbtxt net_params.pb --config tiny --sim amaranth --set memory_latency=2 --output out.npz"
    smaug(command)
    with np.load("out.npz") as arrays:
        right = arrays[arrays.files[0]]

    # The hidden layer never leaves the chip, and its results are whole numbers. Make one of those come out wrong.
    healthy, target = floats.single_to_half, int(np.float32(net.hidden.max()).view(np.uint32))
    monkeypatch.setattr(floats, "single_to_half", lambda bits: healthy(bits) ^ Mux(bits == target, 1 << 9, 0))
    complaint = smaug(command, status=1).err
    row, column = np.unravel_index(net.hidden.argmax(), net.hidden.shape)
    assert f"layer 'hidden': element [{row}, {column}]" in complaint
    with np.load("out.npz") as arrays:
        assert (arrays[arrays.files[0]] == right).all()
