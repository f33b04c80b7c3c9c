"""One table, however it is saved, is read as that table."""

import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

import svmgate
from svmgate.base.errors import BadInput
from svmgate.data import Columns, grid, open_grid, read_dataset, read_rows, read_vectors
from svmgate.data.text import decoding

NAMES = ["température", "gain", "count", "mode", "state"]


def sample_rows(seed=0, count=60):
    random = np.random.default_rng(seed)
    return [
        [
            round(float(random.normal(5, 9)), 3),
            None if random.random() < 0.1 else round(float(random.random()), 2),
            int(random.integers(3000)),
            str(random.choice(["auto", "manual", "off"])),
            ["défaut", "none"][row % 2],
        ]
        for row in range(count)
    ]


def delimited(rows, separator=",", mark=".", header=True, missing="", quoting=csv.QUOTE_MINIMAL, end="\n"):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([NAMES] * header)
    writer.writerows([[missing if c is None else str(c).replace(".", mark) for c in row] for row in rows])
    return out.getvalue()


def assert_holds(dataset, rows, named=True):
    table = dataset.table
    assert table.names == (tuple(NAMES[:4]) if named else None)
    np.testing.assert_array_equal(table.values[:, :3], np.array([row[:3] for row in rows], dtype=float))
    assert [table.categories[3][int(code)] for code in table.values[:, 3]] == [row[3] for row in rows]
    assert dataset.y.tolist() == [row[4] for row in rows]


@given(
    seed=st.integers(0, 1000),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    header=st.booleans(),
    missing=st.sampled_from(["", "?", "NA", "NaN"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "Pump 3, north hall\n\n", "# logger v2\n# 100 Hz\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    packed=st.booleans(),
)
def test_any_spelling_of_text(
    tmp_path_factory, seed, separator, mark, header, missing, quoting, end, title, encoding, packed
):
    rows = sample_rows(seed)
    content = (title + delimited(rows, separator, mark, header, missing, quoting, end)).encode(encoding)
    path = tmp_path_factory.mktemp("text") / ("log.csv.gz" if packed else "log.csv")
    path.write_bytes(gzip.compress(content) if packed else content)
    assert_holds(read_dataset(path), rows, header)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace(",", ", "),
        lambda t: t.replace("\n", ",\n"),
        lambda t: t + ",,,,\n,,,,\n   \n",
        lambda t: "Pump 3,,,,\nExported,2024,,,\n,,,,\n" + t,
        lambda t: "sep=,\n" + t,
        lambda t: "# " + t,
        lambda t: t.replace("\n", "\n°C,dB,1/s,,\n", 1),
        lambda t: t.replace("\n", "\n°C,-,-,,\n", 1),
        lambda t: "Inputs,,,,Output\n" + t,
        lambda t: ",Inputs,,Setting,Output\n" + t,
        lambda t: t.replace("none\n", "none,,\n"),
        lambda t: t.replace(",none", ', "none"'),
        lambda t: t.replace(",", "   "),
        lambda t: "  " + t.replace(",", " ").replace("\n", " \n  "),
        lambda t: t.replace("none\n", "none\n# restarted\n", 1),
        lambda t: t.replace("é", "e\N{COMBINING ACUTE ACCENT}", 2),
    ],
)
def test_untidy_text(tmp_path, change):
    rows = sample_rows()
    (tmp_path / "log.dat").write_text(change(delimited(rows, missing="?")), "utf-8")
    assert_holds(read_dataset(tmp_path / "log.dat"), rows)


