"""The cores of `evp`, `fastfood` and the search equal their models, on any input and under stalls."""

from unittest.mock import patch

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.hdl import Fragment
from amaranth.hdl._xfrm import ValueTransformer
from sklearn.datasets import load_wine, make_blobs

import svmgate
from svmgate import DoesNotFit, EVPIndex
from svmgate.hdl.build import build_core
from svmgate.sim.check import answer_values, simulate_rtl
from svmgate.sim.run import RESET, STALL, Stimulus, packets, run
from svmgate.synth.verilog import core_rtl


def check(model, X, rows=5):
    """Real rows, then the fields' extremes, their centres and random words."""
    rng, top = np.random.default_rng(0), (1 << model.schema.widths) - 1
    real = model.schema.levels(np.vstack([X[:: -(-len(X) // rows)], X.mean(axis=0)]))
    levels = np.vstack([real, 0 * top, top, top * (rng.random(len(top)) < 0.5), rng.integers(top + 1)])
    simulation = simulate_rtl(model, levels, simulator="iverilog")
    assert simulation.answers.tolist() == simulation.expected.tolist()
    assert len(np.unique(simulation.expected)) > 1
    core = svmgate.core(model)
    Fragment.get(core, None)
    assert simulation.interval_cycles == pytest.approx(core.interval, rel=0.1)
    assert simulation.latency_cycles == core.latency


@pytest.mark.parametrize(
    ("engine", "settings"),
    [
        ("evp", {"rotate": False, "scaling": "standard", "lanes": 2}),
        ("evp", {"rotate": False, "nonzeros": 13, "scaling": "none"}),
        ("evp", {"rotate": True, "vectors": 12}),
        ("fastfood", {"features": 48, "rounds": 3, "scaling": "standard", "lanes": 2}),
        ("fastfood", {"features": 16, "rounds": 1, "scaling": "none"}),
    ],
)
def test_classifiers(engine, settings):
    X, y = load_wine(return_X_y=True)
    check(svmgate.train(X, y, engine=engine, settings=settings), X)


@pytest.mark.parametrize("engine", ["evp", "fastfood"])
@pytest.mark.parametrize(("features", "classes"), [(1, 2), (33, 22)])
def test_one_feature_and_many_classes(engine, features, classes):
    X, y = make_blobs(12 * classes, features, centers=classes, random_state=1)
    settings = {"features": 16} if engine == "fastfood" else {"rotate": False, "vectors": classes}
    check(svmgate.train(X, y, engine=engine, settings=settings), X, rows=3)


def search_model(X, k, lanes=1, **options):
    index = EVPIndex(X.shape[1], **options)
    index.add(X)
    return index.model(k).with_options({"lanes": lanes})


# With more codes for a lane, the selector takes fewer bits a sweep: these get 4, 2, 1 and 4 of them.
@pytest.mark.parametrize(("rows", "k", "lanes"), [(170, 2, 5), (110, 1, 2), (90, 3, 1), (2, 5, 2)])
def test_search_with_equal_vectors(rows, k, lanes):
    rng = np.random.default_rng(0)
    X = np.tile(rng.integers(0, 9, (min(rows, 10), 7)), (-(-rows // 10), 1))
    check(search_model(X, k, lanes, rotate=False), X[:10])


def test_search_with_a_rotation():
    X = np.random.default_rng(0).normal(1, 1, (20, 70)) * np.linspace(0.1, 3, 20)[:, None]
    check(search_model(X, 3, rotate=True), X, rows=1)


@pytest.mark.parametrize("engine", ["search", "evp", "fastfood"])
def test_a_core_carries_on_after_a_wrong_length_or_a_reset(engine):
    X, y = make_blobs(30, 5, random_state=0)
    if engine == "search":
        model = search_model(X, 3, lanes=2, rotate=False)
    else:
        model = svmgate.train(X, y, engine=engine, settings={"features": 16} if engine == "fastfood" else {})
    core = build_core(model)
    good = packets(core.packing.pack(model.schema.levels(X[:1])), STALL)
    short, long, reset = good[-2:], np.vstack([good[:-1], good]), good[:1].copy()
    reset[0, -1] = RESET
    beats = np.vstack([good] * 6 + [good[:2], reset] + [short, good, long, good] * 3)
    trace = run(core_rtl(model), Stimulus(beats, core.deadline, 200))
    after = slice(np.flatnonzero(trace.reset)[0] + 1, None)
    assert trace.error[after].tolist() == np.repeat([True, False] * 6, core.answer_beats).tolist()
    answers = answer_values(trace.data[after], core.answer.signed).reshape(12, -1)
    assert (answers[1::2] == model.answers(X[:1])).all()


def test_a_search_core_for_too_many_ids_is_refused():
    with pytest.raises(DoesNotFit, match="at most 256 ids"):
        svmgate.core(search_model(np.eye(4), 257))


def test_the_size_of_a_cores_description_grows_with_its_code_and_no_faster():
    def nodes(dimensions):
        X = np.random.default_rng(0).normal(size=(80, dimensions))
        settings = {"rotate": False, "scaling": "none", "C": 1, "gamma": 0.01}
        core = svmgate.core(svmgate.train(X, X[:, 0] > 0, engine="evp", settings=settings))
        with patch.object(
            ValueTransformer, "on_Slice", autospec=True, side_effect=ValueTransformer.on_Slice
        ) as seen:
            rtlil.convert(core)
        return seen.call_count

    assert nodes(128) < 5 * nodes(32)
