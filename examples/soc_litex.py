"""Two cores as peripherals of one LiteX SoC, driven over its Wishbone bus in simulation.

The SoC has no processor: a cocotb test stands where firmware would. Needs `pip install litex`.

    python examples/soc_litex.py soc
"""

import json
import logging
import sys
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from litex.build.generic_platform import Pins
from litex.build.sim import SimPlatform
from litex.gen import LiteXModule
from litex.soc.integration.export import get_csr_json
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import Cat, ClockDomain, ClockSignal, If, Instance, ResetSignal, Signal

import svmgate

# The bits of the register `status`.
BUSY, ANSWERED, WRONG_LENGTH = 1, 2, 4
ROWS = 12


class Classifier(LiteXModule):
    """A generated core behind five registers.

    Write a beat to `data`, and then 1 to `send` if it ends the row or 0 if not. Wait while `status` has
    BUSY. When it has ANSWERED, read `answer` and write to `next`.
    """

    def __init__(self, platform, folder):
        core = json.loads((folder / "core.json").read_text())
        for source in core["sources"]:
            platform.add_source(str(folder / source))
        self.data = CSRStorage(core["input_bits"], name="data")
        self.send = CSRStorage(name="send")
        self.status = CSRStatus(3, name="status")
        self.answer = CSRStatus(core["output_bits"], name="answer")
        self.next = CSRStorage(name="next")

        busy, taken, answered, wrong_length = Signal(), Signal(), Signal(), Signal()
        self.sync += If(self.send.re, busy.eq(1)).Elif(taken, busy.eq(0))
        self.comb += self.status.status.eq(Cat(busy, answered, answered & wrong_length))
        self.specials += Instance(
            core["top"],
            i_clk=ClockSignal(),
            i_rst=ResetSignal(),
            i_s_axis_tdata=self.data.storage,
            i_s_axis_tlast=self.send.storage,
            i_s_axis_tvalid=busy,
            o_s_axis_tready=taken,
            o_m_axis_tdata=self.answer.status,
            o_m_axis_tuser=wrong_length,
            o_m_axis_tvalid=answered,
            i_m_axis_tready=self.next.re,
        )


def write_soc(folder, names):
    """Write `soc.v` and its register map `csr.json`. Returns every Verilog source."""
    host = wishbone.Interface(data_width=32, address_width=32, addressing="word")
    platform = SimPlatform("simulated", [("clk", 0, Pins(1)), ("rst", 0, Pins(1)), *host.get_ios("host")])
    soc = SoCMini(platform, clk_freq=50e6, with_ctrl=False)
    soc.cd_sys = ClockDomain("sys")
    soc.comb += [soc.cd_sys.clk.eq(platform.request("clk")), soc.cd_sys.rst.eq(platform.request("rst"))]
    soc.comb += host.connect_to_pads(platform.request("host"), mode="slave")
    soc.bus.add_master("host", host)
    for name in names:
        soc.add_module(name, Classifier(platform, folder / name))
    soc.finalize()
    (folder / "soc.v").write_text(platform.get_verilog(soc, name="soc", regular_comb=False).main_source)
    (folder / "csr.json").write_text(get_csr_json(soc.csr_regions))
    return [folder / "soc.v", *(source for source, *_ in platform.sources)]


async def access(soc, address, word=None):
    """One Wishbone cycle: a write of `word`, or else a read."""
    soc.host_adr.value, soc.host_we.value, soc.host_dat_w.value = address // 4, word is not None, word or 0
    soc.host_cyc.value = soc.host_stb.value = 1
    await RisingEdge(soc.clk)
    while soc.host_ack.value != 1:
        await RisingEdge(soc.clk)
    read = int(soc.host_dat_r.value)
    soc.host_cyc.value = soc.host_stb.value = 0
    await RisingEdge(soc.clk)
    return read


async def classify(soc, registers, name, beats):
    """What firmware does for one row."""
    data, send, status, answer, advance = (
        registers[f"{name}_{register}"] for register in ("data", "send", "status", "answer", "next")
    )
    for index, beat in enumerate(beats, 1):
        # LiteX puts the highest word of a wide register first.
        for word in range(data["size"]):
            await access(soc, data["addr"] + 4 * word, beat >> 32 * (data["size"] - 1 - word) & 0xFFFFFFFF)
        await access(soc, send["addr"], int(index == len(beats)))
        while await access(soc, status["addr"]) & BUSY:
            pass
    while not (flags := await access(soc, status["addr"])) & ANSWERED:
        pass
    assert not flags & WRONG_LENGTH
    result = await access(soc, answer["addr"])
    await access(soc, advance["addr"], 1)
    return result


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def each_core_answers_as_its_model(soc):
    Clock(soc.clk, 20, "ns").start()
    soc.rst.value, soc.host_cyc.value, soc.host_stb.value, soc.host_sel.value = 1, 0, 0, 15
    await ClockCycles(soc.clk, 4)
    soc.rst.value = 0
    csr = json.loads(Path("csr.json").read_text())
    for name in csr["csr_bases"]:
        inputs, expected = (
            [int(x, 16) for x in Path(name, file).read_text().split()]
            for file in ("inputs.hex", "expected.hex")
        )
        beats = len(inputs) // len(expected)
        rows = [inputs[start : start + beats] for start in range(0, len(inputs), beats)]
        assert [await classify(soc, csr["csr_registers"], name, row) for row in rows] == expected


def main(folder):
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner
    from sklearn.datasets import load_iris, load_wine

    from svmgate.sim.tools import provide

    logging.disable(logging.INFO)
    folder = Path(folder).absolute()
    data = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    for name, (X, y) in data.items():
        model = svmgate.train(X, y, engine="lns")
        svmgate.generate(model, folder / name, name=name, vectors=X[:: len(X) // ROWS][:ROWS])
    provide("iverilog")
    runner = get_runner("icarus")
    runner.build(sources=write_soc(folder, data), hdl_toplevel="soc", build_dir=folder, always=True)
    # Left on, cocotb's assertion rewriting compiles all of LiteX again.
    results = runner.test(Path(__file__).stem, "soc", extra_env={"COCOTB_REWRITE_ASSERTION_FILES": ""})
    if get_results(results) != (1, 0):
        sys.exit(1)
    print(f"{len(data)} cores gave their models' answers for {ROWS} rows each, over the bus")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "soc")
