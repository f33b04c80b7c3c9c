"""What data sheets, board manuals and other systems ask for."""

import errno
import json
import os
import re
import sys
from pathlib import Path

import pytest
import serial
from amaranth.hdl import Module, Signal
from amaranth.lib import io
from hypothesis import given
from hypothesis import strategies as st
from standins import small_model

import svmgate
from svmgate.host.port import SerialLine
from svmgate.sim import tools
from svmgate.synth import bitstream, flow, pll
from svmgate.synth.boards import BOARDS
from svmgate.synth.devices import DEVICES
from svmgate.synth.families.ecp5 import ECP5
from svmgate.synth.families.ice40 import ICE40

ID_CODES = {"ulx3s-12f": 0x21111043, "ulx3s-25f": 0x41111043, "ulx3s-45f": 0x41112043, "ulx3s": 0x41113043}


def blinker(board, multiply=False):
    platform, m = board.platform(), Module()
    count, product = Signal(16), Signal(16)
    m.d.sync += [count.eq(count + 1), product.eq(count[:8] * count[8:] if multiply else count)]
    m.submodules.led = led = io.Buffer("o", platform.request("led", dir="-"))
    m.d.comb += led.o.eq(product[-1])
    return m, board, platform


@pytest.mark.parametrize("name", ID_CODES)
def test_a_ulx3s_takes_only_the_bitstream_with_its_id_code(name, tmp_path, monkeypatch):
    (tmp_path / "top.bit").write_bytes(bytes.fromhex(f"ffffbdb3 ffff e2000000 {ID_CODES[name]:08x}"))
    monkeypatch.setenv("PATH", str(tmp_path))
    for board in ID_CODES:
        error, words = (
            (svmgate.CheckFailed, "needs open") if board == name else (svmgate.BadInput, f"{name},")
        )
        with pytest.raises(error, match=words):
            svmgate.flash(tmp_path / "top.bit", board)


def test_a_ulx3s_bitstream_has_its_parts_id_code_and_drives_wifi_gpio0_high(tmp_path, monkeypatch):
    seen, nextpnr = {}, flow.nextpnr

    def look(folder, *arguments):
        seen.update({name: (folder / name).read_text() for name in ("top.lpf", "netlist.json")})
        return nextpnr(folder, *arguments)

    monkeypatch.setattr(flow, "nextpnr", look)
    monkeypatch.setattr(bitstream, "cached", lambda step, key, make: make(tmp_path) or tmp_path)
    # The 12F has the 25F's die, so it is the easiest to get wrong.
    bits = bitstream.design_bitstream(*blinker(BOARDS["ulx3s-12f"])).bits
    assert bytes.fromhex("e2000000 21111043") in bits[:200]
    top = json.loads(seen["netlist.json"])["modules"]["top"]
    pad = top["ports"][re.search(r'LOCATE COMP "(\w+)" SITE "L2"', seen["top.lpf"])[1]]["bits"]
    (driver,) = [cell["connections"] for cell in top["cells"].values() if pad in cell["connections"].values()]
    assert (driver["I"], driver.get("T", ["0"])) == (["1"], ["0"])


@given(st.sampled_from([12e6, 25e6, 48e6]), st.floats(17e6, 200e6))
def test_an_ecp5_pll_keeps_to_its_data_sheet(reference, limit):
    setting = pll.fastest(ECP5, reference, limit)
    dividers = setting.parameters
    detector = reference / dividers["CLKI_DIV"]
    vco = detector * dividers["CLKFB_DIV"] * dividers["CLKOP_DIV"]
    assert detector >= 10e6 and 400e6 <= vco <= 800e6
    assert 0.97 * limit < setting.hz == pytest.approx(vco / dividers["CLKOS_DIV"]) and setting.hz <= limit


@given(st.floats(17e6, 275e6))
def test_the_shortest_period_of_a_jittering_clock_is_in_time(limit):
    period = 1 / pll.less_jitter(ICE40, limit)
    assert period - max(0.05 * period, 450e-12) == pytest.approx(1 / limit, rel=1e-9, abs=0)


@pytest.mark.parametrize("multiply", [False, True])
def test_only_a_multiplier_holds_a_up5k_to_50_mhz(multiply):
    built = bitstream.design_bitstream(*blinker(BOARDS["icebreaker"], multiply))
    assert (built.dsps, built.fmax_mhz == 50, built.clock_mhz <= 47.5) == (multiply, multiply, multiply)
    assert DEVICES["ecp5-85k"].ceiling_mhz({"dsps": 1}) > 50


def test_the_emulator_starts_where_text_files_get_cr_lf(tmp_path, monkeypatch):
    tools.provide("iverilog")
    monkeypatch.setenv("SVMGATE_CACHE", str(tmp_path))
    write = Path.write_text
    monkeypatch.setattr(Path, "write_text", lambda path, text, *more: write(path, text, newline="\r\n"))
    svmgate.emulate(small_model("lns")).close()
    assert not [path for path in tmp_path.glob("builds/*/board.*") if b"\r" in path.read_bytes()]


@pytest.mark.parametrize(
    "system, remedy", [("darwin", "brew install icarus-verilog"), ("linux", "apt install")]
)
def test_without_icarus_a_build_names_the_remedy_before_it_trains(system, remedy, tmp_path, monkeypatch):
    def fetch(package, home):
        monkeypatch.setattr(sys, "platform", system)
        raise RuntimeError("No candidates were found")

    (tmp_path / "rows.csv").write_text("x,label\n" + "1,a\n2,b\n" * 20)
    monkeypatch.setenv("SVMGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(tools, "_fetch", fetch)
    with pytest.raises(svmgate.CheckFailed, match=remedy):
        svmgate.build(tmp_path / "rows.csv", tmp_path / "out")
    assert not list(tmp_path.glob("cache/builds/train-*")) and not (tmp_path / "out").exists()


@pytest.mark.parametrize("number", [errno.ENOTTY, errno.EINVAL])
def test_only_a_pseudo_terminal_may_refuse_the_rate(number, monkeypatch):
    """macOS sets a rate above 230,400 by an ioctl that a pseudo-terminal lacks."""
    configure = serial.Serial._reconfigure_port

    def refuse(port, **options):
        if port.baudrate > 230_400:
            raise OSError(number, os.strerror(number))
        configure(port, **options)

    monkeypatch.setattr(serial.Serial, "_reconfigure_port", refuse)
    near, far = os.openpty()
    if number == errno.ENOTTY:
        line = SerialLine(os.ttyname(far), 1)
        line.send(b"row")
        assert os.read(near, 3) == b"row"
        line.close()
    else:
        with pytest.raises(svmgate.BadInput, match="cannot do 3,000,000 baud"):
            SerialLine(os.ttyname(far), 1)
    os.close(near)
    os.close(far)
