"""The driver against the simulated bridge, on a clean line and on a bad one."""

import os
import struct
import threading
import zlib
from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from standins import BadLine, SumCore, drop, flip, insert, random_rows, sum_model

from svmgate import BadInput, Board, CheckFailed
from svmgate.hdl.bridge.top import Bridge
from svmgate.hdl.bridge.uart import Receiver
from svmgate.host.driver import Session
from svmgate.host.protocol import Framing, model_hash
from svmgate.sim.emulate import Emulator, bridge_cable, longest_silence

MODEL = sum_model([8] * 16)
ROWS = random_rows(MODEL, 40)
# On the simulation's clock: 3,000 byte times.
TIMEOUT = 0.01


def cable_to(model, hz=12_000_000, **shape):
    return closing(bridge_cable(Bridge(SumCore(model, **shape), model_hash(model), hz)))


@pytest.fixture(scope="module")
def shared_cable():
    with cable_to(MODEL) as cable:
        yield cable


@pytest.fixture
def cable(shared_cable):
    shared_cable.unsent.clear()
    shared_cable.reset()
    return shared_cable


@pytest.mark.parametrize(
    ("widths", "shape", "values", "hz"),
    [
        ([1], {}, 1, 12_000_000),
        ([3, 12, 1, 7, 16], {"per_beat": 2}, 3, 25_000_000),
        ([8, 5, 9, 2, 2], {"per_beat": 5}, 1, 12_000_000),
        ([8] * 12, {"delay": 1200}, 1, 12_000_000),
    ],
    ids=["one bit", "ragged beats, several answers", "one wide beat", "slower than the line"],
)
def test_a_clean_line_needs_no_repeat(widths, shape, values, hz):
    model = sum_model(widths, values=values)
    rows = random_rows(model, 260 if len(widths) == 1 else 70)
    with cable_to(model, hz, **shape) as cable:
        session = Session(model, cable, "cable", TIMEOUT)
        np.testing.assert_array_equal(session.predict(rows), model.predict(rows))
        assert session.predict(rows[:0]).shape == model.predict(rows)[:0].shape
        assert session.repeats == 0


def test_a_row_may_be_longer_than_the_usual_buffer():
    model = sum_model([13] * 330)
    rows = random_rows(model, 2)
    with cable_to(model) as cable:
        np.testing.assert_array_equal(Session(model, cable, "cable", 0.02).predict(rows), model.predict(rows))


def test_requests_fill_the_line_with_features(cable):
    rows, line = random_rows(MODEL, 150), BadLine(cable)
    start = cable.byte_times
    Session(MODEL, line, "cable", TIMEOUT).predict(rows)
    assert Framing(MODEL.schema).row_bytes == 16
    assert 16 * len(rows) / line.counts["out"] > 0.95
    assert line.counts["out"] / (cable.byte_times - start) > 0.95


def test_the_documented_frame_gets_the_documented_reply(cable):
    header = struct.pack("<BcHB", 0xA5, b"R", 0x1234, 1)
    request = header + bytes(range(16))
    cable.send(b"\x00\x37" + request + struct.pack("<I", zlib.crc32(request)))
    answer = int(MODEL.answers([range(16)])[0]).to_bytes(3, "little", signed=True)
    reply = header + answer + b"\x00" + model_hash(MODEL)
    assert b"".join(cable.receive() for _ in range(5)) == reply + struct.pack("<I", zlib.crc32(reply))


FAULT = st.one_of(st.just(drop), st.integers(1, 255).map(flip), st.sampled_from([0, 0xA5, 0xFF]).map(insert))
PLACE = st.one_of(
    st.tuples(st.just("out"), st.integers(0, 20) | st.integers(0, 400)),
    st.tuples(st.just("in"), st.integers(0, 140)),
)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.dictionaries(PLACE, FAULT, min_size=1, max_size=3))
def test_dropped_flipped_and_inserted_bytes_are_repaired(shared_cable, faults):
    session = Session(MODEL, BadLine(shared_cable, faults), "cable", TIMEOUT)
    np.testing.assert_array_equal(session.predict(ROWS[:20]), MODEL.predict(ROWS[:20]))


@pytest.mark.parametrize("fault", [drop, flip(1), insert(0)])
def test_a_damaged_feature_is_sent_again(cable, fault):
    session = Session(MODEL, BadLine(cable, {("out", 100): fault}), "cable", TIMEOUT)
    np.testing.assert_array_equal(session.predict(ROWS), MODEL.predict(ROWS))
    assert session.repeats > 0


