"""The cocotb test that carries out a `CocotbDevice`'s calls: a line of JSON in, a line of JSON out."""

import json
import os
from mmap import mmap
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import SimTimeoutError

from smvsim.cocotb_bench import CocotbBench


@cocotb.test()
async def serve(dut: Any) -> None:
    with Path("memory").open("r+b") as file:
        bench = await CocotbBench.start(dut, mmap(file.fileno(), 0))
    # Opening a pipe would block for ever if the device's process had already died.
    calls, answers = os.open("calls", os.O_RDONLY | os.O_NONBLOCK), os.open("answers", os.O_RDWR)
    os.set_blocking(calls, True)
    for line in os.fdopen(calls):
        method, *arguments = json.loads(line)
        try:
            answer = int(await getattr(bench, method)(*arguments) or 0)
        except SimTimeoutError:
            answer = None
        os.write(answers, f"{json.dumps(answer)}\n".encode())
