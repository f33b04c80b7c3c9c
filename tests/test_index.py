import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmgate
from svmgate import BadInput, EVPIndex
from svmgate.data import read_vectors
from svmgate.models.evp.search import index as index_module


def gaussian(rows, d, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, d), np.float32)


def index_of(X, **options):
    index = EVPIndex(X.shape[1], **options)
    index.add(X)
    return index


def recall(ids, X, Q):
    truth = np.argsort(-Q.astype(float) @ X.T.astype(float), axis=1)[:, : ids.shape[1]]
    return np.mean([np.isin(true, found).mean() for true, found in zip(truth, ids, strict=True)])


@pytest.mark.parametrize("name", ["word2vec-1k.npy", "sift-dataset-5k.tsv"])
def test_recall_on_real_embeddings(data, name):
    Q, X = np.split(read_vectors(data / name), [100])
    index = index_of(X)
    assert recall(index.search(Q, 10)[1], X, Q) > 0.98
    assert recall(index_of(X, rerank=0).search(Q, 10)[1], X, Q) > 0.6
    assert recall(index.model(10).predict(Q), X, Q) > 0.5


HARD = {
    "lengths that vary": lambda X: X * np.exp(gaussian(len(X), 1, 1)),
    "a distant mean": lambda X: X + 50,
    "one loud dimension": lambda X: X * np.where(np.arange(X.shape[1]), 1, 30),
    "one huge vector": lambda X: X * np.where(np.arange(len(X)) == 99, 1e6, 1)[:, None],
    "mostly zeros": lambda X: np.maximum(X - 1.3, 0),
    "tiny values": lambda X: X * 1e-15,
    "huge values": lambda X: X * 1e13,
}


@pytest.mark.parametrize("change", HARD.values(), ids=HARD)
@pytest.mark.parametrize("query_scale", [1, 1e-3])
def test_recall_holds_on_awkward_vectors(change, query_scale):
    Q, X = np.split(change(gaussian(4050, 130)), [50])
    assert recall(index_of(X).search(Q * query_scale, 10)[1], X, Q) > 0.95


@given(st.integers(1, 150), st.integers(1, 70), st.integers(1, 160))
def test_a_small_index_is_exact_and_pads_its_answer(rows, d, k):
    X, Q = np.rint(gaussian(rows, d)), np.rint(gaussian(3, d, 1))
    scores, ids = index_of(X).search(Q, k)
    assert np.array_equal(ids[:, :rows], np.argsort(-Q @ X.T, axis=1, kind="stable")[:, :k])
    assert np.array_equal(scores[:, :rows], -np.sort(-Q @ X.T, axis=1)[:, :k])
    assert (ids[:, rows:] == -1).all()
    assert np.isneginf(scores[:, rows:]).all()


def test_scores_without_reranking_estimate_the_products():
    X, Q = gaussian(300, 256) + 1, gaussian(20, 256, 1) + 2
    scores, ids = index_of(X, rerank=0).search(Q, 300)
    errors = scores - np.take_along_axis(Q @ X.T, ids, axis=1)
    assert abs(errors.mean()) < 1
    assert errors.std() < 0.55 * np.sqrt(256)


@pytest.mark.parametrize("rerank", [0, 20])
def test_zero_vectors_and_an_empty_index_have_answers(rerank):
    assert EVPIndex(8, rerank).search(np.ones(8), 2)[1].tolist() == [[-1, -1]]
    for X, query in ((gaussian(500, 8), np.zeros(8)), (np.zeros((500, 8)), np.ones(8))):
        scores, ids = index_of(X, rerank=rerank).search(query, 3)
        assert (scores.tolist(), ids.tolist()) == ([[0, 0, 0]], [[0, 1, 2]])


def test_adding_one_at_a_time_finds_the_centre():
    Q, X = np.split(np.abs(gaussian(1020, 64)) + 3, [20])
    index = EVPIndex(64, rerank=50)
    for row in X:
        index.add(row)
    assert recall(index.search(Q, 5)[1], X, Q) > 0.95


