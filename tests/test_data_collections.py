"""Rows that come in several arrays or files are read as one table."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array
from test_data_rows import model_of

import svmgate
from svmgate.base.errors import BadInput
from svmgate.data import read_all, read_dataset, read_rows
from svmgate.recordings import read_recordings

CASES = Path(__file__).with_name("cases")
QUICK = {"engine": "lns", "settings": {"kernel": "linear", "C": 10}}
X = np.random.default_rng(0).normal(size=(60, 3)).round(2)
CODES = np.arange(60) // 20
WORDS = np.array(["idle", "run", "sit down"])[CODES]


@pytest.mark.parametrize(
    ("name", "options", "rows", "names"),
    [
        ("time-stamp-arrow/log.txt", {}, 150, None),
        ("named-values/log.txt", {}, 150, ("ax", "ay", "az")),
        ("damaged-log/log.csv", {}, 298, ("ax", "ay", "az")),
        ("trailing-semicolon/log.txt", {"label": "0"}, 150, None),
        ("two-row-header/rows.csv", {}, 150, ("x", "y", "z")),
        ("file-per-class/gestures", {}, 300, ("ax", "ay", "az")),
        ("labels-apart/X_train.txt", {"labels": CASES / "labels-apart/y_train.txt"}, 150, None),
        ("libsvm-spaced/rows.libsvm", {}, 150, None),
        ("matlab-file/rows.mat", {}, 150, None),
    ],
)
def test_files_as_people_have_them_train(name, options, rows, names):
    table = read_dataset(CASES / name, **options).table
    assert (table.values.shape, table.names, table.categories) == ((rows, 3), names, {})
    assert svmgate.train_file(CASES / name, **options, **QUICK).notes["scores"]["accuracy"] >= 0.95


def test_a_damaged_test_file_is_scored_on_its_whole_rows_and_never_answered_askew():
    path = CASES / "damaged-log/log.csv"
    model = svmgate.train_file(path, test=path, **QUICK)
    assert model.notes["scores"]["rows"] == 298
    assert model.notes["data"]["remarks"][1] == (
        "Left out 4 damaged lines of 302: line 103 is 'Battery low', and no row of the table;"
        " line 104 is the header again; line 205 has 'ovf' in column 'ay';"
        " line 305 has 2 cells, but the table has 4 columns."
    )
    with pytest.raises(BadInput, match="line 103"):
        list(svmgate.predict_file(model, path))


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update({name: a.astype("S") if a.dtype.kind == "U" else a for name, a in arrays.items()})


def matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if array.dtype.kind == "U":
                cells = [
                    file.create_dataset(f"#refs#/{name}{at}", data=[[ord(c)] for c in word], dtype="u2")
                    for at, word in enumerate(array)
                ]
                for cell in cells:
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                file.create_dataset(name, data=[[cell.ref for cell in cells]], dtype=h5py.ref_dtype)
            else:
                file[name] = array.reshape(len(array), -1).T
            file[name].attrs["MATLAB_class"] = np.bytes_("cell" if array.dtype.kind == "U" else "double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "a.mat": savemat,
    "struct.mat": lambda path, arrays: savemat(
        path, {"set": {k: a.astype(object) if a.dtype.kind == "U" else a for k, a in arrays.items()}}
    ),
    "new.mat": matlab_73,
    "a.h5": hdf5,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("arrays", "y"),
    [
        ({"X": X, "y": CODES, "weights": X[:, 0]}, CODES),
        ({"meas": X, "species": WORDS, "fs": np.array([50])}, WORDS),
        ({"inputs": X.T, "targets": np.eye(3)[CODES].T}, CODES),
        ({"label": WORDS, "x": X[:, 0], "y": X[:, 1], "z": X[:, 2]}, WORDS),
    ],
)
def test_arrays_in_any_container(tmp_path, name, arrays, y):
    WRITERS[name](tmp_path / name, arrays)
    dataset = read_dataset(tmp_path / name)
    for rows in (dataset, read_all(tmp_path / name, model_of(dataset))):
        np.testing.assert_array_equal(rows.table.values, X)
        assert rows.y.tolist() == y.astype(str).tolist()


def test_several_arrays_are_listed_and_the_choice_is_kept(tmp_path):
    savemat(path := tmp_path / "a.mat", {"raw": -X, "scaled": csc_array(X), "kind": CODES, "site": CODES % 2})
    with pytest.raises(BadInput, match=r"'raw' \(60, 3\), 'scaled' \(60, 3\).*--array"):
        read_dataset(path)
    with pytest.raises(BadInput, match=r"'kind' \(60,\), 'site' \(60,\).*--label"):
        read_dataset(path, array="raw")
    with pytest.raises(BadInput, match="no array 'row'"):
        read_dataset(path, array="row")
    model = svmgate.train_file(path, array="sca*", label="kind", **QUICK)
    later = read_all(path, model)
    assert (later.table.values.tolist(), later.label) == (X.tolist(), "kind")
    savemat(path, {"new": X[0]})
    assert read_all(path, model).table.values.tolist() == X[:1].tolist()


def test_a_strain_is_no_training_array(tmp_path):
    np.savez(tmp_path / "a.npz", strain=X[:, 0], train_speed=X[:, 1], latest=X[:, 2], y=CODES)
    for label in (None, -1):
        dataset = read_dataset(tmp_path / "a.npz", label=label)
        assert (dataset.table.values.tolist(), dataset.label) == (X.tolist(), "y")


def test_hdf5_reads_no_other_file(tmp_path):
    X.tofile(tmp_path / "private")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", X.shape, X.dtype, external=[(tmp_path / "private", 0, X.nbytes)])
    with pytest.raises(BadInput, match="plain array"):
        read_dataset(tmp_path / "a.h5", task="anomaly")


def test_matlab_recordings_whose_names_differ(tmp_path):
    for at, name in enumerate(["worn", "new"]):
        arrays = {f"X{at}_DE_time": X[:, at], f"X{at}_FE_time": X[:40, 2], "fs": 12_000}
        savemat(tmp_path / f"{name}.mat", arrays)
    found = read_recordings(tmp_path, array="*DE_time")
    assert [(one.label, one.samples[:, 0].tolist()) for one in found.items] == [
        ("new", X[:, 1].tolist()),
        ("worn", X[:, 0].tolist()),
    ]
    assert found.rate == 12_000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("y.txt", "\r\n".join(WORDS)),
        ("y.csv", "\n".join(["activity", *WORDS, ""])),
        ("y.csv", pd.DataFrame({"id": range(60), "class": WORDS}).to_csv(index=False)),
        ("y.npy", WORDS),
    ],
)
def test_labels_in_a_second_file(tmp_path, name, content):
    rows, labels = tmp_path / "rows.csv", tmp_path / name
    labels.write_text(content) if isinstance(content, str) else np.save(labels, content)
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(id=range(60))
    frame.to_csv(rows, index=False)
    dataset = read_dataset(rows, labels=labels)
    assert (dataset.table.values.tolist(), dataset.y.tolist()) == (X.tolist(), WORDS.tolist())
    frame.assign(a=[*X[:-2, 0], "ovf", X[-1, 0]]).to_csv(rows, index=False)
    assert read_dataset(rows, labels=labels).y.tolist() == np.delete(WORDS, -2).tolist()
    rows.write_text(frame.to_csv(index=False).replace(",7\n", "\n"))
    with pytest.raises(BadInput, match=r"59 rows for the 6\d labels.*line 9 has 3 cells"):
        read_dataset(rows, labels=labels)


def test_labels_apart_for_a_test_file_and_for_a_signal(tmp_path):
    np.savetxt(rows := tmp_path / "X.txt", X + CODES[:, None] * [9, 0, 0])
    np.savetxt(labels := tmp_path / "y.txt", CODES, "%d")
    with pytest.raises(BadInput, match="--test-labels"):
        svmgate.train_file(rows, labels=labels, test=rows)
    model = svmgate.train_file(rows, labels=labels, test=rows, test_labels=labels, **QUICK)
    assert model.notes["scores"]["accuracy"] == 1
    assert next(svmgate.predict_file(model, rows))[0].tolist() == CODES.tolist()
    found = read_recordings(rows, labels=labels)
    assert [(one.label, len(one.samples)) for one in found.items] == [("0", 20), ("1", 20), ("2", 20)]


def test_labels_in_another_order_are_refused(tmp_path):
    pd.DataFrame(X).add_prefix("x").rename_axis("id").to_csv(tmp_path / "X.csv")
    pd.DataFrame({"label": WORDS}).rename_axis("id")[::-1].to_csv(tmp_path / "y.csv")
    with pytest.raises(BadInput, match="'id' is in another order"):
        read_dataset(tmp_path / "X.csv", labels=tmp_path / "y.csv")


@pytest.mark.parametrize("pattern", ["{word}.{at}.csv", "{word}/take{at}.csv", "day{at}.csv"])
def test_a_folder_of_tables(tmp_path, pattern):
    for at in range(6):
        frame = pd.DataFrame(X[10 * at : 10 * at + 10], columns=[*"abc"])
        frame = frame.assign(state=WORDS[10 * at]) if "word" not in pattern else frame
        path = tmp_path / pattern.format(word=WORDS[10 * at], at=at)
        path.parent.mkdir(exist_ok=True)
        path.write_text(frame.iloc[:, :: -1 if at % 2 else 1].to_csv(index=False))
    dataset = read_dataset(tmp_path, group=r"\d")
    assert (dataset.table.values.tolist(), dataset.y.tolist()) == (X.tolist(), WORDS.tolist())
    assert dataset.groups.tolist() == (np.arange(60) // 10).tolist()
    model = model_of(dataset)
    assert np.vstack([rows.table.values for rows in read_rows(tmp_path, model)]).tolist() == X.tolist()
    path.write_text(path.read_text() + "1,2\n")
    assert read_all(tmp_path, model, tolerant=True).y.tolist() == WORDS.tolist()
    assert any(
        f"line 12 of {path.relative_to(tmp_path)} has 2" in line for line in read_dataset(tmp_path).describe()
    )
    with pytest.raises(BadInput, match=f"{path.name}: line 12"):
        read_all(tmp_path, model)


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_edge_impulse_exports(tmp_path, kind):
    names = ["accX", "accY", "accZ"]
    for at, word in enumerate(["idle", "wave"]):
        values = X[30 * at : 30 * at + 30]
        payload = {
            "interval_ms": 16,
            "sensors": [{"name": n, "units": "m/s2"} for n in names],
            "values": values.tolist(),
        }
        table = pd.DataFrame(values, 16 * np.arange(30), names).to_csv(index_label="timestamp")
        content = json.dumps({"protected": {"ver": "v1"}, "signature": "0" * 64, "payload": payload})
        (tmp_path / f"{word}.1q5{at}.{kind}").write_text(content if kind == "json" else table)
    (tmp_path / "project.json").write_text("{}")
    found = read_recordings(tmp_path)
    assert (found.names, found.rate, [one.label for one in found.items]) == (
        tuple(names),
        62.5,
        ["idle", "wave"],
    )
    assert np.vstack([one.samples for one in found.items]).tolist() == X.tolist()
    files = [
        {"path": path.name, "label": {"type": "label", "label": path.name[:2]}}
        for path in tmp_path.glob("*.1q*")
    ]
    (tmp_path / "info.labels").write_text(json.dumps({"version": 1, "files": files}))
    assert [one.label for one in read_recordings(tmp_path).items] == ["id", "wa"]
    dataset = read_dataset(tmp_path)
    assert (dataset.table.values.tolist(), set(dataset.y)) == (X.tolist(), {"id", "wa"})


def test_a_matlab_file_that_crashes_scipy_is_refused(tmp_path):
    savemat(path := tmp_path / "a.mat", {"X": X, "y": CODES})
    whole = path.read_bytes()
    # This byte is the type of the first array's numbers.
    path.write_bytes(whole[:176] + b"\xff" + whole[177:])
    with pytest.raises(BadInput, match="it is damaged"):
        read_dataset(path)
    path.write_bytes(whole)
    np.testing.assert_array_equal(read_dataset(path).table.values, X)


def test_no_other_array_takes_the_place_of_rows_or_labels(tmp_path):
    savemat(path := tmp_path / "a.mat", {"X": X + 1j, "gain": X[:, 0], "y": CODES})
    with pytest.raises(BadInput, match="save 'X' as a plain array of real numbers"):
        read_dataset(path)
    savemat(path, {"data": np.c_[X, CODES], "subject": CODES % 2})
    assert read_dataset(path).y.tolist() == CODES.astype(str).tolist()


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        (["label", *WORDS[1:]], "60 rows for the 59 labels"),
        (["fault_mode_2", *CODES[1:]], "60 rows for the 59 labels"),
        (["id,label", *(f"{at * 7 % 60},{WORDS[at * 7 % 60]}" for at in range(60))], "'id' .* out of order"),
    ],
)
def test_labels_never_shift_against_their_rows(tmp_path, lines, fault):
    np.savetxt(tmp_path / "X.txt", X)
    (tmp_path / "y.txt").write_text("\n".join(map(str, lines)))
    with pytest.raises(BadInput, match=fault):
        read_dataset(tmp_path / "X.txt", labels=tmp_path / "y.txt")


def test_labels_in_one_row(tmp_path):
    np.savetxt(tmp_path / "X.txt", X)
    np.savetxt(tmp_path / "y.csv", [CODES], "%d", ",")
    assert (
        read_dataset(tmp_path / "X.txt", labels=tmp_path / "y.csv").y.tolist() == CODES.astype(str).tolist()
    )
