"""The cocotb test that runs `bench.v`. It is loaded by the simulator, not by svmgate."""

from typing import Any

import cocotb
from cocotb.triggers import ReadOnly, RisingEdge


@cocotb.test()
async def keeps_the_stream_rules(bench: Any) -> None:
    await RisingEdge(bench.done)
    await ReadOnly()
    assert not bench.unknown.value, "an output of the core was unknown (X)"
    assert not bench.unstable.value, "an answer changed or vanished before it was taken"
    assert not bench.stuck.value, "the core stopped taking input"