@pytest.mark.parametrize("separator", [",", ", ", "  ", "\t"])
def test_blanks_and_quotes_inside_a_quoted_cell_stay(tmp_path, separator):
    cells = ['"on, ""fast""  mode"', '"off"']
    lines = [separator.join([f"{n % 7}.5", str(n % 5), cells[n % 2]]) for n in range(30)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert read_dataset(tmp_path / "a.txt").y.tolist() == ['on, "fast"  mode', "off"] * 15


def test_other_code_pages_are_refused_and_colour_codes_are_not(tmp_path):
    content = delimited(sample_rows()).replace("é", "e")
    (tmp_path / "log.csv").write_text(content.replace("none", "\u0441\u0431\u043e\u0439"), "cp1251")
    with pytest.raises(BadInput, match="save it as UTF-8"):
        read_dataset(tmp_path / "log.csv")
    (tmp_path / "log.csv").write_text(content.replace("none", "\x1b[31mnone\x1b[0m"))
    assert read_dataset(tmp_path / "log.csv").y[1] == "\x1b[31mnone\x1b[0m"


def test_chunks_join_up(tmp_path, monkeypatch):
    """The first chunk ends inside a character, and quoted line breaks straddle later ones."""
    rows = sample_rows(count=400)
    for row in rows[100::3]:
        row[3] = "two\nlines"
    content = delimited(rows).encode()
    monkeypatch.setattr(decoding, "CHUNK", content.index("é".encode(), 900) + 1)
    (tmp_path / "log.csv").write_bytes(content)
    assert_holds(read_dataset(tmp_path / "log.csv"), rows)


def test_sheet_parquet_and_arff(tmp_path):
    rows = sample_rows()
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("log")
    for row in [["Pump 3"], [], NAMES, *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "log.xlsx")
    frame = pd.DataFrame(rows, columns=NAMES, index=np.arange(60) ** 2).astype({"mode": "category"})
    frame.to_parquet(tmp_path / "log.parquet")
    kinds = ["real", "numeric", "integer", "{off,auto,manual}", "{none,défaut}"]
    attributes = "".join(f"@attribute '{name}'\t{kind}\n" for name, kind in zip(NAMES, kinds, strict=True))
    arff = f"% note\n@relation log\n{attributes}@data\n{delimited(rows, header=False, missing='?')}"
    (tmp_path / "log.arff").write_text(arff, "utf-8")
    for name in ("log.xlsx", "log.parquet", "log.arff"):
        assert_holds(read_dataset(tmp_path / name), rows)


def test_a_files_columns_come_without_roles(tmp_path):
    (tmp_path / "a.csv").write_text("id;volts;state\n1;0,5;on\n2;1,5;off\n")
    columns = Columns(open_grid(tmp_path / "a.csv"))
    found = [(c.name, c.values.tolist(), c.words) for c in map(columns.as_found, columns)]
    assert found == [("id", [1, 2], None), ("volts", [0.5, 1.5], None), ("state", [1, 0], ("off", "on"))]


def test_arrays_and_libsvm(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(30, 4)).round(3).clip(0), np.arange(30) % 3
    np.savez(tmp_path / "a.npz", X=X, y=y)
    np.save(tmp_path / "a.npy", np.c_[X, y])
    dump_svmlight_file(X, y, str(tmp_path / "zero"))
    dump_svmlight_file(X, y, str(tmp_path / "one"), zero_based=False)
    pd.DataFrame(X).assign(label=y).to_csv(tmp_path / "numbered.csv", index=False)
    pd.DataFrame(X).assign(label=y).to_csv(tmp_path / "indexed.csv")
    for path in tmp_path.iterdir():
        dataset = read_dataset(path)
        np.testing.assert_array_equal(dataset.table.values, X, path.name)
        assert dataset.y.tolist() == y.astype(str).tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1\xa0234,5", "\N{MINUS SIGN}2"], [1234.5, -2]),
        (["0x1F", "+1e3"], [31, 1000]),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_numbers(tmp_path, cells, values):
    (tmp_path / "a.tsv").write_text(f"x\tclass\n{cells[0]}\ta\n{cells[1]}\tb\n", "utf-8")
    assert read_dataset(tmp_path / "a.tsv").table.values[:, 0].tolist() == values


GOOD = "".join(f"{n % 7}.5,{n % 5},{'ab'[n % 2]}\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("x,y,class\n", "no rows of data"),
        ("x,y,class\n" + f"{GOOD[:40]}1.5,2\n" * 9, "9 of its 54 .* line 7 has 2 cells, but the table has 3"),
        (f"x,y,class\n{GOOD}" + "1.5,2,c,d\n" * 40 + GOOD * 20, "40 lines go on after 'c'"),
        (f"x,y,z,w,class\n{GOOD}", "line 1 has 5 cells, but the rows below it have 3"),
        (f'x,y,class\n{GOOD}1.5,2,"a\n{GOOD}', "line 32 opens a quote"),
        (f'x,y,class\n{GOOD}1.5, 2, "a\n{GOOD}', "line 32 opens a quote"),
        ("x\tclass\n1,234\ta\n2,345\tb\n", "could be 1.234 or 1234"),
        ("x,class\n" + "".join(f"{n}.5 {'VA'[n % 2]},{n % 2}\n" for n in range(40)), "not plain numbers"),
        ('[{"x": 1}]', "JSON"),
        ("1 1:0.5 2:1\n-1 1:2 999999999:1\n", "limit of 32,768 columns"),
        ("@relation r\n@attribute x real\n@attribute c {a}\n@data\n1,b\n", "line 5 is not valid ARFF"),
    ],
    ids=range(12),
)
def test_refusals_name_the_cause(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(BadInput, match=message):
        read_dataset(tmp_path / "a.csv")


@given(
    name=st.sampled_from(["a.csv", "a.csv.gz", "a.xlsx", "a.parquet", "a.npz"]),
    place=st.floats(0, 1),
    junk=st.binary(max_size=8),
    cut=st.booleans(),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, place, junk, cut):
    path = tmp_path_factory.mktemp("damaged") / name
    frame = pd.DataFrame(sample_rows(), columns=NAMES)
    writers = {".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    writers[".npz"] = lambda path: np.savez_compressed(path, X=frame.iloc[:, :3], y=np.arange(60) % 2)
    writers.get(path.suffix, frame.to_csv)(path)
    content = path.read_bytes()
    at = int(place * len(content))
    path.write_bytes(content[:at] + junk + (b"" if cut else content[at + len(junk) :]))
    try:
        assert 0 < len(read_dataset(path)) <= 60
    except BadInput as error:
        assert name in str(error)


def test_huge_claims_are_refused(tmp_path):
    member = gzip.compress(b"0,1\n" * 1_000_000, 1)
    (tmp_path / "a.csv.gz").write_bytes(member * (grid.MAX_ROWS // 1_000_000 + 1))
    with pytest.raises(BadInput, match="limit of 20,000,000 rows"):
        read_dataset(tmp_path / "a.csv.gz")
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"0" * (9 << 20), 1))
    with pytest.raises(BadInput, match="line longer than"):
        read_dataset(tmp_path / "line.csv.gz")
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 100)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(BadInput, match="cut short"):
        read_dataset(tmp_path / "a.npy")


def test_a_csv_needs_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text(delimited(sample_rows()), "utf-8")
    script = "import sys, svmgate.data as d; d.read_dataset(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True).split()
    assert "svmgate.data" in loaded
    assert not {"pandas", "sklearn", "scipy"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "label", "twin"),
    [("diabetes.arff", None, "diabetes"), ("vote.arff", None, "votes"), ("house-votes-84.data", 0, "votes")],
)
def test_public_files_equal_their_twins(data, name, label, twin):
    found, clean = read_dataset(data / "formats" / name, label=label), read_dataset(data / f"{twin}.csv")
    np.testing.assert_array_equal(found.table.values, clean.table.values)
    assert found.table.categories == clean.table.categories
    assert found.y.tolist() == clean.y.tolist()


