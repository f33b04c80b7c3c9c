"""Which column is the label, which are features, and how rows are held back."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from svmgate.base.errors import BadInput
from svmgate.data import label_indices, read_all, read_dataset, read_frame, read_rows
from svmgate.data.text import decoding
from svmgate.models.fitting.fields import fit_schema
from svmgate.models.fitting.problem import Problem
from svmgate.models.machine import Machine
from svmgate.models.model import Conventions, Model, Output

ROWS = 200


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "volts": random.normal(size=ROWS).round(3),
            "adc": random.integers(4096, size=ROWS),
            "doors": random.choice(["2", "4", "5more"], ROWS),
            "state": random.choice(["+1", "01x"], ROWS),
        }
    )


@pytest.fixture
def save(tmp_path):
    def save(frame, header=True):
        frame.to_csv(tmp_path / "rows.csv", index=False, header=header)
        return tmp_path / "rows.csv"

    return save


def model_of(dataset):
    output = Output(labels=tuple(np.unique(dataset.y).tolist()), column=dataset.label)
    return Model(
        fit_schema(dataset.table), Machine(), output, conventions=Conventions(**dataset.summary["layout"])
    )


SHUFFLED = np.random.default_rng(1).permutation(ROWS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PatientID", SHUFFLED * 7),
        ("sensor_id", [n if n else "spare" for n in SHUFFLED]),
        ("n", SHUFFLED + 1),
        ("who", [f"unit {n}x{n}" for n in SHUFFLED]),
        ("when", pd.date_range("2024-01-01", periods=ROWS, freq="s")),
        ("Datum", [f"{n % 28 + 1}.03.2024" for n in range(ROWS)]),
        ("Zeit", np.arange(ROWS) / 100),
        ("time (s)", np.arange(ROWS) // 3),
        ("stamp", 1_700_000_000_000 + np.arange(ROWS) // 2),
        ("notes", [""] * ROWS),
    ],
)
def test_ids_names_and_times_are_left_out(frame, save, name, values):
    frame.insert(0, name, values)
    dataset = read_dataset(save(frame))
    assert dataset.table.names == ("volts", "adc", "doors")
    assert f"Left out column {name!r}" in dataset.describe()[1]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", SHUFFLED / 7),
        ("rise_time", SHUFFLED % 50),
        ("width", SHUFFLED % 9),
        ("sorted", np.sort(np.random.default_rng(0).normal(size=ROWS))),
        ("raw", SHUFFLED * 999 + 8e6),
    ],
)
@pytest.mark.parametrize("header", [True, False])
def test_readings_stay(frame, save, name, values, header):
    frame.insert(0, name, values)
    assert read_dataset(save(frame, header)).table.values.shape == (ROWS, 4)


def test_drop_and_keep(frame, save):
    frame.insert(0, "id", np.arange(ROWS))
    assert read_dataset(save(frame), drop=["volts", "2"], keep=["id"]).table.names == ("id", "doors")
    with pytest.raises(BadInput, match=r"no column 'amps' to drop.*'volts'"):
        read_dataset(save(frame), drop=["amps"])


def test_an_implausible_label_names_the_likely_ones(frame, save):
    path = save(frame.rename(columns={"state": "class"}).iloc[:, ::-1])
    with pytest.raises(BadInput, match=r"last column, 'volts'.*likely: 'class', 'doors'"):
        read_dataset(path)
    assert read_dataset(path, label="0").y.tolist() == frame.state.tolist()
    assert read_dataset(path, task="regression").y.tolist() == frame.volts.tolist()
    assert read_dataset(path, task="anomaly").label == "class"


def test_label_spellings(frame, save):
    frame["state"] = ["1", "1", "1.0", "02"] * 49 + ["", "?", "NaN", "02"]
    dataset = read_dataset(save(frame))
    assert (len(dataset), set(dataset.y)) == (197, {"1", "02"})
    assert "Left out 3 rows that have no label." in dataset.describe()
    frame["state"] = ["idle", "None"] * 99 + ["NA", "Idle"]
    with pytest.raises(BadInput, match=r"row 200 .*'Idle' looks like 'idle'"):
        read_dataset(save(frame))
    assert label_indices(np.array(["+1", "0.0", "True", "x"]), (False, True)).tolist() == [1, 0, 1, -1]
    assert label_indices(np.array(["01", "1", "1.0"]), ("1", "01")).tolist() == [1, 0, -1]


@pytest.mark.parametrize("run", [3, 25, 150])
@pytest.mark.parametrize("shuffled", [False, True])
def test_meaningless_labels_on_a_random_walk_score_as_chance(save, run, shuffled):
    scores = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        log = pd.DataFrame(random.normal(size=(3000, 8)).cumsum(axis=0)).add_prefix("x")
        log["class"] = random.integers(2, size=3000 // run).repeat(run)
        if shuffled:
            log = log.rename_axis("timestamp").reset_index().sample(frac=1, random_state=0)
        dataset = read_dataset(save(log))
        X, y = dataset.table.values, dataset.y.astype(int)
        train, test = Problem(dataset.table, y, Output(labels=(0, 1)), dataset.groups).hold_back(0.3)
        scores.append(KNeighborsClassifier(1).fit(X[train], y[train]).score(X[test], y[test]))
        assert "held-back contiguous blocks" in dataset.describe()[-1]
    assert np.mean(scores) < 0.65


def test_sorted_or_rare_classes_are_not_runs(frame, save):
    assert read_dataset(save(frame.sort_values("state"))).groups is None
    assert read_dataset(save(frame.assign(state=SHUFFLED < 6))).groups is None


def test_group(frame, save):
    frame.insert(1, "rig", SHUFFLED % 5)
    dataset = read_dataset(save(frame), group="rig")
    assert dataset.groups.tolist() == frame.rig.tolist()
    assert "rig" not in dataset.table.names


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("rows", [1, 2, ROWS])
@pytest.mark.parametrize("absent", [[], ["state"], ["n"], ["n", "state"]])
@pytest.mark.parametrize("order", ["n volts adc doors state", "state n volts adc doors"])
def test_later_files_match_the_training_file(frame, save, header, rows, absent, order):
    frame = frame.assign(n=np.arange(ROWS) + 5)[order.split()]
    trained = read_dataset(save(frame, header), label=order.split().index("state"))
    model = model_of(trained)
    later = read_all(save(frame.drop(columns=absent)[:rows], header), model)
    np.testing.assert_array_equal(model.schema.levels(later.table), model.schema.levels(trained.table)[:rows])
    assert (later.y is None) if "state" in absent else (later.y.tolist() == frame.state.tolist()[:rows])


def test_columns_match_by_name(frame, save):
    trained = read_dataset(save(frame))
    model = model_of(trained)
    later = read_all(save(frame.iloc[:, ::-1].rename(columns=str.upper).assign(note="x")), model)
    np.testing.assert_array_equal(model.schema.levels(later.table), model.schema.levels(trained.table))
    assert later.y.tolist() == frame.state.tolist()
    with pytest.raises(BadInput, match="lacks 1 of the model's 3 columns: 'adc'"):
        read_all(save(frame.drop(columns="adc")), model)
    with pytest.raises(BadInput, match=r"takes 3 feature columns.* has 2"):
        read_all(save(frame[["volts", "adc"]], header=False), model)


def test_a_spare_column_is_not_guessed(frame, save):
    numbers = frame.assign(doors=SHUFFLED % 2, state=SHUFFLED // 100)
    numbered = numbers.set_axis(np.arange(ROWS) + 9000).reset_index()
    model = model_of(read_dataset(save(numbers, header=False)))
    with pytest.raises(BadInput, match="none holds the model's labels"):
        read_all(save(numbered.iloc[:, :3].assign(x=0.5), header=False), model)
    # The last feature looks like a label, but an id does not fit the first feature's field.
    model = model_of(read_dataset(save(numbered, header=False)))
    for later, labelled in ((numbered.drop(columns="state"), False), (numbers, True)):
        dataset = read_all(save(later, header=False), model)
        assert (dataset.table.values[:, 0].tolist(), dataset.y is not None) == (
            frame.volts.tolist(),
            labelled,
        )


def test_rows_of_words_alone_are_not_a_header(frame, save):
    frame = frame.assign(volts=["red", "blue"] * 100, adc=["low", "high"] * 100, doors="shut")
    model = model_of(read_dataset(save(frame, header=False)))
    assert len(read_all(save(frame[:1], header=False), model)) == 1


def test_chunks_count_rows_through_the_file(frame, save, monkeypatch):
    model = model_of(read_dataset(save(frame)))
    monkeypatch.setattr(decoding, "CHUNK", 1000)
    chunks = list(read_rows(save(frame), model))
    assert len(chunks) > 2
    assert np.concatenate([chunk.table.values[:, 0] for chunk in chunks]).tolist() == frame.volts.tolist()
    frame["adc"] = [*frame.adc[:-1], "oops"]
    with pytest.raises(BadInput, match=r"row 200 \(line 201\), column 'adc': 'oops'"):
        list(read_rows(save(frame), model))


def test_sparse_rows_take_the_models_width(tmp_path):
    (tmp_path / "train").write_text("1 0:1 2:3\n-1 1:2\n")
    (tmp_path / "later").write_text("1:5\n")
    later = read_all(tmp_path / "later", model_of(read_dataset(tmp_path / "train")))
    assert (later.table.values.tolist(), later.y) == ([[0, 5, 0]], None)


def visits(per_patient=5):
    random = np.random.default_rng(0)
    patients = random.permutation(ROWS) // per_patient
    frame = pd.DataFrame(random.normal(size=(ROWS, 3))[patients] + random.normal(size=(ROWS, 3)) / 9)
    return frame.add_prefix("s").assign(state=np.where(patients % 2, "a", "b")), patients


def same_groups(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("name", ["patient_id", "SubjectID", "patientid", "Subject", "device no", "name"])
@pytest.mark.parametrize("drop", [False, True])
def test_an_id_that_repeats_is_the_group(save, name, drop):
    frame, patients = visits()
    frame.insert(0, name, [f"P{n}" for n in patients] if name in ("name", "Subject") else patients)
    frame.insert(1, "trial_id", frame.groupby(name).cumcount())
    frame.insert(1, "visit_id", patients * 2 + frame.trial_id // 3)
    assert same_groups(read_dataset(save(frame), drop=[name] * drop).groups, patients)
    assert same_groups(read_frame(frame.drop(columns="state"), frame.state).groups, patients)


@pytest.mark.parametrize("name", ["id", "seq", "class_id"])
def test_other_ids_are_no_groups(save, name):
    frame = visits(1)[0].assign(state=SHUFFLED % 4)
    frame.insert(0, name, {"id": SHUFFLED * 3, "seq": np.arange(ROWS) % 16, "class_id": frame.state}[name])
    assert read_dataset(save(frame)).groups is None


@pytest.mark.parametrize(
    ("name", "values", "is_label"),
    [
        ("label", ["normal", "fault"], True),
        ("Class", ["normal"], True),
        ("is_anomaly", [0, 0, 0, 1], True),
        ("Befund", ["OK", "defekt", "OK", ""], True),
        ("y", [1, -1], True),
        ("y", [3, 4, 5, 6], False),
        ("target", [20.5, 21], False),
        ("mode", ["auto", "manual"], False),
        ("valve", [0, 1], False),
    ],
)
def test_an_anomaly_models_label_is_no_feature(save, name, values, is_label):
    frame = visits()[0].drop(columns="state").assign(**{name: np.resize(values, ROWS)})
    for dataset in (read_dataset(save(frame), task="anomaly"), read_frame(frame, task="anomaly")):
        assert dataset.table.values.shape == (ROWS, 4 - is_label)
        assert dataset.y.tolist() == frame[name].astype(str).tolist() if is_label else dataset.y is None


@pytest.mark.parametrize(
    ("names", "last", "refused"),
    [
        ("ax ay az", [0, 1, 2], True),
        ("s1 s2 s3", [0, 1], True),
        ("flow load battery", [3, 4, 5], True),
        ("flow load Druck", [20, 21, 22], True),
        ("flow load supply", [3.2, 3.3], True),
        ("class load spare", [0, 1], True),
        ("", [510, 511, 512, 513], True),
        ("", [0, 1, 2], False),
        ("V1 V2 V3", [1, 2], False),
        ("flow load Sorte", [1, 2, 3], False),
        ("flow load fault_code", [101, 205], False),
        ("x1 x2 y", [-1, 1], False),
    ],
)
def test_a_last_column_of_readings_is_no_label(save, names, last, refused):
    frame = visits()[0].iloc[:, :2].assign(last=np.resize(last, ROWS))
    path = save(frame.set_axis(names.split() or range(3), axis=1), header=bool(names))
    assert len(set(read_dataset(path, label=2).y)) == len(last)
    with pytest.raises(BadInput, match="--label") if refused else nullcontext():
        read_dataset(path)


def test_coarse_sensors_without_a_header_have_no_label(save):
    with pytest.raises(BadInput, match=r"same values.*--label"):
        read_dataset(save(pd.DataFrame(np.random.default_rng(0).integers(8, size=(ROWS, 4))), header=False))
