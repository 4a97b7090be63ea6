import pytest

from smv import isa
from smv.encoding import decode, encode

FIELDS = {
    "header": {"opcode": isa.Opcode.COMPUTE, "after": [1, 255, 3]},
    "window": {"x": -5, "zero": -128, "type": isa.Type.FLOAT16, "rows": {"count": 7, "step": 900}},
    "result": {"group_step": (1 << isa.ADDRESS) - 1},
}


@pytest.mark.parametrize("bus_bytes", [4, 64])
def test_commands_have_the_bits_that_the_rtl_decodes(bus_bytes):
    encoded = encode(FIELDS, bus_bytes)
    assert int.from_bytes(encoded, "little") == isa.COMPUTE.const(FIELDS).as_bits()
    (_, first), (offset, second) = decode(
        encoded + encode({"header": {"opcode": isa.Opcode.END}}, bus_bytes), bus_bytes
    )
    assert first["window"] | FIELDS["window"] == first["window"]
    assert (offset, offset % bus_bytes, second["header"]["opcode"]) == (len(encoded), 0, isa.Opcode.END)


@pytest.mark.parametrize("window", [{"zero": 128}, {"zero": -129}, {"address": -1}, {"address": 1 << isa.ADDRESS}])
def test_a_value_that_does_not_fit_is_refused(window):
    with pytest.raises(OverflowError, match=next(iter(window))):
        encode(FIELDS | {"window": window}, 16)