@pytest.mark.parametrize(
    ("name", "label", "shape", "first_label"),
    [
        ("australian-sparse.arff", "Y", (85, 14), "-1"),
        ("heart_scale", None, (270, 13), "+1"),
        ("breast-cancer-wisconsin.data", None, (699, 9), "2"),
        ("segment.dat", None, (2310, 19), "2"),
        ("ecoli.data", None, (336, 7), "cp"),
        ("winequality-red.csv", None, (1599, 11), "5"),
    ],
)
def test_public_files(data, name, label, shape, first_label):
    dataset = read_dataset(data / "formats" / name, label=label)
    assert (dataset.table.values.shape, dataset.y[0]) == (shape, first_label)
    assert dataset.summary["split"]["kind"] == ("groups" if "cancer" in name else "shuffled")


def test_queries_for_an_index_are_vectors(tmp_path):
    X = np.random.default_rng(0).normal(size=(25, 8)).astype(np.float32)
    np.save(tmp_path / "a.npy", X)
    (tmp_path / "a.fvecs").write_bytes(np.c_[np.full(25, 8, "<i4").view("<f4"), X].tobytes())
    subprocess.run(["svmgate", "index", tmp_path / "a.npy", "-o", tmp_path / "index"], check=True)
    (queries,) = read_rows(tmp_path / "a.fvecs", svmgate.load(tmp_path / "index"))
    np.testing.assert_array_equal(queries.table.values, X)


