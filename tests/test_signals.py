"""Signals as a user meets them: the command line, the Python API and the report."""

import json
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.datasets import make_circles, make_classification
from typer.testing import CliRunner

import svmgate
from svmgate.cli import app
from svmgate.data import read_dataset
from svmgate.models.frontend import filters
from svmgate.report import signals
from svmgate.selection import raw_samples
from svmgate.selection.signals import design
from svmgate.selection.split import FileOptions

RATE, PITCHES = 4000, {"idle": 150, "load": 400, "worn": 900}


def tone(hertz, count=640, seed=0, size=0.2):
    rng = np.random.default_rng([seed, hertz])
    return size * np.sin(2 * np.pi * hertz * np.arange(count) / RATE + rng.uniform(0, 7)) + rng.normal(
        0, 0.02, count
    )


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".wav":
        soundfile.write(path, samples, rate, **options)
    elif path.suffix == ".npy":
        np.save(path, samples)
    else:
        pd.DataFrame(samples).to_csv(path, index=False)
    return path


def folder(root, takes=4, seed=0):
    for label, hertz in PITCHES.items():
        for take in range(takes):
            write(root / label / f"{take}.wav", tone(hertz, seed=seed + take))
    return root


def log(runs=4, count=320):
    """Three channels, of which one is constant and one has gaps."""
    frame = pd.concat(
        pd.DataFrame(
            {"x": tone(hertz, count, run), "y": 9 * tone(hertz // 2, count, run), "z": 1.0, "state": label}
        )
        for run in range(runs)
        for label, hertz in PITCHES.items()
    ).reset_index(drop=True)
    frame.loc[::97, "x"] = np.nan
    frame.insert(0, "time_s", frame.index / RATE)
    return frame


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def facts(*arguments):
    return json.loads(run(*arguments, "--json"))


@contextmanager
def hurried():
    """The first front end is taken, and trained briefly."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"CHOICES": [("frames", ())], "FINAL_STEPS": (300, 300)}.items():
            patch.setattr(design, name, value)
        yield


@pytest.fixture(autouse=True)
def quick():
    with hurried():
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("signals")
    with hurried():
        text = run("train", folder(home / "pump"), "--window", "16ms", "--hop", "8ms", "-o", home / "model")
    return home, svmgate.load(home / "model"), text


def test_a_folder_is_trained_on_and_described(trained):
    home, model, text = trained
    assert "64 samples every 32, of 1 channel at 4,000 Hz" in text
    assert model.notes["scores"]["accuracy"] > 0.95
    assert model.notes["scores"]["windows"] == 19 * model.notes["scores"]["recordings"]
    for shown in (text, run("info", home / "model"), model._repr_html_()):
        assert "windows" in shown and " row" not in shown
    info = facts("info", home / "model")
    assert (info["window"], info["hop"], info["rate"], info["labels"]) == (64, 32, RATE, list(PITCHES))


def test_every_way_to_predict_answers_each_window(trained, tmp_path):
    home, model, _ = trained
    write(tmp_path / "a.wav", np.concatenate([tone(900, 96, seed=9), np.zeros(128)]))
    write(tmp_path / "b.wav", tone(150, 64, seed=9), subtype="FLOAT")
    write(tmp_path / "c.wav", tone(150, 5))
    answers = run("predict", home / "model", tmp_path).split()
    assert (len(answers), answers[:2], answers[5:]) == (8, ["worn"] * 2, ["?", "idle", "?"])
    assert facts("predict", home / "model", tmp_path) == {"answers": answers, "rows": 8}
    assert run("predict", home / "model", tmp_path, "--on", "sim").split() == answers
    floating = run("predict", home / "model", tmp_path, "--on", "float").split()
    assert (len(floating), floating[:2], "?" in floating) == (8, answers[:2], False)
    assert model.predict(soundfile.read(tmp_path / "a.wav", dtype="int16")[0]).tolist() == answers[:6]


def test_a_long_recording_is_answered_in_bounded_memory(trained, tmp_path):
    def peak(repeats):
        path = write(tmp_path / "long.wav", np.tile(tone(400, 1 << 17), repeats))
        tracemalloc.start()
        count = sum(len(answers) for answers, _ in svmgate.predict_file(trained[1], path))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == 4096 * repeats - 1
        return most

    assert peak(2) + 200_000 > peak(16)


def test_unknown_windows_count_against_their_class(trained):
    loud = [np.rint(32768 * tone(hertz, 128, seed=7)) for hertz in (150, 400)]
    scores = svmgate.score(trained[1], [*loud, np.zeros(128)], ["idle", "load", "worn"])
    assert (scores["accuracy"], scores["agreement"], scores["never_found"]) == (6 / 9, 1, ["worn"])
    assert (scores["unknown_by_label"], scores["recordings"]) == ([0, 0, 3], 3)


def test_one_long_log(tmp_path):
    path, frame = write(tmp_path / "log.csv", log()), log()
    model = svmgate.train_file(path, window="16ms")
    assert (model.inputs.columns, model.front.rate) == (("x", "y", "z"), RATE)
    assert model.notes["scores"]["accuracy"] > 0.95
    answers = np.concatenate([part for part, _ in svmgate.predict_file(model, path)])
    assert np.mean(answers == frame.state[::64]) > 0.95
    assert model.predict(frame[["state", "z", "y", "x"]][320:640]).tolist() == answers[5:10].tolist()


def test_data_frames_are_read_as_files_are():
    frame = log()
    whole = svmgate.train(frame.drop(columns="state"), frame.state, window="16ms")
    parts = [frame[start : start + 320] for start in range(0, len(frame), 320)]
    listed = svmgate.train(parts, [part.state.iloc[0] for part in parts], window=64)
    for model in (whole, listed):
        assert (model.inputs.columns, model.front.rate) == (("x", "y", "z"), RATE)
        assert svmgate.score(model, frame, frame.state)["accuracy"] > 0.95


def test_a_file_for_each_class_of_converter_words(tmp_path):
    for number, hertz in enumerate(PITCHES.values()):
        write(tmp_path / "adc" / f"{number}.csv", {"adc": np.rint(2048 + 4000 * tone(hertz, 2000))})
    model = svmgate.train_file(tmp_path / "adc", window=64, input_formats={"adc": "u12"})
    field = model.inputs.features[0]
    assert (field.width, field.signed, field.offset, field.step) == (12, False, 0, 1)
    assert model.predict(np.rint(2048 + 4000 * tone(400, 128, seed=1))).tolist() == [1, 1]
    assert model.predict([4095] * 64).tolist() == ["?"]


def test_a_group_stays_on_one_side(tmp_path):
    for label, hertz in PITCHES.items():
        for at in range(8):
            write(tmp_path / label / f"p{at // 2}_{at}.npy", np.c_[tone(hertz, 256, at), tone(300, 256, at)])
    model = svmgate.train_file(tmp_path, window=64, group=r"p\d")
    scores, people = (
        model.notes["scores"],
        {trace["name"].split("/")[1][:2] for trace in model.notes["traces"]},
    )
    assert scores["recordings"] in (6, 12) and len(people) <= scores["recordings"] // 6


def test_one_list_labels_the_test_recordings_too(tmp_path):
    """Both folders have the same names, with other classes."""
    rows = []
    for side, labels in {"train": list(PITCHES) * 3, "test": list(PITCHES)[::-1]}.items():
        for at, label in enumerate(labels):
            write(tmp_path / side / f"{at}.wav", tone(PITCHES[label], seed=len(rows)))
            rows.append({"file": f"{side}/{at}.wav", "label": label})
    options = {"window": 64, "test": tmp_path / "test", "labels": write(tmp_path / "list.csv", rows)}
    scores = svmgate.train_file(tmp_path / "train", **options).notes["scores"]
    assert scores["accuracy"] > 0.9 and scores["recordings"] == 3
    for listing in (rows[:9], [{"file": row["file"][6:], "label": row["label"]} for row in rows[:9]]):
        write(tmp_path / "list.csv", listing)
        with pytest.raises(svmgate.BadInput, match="lists its recordings too"):
            svmgate.train_file(tmp_path / "train", **options)


def test_anomalies(tmp_path):
    for take in range(8):
        write(tmp_path / "pump" / "normal" / f"{take}.wav", tone(150, seed=take))
    write(tmp_path / "pump" / "fault" / "0.wav", tone(150) + tone(900, size=0.1))
    text = run("train", tmp_path / "pump", "--task", "anomaly", "--window", 64, "-o", tmp_path / "model")
    scores = (model := svmgate.load(tmp_path / "model")).notes["scores"]
    assert scores["recall"] > 0.9 and scores["false_alarms"] < 0.15
    assert "?" not in text and " row" not in text + run("info", tmp_path / "model").lower()
    assert model.predict(np.zeros(64)).tolist() == [-1]
    lines = [signals.timeline(model, trace) for trace in model.notes["traces"]]
    assert {(run["text"], run["kind"]) for run in lines[1]["runs"]} == {("anomaly", "right")}


def test_a_detector_of_many_channels_fits_the_board():
    X = list(np.random.default_rng(0).normal(size=(12, 1024, 6)))
    model = svmgate.train(X[:10], task="anomaly", window=32)
    assert svmgate.estimate(model, "up5k")["brams"] < 30
    assert svmgate.score(model, X[10:])["false_alarms"] < 0.1
    assert svmgate.score(model, [3 * X[10]])["false_alarms"] > 0.9


def test_a_number_for_each_recording(tmp_path):
    for hertz in range(200, 900, 50):
        write(tmp_path / "fan" / f"{hertz}rpm.wav", tone(hertz))
    result = facts(
        "train", tmp_path / "fan", "--task", "regression", "--window", 64, "-o", tmp_path / "model"
    )
    assert result["r2"] > 0.9 and result["engine"] == "folded"
    path = write(tmp_path / "new.wav", np.concatenate([tone(525, 64), np.zeros(128)]))
    first, _, last = facts("predict", tmp_path / "model", path)["answers"]
    assert (first, last) == (pytest.approx(525, abs=70), None)
    assert run("predict", tmp_path / "model", path).split()[::2] == [str(first), "?"]


def test_a_column_of_targets(tmp_path):
    power = 20 + 15 * np.sin(np.arange(6000) / 150)
    frame = pd.DataFrame({"current": power * tone(450, 6000), "power": power})
    model = svmgate.train_file(write(tmp_path / "log.csv", frame), task="regression", window=64)
    assert model.notes["scores"]["r2"] > 0.9
    trace = model.notes["traces"][0]
    assert trace["answers"] == pytest.approx(trace["expected"], abs=6)
    given = svmgate.train(frame.current.to_numpy(), power, task="regression", window=64)
    assert svmgate.score(given, [frame.current], [power])["r2"] > 0.9


@pytest.mark.parametrize("engine", ["lns", "bvm", "evp", "fastfood"])
def test_a_named_engine_stands_behind_the_front_end(engine):
    X = [tone(hertz, 128, seed) for seed in range(3) for hertz in (150, 900)]
    model = svmgate.train(X, [False, True] * 3, window=32, engine=engine)
    assert (model.engine, model.predict(tone(900, 32, seed=5)).tolist()) == (engine, [True])


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([], [], {}, "list of recordings"),
        ("pump", None, {}, "list of recordings"),
        ([tone(1), tone(2)], ["a"], {}, "2 recordings need"),
        ([tone(1), tone(2)], None, {}, "needs a label for each recording"),
        ([tone(1), tone(2)], "aa", {}, "two classes"),
        ([tone(1), []], "ab", {}, "recording 1 has no samples"),
        ([tone(1), np.ones((99, 2))], "ab", {}, "recording 1 has 2 channels"),
        ([np.ones((2, 640))] * 2, "ab", {}, "transpose"),
        ([np.ones((99, 2, 2))] * 2, "ab", {}, "recording 0"),
        ([tone(1), ["x"] * 99], "ab", {}, "recording 1 must hold finite numbers"),
        ([tone(1), [np.inf] * 99], "ab", {}, "recording 1 must hold finite numbers"),
        ([np.full(99, np.nan)] * 2, "ab", {}, "no samples"),
        ([[1.0], [2.0]], "ab", {}, "far longer than any recording"),
        (np.ones((100, 3)), [0, 1] * 50, {}, "about one sample long"),
        ([tone(1), tone(2)], "ab", {"task": "regression"}, "finite number"),
        ([tone(1), tone(2)], "ab", {"task": "guess"}, "unknown task"),
        ([tone(1), tone(2)], "ab", {"window": "200ms"}, "give --rate"),
        ([tone(1), tone(2)], "ab", {"window": 0}, "from 1 to"),
        ([tone(1), tone(2)], "ab", {"window": 2.5}, "count of samples"),
        ([tone(1), tone(2)], "ab", {"window": 512, "hop": 1}, "at least 4"),
        ([tone(1), tone(2)], "ab", {"rate": -1}, "above 0 Hz"),
        ([tone(1), tone(2)], "ab", {"seed": -1}, "seed"),
        ([tone(1), tone(2)], "ab", {"settings": {"colour": 1}}, "colour"),
        ([tone(1), tone(2)], "ab", {"window": None, "hop": 8}, "needs --window"),
    ],
)
def test_bad_input_is_named(X, y, options, message):
    with pytest.raises(svmgate.BadInput, match=message):
        svmgate.train(X, y and list(y), **{"window": 64} | options)


@pytest.mark.parametrize(("window", "count"), [(1, 4), (4, 3), (16, 16)])
def test_tiny_input(window, count):
    X = [np.arange(count) % 2 * size for size in (10, 1000)]
    assert len(svmgate.train(X, ["a", "b"], window=window).predict(X[0])) == max(count // window, 1)


def test_a_wrong_test_set_is_refused_before_training(trained, tmp_path, monkeypatch):
    monkeypatch.delattr(design.Designer, "plan")
    write(tmp_path / "idle" / "0.wav", tone(150), rate=8000)
    with pytest.raises(svmgate.BadInput, match="8,000 Hz"):
        svmgate.train_file(trained[0] / "pump", window=64, test=tmp_path)


def test_no_recording_is_overwritten(tmp_path):
    before = (path := folder(tmp_path) / "idle" / "0.wav").read_bytes()
    with pytest.raises(svmgate.BadInput, match="would be overwritten"):
        run("train", tmp_path, "--window", 64, "-o", path)
    assert path.read_bytes() == before


def test_recordings_without_a_window(trained):
    for path in (trained[0] / "pump", trained[0] / "pump" / "idle" / "0.wav"):
        with pytest.raises(svmgate.BadInput, match="needs --window"):
            svmgate.train_file(path)


def test_a_search_leaves_whole_models(trained, tmp_path):
    options = ["--engine", "folded", "--set", "vectors=0", "--jobs", 1, "-o", tmp_path / "front"]
    test = folder(tmp_path / "test", takes=1, seed=9)
    (point,) = facts("search", trained[0] / "pump", "--window", 64, "--test", test, *options)["points"]
    assert point["measured"] and min(point["accuracy"], point["test_accuracy"]) > 0.9
    assert run("predict", tmp_path / "front" / point["model"], test / "load").split() == ["load"] * 10


def test_the_bands_are_drawn_where_they_peak():
    bands, shares = filters.bank(12, 2, 0.02), np.linspace(0.001, 0.5, 2000)
    assert shares[signals.gains(bands, shares).argmax(axis=1)] == pytest.approx(
        filters.centres(bands), abs=3e-4
    )


def advice(tmp_path, columns, task="classification"):
    path = write(tmp_path / "table.csv", columns)
    data = read_dataset(path, task=task)
    return raw_samples.window_advice(data, task, lambda: FileOptions().recordings(path, task).rate)


def drift(rng, memory, count=3000):
    from scipy.signal import lfilter

    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=count))


def test_build_refuses_raw_samples_and_its_advice_works(tmp_path):
    path = write(tmp_path / "raw.csv", log()[["x", "state"]])
    with pytest.raises(svmgate.CheckFailed, match=r"give --window \d+$") as refusal:
        svmgate.build(path, tmp_path / "out")
    assert refusal.value.exit_status == 1 and not list(tmp_path.glob("out/*"))
    model = svmgate.train_file(path, window=str(refusal.value).split()[-1])
    assert model.notes["scores"]["accuracy"] > 0.95


def test_raw_samples_of_other_kinds(tmp_path):
    rng, y = np.random.default_rng(0), np.repeat(["a", "b"], 3000)
    sizes = 20 + 15 * np.sin(np.arange(6000) / 150)
    assert advice(tmp_path, {"x": np.append(drift(rng, 0.8), drift(rng, 0.2)), "y": y})
    assert advice(tmp_path, {"x": rng.normal(size=6000) * np.repeat([1, 2], 3000), "y": y})
    assert advice(tmp_path, {"x": sizes * tone(450, 6000), "y": sizes}, "regression")
    rows = pd.DataFrame([tone(150 + 30 * (at % 8), 128, at) for at in range(80)]).add_prefix("s")
    assert "a sample a row" in advice(tmp_path, rows.assign(label=rows.index % 8))


def test_ordinary_tables_are_never_taken_for_samples(tmp_path):
    """Each is hard, and has its classes in runs, so that windows would score far better."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 3000)
    spreads = rng.normal(size=(6000, 2)) * (1 + y[:, None] / 2)
    days = pd.date_range("2020", periods=6000, freq="h")
    tables = [
        make_classification(
            6000, 4, class_sep=0.3, n_clusters_per_class=1, flip_y=0, shuffle=False, random_state=0
        )[0],
        make_circles(6000, noise=0.3, shuffle=False, random_state=0)[0],
        rng.normal(size=(6000, 1)) + y[:, None] / 2,
        spreads,
        spreads[np.lexsort((spreads[:, 0], y))],
        spreads + np.repeat(rng.normal(size=(600, 2)), 10, axis=0) + y[:, None] / 2,
        np.c_[drift(rng, 0.7, 6000) + y, drift(rng, 0.7, 6000)],
        pd.DataFrame(
            {"date": days, "load": np.sin(np.arange(6000) / 3.82) * (1 + y / 4) + spreads[:, 0] / 4}
        ),
    ]
    assert [
        at
        for at, X in enumerate(tables)
        if advice(tmp_path, pd.DataFrame(X).add_prefix("c ").assign(label=y))
    ] == []


def test_public_tables_pay_for_no_forest(data, monkeypatch):
    monkeypatch.delattr(raw_samples, "_error")
    for name in ("magic.csv", "satimage.csv", "sonar.csv", "ionosphere.csv", "heart.csv"):
        assert raw_samples.window_advice(read_dataset(data / name), "classification", lambda: None) is None
