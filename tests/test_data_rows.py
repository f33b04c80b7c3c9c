"""Every row keeps its place and its meaning: in files for a model, and in data frames."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmgate
from svmgate.base.errors import BadInput
from svmgate.data import read_all, read_dataset, read_frame, read_rows
from svmgate.data.text import decoding
from svmgate.models.fitting.fields import fit_schema
from svmgate.models.machine import Machine
from svmgate.models.model import Conventions, Model, Output
from svmgate.models.table import Table

ROWS = 60
READINGS = np.random.default_rng(0).integers(100, 900, size=(ROWS, 3))


def model_of(dataset, task="classification"):
    labels = tuple(np.unique(dataset.y).tolist()) if task == "classification" else ()
    output = Output(task, labels, column=dataset.label)
    return Model(
        fit_schema(dataset.table), Machine(), output, conventions=Conventions(**dataset.summary["layout"])
    )


@pytest.fixture
def write(tmp_path):
    def write(lines):
        (tmp_path / "rows.csv").write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return tmp_path / "rows.csv"

    return write


def lines_of(rows, labelled=False):
    return [";".join(map(str, row)) + f";{'ab'[at % 2]}" * labelled for at, row in enumerate(rows)]


def trained_on(write, header):
    return model_of(read_dataset(write([f"{line};state" for line in header] + lines_of(READINGS, True))))


HEADERS = [["ax;ay;az"], ["450;550;650"], ["650;17;550"], ["0;1;2"], []]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("rows", [1, ROWS])
def test_a_header_of_numbers_is_no_row(write, header, rows):
    model = trained_on(write, header)
    for above in (header, []):
        later = read_all(write(above + lines_of(READINGS[:rows])), model)
        np.testing.assert_array_equal(later.table.values, READINGS[:rows])


def test_a_row_that_spells_the_header_is_a_row(write):
    model = trained_on(write, ["450;550;650"])
    assert len(read_all(write(["450;550;650"] * 2 + lines_of(READINGS)), model)) == ROWS + 1
    small = model_of(read_dataset(write(["1;2;3;state", *lines_of(READINGS % 4, True)])))
    with pytest.raises(BadInput, match="line 1 could be the header or a row"):
        read_all(write(["1;2;3", *lines_of(READINGS % 4)]), small)


@pytest.mark.parametrize("header", HEADERS[:2] + HEADERS[-1:])
@pytest.mark.parametrize("place", [0, 1, 30, ROWS])
@pytest.mark.parametrize(
    "odd",
    ["ERR;ERR;ERR", "ovf;x;5", "err1;err2;err3", "ERR;;", "ERR", "12;34", "7", "#DIV/0!;#DIV/0!;#DIV/0!"],
)
def test_an_unreadable_row_is_refused_by_its_line(write, header, place, odd):
    model, lines = trained_on(write, header), lines_of(READINGS)
    lines.insert(place, odd)
    with pytest.raises(BadInput, match=rf"line {place + len(header) + 1}\b"):
        read_all(write(header + lines), model)


@pytest.mark.parametrize("header", HEADERS[:2] + HEADERS[-1:])
@pytest.mark.parametrize("place", [0, 1, 30, ROWS - 1])
@pytest.mark.parametrize("odd", [";;", "-;-;-", "?;NA;nan"])
def test_a_row_of_missing_cells_keeps_its_place(write, monkeypatch, header, place, odd):
    model, lines = trained_on(write, header), lines_of(READINGS)
    lines[place:place] = [odd] * 100 * (place == 30) or [odd]
    monkeypatch.setattr(decoding, "CHUNK", 100)
    values = np.vstack([rows.table.values for rows in read_rows(write([*header, *lines, ";;"]), model)])
    assert np.isnan(values[:, 0]).tolist() == [line == odd for line in lines]


def test_a_gap_in_a_single_column_is_a_row(write):
    model = model_of(read_dataset(write(["volts;state", *lines_of(READINGS[:, :1], True)])))
    values = read_all(write(["volts", "1", "", "2", '""', "3", ""]), model).table.values
    np.testing.assert_array_equal(values[:, 0], [1, np.nan, 2, np.nan, 3])


def test_titles_and_units_are_no_rows(write):
    model = model_of(read_dataset(write(["ax;ay;az;state", "left;up;ahead;", *lines_of(READINGS, True)])))
    for above in (["Pump 3", "ax;ay;az", "m/s²;mg;[g]"], ["ax;ay;az", "left;up;ahead"], ["# log", "Pump 3"]):
        assert len(read_all(write(above + lines_of(READINGS)), model)) == ROWS


def test_a_first_row_with_an_unseen_word_is_no_header(write):
    model = model_of(read_dataset(write(["red;low;a", "blue;high;b"] * 10)))
    assert len(read_all(write(["pink;high", "red;low", "blue;low"]), model)) == 3


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(("scale", "value"), [(1 / 300, 1.234), (3, 1234)])
def test_the_models_range_settles_the_decimal_mark(write, separator, mark, scale, value):
    model = model_of(read_dataset(write(["a;b;c;state", *lines_of(READINGS * scale, True)])))
    later = read_all(write([separator.join("abc"), separator.join([f"1{mark}234"] * 3)]), model)
    assert later.table.values.tolist() == [[value] * 3]
    assert model.schema.align([[f"1{mark}234"] * 3]).values.tolist() == [[value] * 3]


def test_a_decimal_point_that_the_file_shows_stands(write):
    model = model_of(read_dataset(write(["a;b;c;state", *lines_of(READINGS * 3, True)])))
    assert read_all(write(["a,b,c", "1.234,700.5,900"]), model).table.values[0, 0] == 1.234


def test_a_no_break_space_is_a_space(write):
    rows = ["north hall;1\xa0234,5;no fault", "north\xa0hall;2,5;no\u202ffault", "yard;3,5;leak"] * 5
    dataset = read_dataset(write(["site;load;state", *rows]))
    assert dataset.table.categories == {0: ("north hall", "yard")}
    assert (dataset.table.values[0, 1], set(dataset.y)) == (1234.5, {"no fault", "leak"})
    # A model may have been saved with the other spelling.
    schema = fit_schema(Table(dataset.table.values, ("site", "load"), {0: ("north\xa0hall", "yard")}))
    model = Model(schema, Machine(), Output("classification", ("leak", "no fault")))
    later = read_all(write(["site;load", "north\xa0hall;2,5"]), model).table
    assert not any(schema.surprises(later).values())


def sheet():
    values = np.random.default_rng(0).uniform(0, 100, size=(ROWS, 4)).round(1)
    frame = pd.DataFrame(values, columns=["flow", "speed", "load", "power"])
    return frame.rename(index="run {}".format).rename_axis("name")


def summaries(frame, **statistics):
    return pd.DataFrame({name: frame.agg(how).round(2) for name, how in statistics.items()}).T


@pytest.mark.parametrize(
    "change",
    [
        lambda f: [f, summaries(f, Total="sum")],
        lambda f: [summaries(f, TOTAL="sum"), f],
        lambda f: [f, summaries(f, Yhteensä="sum", Keskiarvo="mean")],
        lambda f: [f, summaries(f, Average="mean", Min="min", Max="max", StDev="std")],
        lambda f: [f, summaries(f, Sum="sum")[["power"]]],
        lambda f: [f, summaries(f, Total="sum") * 1.1],
        lambda f: [
            f[:9],
            summaries(f[:9], Sum="sum"),
            f[9:],
            summaries(f[9:], Sum="sum"),
            summaries(f, All="sum"),
        ],
    ],
)
def test_totals_are_left_out_and_named(tmp_path, change):
    frame = pd.concat(change(sheet())).rename_axis("name").reset_index()
    frame.to_csv(tmp_path / "a.csv", index=False)
    dataset = read_dataset(tmp_path / "a.csv", task="regression")
    assert dataset.y.tolist() == sheet().power.tolist()
    assert any("total or summary" in line and "(line " in line for line in dataset.describe())
    assert len(read_frame(frame.drop(columns="power"), frame.power, task="regression")) == ROWS


def test_a_total_among_numbers_is_left_out_and_never_scored(tmp_path):
    frame = pd.concat([sheet(), summaries(sheet(), Total="sum")])
    frame.to_csv(tmp_path / "bare.csv", index=False)
    frame.assign(flow=[*sheet().flow, "Total:"]).to_csv(tmp_path / "captioned.csv", index=False)
    for path in tmp_path.iterdir():
        dataset = read_dataset(path, task="regression")
        np.testing.assert_array_equal(dataset.table.values, sheet().iloc[:, :3])
    later = read_all(tmp_path / "bare.csv", model_of(dataset, "regression"))
    np.testing.assert_array_equal(later.y, [*sheet().power, np.nan])


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("kind", ["counts", "tail", "plain"])
def test_real_rows_are_never_totals(seed, kind):
    random = np.random.default_rng(seed)
    size = (int(random.integers(12, 80)), int(random.integers(2, 6)))
    values = {
        "counts": random.poisson(0.7, size),
        "tail": random.pareto(0.8, size),
        "plain": random.normal(9, 2, size),
    }
    frame = pd.DataFrame(values[kind].round(1)).add_prefix("x")
    frame["rating"] = random.choice(["poor", "average", "good", "total", "fair"], len(frame))
    frame["firm"] = [*["Shell"] * (len(frame) - 1), "Total" if kind == "plain" else "Eni"]
    assert len(read_frame(frame.drop(columns="x0"), frame.x0, task="regression")) == len(frame)


COLUMNS = {
    "codes": ["01", "02", "1", "A3"],
    "faults": ["None", "leak", " wear", None, "NA"],
    "gappy": ["1.5", "?", "20", "-3", ""],
    "floats": [0.25, np.nan, 7.0, -1.5],
    "flags": [True, False],
    "commas": ["1,5", "2,25", "30"],
    "doors": [2, 4, "5more"],
}


@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=4, unique=True),
    numbered=st.booleans(),
    dtype=st.sampled_from([None, object, "category", "string"]),
    seed=st.integers(0, 99),
)
def test_a_frame_gives_what_its_file_gives_and_a_row_what_its_batch_gives(
    tmp_path_factory, kinds, numbered, dtype, seed
):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {kind: random.permutation(np.resize(np.array(COLUMNS[kind], object), 30)) for kind in kinds}
    )
    frame = frame.astype(dtype) if dtype else frame.infer_objects()
    frame = frame.set_axis(range(len(kinds)), axis=1) if numbered else frame
    frame["level"], y = random.normal(size=30).round(2), ["a", "b"] * 15
    path = tmp_path_factory.mktemp("frame") / "rows.csv"
    frame.assign(label=y).to_csv(path, index=False)
    from_file, from_frame = read_dataset(path), read_frame(frame, y)
    schema = fit_schema(from_frame.table)
    assert schema == fit_schema(from_file.table)
    levels = schema.levels(from_file.table)
    for same in (
        frame,
        frame.iloc[:, ::-1],
        frame.to_numpy().tolist(),
        read_all(path, model_of(from_file)).table,
    ):
        np.testing.assert_array_equal(schema.levels(same), levels)
    for row in range(8):
        np.testing.assert_array_equal(schema.levels(frame.iloc[[row], ::-1]), levels[[row]])


def test_training_and_estimators_take_frames_as_files(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({7: random.choice(["01", "02", "None"], 90), 3: random.normal(size=90).round(2)})
    y = np.where(frame[7] == "None", "none", np.where(frame[7] == "01", "one", "two"))
    frame = frame.astype(object).assign(patient_id=np.arange(90) // 3)
    frame.loc[5, 3] = "?"
    model = svmgate.train(frame, y, engine="lns", settings={"kernel": "linear", "C": 1})
    classifier = svmgate.LNSClassifier(kernel="linear", C=1).fit(frame, list(y))
    assert model.schema.columns == ("7", "3")
    for fitted in (model, classifier):
        assert fitted.predict(frame.iloc[:, ::-1]).tolist() == y.tolist()
        assert [fitted.predict(frame[row : row + 1])[0] for row in range(9)] == y[:9].tolist()
    assert classifier.score(frame.to_numpy().tolist(), list(y)) == 1
    frame.loc[5, 3] = "ERR"
    with pytest.raises(BadInput, match="row 6, column '3': 'ERR' is not a number"):
        svmgate.train(frame, y)
