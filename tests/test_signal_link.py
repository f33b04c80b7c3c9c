# amaranth: UnusedElaboratable=no
"""The driver against the simulated bridge of a core of signals, on a clean line and on a bad one."""

import struct
import zlib
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from amaranth.hdl import Module, Signal
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from random_models import random_recordings, random_signal_model
from standins import BadLine, drop, flip, insert, sum_model

import svmgate
from svmgate.export.example import familiar_window
from svmgate.hdl.bridge.top import Bridge
from svmgate.hdl.build import build_core
from svmgate.hdl.frontend.core import SignalCore
from svmgate.host.driver import Session
from svmgate.host.protocol import BUSY, Framing, Kind, model_hash
from svmgate.host.samples import batches
from svmgate.models.frontend.windows import Windows
from svmgate.sim.emulate import bridge_cable

# On the simulation's clock: 3,000 byte times.
TIMEOUT = 0.01


def cable_to(model, core=None, hz=12_000_000):
    return closing(bridge_cable(Bridge(core or build_core(model), model_hash(model), hz)))


@pytest.mark.parametrize("seed", [0, 2, 9, 14])
def test_a_clean_line_needs_no_repeat(seed):
    model = random_signal_model(seed)
    recordings = list(random_recordings(model.front, np.random.default_rng(seed), 2))
    recordings.append(recordings[0][:1])
    with cable_to(model, hz=[12_000_000, 25_000_000][seed % 2]) as cable:
        session = Session(model, cable, "cable", TIMEOUT)
        np.testing.assert_array_equal(session.answers(recordings), model.level_answers(recordings))
        assert session.repeats == 0


def test_predict_on_an_emulated_board_equals_the_model():
    model = random_signal_model(3)
    samples = np.pad(familiar_window(model.front)[:, 0], (0, 70), "edge") + model.inputs.features[0].low
    assert len(set(model.predict(samples))) > 1
    with svmgate.emulate(model) as emulator, svmgate.Board(model, emulator.port, timeout=20) as board:
        assert board.predict(samples).tolist() == model.predict(samples).tolist()
        with pytest.raises(svmgate.BadInput, match="no samples"):
            board.predict([])
        with pytest.raises(svmgate.BadInput, match="cannot be reloaded"):
            board.reload(model)


# Two channels of 13 bits together, and windows of several requests.
MODEL = random_signal_model(2)
MODEL = replace(MODEL, front=replace(MODEL.front, windows=Windows(300, 150, 150, 1, 2)))
LEVELS = MODEL.inputs.random_levels(470)


class ChecksumCore(SignalCore):
    """Answers with a checksum of the recording so far, so no lost, doubled or foreign sample hides.

    It takes `delay` clocks over an answer, or for ever.
    """

    def __init__(self, delay=0):
        super().__init__(MODEL, build_core(MODEL.classifier))
        self.delay = delay

    def elaborate(self, platform):
        m, i, o = Module(), self.i, self.o
        total, left, answered = Signal(8), Signal(9, init=300), Signal()
        wait, new = Signal(range((self.delay or 0) + 1)), 3 * total + i.p.data[:8]
        owed = Signal()
        m.d.comb += [i.ready.eq(1), o.valid.eq(owed & (wait == 0) & (self.delay is not None))]
        m.d.sync += wait.eq(wait - (wait != 0))
        # The answer before may still be held.
        pending, due = Signal(8), Signal()
        with m.If(o.valid & o.ready):
            m.d.sync += owed.eq(0)
        with m.If(due & ~owed):
            m.d.sync += [o.p.data.eq(pending), owed.eq(1), due.eq(0), wait.eq(self.delay or 0)]
        with m.If(i.valid):
            m.d.sync += [total.eq(new), left.eq(left - 1)]
            with m.If((left == 1) | i.p.last & ~answered):
                m.d.sync += [pending.eq(new), due.eq(1), left.eq(150), answered.eq(1)]
            with m.If(i.p.last):
                m.d.sync += [total.eq(0), left.eq(300), answered.eq(0)]
        return m


