"""Synthesis, packing, placement and routing: what a core costs and how fast it runs."""

import json
import logging
import re
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from svmgate.hdl.parts.pipeline import APART
from svmgate.models.errors import CheckFailed
from svmgate.synth.block_ram import absorb_output_registers
from svmgate.synth.cache import cached, source_digest
from svmgate.synth.carries import separate_carry_inputs
from svmgate.synth.devices import Device
from svmgate.synth.netlist import cells_by_stage, count_cells
from svmgate.synth.tools import run_tool, write_sources
from svmgate.synth.verilog import Rtl

log = logging.getLogger(__name__)

# Asked for more than it can reach, nextpnr works on the longest paths first.
TARGET_MHZ = 200
# The default placer is quicker, but scatters the parts of an ECP5 design with more flip-flops than this.
STATIC_PLACER_FFS = 12_000
# The default router gives a faster clock, but is slow to finish an ECP5 design with more than this.
SECOND_ROUTER_FFS = 3000


def yosys(folder: Path, read: str, top: str, device: Device, netlist_verilog: bool = False) -> None:
    """Run the commands `read`, and synthesise `top` into `netlist.json` (and `netlist.v`) in `folder`."""
    log.info("Synthesising for the %s", device.name)
    synthesis = f"{device.synthesis} -top {top}"
    if device.family == "ecp5":
        # Hundreds of small reset nets make placement many times slower than the LUT inputs that they save.
        synthesis = f"{synthesis} -run :map_ffs; dffunmap -srst-only; {synthesis} -run map_ffs"
    else:
        synthesis += " -run "
    # The step `check` only gives cells pretty names, which takes minutes on a large design.
    script = f"{read}; {synthesis}:check; blackbox =A:whitebox; hierarchy -purge_lib"
    script += f"; setattr -mod -unset keep_hierarchy *.*{APART}; flatten -noscopeinfo"
    run_tool("yosys", ["-q", "-p", f"{script}; write_json netlist.json"], folder)
    if rewrite := {"ecp5": absorb_output_registers, "ice40": separate_carry_inputs}.get(device.family):
        netlist = msgspec.json.decode((folder / "netlist.json").read_bytes())
        for module in netlist["modules"].values():
            rewrite(module)
        (folder / "netlist.json").write_bytes(msgspec.json.encode(netlist))
    if netlist_verilog:
        _write_verilog(folder, top)


def _write_verilog(folder: Path, top: str) -> None:
    """The module `top` of `netlist.json`, which is what nextpnr reads, as `netlist.v`."""
    script = (
        f"read_json netlist.json; hierarchy -top {top}; opt_clean -purge; write_verilog -noattr netlist.v"
    )
    run_tool("yosys", ["-q", "-p", script], folder)


def nextpnr(
    folder: Path, netlist: Path, device: Device, arguments: list[str], package: str = ""
) -> dict[str, Any]:
    """Run nextpnr in `folder`. Returns `cells`, `brams`, `dsps` and each clock's `fmax_mhz`.

    A design that is too large raises DoesNotFit, unless it is only packed.
    """
    if netlist != folder / "netlist.json":
        shutil.copy(netlist, folder / "netlist.json")
    part = [*device.part, "--package", package or device.package, "--seed", "1", "--timing-allow-fail"]
    flip_flops = netlist.read_bytes().count(b'"TRELLIS_FF"')
    part += ["--router", "router2"] * (flip_flops > SECOND_ROUTER_FFS)
    part += ["--placer", "static"] * (flip_flops > STATIC_PLACER_FFS)
    (folder / "nextpnr.log").touch()
    try:
        run_tool(
            f"nextpnr-{device.family}",
            [*part, "--json", "netlist.json", "-l", "nextpnr.log", *arguments],
            folder,
        )
    except CheckFailed:
        device.check(_read_log((folder / "nextpnr.log").read_text()))
        raise
    return _read_log((folder / "nextpnr.log").read_text())


def _read_log(text: str) -> dict[str, Any]:
    used = {name: int(count) for name, count in re.findall(r"(\w+):\s+(\d+)/\s*\d+\s+\d+%", text)}
    clocks = re.findall(r"Max frequency for clock\s+'(.*)': ([\d.]+) MHz", text)
    return {
        "cells": max(used.get(name, 0) for name in ("ICESTORM_LC", "TRELLIS_COMB", "TRELLIS_FF")),
        "brams": used.get("ICESTORM_RAM", 0) + used.get("DP16KD", 0),
        "dsps": used.get("ICESTORM_DSP", 0) + used.get("MULT18X18D", 0),
        "fmax_mhz": {clock: float(mhz) for clock, mhz in clocks},
    }


def _synthesised(rtl: Rtl, device: Device) -> Path:
    """A folder with the netlist of the core inside its harness, and the core's own size in `area.json`."""
    harness = files("svmgate.synth").joinpath("harness.v").read_text()

    def make(folder: Path) -> None:
        write_sources(folder, {"core.v": rtl.text, "harness.v": harness})
        defines = " ".join(f"-D{name}={value}" for name, value in rtl.defines.items())
        parameters = " ".join(f"-set {name} {value}" for name, value in rtl.parameters.items())
        read = f"read_verilog core.v; read_verilog {defines} harness.v; chparam {parameters} harness"
        yosys(folder, read, "harness", device)
        core = msgspec.json.decode((folder / "netlist.json").read_bytes())["modules"][rtl.top]
        area = count_cells(core) | {"stages": cells_by_stage(core, rtl.text)}
        if device.part:
            packed = nextpnr(folder, folder / "netlist.json", device, ["--top", rtl.top, "--pack-only"])
            area |= {key: packed[key] for key in ("cells", "brams", "dsps")}
        (folder / "area.json").write_bytes(msgspec.json.encode(area))

    return cached("synth", (rtl, device, APART, source_digest("synth")), make)


def area(rtl: Rtl, device: Device) -> dict[str, Any]:
    """`cells`, `luts`, `ffs`, `brams`, `dsps` and `stages` of the core alone, whether or not it fits."""
    return json.loads((_synthesised(rtl, device) / "area.json").read_text())


def placed_verilog(rtl: Rtl, device: Device) -> str:
    """The core in the netlist that `fmax` places, as Verilog of the device's own cells."""
    source = _synthesised(rtl, device)

    def make(folder: Path) -> None:
        shutil.copy(source / "netlist.json", folder)
        _write_verilog(folder, rtl.top)
        (folder / "netlist.json").unlink()

    return (cached("netlist", source.name, make) / "netlist.v").read_text()


def fmax(rtl: Rtl, device: Device) -> float:
    """The core's highest clock in MHz, placed and routed between registers."""
    source = _synthesised(rtl, device)
    device.check(area(rtl, device))

    def make(folder: Path) -> None:
        log.info("Placing and routing on the %s", device.name)
        nextpnr(folder, source / "netlist.json", device, ["--top", "harness", "--freq", str(TARGET_MHZ)])
        (folder / "netlist.json").unlink()

    routed = cached("route", (source.name, TARGET_MHZ), make)
    use = _read_log((routed / "nextpnr.log").read_text())
    return min(*use["fmax_mhz"].values(), device.ceiling_mhz(use))
