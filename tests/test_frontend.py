"""The front end: its integer model against a plain one, and its core against the model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import fields, random_recordings, random_signal_model

import svmgate
from svmgate.base.errors import CheckFailed
from svmgate.hdl.build import build_core
from svmgate.models.fitting.channels import channel_schema
from svmgate.models.frontend import filters
from svmgate.models.frontend.features import FrontEnd, logarithm
from svmgate.models.frontend.windows import Windows
from svmgate.models.table import Table
from svmgate.selection.signals.copies import with_gain
from svmgate.sim.check import read_answers
from svmgate.sim.run import RESET, STALL, Stimulus, run
from svmgate.sim.signals import hard_recording, sample_beats, simulate_recordings
from svmgate.synth.verilog import core_rtl


@settings(max_examples=settings().max_examples // 8)
@given(seed=st.integers(0, 10**6))
@pytest.mark.parametrize("unroll", [False, True])
def test_random_cores_equal_their_models_in_every_feature_and_score(seed, unroll):
    model = random_signal_model(seed).with_options({"unroll": unroll})
    recordings = [*random_recordings(model.front, np.random.default_rng(seed)), hard_recording(model.front)]
    result = simulate_recordings(model, recordings, simulator="iverilog", seed=seed)
    assert not len(result.wrong), (result.wrong_scores, result.answers, result.expected)
    assert result.scores > model.front.features * len(result.answers)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unroll", [False, True])
def test_a_reset_at_any_time_starts_afresh_and_long_stalls_lose_nothing(seed, unroll):
    model, rng = random_signal_model(seed).with_options({"unroll": unroll}), np.random.default_rng(seed)
    core, recordings = build_core(model), list(random_recordings(model.front, rng, 8))
    parts = [sample_beats(core, levels, STALL) for levels in recordings]
    for part in parts[:4]:
        part[-1, -1] = RESET | STALL
    expected = np.concatenate([part for levels in recordings[4:] for part in model.listen([levels])])
    trace = run(core_rtl(model), Stimulus(np.concatenate(parts), core.deadline, 3 * core.tail, seed))
    own = slice(np.flatnonzero(trace.reset)[-1] + 1, None)
    late = replace(trace, **{name: vars(trace)[name][own] for name in ("data", "clocks", "last", "error")})
    assert read_answers(late, core, len(expected))[0].tolist() == expected.tolist()


def test_a_feature_that_is_wrong_by_one_is_found(monkeypatch):
    model = random_signal_model(1)
    recordings = list(random_recordings(model.front, np.random.default_rng(0), 2))
    core_rtl(model)
    levels = FrontEnd.levels
    monkeypatch.setattr(
        FrontEnd, "levels", lambda *given: levels(*given) ^ (np.arange(model.front.features) == 2)
    )
    assert simulate_recordings(model, recordings).wrong_scores[0][0] == 2


def test_a_core_that_is_slower_than_it_says_is_found(monkeypatch):
    model = random_signal_model(1)
    core = build_core(model)
    core.clocks_per_sample = core.front.program.sample_clocks // 2
    monkeypatch.setattr("svmgate.sim.signals.build_core", lambda _: core)
    with pytest.raises(CheckFailed, match="held a sample back"):
        simulate_recordings(model, [np.ones((400, model.front.channels), np.int64)])


@given(st.integers(0, 10**6))
def test_answers_do_not_depend_on_the_pieces_and_are_as_many_as_promised(seed):
    model, rng = random_signal_model(seed), np.random.default_rng(seed)
    front, windows = model.front, model.front.windows
    for levels in random_recordings(front, rng):
        whole = front.levels(front.hear_all([levels]))
        pieces = np.split(levels, np.sort(rng.integers(len(levels) + 1, size=4)))
        assert np.array_equal(np.vstack([front.levels(heard) for heard in front.hear(pieces)]), whole)
        assert len(whole) == max(1, 1 + (len(levels) - windows.length) // windows.hop)
        filled = np.pad(levels, [(0, max(windows.length - len(levels), 0)), (0, 0)], mode="edge")
        assert np.array_equal(front.levels(front.hear_all([filled])), whole)


@pytest.mark.parametrize("q", range(1, 4))
def test_each_band_hears_its_own_tone_best_and_a_square_wave_overflows_none(q):
    bands = filters.bank(8, q, 0.004)
    front = FrontEnd(
        fields([16], [1]), None, Windows.cut(4096, 4096, 1), bands, False,
        np.zeros((1, 0, 2), int), np.zeros((1, 11, 2), int),
    )  # fmt: skip
    tones = np.cos(2 * np.pi * filters.centres(bands)[:, None] * np.arange(3 * 4096))[:, :, None]
    quiet = front.hear_all(np.rint(32768 + 1000 * tones).astype(int)).sums[2::3, 0, 1:9, 0]
    assert quiet[1:, 1:].argmax(axis=0).tolist() == list(range(7)) and quiet[:, 0].argmax() == 0
    # The filters are linear but for rounding, so an overflow would break the proportion.
    small, full = (
        front.hear_all(32768 + size * np.where(tones > 0, 1, -1)).sums[:, 0, 1:9, 0] for size in (4095, 32767)
    )
    assert np.allclose(full / small, 8, rtol=0.03)


def test_the_logarithm_is_within_an_eighth_of_an_octave_and_a_step():
    values = np.unique(np.geomspace(8, 2**40, 5000).astype(np.int64))
    assert np.abs(logarithm(values) / 8 + 2 - np.log2(values)).max() < 0.22


def test_a_model_with_a_front_end_is_saved_whole(tmp_path):
    model = random_signal_model(2)
    model.save(tmp_path / "model.safetensors")
    samples = next(random_recordings(model.front, np.random.default_rng(0)))
    assert np.array_equal(
        svmgate.load(tmp_path / "model.safetensors").answers(samples), model.answers(samples)
    )


@given(st.integers(2, 5000), st.floats(0.01, 2), st.integers(1, 8))
def test_blocks_cover_a_window_to_within_half_a_hop(length, share, frames):
    hop = max(round(share * length), 1)
    if windows := Windows.cut(length, hop, frames):
        assert abs(windows.lead) <= frames * min(hop, length) / 2 + length / 16 + frames
    assert windows or frames > 1 or 128 * hop < length


def test_an_unrolled_core_takes_a_sample_in_every_clock():
    model = random_signal_model(2)
    windows = Windows.cut(3000, 1500, model.front.windows.frames)
    model = replace(model, front=replace(model.front, windows=windows)).with_options({"unroll": True})
    result = simulate_recordings(model, [model.inputs.random_levels(6000)], simulator="iverilog")
    assert (build_core(model).clocks_per_sample, len(result.answers), len(result.wrong)) == (1, 3, 0)


def test_a_core_keeps_up_with_a_burst_of_blocks_between_gaps():
    model = random_signal_model(2)
    windows = Windows(24, 240, 1, model.front.windows.frames, 24 // model.front.windows.frames)
    model = replace(model, front=replace(model.front, windows=windows, rate=None))
    assert not len(simulate_recordings(model, [model.inputs.random_levels(70)]).wrong)


def test_knocks_keep_their_strength_and_a_wild_sample_saturates():
    quiet = np.random.default_rng(0).normal(size=(20_000, 1))
    quiet[100:105], quiet[9000] = 900.5, 1e9
    schema = channel_schema(Table(quiet), {}, False)
    assert schema.surprises(quiet)["saturated"] == 1 and schema.features[0].step < 0.1


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_another_gain_keeps_a_small_swing_on_a_large_offset(gain):
    pressure = 101_325 + np.random.default_rng(0).normal(size=(1000, 1))
    schema = channel_schema(Table(pressure), {}, False)
    levels = schema.levels(pressure)
    assert with_gain(schema, levels, gain).std() == pytest.approx(gain * levels.std(), rel=0.01)
