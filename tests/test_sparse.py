"""The sparse machine, its circuit and its core."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmgate
from svmgate.hdl.sparse.circuit import STAGE_DEPTH, circuit
from svmgate.models.model import Model, Output
from svmgate.models.schema import Feature, Schema
from svmgate.models.sparse.inputs import Inputs
from svmgate.models.sparse.machine import SparseMachine
from svmgate.models.sparse.planes import transpose
from svmgate.models.sparse.translate import constant_machine
from svmgate.selection.goal import Goal

WIDTH, FEATURES = 5, 4
seeds = st.integers(0, 2**32 - 1)


def random_machine(seed, classes, luts, votes):
    """Repeated sources, constants, wires and shared votes are all likely."""
    random = np.random.default_rng(seed)
    taps = np.array([(feature, bit) for feature in range(FEATURES) for bit in range(WIDTH)])
    first = 1 + len(taps)
    sources = random.integers(first + np.arange(luts)[:, None], size=(luts, 4))
    tables = np.where(random.random(luts) < 0.1, 0xFFFF, random.integers(1 << 16, size=luts))
    return SparseMachine(
        classes, taps, sources, tables, random.integers([first + luts, classes], size=(votes, 2))
    )


def random_levels(rows):
    return np.random.default_rng(0).integers(1 << WIDTH, size=(rows, FEATURES))


def look_up(table, columns):
    return table >> sum(column << pin for pin, column in enumerate(columns)) & 1


def plain_predict(machine, levels):
    signals = [np.zeros(len(levels), int), *(levels[:, feature] >> bit & 1 for feature, bit in machine.taps)]
    for sources, table in zip(machine.sources, machine.tables, strict=True):
        signals.append(look_up(table, [signals[source] for source in sources]))
    counts = np.zeros((machine.classes, len(levels)), int)
    for signal, label in machine.votes:
        counts[label] += signals[signal]
    return np.minimum(counts, 3).argmin(axis=0)


def as_model(machine):
    features = tuple(Feature(f"x{at}", at, WIDTH, signed=at % 2 == 1) for at in range(FEATURES))
    schema = Schema(tuple(feature.name for feature in features), features)
    return Model(schema, machine, Output(labels=tuple(range(machine.classes))))


machines = st.builds(random_machine, seeds, st.integers(2, 20), st.integers(0, 60), st.integers(0, 150))


@given(machines, st.integers(0, 200))
def test_the_golden_model_takes_the_first_class_with_fewest_votes(machine, rows):
    levels = random_levels(rows)
    assert np.array_equal(machine.predict(levels), plain_predict(machine, levels))


@given(machines)
def test_the_circuit_answers_as_the_machine_does(machine):
    levels, built = random_levels(200), circuit(machine)
    values = [levels[:, feature] >> bit & 1 for feature, bit in machine.taps]
    for section in (built.network, built.decision):
        signals = {0: np.zeros(len(levels), int)} | dict(zip(section.inputs, values, strict=True))
        for signal, (sources, table) in section.luts.items():
            signals[signal] = look_up(table, [signals[source] for source in sources])
        values = [signals[output >> 1] ^ output & 1 for output in section.outputs]
    assert np.array_equal(sum(bit << at for at, bit in enumerate(values)), machine.predict(levels))


@given(machines)
def test_no_stage_of_the_decision_is_too_deep(machine):
    section, depth = circuit(machine).decision, {}
    for signal, (sources, _) in section.luts.items():
        same_stage = [source for source in sources if section.stage[source] == section.stage[signal]]
        depth[signal] = 1 + max((depth.get(source, 0) for source in same_stage), default=0)
    assert max(depth.values(), default=0) <= STAGE_DEPTH


@given(st.integers(2, 12), st.data())
def test_a_threshold_is_exact_for_every_level(width, data):
    threshold = data.draw(st.integers(1, 2**width - 1).filter(lambda value: value != 2 ** (width - 1)))
    inputs = Inputs(*np.array([[0], [2**width - (threshold & -threshold)], [threshold]]))
    levels, carry = np.arange(2**width), []
    for taps, table in inputs.chain(0):
        carry = [look_up(table, carry + [levels >> bit & 1 for _, bit in taps])]
    assert np.array_equal(carry[0], levels >= threshold)
    assert np.array_equal(inputs.words(levels[:, None])[:, 0], levels >= threshold)


def test_planes_and_words_hold_the_same_bits():
    bits = np.random.default_rng(0).integers(2, size=(128, 192), dtype=np.uint8)
    planes = np.packbits(bits, axis=1, bitorder="little").view(np.int64)
    words, back = np.zeros((2, 192), np.int64), np.zeros_like(planes)
    transpose(words, planes, to_planes=False)
    transpose(words, back, to_planes=True)
    assert np.array_equal(words.T, np.packbits(bits.T.copy(), axis=1, bitorder="little").view(np.int64))
    assert np.array_equal(back, planes)


@pytest.mark.parametrize(
    "machine",
    [
        constant_machine(3, 2),
        random_machine(1, 2, 3, 2),
        random_machine(2, 3, 40, 30),
        random_machine(3, 11, 90, 70),
    ],
)
def test_the_core_matches_the_model_and_its_estimate(machine):
    model = as_model(machine)
    run = svmgate.simulate(model, random_levels(300) - [0, 16, 0, 16])
    assert (run["mismatches"], run["interval_cycles"]) == (0, 1)
    assert run["latency_cycles"] == circuit(machine).latency
    assert (
        0 <= svmgate.estimate(model)["cells"] - svmgate.synthesize(model, "hx8k", place=False)["cells"] <= 2
    )


def test_a_small_core_of_a_very_wide_row_is_placed_and_fits_a_board(tmp_path):
    features = tuple(Feature(f"x{at}", at, 10) for at in range(800))
    schema = Schema(tuple(feature.name for feature in features), features)
    model = replace(as_model(random_machine(2, 3, 40, 30)), schema=schema)
    assert svmgate.synthesize(model, "hx8k")["fmax_mhz"] > 50
    assert Goal().admits(Goal().design(model))
    assert svmgate.bitstream(model, "icebreaker", tmp_path / "bits")["cells"] < 1000


@pytest.mark.parametrize("table", ["taps", "sources", "tables", "votes"])
@pytest.mark.parametrize("value", [-1, 1 << 40])
def test_tables_that_point_outside_the_network_are_refused(table, value):
    machine = random_machine(0, 3, 5, 4)
    with pytest.raises(ValueError, match="which a core cannot"):
        replace(machine, **{table: np.full_like(getattr(machine, table), value)})