def checksums(levels):
    totals = [0]
    for level in levels[:, 0].tolist():
        totals.append((3 * totals[-1] + level) % 256)
    return totals[300::150] or totals[-1:]


@pytest.fixture(scope="module")
def shared_cable():
    with cable_to(MODEL, ChecksumCore()) as cable:
        yield cable


@pytest.fixture
def cable(shared_cable):
    shared_cable.unsent.clear()
    shared_cable.reset()
    return shared_cable


def frame(kind, number, samples=None, turn=0):
    body = b"" if samples is None else bytes([turn]) + Framing.of(MODEL).packing.pack(samples).tobytes()
    start = struct.pack("<BcHB", 0xA5, kind, number, 0 if samples is None else len(samples)) + body
    return start + struct.pack("<I", zlib.crc32(start))


def test_the_documented_frames_get_the_documented_replies(cable):
    few, more = LEVELS[:3], LEVELS[3:5]
    first, second = checksums(LEVELS[:5]) + checksums(few)
    damaged = bytearray(frame(b"P", 3, few))
    damaged[7] ^= 1
    talk = [
        (frame(b"P", 1, few), 0, 16),
        (frame(b"B", 2), 0, 0),
        (bytes(damaged), 0, 1),
        (frame(b"E", 4, more, turn=1), 0, 8),
        (frame(b"P", 5, few), 0, 0),
        (frame(b"P", 6, few), 0, 0),
        (frame(b"E", 7, more, turn=1), first, 0),
        (frame(b"E", 8, more, turn=1), first, 0),
        (frame(b"E", 9, few, turn=2), second, 0),
    ]
    for request, answer, status in talk:
        cable.send(request)
        reply = request[:5] + bytes([answer, status]) + model_hash(MODEL)
        heard = b"".join(cable.receive() for _ in range(4))
        assert heard == reply + struct.pack("<I", zlib.crc32(reply))


FAULT = st.one_of(st.just(drop), st.integers(1, 255).map(flip), st.sampled_from([0, 0xA5, BUSY]).map(insert))
PLACE = st.tuples(st.just("out"), st.integers(0, 1000)) | st.tuples(st.just("in"), st.integers(0, 220))