@pytest.mark.parametrize("at", [100, 650])
def test_a_reset_in_mid_row_shifts_no_answer(cable, at):
    session = Session(MODEL, BadLine(cable, reset_at=at), "cable", TIMEOUT)
    np.testing.assert_array_equal(session.predict(ROWS), MODEL.predict(ROWS))
    assert session.repeats > 0


def test_a_line_that_damages_every_request_is_given_up(cable):
    line = BadLine(cable)
    session = Session(MODEL, line, "cable", TIMEOUT)
    line.faults = {("out", line.counts["out"] + 10 + 25 * attempt): flip(4) for attempt in range(20)}
    with pytest.raises(CheckFailed, match="damaged one request 10 times"):
        session.predict(ROWS[:1])


def test_an_abandoned_session_does_not_disturb_the_next(cable):
    cable.send(b"\xa5R\x00\x00\x0f" + bytes(30))
    np.testing.assert_array_equal(Session(MODEL, cable, "cable", TIMEOUT).predict(ROWS), MODEL.predict(ROWS))


def test_another_model_is_refused(cable):
    with pytest.raises(BadInput, match=f"holds another model: its hash is {model_hash(MODEL).hex()}"):
        Session(sum_model([8] * 16, bias=1), cable, "cable", TIMEOUT)


def test_a_board_flashed_with_another_model_in_mid_session_is_refused(cable):
    line = BadLine(cable)
    session = Session(MODEL, line, "cable", TIMEOUT)
    with cable_to(sum_model([8] * 16, bias=1)) as line.cable, pytest.raises(BadInput, match="another model"):
        session.predict(ROWS)


def test_the_driver_works_through_a_pseudo_terminal():
    core = SumCore(MODEL)
    with Emulator(
        bridge_cable(Bridge(core, model_hash(MODEL), 12_000_000)), longest_silence(core)
    ) as emulator:
        for _ in range(2):
            with Board(MODEL, emulator.port, timeout=20) as board:
                np.testing.assert_array_equal(board.predict(ROWS), MODEL.predict(ROWS))
                with pytest.raises(BadInput, match="another program has it open"):
                    Board(MODEL, emulator.port)
            emulator.reset()


@pytest.mark.parametrize(
    ("chatter", "message"), [(b"", "gave no answer in 0.3 s"), (b"\xa5H$GPS\n", "bytes but no whole reply")]
)
def test_a_port_without_a_board_is_given_up(chatter, message):
    near, far = os.openpty()
    done = threading.Event()

    def talk():
        while not done.wait(0.01):
            os.write(near, chatter)

    talker = threading.Thread(target=talk)
    talker.start()
    try:
        with pytest.raises(CheckFailed, match=message):
            Board(MODEL, os.ttyname(far), timeout=0.3)
    finally:
        done.set()
        talker.join()
        os.close(near)
        os.close(far)


def test_a_port_that_is_none_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match=r"cannot open the serial port .*: No such file"):
        Board(MODEL, str(tmp_path / "port"))
    (tmp_path / "port").touch()
    with pytest.raises(BadInput, match="it is not a serial port"):
        Board(MODEL, str(tmp_path / "port"))


@pytest.mark.parametrize("period", [Fraction(4), Fraction(25, 3)])
@pytest.mark.parametrize("error", [-0.02, 0.02])
def test_the_receiver_bears_a_baud_rate_two_per_cent_off(period, error):
    receiver, sent, heard = Receiver(period), [0x55, 0xAA, 0x00, 0xFF, 0x80, 0x7F] * 8, []

    async def host(ctx):
        for byte in sent:
            for bit in [0, *(byte >> at & 1 for at in range(8)), 1]:
                ctx.set(receiver.pin, bit)
                await ctx.delay(float(period) * 1e-6 * (1 + error))
        await ctx.tick().repeat(8)

    async def board(ctx):
        async for _, _, valid, byte in ctx.tick().sample(receiver.o.valid, receiver.o.payload):
            heard.extend([byte] * valid)

    simulator = Simulator(receiver)
    simulator.add_clock(1e-6)
    simulator.add_testbench(host)
    simulator.add_process(board)
    simulator.run()
    assert heard == sent
