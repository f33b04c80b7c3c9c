"""The passes between Yosys and nextpnr change no behaviour."""

import json

import pytest
from standins import random_rows, small_model

import svmgate
from svmgate.sim import tools
from svmgate.synth import flow
from svmgate.synth.devices import DEVICES
from svmgate.synth.families.ice40 import ICE40, separate_carry_inputs
from svmgate.synth.tools import run_tool

RAM = """module ram(input clk, we, enable, input [8:0] a, b, input [17:0] d,
        output reg [17:0] q, output extra);
    (* no_rw_check *) reg [17:0] lines [0:511];
    reg [17:0] read;
    always @(posedge clk) begin if (we) lines[a] <= d; read <= lines[b]; end
    initial q = 0;
    {}
endmodule"""


@pytest.mark.parametrize(
    "behind, absorbed",
    [
        ("always @(posedge clk) q <= read;", True),
        ("always @(posedge clk) if (enable) q <= read;", False),
        ("always @(posedge clk) q <= read; assign extra = read[3];", False),
        ("always @(posedge clk) q <= {read[17:1], read[0] ^ enable};", False),
        ("always @(negedge clk) q <= read;", False),
    ],
    ids=["bare", "enabled", "tapped", "logic", "falling edge"],
)
def test_only_bare_registers_are_absorbed(behind, absorbed, tmp_path):
    (tmp_path / "ram.v").write_text(RAM.format(behind))
    flow.yosys(tmp_path, "read_verilog ram.v", "ram", DEVICES["ecp5-25k"])
    module = json.loads((tmp_path / "netlist.json").read_text())["modules"]["ram"]
    kinds = [cell["type"] for cell in module["cells"].values()]
    (ram,) = [cell for cell in module["cells"].values() if cell["type"] == "DP16KD"]
    assert (ram["parameters"]["REGMODE_B"], kinds.count("TRELLIS_FF")) == (
        ("OUTREG", 0) if absorbed else ("NOREG", 18)
    )
    outputs = {nets[0] for port, nets in ram["connections"].items() if port.startswith("DO")}
    assert outputs.issuperset(module["ports"]["q"]["bits"]) == absorbed


def test_no_carry_has_one_net_on_both_inputs(tmp_path):
    adder = "module add(input c, input [7:0] a, b, output [8:0] y); assign y = {a, c} + {b, c}; endmodule"
    (tmp_path / "add.v").write_text(adder)
    flow.yosys(tmp_path, "read_verilog add.v", "add", DEVICES["hx8k"])
    module = json.loads((tmp_path / "netlist.json").read_text())["modules"]["add"]
    carries = [cell["connections"] for cell in module["cells"].values() if cell["type"] == "SB_CARRY"]
    assert len(carries) == 8 and all(pins["I0"] != pins["I1"] for pins in carries)
    # The rewritten netlist still adds.
    script = (
        "read_json netlist.json; delete =A:blackbox; rename add mapped; read_verilog add.v;"
        " read_verilog -defer -D NO_ICE40_DEFAULT_ASSIGNMENTS +/ice40/cells_sim.v;"
        " miter -equiv -make_assert add mapped miter; hierarchy -top miter; proc; flatten -wb;"
        " sat -verify -prove-asserts miter"
    )
    assert "SUCCESS" in run_tool("yosys", ["-p", script], tmp_path)


def test_the_netlist_level_catches_a_fault_in_the_carry_rewrite(tmp_path, monkeypatch):
    def faulty(module):
        separate_carry_inputs(module)
        for cell in module["cells"].values():
            if cell["type"] == "SB_CARRY":
                cell["connections"]["I1"] = cell["connections"]["I0"]

    tools.provide("iverilog")
    monkeypatch.setenv("SVMGATE_CACHE", str(tmp_path))
    monkeypatch.setattr(ICE40, "passes", (faulty,))
    model = small_model("lns")
    # Counters that have lost their carries may also break the stream's rules.
    with pytest.raises(svmgate.CheckFailed, match=r"simulation failed|differs"):
        if svmgate.simulate(model, random_rows(model, 10), level="netlist")["mismatches"]:
            raise svmgate.CheckFailed("differs")