@settings(max_examples=settings().max_examples // 3, phases=[Phase.generate])
@given(st.dictionaries(PLACE, FAULT, min_size=1, max_size=4))
def test_dropped_flipped_and_inserted_bytes_are_repaired(shared_cable, faults):
    session = Session(MODEL, BadLine(shared_cable, faults), "cable", TIMEOUT)
    assert session.answers([LEVELS]).tolist() == checksums(LEVELS)


@pytest.mark.parametrize("lost", range(5))
def test_a_lost_reply_feeds_no_sample_twice_and_loses_no_answer(cable, lost):
    line = BadLine(cable)
    session = Session(MODEL, line, "cable", TIMEOUT)
    starts, receive = [], line.receive

    def deaf_to_one_reply():
        heard = bytearray()
        for byte in receive():
            starts.extend([byte] * (byte == 0xA5))
            heard.extend([byte] * (len(starts) != lost + 1))
        return bytes(heard)

    line.receive = deaf_to_one_reply
    assert session.answers([LEVELS]).tolist() == checksums(LEVELS)
    assert session.repeats > 0


def test_requests_that_overrun_the_buffer_feed_nothing_wrong():
    with cable_to(MODEL, ChecksumCore(delay=40_000)) as cable:
        pieces = [frame(b"P", turn, LEVELS[100 * turn :][:100], turn) for turn in range(3)]
        cable.send(frame(b"B", 9) + b"".join(pieces) + frame(b"P", 3, LEVELS[300:400], 3) + bytes(500))
        while len(cable.unsent):
            cable.receive()
        for _ in range(40):
            cable.receive()
        cable.send(frame(b"P", 4, LEVELS[400:450], 4))
        heard = b"".join(cable.receive() for _ in range(80)).lstrip(bytes([BUSY]))
        assert heard[-19:-12] == b"\xa5P\x04\x00\x32" + bytes([checksums(LEVELS)[1], 0])


@pytest.mark.parametrize("at", [400, 800])
def test_a_board_that_is_reset_hears_the_recording_again(cable, at):
    session = Session(MODEL, BadLine(cable, reset_at=at), "cable", TIMEOUT)
    assert session.answers([LEVELS]).tolist() == checksums(LEVELS)
    assert session.repeats > 0


def test_a_live_recording_is_answered_at_once_and_never_goes_on_from_another_state(cable):
    session, pieces = Session(MODEL, cable, "cable", TIMEOUT), iter(np.split(LEVELS, [1, 300, 400]))
    answers = session.listen(pieces)
    assert next(answers).tolist() == checksums(LEVELS)[:1]
    assert len(list(pieces)) == 2

    answers = session.listen([LEVELS])
    next(answers)
    cable.reset()
    with pytest.raises(svmgate.CheckFailed, match="reset in the middle of a recording"):
        next(answers)

    answers = session.listen([LEVELS])
    next(answers)
    session.answers([LEVELS[:2]])
    with pytest.raises(svmgate.BadInput, match="one recording at a time"):
        next(answers)


def test_a_recording_that_was_abandoned_does_not_disturb_the_next():
    model = random_signal_model(14)
    levels = next(random_recordings(model.front, np.random.default_rng(1)))
    with cable_to(model) as cable:
        next(Session(model, cable, "cable", TIMEOUT).listen([model.inputs.random_levels(20)]))
        # A whole request of one sample, and half of another.
        whole = b"\xa5P\x00\x00\x01\x01\x80"
        cable.send(whole + struct.pack("<I", zlib.crc32(whole)) + b"\xa5P\x00\x00\x20\x02" + bytes(9))
        answers = Session(model, cable, "cable", TIMEOUT).answers([levels])
    np.testing.assert_array_equal(answers, model.level_answers([levels]))


def test_a_slow_core_is_waited_for_and_a_stuck_one_is_not():
    with cable_to(MODEL, ChecksumCore(delay=40_000)) as cable:
        session, start = Session(MODEL, cable, "cable", TIMEOUT / 10), cable.seconds()
        assert session.answers([LEVELS[:2]]).tolist() == checksums(LEVELS[:2])
        assert cable.seconds() - start > TIMEOUT / 5
    stuck = ChecksumCore(delay=None)
    stuck.deadline = stuck.clocks_per_sample = 1
    with cable_to(MODEL, stuck) as cable, pytest.raises(svmgate.CheckFailed, match="no whole reply"):
        Session(MODEL, cable, "cable", TIMEOUT / 10).answers([LEVELS[:2]])


def test_a_model_of_a_table_is_refused(cable):
    with pytest.raises(svmgate.BadInput, match="holds another model"):
        Session(sum_model([8]), cable, "cable", TIMEOUT)


@given(st.integers(1, 400), st.integers(1, 400), st.lists(st.integers(0, 500), min_size=1).filter(any))
def test_batches_hold_each_sample_once_and_stop_at_each_answer(length, hop, sizes):
    windows, framing = Windows(length, hop, 1, 1, 1), Framing.of(MODEL)
    levels = MODEL.inputs.random_levels(sum(sizes))
    made = list(batches(np.split(levels, np.cumsum(sizes)), windows, framing, 1))
    requests = [request for batch, _ in made for request in batch]
    assert b"".join(request.body[1:] for request in requests) == framing.packing.pack(levels).tobytes()
    assert [request.body[0] for request in requests] == [turn % 256 for turn in range(len(requests))]
    assert all(0 < request.rows <= framing.rows for request in requests)
    assert all(request.kind == Kind.PIECE for request in requests[:-1])
    sent = np.cumsum([sum(request.rows for request in batch) for batch, _ in made])
    ends = sent[[answers for _, answers in made]].tolist()
    assert ends == (list(range(length, len(levels) + 1, hop)) or [len(levels)])
    assert len(levels) >= length or requests[-1].kind == Kind.END
