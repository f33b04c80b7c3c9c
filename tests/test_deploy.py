"""`emulate`, `predict --on board`, reloading and `flash`, as a user meets them."""

import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from standins import BadLine, drop, flip, random_rows, small_model

import svmgate
from svmgate.hdl.bridge.top import Bridge
from svmgate.hdl.reload import writes
from svmgate.host.driver import Session
from svmgate.host.protocol import model_hash
from svmgate.sim.emulate import bridge_cable

SVMGATE = [sys.executable, "-c", "from svmgate.cli import main; main()"]
TIMEOUT = 0.01


def test_predict_on_an_emulated_board_equals_the_golden_model(tmp_path):
    model, other = small_model("bvm"), small_model("lns")
    rows = random_rows(model, 30)
    model.save(tmp_path / "model")
    other.save(tmp_path / "other")
    np.savetxt(tmp_path / "rows.csv", rows, "%d", ",")
    command = [*SVMGATE, "emulate", "model", "--board", "ulx3s"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            port = emulator.stdout.readline().strip()
            emulator.send_signal(signal.SIGUSR1)
            right, wrong = (
                subprocess.run(
                    [*SVMGATE, "predict", name, "rows.csv", "--on", "board", "--port", port],
                    cwd=tmp_path,
                    capture_output=True,
                    text=True,
                )
                for name in ("model", "other")
            )
        finally:
            emulator.terminate()
    assert right.stdout.split() == model.predict(rows).tolist()
    assert (wrong.returncode, wrong.stdout) == (2, "")
    assert "holds another model" in wrong.stderr
    assert emulator.returncode == 0


@pytest.fixture(scope="module")
def built():
    return small_model("lns").with_options({"reload": True})


@pytest.fixture(scope="module")
def new(built):
    """Opposite labels, and wider fields."""
    return small_model("lns", seed=1, top=200, **built.settings)


@pytest.fixture
def cable(built):
    with closing(bridge_cable(Bridge(svmgate.core(built), model_hash(built), 12_000_000))) as cable:
        yield cable


def answers_as(session, model):
    rows = random_rows(model, 20)
    return np.array_equal(session.predict(rows), model.predict(rows))


@pytest.mark.parametrize("faults", [{}, {("out", 70): flip(2), ("out", 300): drop, ("in", 200): flip(1)}])
def test_answers_and_hash_follow_a_reload(cable, built, new, faults):
    session = Session(built, BadLine(cable, faults), "cable", TIMEOUT)
    session.load(new, writes)
    assert bool(session.repeats) == bool(faults)
    assert answers_as(session, new)
    assert answers_as(Session(new, cable, "cable", TIMEOUT), new)

    again = Session(built, cable, "cable", TIMEOUT)
    with pytest.raises(svmgate.BadInput, match="holds another model"):
        answers_as(again, built)
    again.load(built, writes)
    assert answers_as(again, built)


def test_a_power_cycle_undoes_a_reload_and_the_driver_knows(cable, built, new):
    session = Session(built, cable, "cable", TIMEOUT)
    session.load(new, writes)
    cable.reset()
    with pytest.raises(svmgate.BadInput, match="holds another model"):
        answers_as(session, new)


def test_a_reset_during_a_reload_seals_nothing(cable, built, new):
    session = Session(built, BadLine(cable, reset_at=200), "cable", TIMEOUT)
    with pytest.raises(svmgate.CheckFailed, match="reset during the reload"):
        session.load(new, writes)
    assert answers_as(Session(built, cable, "cable", TIMEOUT), built)


def test_half_a_model_answers_nothing_and_can_be_finished(cable, built, new):
    line = BadLine(cable, {("out", at): drop for at in range(200, 5000)})
    with pytest.raises(svmgate.CheckFailed, match=r"no answer|no whole reply"):
        Session(built, line, "cable", TIMEOUT / 4).load(new, writes)
    session = Session(built, cable, "cable", TIMEOUT)
    with pytest.raises(svmgate.CheckFailed, match="did not finish"):
        answers_as(session, built)
    session.load(new, writes)
    assert answers_as(session, new)


def test_a_model_that_does_not_fit_leaves_the_board_as_it_was(cable, built):
    session = Session(built, cable, "cable", TIMEOUT)
    with pytest.raises(svmgate.DoesNotFit):
        session.load(small_model("bvm"), writes)
    assert answers_as(session, built)


def test_a_fixed_core_refuses_a_reload(new):
    model = small_model("lns")
    with closing(bridge_cable(Bridge(svmgate.core(model), model_hash(model), 12_000_000))) as cable:
        with pytest.raises(svmgate.BadInput, match="reload=true"):
            Session(model, cable, "cable", TIMEOUT).load(new, writes)


@pytest.fixture
def bits(tmp_path, monkeypatch):
    """A file that starts as an iCE40 bitstream does, with nothing but its folder on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-a b.bin").write_bytes(bytes.fromhex("ff0000ff7eaa997e"))
    return tmp_path / "-a b.bin"


@pytest.mark.parametrize("status", [0, 1])
def test_flash_calls_the_programmer(bits, status):
    programmer = bits.with_name("iceprog")
    programmer.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > called\nexit {status}\n')
    programmer.chmod(0o755)
    if status:
        with pytest.raises(svmgate.CheckFailed, match="iceprog failed with status 1"):
            svmgate.flash(bits.name, "hx8k-breakout")
    else:
        svmgate.flash(bits.name, "hx8k-breakout")
    assert bits.with_name("called").read_text().splitlines() == ["-S", str(bits)]


def test_flash_says_what_to_install(bits):
    with pytest.raises(svmgate.CheckFailed, match="needs iceprog on PATH: install Debian's fpga-icestorm"):
        svmgate.flash(bits)


def test_flash_refuses_what_is_not_the_boards_bitstream(bits):
    with pytest.raises(svmgate.BadInput, match="not a bitstream for the ulx3s"):
        svmgate.flash(bits, "ulx3s")
    with pytest.raises(svmgate.BadInput, match="cannot read the bitstream"):
        svmgate.flash("absent.bin")
    with pytest.raises(svmgate.BadInput, match="unknown board"):
        svmgate.flash(bits, "de10")