def test_vectors(tmp_path):
    X = np.random.default_rng(0).integers(200, size=(25, 6)).astype(np.float32)
    np.save(tmp_path / "a.npy", X)
    np.savetxt(tmp_path / "ids.tsv", np.c_[X, 100 + np.arange(25)], "%d", "\t")
    (tmp_path / "words.txt").write_text("".join(f"w{n} {' '.join(map(str, v))}\n" for n, v in enumerate(X)))
    packed = np.c_[np.full(25, 6, "<i4").view("<f4"), X].tobytes()
    (tmp_path / "a.fvecs").write_bytes(packed)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_vectors(path), X, path.name, strict=True)
    (tmp_path / "a.fvecs").write_bytes(packed[:-3])
    with pytest.raises(BadInput, match="cut short: row 25"):
        read_vectors(tmp_path / "a.fvecs")
    X[3, 2] = np.nan
    np.save(tmp_path / "a.npy", X)
    with pytest.raises(BadInput, match="row 4, dimension 2"):
        read_vectors(tmp_path / "a.npy")


def test_an_arff_integer_keeps_its_fractions(tmp_path):
    attributes = "@attribute 'an integer x' INTEGER [0,9]\n@attribute c {a,b}"
    (tmp_path / "a.arff").write_text(f"@relation r\n{attributes}\n@data\n1.75,a\n2,b\n")
    assert read_dataset(tmp_path / "a.arff").table.values[:, 0].tolist() == [1.75, 2]


@pytest.mark.parametrize(
    "names",
    [
        "X_train y_train X_test y_test",
        "train_images train_labels test_images test_labels",
        "trainX trainY testX testY",
    ],
)
def test_a_file_with_test_arrays_is_its_own_test_file(tmp_path, names):
    y = np.arange(100) % 2
    pictures = np.random.default_rng(0).integers(0, 99, (100, 2, 3, 2), np.uint8)
    pictures[:, 1, 0, 1] = 200 * y
    arrays = pictures[:70], y[:70, None], pictures[70:], 1 - y[70:, None]
    np.savez(path := tmp_path / "a.npz", **dict(zip(names.split(), arrays, strict=True)))
    np.testing.assert_array_equal(read_dataset(path).table.values, pictures[:70].reshape(70, 12))
    model = svmgate.train_file(path, engine="lns")
    assert (model.notes["scores"]["rows"], model.notes["scores"]["accuracy"]) == (30, 0)
    assert next(svmgate.predict_file(model, path))[0].tolist() == y[70:].tolist()
