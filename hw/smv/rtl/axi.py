"""The ports of the accelerator, under the names that the AXI specification gives their signals."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from smv.config import Config
from smv.registers import REGISTER_ADDRESS_BITS

ADDRESS_BITS = 32
ID_BITS = 1
PAGE_BYTES = 4096  # no burst crosses a multiple of this
BURST_INCR = 0b01
CACHE_NORMAL_BUFFERABLE = 0b0011


def _channel(name: str, flow: wiring.Flow, **widths: int) -> dict[str, wiring.Member]:
    payload = {name + signal: flow(width) for signal, width in widths.items()}
    return payload | {f"{name}valid": flow(1), f"{name}ready": flow(1).flip()}


def axi4(bus_bytes: int) -> wiring.Signature:
    """AXI4, as the manager sees it."""
    request = {"id": ID_BITS, "addr": ADDRESS_BITS, "len": 8, "size": 3, "burst": 2, "lock": 1, "cache": 4, "prot": 3}
    return wiring.Signature(
        _channel("aw", Out, **request)
        | _channel("w", Out, data=8 * bus_bytes, strb=bus_bytes, last=1)
        | _channel("b", In, id=ID_BITS, resp=2)
        | _channel("ar", Out, **request)
        | _channel("r", In, id=ID_BITS, data=8 * bus_bytes, resp=2, last=1)
    )


def axi4_lite() -> wiring.Signature:
    """AXI4-Lite, as the manager sees it."""
    return wiring.Signature(
        _channel("aw", Out, addr=REGISTER_ADDRESS_BITS, prot=3)
        | _channel("w", Out, data=32, strb=4)
        | _channel("b", In, resp=2)
        | _channel("ar", Out, addr=REGISTER_ADDRESS_BITS, prot=3)
        | _channel("r", In, data=32, resp=2)
    )


def accelerator_ports(config: Config) -> wiring.Signature:
    return wiring.Signature({"m_axi": Out(axi4(config.bus_bytes)), "s_axil": In(axi4_lite()), "irq": Out(1)})
