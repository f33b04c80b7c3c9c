"""Hardware equals model: every core, under stalls, resets and packets of the wrong length."""

import numpy as np
import pytest
from sklearn import datasets

import svmgate
from svmgate.data import read_dataset
from svmgate.hdl.build import build_core
from svmgate.host.protocol import answer_values
from svmgate.sim.check import simulate_rtl
from svmgate.sim.run import DRAIN, RESET, STALL, Stimulus, packets, run
from svmgate.synth.verilog import core_rtl

BVM = {"C": 10, "gamma": 0.1, "fraction_bits": 4, "product_bits": 11}
CORES = {
    "linear": ("lns", 2, {}),
    "linear, 5 classes": ("lns", 5, {"C": 1}),
    "linear, LNS words in": ("lns", 3, {"input": "lns"}),
    "paper": ("lns", 2, {"mac": "lns"}),
    "paper, 3 classes, LNS words in": ("lns", 3, {"mac": "lns", "input": "lns"}),
    "bvm": ("bvm", 2, BVM | {"bits": 1}),
    "bvm, 3 classes, 2 lanes": ("bvm", 3, BVM | {"bits": 2, "code": "binary", "lanes": 2}),
    "bvm, 5 classes, 5 lanes": ("bvm", 5, BVM | {"bits": 3, "code": "thermometer", "lanes": 5}),
    "bvm, 7 classes, pruned": ("bvm", 7, BVM | {"bits": 2, "code": "thermometer", "vectors": 20}),
    "bvm, 9 classes": ("bvm", 9, BVM | {"bits": 1, "vectors": 27}),
    "bvm, 11 thresholds": ("bvm", 2, BVM | {"bits": 11, "code": "thermometer", "gamma": 0.03}),
    "bvm, no table": ("bvm", 4, BVM | {"bits": 1, "gamma": np.log(2) / 4, "vectors": 50, "lanes": 3}),
    "folded, linear": ("folded", 2, {"vectors": 0, "noise": 0.1}),
    "folded, 5 classes": ("folded", 5, {"vectors": 6, "noise": 0.1}),
}


def rows(classes, count=120, features=7, seed=0):
    """Columns of every kind: real, signed whole, a 12-bit word, and one bit."""
    X, y = datasets.make_blobs(count, features, centers=classes, cluster_std=5, random_state=seed)
    X[:, 1], X[:, 2], X[:, 3] = np.rint(X[:, 1]), np.rint(2048 + 3 * X[:, 2]), X[:, 3] > X[:, 3].mean()
    return X, y


def any_levels(model, count, seed=0):
    """Rows from all over the fields, their ends included."""
    top = (1 << model.schema.widths) - 1
    return np.vstack([0 * top, top, np.random.default_rng(seed).integers(top + 1, size=(count, len(top)))])


@pytest.fixture(scope="module", params=CORES)
def trained(request):
    engine, classes, settings = CORES[request.param]
    X, y = rows(classes)
    model = svmgate.train(X, y, engine=engine, settings=settings)
    return model, np.vstack([model.schema.levels(X[:30]), any_levels(model, 20)])


def test_hardware_equals_model(trained):
    model, levels = trained
    result = simulate_rtl(model, levels)
    assert result.answers.tolist() == model.machine.predict(levels).tolist()
    assert len(set(result.answers.tolist())) > 1
    assert result.interval_cycles == pytest.approx(build_core(model).interval)
    assert result.latency_cycles == core_rtl(model).latency


def test_wrong_lengths_are_flagged_and_resets_recover(trained):
    model, levels = trained
    core, rng = build_core(model), np.random.default_rng(1)
    expected, stimulus, epochs = model.machine.predict(levels), [], [[]]
    for row, packed in enumerate(core.packing.pack(levels)):
        fault = rng.choice(["none", "none", "short", "long", "reset"])
        beats = packets(packed[None], STALL)
        if fault == "long" or (fault == "short" and len(beats) > 1):
            length = (
                rng.integers(1, len(beats))
                if fault == "short"
                else len(beats) + rng.integers(1, 2 * len(beats) + 1)
            )
            stimulus.append(packets(np.resize(packed, (1, length, packed.shape[1])), STALL))
            epochs[-1].append("flagged")
        elif fault == "reset":
            reset = np.zeros_like(beats[:1])
            reset[0, -1] = RESET | STALL | DRAIN * (row % 2)
            stimulus += [beats[: rng.integers(len(beats))], reset]
            epochs.append([])
        stimulus.append(beats)
        epochs[-1].append(expected[row])
    trace = run(core_rtl(model), Stimulus(np.concatenate(stimulus), core.deadline, spell=200))
    answers = [
        "flagged" if error else value
        for error, value in zip(trace.error, answer_values(trace.data, False), strict=True)
    ]
    starts, ends = [0, *np.flatnonzero(trace.reset) + 1], [*np.flatnonzero(trace.reset), len(answers)]
    got = [answers[start:end] for start, end in zip(starts, ends, strict=True)]
    # A reset may lose the rows still inside, but no answer that does come is wrong or out of place.
    assert [own[: len(seen)] for own, seen in zip(epochs, got, strict=True)] == got
    assert got[-1] == epochs[-1]
    assert "flagged" in answers and len(answers) > len(levels) / 2


def test_bits_outside_the_fields_are_ignored(trained):
    model, levels = trained
    core = build_core(model)
    fields = core.packing.pack(any_levels(model, 0) ^ [-f.low for f in model.schema.features])[1]
    trace = run(core_rtl(model), Stimulus(packets(core.packing.pack(levels[:12]) | ~fields), core.deadline))
    assert answer_values(trace.data, False).tolist() == model.machine.predict(levels[:12]).tolist()


@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize("engine", ["lns", "bvm", "folded"])
def test_the_shortest_rows(engine, features):
    X, y = datasets.make_blobs(60, features, centers=3, random_state=0)
    model = svmgate.train(X, y, engine=engine, settings={"lanes": 2})
    assert svmgate.simulate(model, X)["mismatches"] == 0


def test_tables_in_several_banks():
    X, y = rows(3, count=1100, features=12)
    model = svmgate.train(
        X, np.random.default_rng(0).permutation(y), engine="bvm", settings=BVM | {"bits": 2, "code": "binary"}
    )
    assert len(build_core(model).weights.banks) > 1
    assert svmgate.simulate(model, X[:12], simulator="iverilog")["mismatches"] == 0


@pytest.mark.parametrize("name", ["diabetes", "votes", "heart", "sonar", "pendigits"])
@pytest.mark.parametrize(
    "engine, settings", [("lns", {}), ("lns", {"mac": "lns"}), ("bvm", {"bits": 1, "vectors": 100})]
)
def test_public_data(data, name, engine, settings):
    model = svmgate.train_file(data / f"{name}.csv", engine=engine, settings=settings)
    table = read_dataset(data / f"{name}.csv").table
    assert svmgate.simulate(model, table.take(slice(None, None, len(table) // 40)))["mismatches"] == 0
    if not settings:
        assert svmgate.score(model, table, None)["agreement"] >= 0.99
