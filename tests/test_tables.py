"""A table gives back its lines, however it is cut into banks."""

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.hdl import Cat, Module, Signal, unsigned
from amaranth.sim import Simulator

from svmgate.hdl.parts.pipeline import Pipeline
from svmgate.hdl.parts.tables import OFFSET_BITS, Lookup, Tables


def test_hundreds_of_banks_elaborate(monkeypatch):
    monkeypatch.setattr("svmgate.hdl.parts.tables.BANK_DEPTHS", (4,))
    pipe = Pipeline(Module())
    (line,) = Lookup.fixed("lines", np.arange(1200)).stream(pipe, index := Signal(range(1200)))
    pipe.m.d.comb += (out := Signal(11)).eq(line)
    assert "lines_from1197" in rtlil.convert(pipe.m, ports=[index, out])
    assert pipe.delay == 10


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("depth", [200, 512, 513, 767, 768, 1279, 2049])
def test_every_line_streams_out(depth, writable):
    first, second = np.random.default_rng(depth).integers(1, 64, size=(2, depth))
    tables, pipe, index = Tables(writable), Pipeline(Module()), Signal(range(depth))
    table = tables.add("lines", first, unsigned(6))
    line = Cat(table.stream(pipe, index))

    async def read(ctx):
        got = []
        for at in range(depth + pipe.delay):
            ctx.set(index, at % depth)
            got.append(ctx.get(line))
            await ctx.tick()
        return got[pipe.delay :]

    async def bench(ctx):
        assert await read(ctx) == first.tolist()
        for address, word in table.words(second[:, None]) if writable else []:
            port = {"data": word, "offset": address % (1 << OFFSET_BITS), "table": table.number}
            for enable in (1, 0):
                ctx.set(tables.port, port | {"enable": enable})
                await ctx.tick()
        assert await read(ctx) == (second if writable else first).tolist()

    simulator = Simulator(pipe.m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