def test_threads_do_not_change_the_answer(monkeypatch):
    index, Q = index_of(np.tile(gaussian(350, 40), (3, 1)), rerank=0), gaussian(300, 40, 1)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    alone = index.search(Q, 7)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "5")
    monkeypatch.setattr(index_module, "THREADED_COMPARISONS", 0)
    assert np.array_equal(index.search(Q, 7), alone)


@pytest.mark.parametrize("rerank", [0, 30])
def test_a_loaded_index_answers_and_grows_as_the_saved_one(tmp_path, rerank):
    X, Q = gaussian(700, 100) + 1, gaussian(9, 100, 1)
    index = index_of(X[:500], rerank=rerank)
    index.save(tmp_path / "index", k=4)
    assert np.array_equal(svmgate.load(tmp_path / "index").predict(Q), index.model(4).predict(Q))
    assert ((tmp_path / "index").stat().st_size > X[:500].nbytes) == bool(rerank)
    loaded = EVPIndex.load(tmp_path / "index")
    for each in (index, loaded):
        each.add(X[500:])
    assert np.array_equal(loaded.search(Q, 5), index.search(Q, 5))


def test_codes_take_two_bits_a_dimension():
    assert index_of(gaussian(100, 384), rerank=0).nbytes == {"codes": 9600, "factors": 800, "vectors": 0}


def test_one_very_long_vector_does_not_flatten_the_cores_gains():
    Q, X = np.split(gaussian(530, 128), [30])
    X[0] *= 300
    assert recall(index_of(X).model(10).predict(Q), X, Q) > 0.4


def test_the_float_model_is_exact_search():
    X, Q = gaussian(400, 20) * 3 + 5, gaussian(30, 20, 1) * 3 + 5
    assert recall(index_of(X).model(5).predict_float(Q), X, Q) == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, np.nan, 0]], "0 holds nan in dimension 1"),
        ([[0, 0, 0], [0, 0, 1e300]], "1 holds 1e\\+300"),
        ([[1, 2]], "has 3 dimensions"),
        ([[1, 2, 3], [1]], "several lengths"),
        ([["a", "b", "c"]], "real numbers"),
    ],
)
def test_bad_vectors_are_refused_and_change_nothing(rows, message):
    index = index_of(np.eye(3))
    for call in (index.add, index.search):
        with pytest.raises(BadInput, match=message):
            call(rows)
    assert index.ntotal == 3


@pytest.mark.parametrize("k", [0, -1, 2.5, 10**12])
def test_k_is_a_sane_whole_number(k):
    with pytest.raises(BadInput, match="k must"):
        index_of(np.eye(3)).search(np.eye(3), k)


def svmgate_command(folder, *arguments):
    command = [sys.executable, "-c", "from svmgate.cli import main; main()", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_commands_index_and_query(tmp_path):
    X = gaussian(60, 12)
    np.savetxt(tmp_path / "base.tsv", X, delimiter="\t")
    packed = np.hstack([np.full((2, 1), 12, np.int32), X[:2].view(np.int32)]).tobytes()
    (tmp_path / "queries.fvecs").write_bytes(packed)
    (tmp_path / "cut.fvecs").write_bytes(packed[:-3])
    built = svmgate_command(tmp_path, "index", "base.tsv", "-o", "index", "--json")
    assert json.loads(built.stdout)["vectors"] == 60

    lines = svmgate_command(tmp_path, "query", "index", "queries.fvecs", "-k", "99").stdout.splitlines()
    assert [list(map(int, line.split())) for line in lines] == np.argsort(-X[:2] @ X.T).tolist()
    cut = svmgate_command(tmp_path, "query", "index", "cut.fvecs")
    assert cut.returncode == 2
    assert "cut short" in cut.stderr
