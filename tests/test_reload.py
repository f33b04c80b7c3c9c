"""A running core takes another model, and every row meets exactly one of the two."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import svmgate
from svmgate.hdl.build import build_core
from svmgate.hdl.bus import SLVERR
from svmgate.hdl.reload import writes
from svmgate.host.protocol import answer_values
from svmgate.sim.run import RESET, STALL, Stimulus, packets, run
from svmgate.synth.verilog import core_rtl

BVM = {"bits": 2, "code": "thermometer", "C": 10, "gamma": 0.3}


def trained(engine, settings, seed, count=90, classes=3):
    X, y = make_blobs(count, 5, centers=classes, cluster_std=4, random_state=seed)
    return svmgate.train(X * (1 + 40 * seed), y, engine=engine, settings=settings | {"reload": True})


@pytest.mark.parametrize(
    "engine, settings, classes",
    [
        ("lns", {}, 2),
        ("lns", {}, 3),
        ("lns", {"mac": "lns"}, 3),
        ("bvm", BVM, 2),
        ("bvm", BVM | {"lanes": 2}, 5),
    ],
)
def test_a_second_model_is_loaded_while_rows_keep_coming(engine, settings, classes):
    first, second = trained(engine, settings, 0, 90, classes), trained(engine, settings, 1, 60, classes)
    core = build_core(first)
    words = np.random.default_rng(0).integers(256, size=(60, 5))
    # The same words mean other levels to a model whose fields are wider.
    packed = core.packing.pack(words)
    load = [(20, address, word) for address, word in writes(first, second)]
    trace = run(core_rtl(first), Stimulus(packets(packed, STALL), core.deadline, 50, writes=load))

    assert not trace.responses.any() and len(trace.responses) == len(load)
    # The release takes effect within the write that makes it, which starts after the last table's response.
    late = trace.starts > trace.response_clocks[0]
    assert 20 <= np.argmax(late) < 30 and trace.starts[late].min() > trace.response_clocks[-2]
    before, after = first.machine.predict(words), second.machine.predict(words)
    assert (before != after)[late].any() and (before != after)[~late].any()
    assert answer_values(trace.data, False).tolist() == np.where(late, after, before).tolist()


def test_tables_refuse_writes_while_rows_may_flow():
    first, second = trained("lns", {}, 0), trained("lns", {}, 1)
    core, words = build_core(first), np.random.default_rng(0).integers(256, size=(40, 5))
    unheld = [(0, address, word) for address, word in writes(first, second)[1:-1]]
    trace = run(core_rtl(first), Stimulus(packets(core.packing.pack(words)), core.deadline, writes=unheld))
    assert set(trace.responses) == {SLVERR}
    assert answer_values(trace.data, False).tolist() == first.machine.predict(words).tolist()


def test_a_reset_in_mid_load_lets_no_row_in():
    first, second = trained("lns", {}, 0), trained("lns", {}, 1)
    core = build_core(first)
    beats = packets(core.packing.pack(np.zeros((9, 5), dtype=np.int64)))
    reset = np.zeros_like(beats[:1])
    reset[0, -1] = RESET
    half = [(0, address, word) for address, word in writes(first, second)[:1]]
    with pytest.raises(svmgate.CheckFailed, match="stopped taking input"):
        run(core_rtl(first), Stimulus(np.vstack([beats[:5], reset, beats]), core.deadline, writes=half))


@pytest.mark.parametrize(
    "other, message",
    [
        (lambda: trained("bvm", BVM, 1, count=900), "too large"),
        (lambda: trained("bvm", BVM, 1, classes=4), "classes=3"),
        (lambda: trained("bvm", BVM | {"bits": 3}, 1), "bits=2"),
        (lambda: trained("lns", {}, 1), "bvm machine"),
    ],
)
def test_a_model_of_another_shape_is_refused(other, message):
    with pytest.raises(svmgate.DoesNotFit, match=message):
        writes(trained("bvm", BVM, 0), other())
