"""Serial captures and instruments' exports give their whole rows, and name the other lines."""

import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from test_data_rows import model_of

from svmgate.base.errors import BadInput
from svmgate.data import read_all, read_dataset
from svmgate.data.text import decoding
from svmgate.recordings import read_recordings

ROWS = 120
VALUES = np.random.default_rng(0).integers(-900, 900, size=(ROWS, 3))
STATES = np.random.default_rng(1).choice(["idle", "walk", "shake"], ROWS).tolist()
AXES = ("ax", "ay", "az")
BANNER = [
    "ets Jun  8 2016 00:22:57",
    "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
    "configsip: 0, SPIWP:0xee",
    "clk_drv:0x00,q_drv:0x00,d_drv:0x00,cs0_drv:0x00",
    "mode:DIO, clock div:1",
    "load:0x3fff0030,len:1184",
    "entry 0x400805e4",
]
# Each with the names that it gives.
SPELLINGS = {
    "{x},{y},{z},{state}": None,
    "{x} {y} {z} {state}": None,
    "{x}\t{y}\t{z}\t{state}": None,
    "{x},{y},{z},{state};": None,
    "{x} {y} {z} {state};": None,
    "{clock} -> {x},{y},{z},{state}": None,
    "{clock} -> {x}\t{y}\t{z}\t{state}": None,
    "{clock} > {x} {y} {z} {state}": None,
    "[2024-03-01 {clock}] {x}, {y}, {z}, {state}": None,
    "2024-03-01T{clock}Z {x};{y};{z};{state}": None,
    "{clock}\t{x},{y},{z},{state}": None,
    "\x1b[0;32mI ({tick}) imu: {x},{y},{z},{state}\x1b[0m": None,
    "[{tick:8}] <inf> main: {x},{y},{z},{state}": None,
    "May  1 {clock} pi logger[42]: {x},{y},{z},{state}": None,
    "Sample {tick}: {x}, {y}, {z}, {state}": None,
    "data={x},{y},{z},{state}": None,
    "{{{x}, {y}, {z}, {state}}},": None,
    "DATA:{x},{y},{z},{state}": None,
    "DATA {x},{y},{z},{state}": None,
    "DATA,{x},{y},{z},{state}": None,
    "#{x},{y},{z},{state}": None,
    "@{x},{y},{z},{state}": None,
    "({clock}) {x},{y},{z},{state}": None,
    "{tick}ms {x},{y},{z},{state}": None,
    "X{x} Y{y} Z{z} {state}": tuple("XYZ"),
    "X{x},Y{y},Z{z},{state}": tuple("XYZ"),
    "{clock} -> ax {x}, ay {y}, az {z}, {state}": AXES,
    "{tick}: {x},{y},{z},{state}": None,
    "<{x},{y},{z},{state}>": None,
    "({x}, {y}, {z}, '{state}')": None,
    "b'{x},{y},{z},{state}\\r\\n'": None,
    "{x}mg,{y}mg,{z}mg,{state}": None,
    "{x}mg {y}mg {z}mg {state}": None,
    "{x} m/s^2; {y} °C; {z}%; {state}": None,
    "ax:{x},ay:{y},az:{z},state:{state}": AXES,
    "ax={x} ay={y} az={z} {state}": AXES,
    "ax = {x:5} mg\tay = {y:5} mg\taz = {z:5} mg\tstate = {state}": AXES,
    "{clock} -> imu: ax={x}mg, ay={y}mg, az={z}mg, state={state};": AXES,
    "Accel X: {x} | Accel Y: {y} | Temp 1: {z} C | Mode: {state}": ("Accel X", "Accel Y", "Temp 1"),
    '{{"ax": {x}, "ay": {y}, "az": {z}, "state": "{state}"}}': AXES,
}


def spelled(spelling, values=VALUES, states=STATES):
    return [
        spelling.format(x=x, y=y, z=z, state=state, tick=20 * at, clock=f"10:00:{at / 50:06.3f}")
        for at, ((x, y, z), state) in enumerate(zip(values.tolist(), states, strict=True))
    ]


def saved(folder, lines, end="\n", name="log.txt"):
    (folder / name).write_text("\n".join(lines) + end, "utf-8", "surrogateescape")
    return folder / name


def assert_rows(dataset, rows=slice(None)):
    np.testing.assert_array_equal(dataset.table.values, VALUES[rows])
    assert dataset.y.tolist() == np.array(STATES)[rows].tolist()


@pytest.mark.parametrize(("spelling", "names"), SPELLINGS.items())
def test_values_come_out_of_any_wrapping(tmp_path, monkeypatch, spelling, names):
    lines = spelled(spelling)
    assert_rows(dataset := read_dataset(saved(tmp_path, lines)))
    assert dataset.table.names == names
    model = model_of(dataset)
    assert_rows(read_all(saved(tmp_path, lines[:1]), model), slice(1))
    monkeypatch.setattr(decoding, "CHUNK", 2000)
    assert_rows(read_all(saved(tmp_path, lines), model))
    for place in (0, 50):
        with pytest.raises(BadInput, match=rf"line {place + 1}\b"):
            read_all(saved(tmp_path, [*lines[:place], lines[0] + lines[1], *lines[place:]]), model)


@pytest.mark.parametrize("front", ["", "10:00:00.000 -> "])
@pytest.mark.parametrize("stale", [0, 1, 4])
def test_a_capture_with_resets(tmp_path, front, stale):
    lines, header = spelled("{x},{y},{z},{state}"), "ax,ay,az,state"
    lines[40] = lines[40][:-2] + BANNER[0]
    lines[70:72] = [lines[70] + lines[71], '\udcfe\udc81\x02"\udcff']
    lines[90:92] = ["1,ovf,3,walk", "-inf,2,3,idle"]
    log = [*lines[:stale], *BANNER, header, *lines[4:41], *BANNER[1:], header, *lines[41:], "12,34,56,sha"]
    dataset = read_dataset(saved(tmp_path, [front + line for line in log], end=""))
    # A single line above the header may have lost its first digits.
    assert_rows(dataset, np.delete(np.arange(ROWS), [*range(4 * (stale < 4)), 40, 70, 71, 90, 91]))
    assert dataset.table.names == AXES
    assert re.search(
        rf"Left out {21 if stale == 4 else 13} damaged lines.*: line \d+ ", dataset.describe()[-1]
    )


DAMAGE = {
    "start": lambda line, other, at: [line[at % len(line) :]],
    "end": lambda line, other, at: [line[: at % len(line)]],
    "joined": lambda line, other, at: [line + other],
    "cut and joined": lambda line, other, at: [line[: at % len(line)] + other],
    "split": lambda line, other, at: [line[: at % len(line)], line[at % len(line) :]],
    "interrupted": lambda line, other, at: [line[: at % len(line)] + "Battery low"],
    "status": lambda line, other, at: [["Battery low", "WiFi up, rssi -70", "OK", "t=5"][at % 4]],
    "reset": lambda line, other, at: [*BANNER, "ax,ay,az,state"],
    "overflow": lambda line, other, at: [re.sub(r"-?\d+\.\d\d(?!\d)", ["ovf", "inf"][at % 2], line, count=1)],
}


@given(
    spelling=st.sampled_from(list(SPELLINGS)),
    faults=st.dictionaries(
        st.integers(0, ROWS - 1), st.tuples(st.sampled_from(list(DAMAGE)), st.integers(1, 99)), max_size=6
    ),
)
def test_damage_never_gives_other_rows_in_silence(tmp_path_factory, spelling, faults):
    spelling = re.sub(r"\{([xyz])(:5)?\}", r"{\1:.2f}", spelling)
    clean = spelled(spelling)
    lines = []
    for at, line in enumerate(clean):
        kind, place = faults.get(at, (None, 0))
        lines += DAMAGE[kind](line, clean[at - 1], place) if kind else [line]
    # A cut within a number may leave the line its shape, and then no reader could tell.
    assume(
        not any(
            line not in clean and shape(line) == shape(clean[0]) and re.search("idle|walk|shake", line)
            for line in lines
        )
    )
    try:
        dataset = read_dataset(saved(tmp_path_factory.mktemp("log"), lines))
    except BadInput as error:
        assert re.search(r"line \d+", str(error))
        return
    known = [(*row, state) for row, state in zip(VALUES.tolist(), STATES, strict=True)]
    found = {known.index((*row, y)) for row, y in zip(dataset.table.values.tolist(), dataset.y, strict=True)}
    whole = {at for at, line in enumerate(clean) if line in lines}
    # A single line above the header may have lost its first digits, and is named.
    assert whole - found <= ({min(whole)} if "above the data" in str(dataset.describe()) else set())
    # A cut within a time stamp leaves a whole row.
    assert found - whole <= (faults.keys() if "{clock}" in spelling or "{tick" in spelling else set()) | {
        at - 1 for at in faults
    }


def shape(line):
    return re.sub(r"-?(\d+\.?\d*|\.\d+)|idle|walk|shake|\s", "", line), len(re.findall(r"[\d.]+", line))


def test_too_much_damage_is_refused(tmp_path):
    lines = spelled("{x},{y},{z},{state}")
    lines[5::8] = ["12,34"] * 15
    with pytest.raises(BadInput, match=r"15 of its 120 lines are damaged.*line 6 has 2 cells"):
        read_dataset(saved(tmp_path, lines))


def test_a_message_that_cuts_many_labels_short_is_no_class(tmp_path):
    states = [*STATES * 10, *["sit down"] * 5, *["waReady!", "sReady!", "Ready!"] * 4]
    lines = spelled("{x},{y},{z},{state}", np.resize(VALUES, (len(states), 3)), states)
    assert read_dataset(saved(tmp_path, [*lines, "it down"])).y.tolist() == states[:-12]


def test_rare_classes_and_missing_values_are_no_damage(tmp_path):
    states = ["0", "1"] * 57 + ["10", "other", "other", "other", "1", "0"]
    lines = spelled("ax:{x},ay:{y},az:{z},state:{state}", states=states)
    dataset = read_dataset(saved(tmp_path, [*lines, "ax:1,ay:nan,az:3,state:0", "Done"]))
    assert dataset.y.tolist() == [*states, "0"]
    assert np.argwhere(np.isnan(dataset.table.values)).tolist() == [[ROWS, 1]]


def test_a_number_that_lost_its_decimals_at_an_end_of_the_file(tmp_path):
    lines = spelled("{x:.2f},{y:.2f},{z:.2f}")
    path = saved(tmp_path, [lines[0].partition(".")[2], *lines[1:-1], lines[-1][:-4]], end="")
    np.testing.assert_array_equal(read_dataset(path, task="anomaly").table.values, VALUES[1:-1])


def test_a_tag_that_changes_is_a_column(tmp_path):
    assert_rows(read_dataset(saved(tmp_path, spelled("[{state}] {x},{y},{z}")), label=0))


def test_labels_that_spell_units(tmp_path):
    states = [*"AVg"] * (ROWS // 3)
    assert read_dataset(saved(tmp_path, spelled("x={x} y={y} {state}", states=states))).y.tolist() == states


@pytest.mark.parametrize(
    "cells",
    [
        "A->B B->C",
        ">50K <=50K",
        "[0-10) [10-20)",
        "(1)_low (2)_high",
        "16:9 4:3",
        "chr1:5 chr2:7",
        "5kg 10kg",
    ],
)
def test_a_tables_categories_are_no_wrapping(tmp_path, cells):
    words = [cell.replace("_", " ") for cell in cells.split()]
    lines = [f"{words[at % 2]},{line}" for at, line in enumerate(spelled("{x},{state}"))]
    assert read_dataset(saved(tmp_path, lines)).table.categories == {0: tuple(sorted(words))}


@pytest.mark.parametrize("words", [("<5", ">5"), ("[0-10]", "[10-20]")])
def test_categories_between_blanks_stay_whole(tmp_path, words):
    lines = [f"{words[at % 3 > 0]} {line}" for at, line in enumerate(spelled("{x} {state}"))]
    assert read_dataset(saved(tmp_path, lines)).table.categories == {0: words}


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("cells", [">7|>8", "$10|$20", "#1|#2", "5 kg|10 kg", "k=1|k=2", "[0-10]|[10-20]"])
def test_categories_under_a_header_stay_whole(tmp_path, cells, separator):
    words = cells.split("|")
    rows = [[words[at % 2], words[at // 7 % 2], str(VALUES[at, 0]), STATES[at]] for at in range(ROWS)]
    dataset = read_dataset(path := saved(tmp_path, map(separator.join, [["u", "v", "w", "state"], *rows])))
    assert dataset.table.names == tuple("uvw")
    assert dataset.table.categories == dict.fromkeys((0, 1), tuple(sorted(words)))
    np.testing.assert_array_equal(read_all(path, model_of(dataset)).table.values, dataset.table.values)


@pytest.mark.parametrize(
    "cells",
    [
        "http://a.b/{tick},C:\\logs\\{tick}.wav",
        "P{tick},S{tick}",
        "Mon Jan 1 {clock} 2024\t1/2/2024 {clock} AM",
    ],
)
def test_paths_ids_and_dates_are_no_named_values(tmp_path, cells):
    separator = "\t" if "\t" in cells else ","
    lines = spelled(separator.join([cells, "{x}", "{y}", "{z}", "{state}"]))
    assert_rows(
        dataset := read_dataset(saved(tmp_path, [separator.join(["u", "v", *AXES, "state"]), *lines]))
    )
    assert dataset.table.names == AXES


@pytest.mark.parametrize("spelling", ['"{clock} -> {x}","{y}","{state}"', "node{tick}§{x}.5,{y},{state}"])
def test_a_reading_is_never_left_out_with_its_stamp(tmp_path, spelling):
    with pytest.raises(BadInput, match="a stamp and a reading"):
        read_dataset(saved(tmp_path, spelled(spelling)))


def test_a_test_file_keeps_the_rare_labels_that_the_model_knows(tmp_path):
    model = model_of(read_dataset(saved(tmp_path, lines := spelled("{x},{y},{z},{state}"))))
    lines = [line for line in lines if "walk" not in line]
    path = saved(tmp_path, [*lines, "Battery low", "1,2,3,walk", "1,2,3,wal", *lines])
    assert [y for y in read_all(path, model, tolerant=True).y if y.startswith("w")] == ["walk"]


def test_the_end_of_a_label_is_no_title(tmp_path):
    path = saved(tmp_path, ["alk", *spelled("{x},{y},{z},{state}")])
    with pytest.raises(BadInput, match="line 1 "):
        read_all(path, model_of(read_dataset(path)))


def test_a_reading_in_front_is_no_time(tmp_path):
    path = saved(tmp_path, spelled("{x} -> {y},{z},{state}", abs(VALUES)))
    np.testing.assert_array_equal(read_dataset(path).table.values, abs(VALUES))


def test_decimal_commas_after_names(tmp_path):
    assert_rows(read_dataset(saved(tmp_path, spelled("ax: {x},0 ay: {y},00 az: {z},0 state: {state}"))))


def test_a_lost_line_or_a_reset_ends_a_recording(tmp_path):
    lines = spelled("{clock} -> {x},{y},{z}")
    lines[30], lines[80] = lines[30][:19], "10:00:01.600 -> Sensor ready"
    found = read_recordings(saved(tmp_path, lines), task="anomaly")
    assert [item.samples.tolist() for item in found.items] == [
        VALUES[rows].tolist() for rows in (slice(30), slice(31, 80), slice(81, None))
    ]
    assert found.rate == 50
    lines = ["millis,ax", *(f"{at % 70 * 10},{x}" for at, x in enumerate(VALUES[:, 0]))]
    assert [len(i.samples) for i in read_recordings(saved(tmp_path, lines), task="anomaly").items] == [70, 50]


def test_sensors_that_take_turns_are_no_signal(tmp_path):
    path = saved(tmp_path, spelled("acc,{x},{y}\ngyro,{y},{z}"))
    with pytest.raises(BadInput, match="lines of 'acc', 'gyro' take turns"):
        read_recordings(path, task="anomaly")
    assert read_recordings(path, task="anomaly", drop=[0]).channels == 2


LVM = [
    "LabVIEW Measurement\t",
    "Writer_Version\t2",
    "Separator\tTab",
    "Decimal_Separator\t,",
    "Operator\tAnn",
    "Time\t17:18:18,9389",
    "***End_of_Header***\t",
    "\t",
    "Channels\t2\t\t",
    "Samples\t120\t120\t",
    "Date\t2019/07/22\t2019/07/22\t",
    "Y_Unit_Label\tVolts\tAmps\t",
    "X_Dimension\tTime\tTime\t",
    "X0\t0,0000E+0\t0,0000E+0\t",
    "Delta_X\t0,001000\t0,001000\t",
    "***End_of_Header***\t\t\t",
    "X_Value\tCH1\tCH2\tComment",
]
SETTINGS = [
    "Record Length,1.2e+02",
    "Sample Interval,1e-03",
    "Trigger Point,60",
    ",",
    "Source,CH1",
    "Yzero,0",
]
NAMED = ("CH1", "CH2")


def samples(spelling):
    return [spelling.format(n=n, t=n / 1000, a=a, b=b) for n, (a, b, _) in enumerate((VALUES / 8).tolist())]


def beside(spelling, rows, blank=","):
    return [spelling.format(row=row, setting=(SETTINGS + [blank] * ROWS)[at]) for at, row in enumerate(rows)]


EXPORTS = {
    "lvm": ([*LVM, *(row.replace(".", ",") for row in samples("{t:f}\t{a:f}\t{b:f}"))], NAMED),
    "lvm without times": ([*LVM, *(row.replace(".", ",") for row in samples("\t{a:f}\t{b:f}"))], NAMED),
    "lvm with a comment": (
        [*LVM, *(row + "\tstart" * (not n) for n, row in enumerate(samples("{t:f}\t{a:f}\t{b:f}")))],
        NAMED,
    ),
    "above": (["Model,MSO4,", "Probe,x1,x10", *SETTINGS, "", "TIME,CH1,CH2", *samples("{t},{a},{b}")], NAMED),
    "a time for each channel": (["t,CH1,X_Value,CH2", *samples("{t},{a},{t},{b}")], NAMED),
    "units": (["Source,CH1,CH2", "Second,Volt,Volt", *samples("{t},{a},{b}")], NAMED),
    "increment": (
        ["X,CH1,CH2,Start,Increment,", "Sequence,Volt,Volt,0,1e-3", *samples("{n},{a},{b},")],
        NAMED,
    ),
    "left": (beside("{setting},,{row},", samples("{t},{a},{b}")), None),
    "right": (
        [row.rstrip(",") for row in beside("{row},,{setting}", ["t,CH1,CH2", *samples("{t},{a},{b}")])],
        NAMED,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_instruments_table_is_found_among_its_settings(tmp_path, name):
    lines, names = EXPORTS[name]
    found = read_recordings(saved(tmp_path, lines, name="a.lvm").parent, task="anomaly")
    (item,) = found.items
    np.testing.assert_array_equal(item.samples, VALUES[:, :2] / 8)
    assert (found.names, found.rate) == (names, 1000)
    model = model_of(read_dataset(tmp_path / "a.lvm", task="anomaly"), "anomaly")
    np.testing.assert_array_equal(read_all(tmp_path / "a.lvm", model).table.values, item.samples)


@pytest.mark.parametrize("length", [10, 60])
@pytest.mark.parametrize("spelling", ["{t:f}\t{a:f}\t{b:f}", "\t{a:f}\t{b:f}"])
def test_the_settings_of_later_segments_are_no_samples(tmp_path, spelling, length):
    rows, lines = [row.replace(".", ",") for row in samples(spelling)], LVM[:7]
    for start in range(0, ROWS, length):
        lines += [*LVM[7:], *rows[start : start + length]]
    found = read_recordings(path := saved(tmp_path, lines, name="a.lvm"), task="anomaly")
    np.testing.assert_array_equal(
        [one.samples for one in found.items], VALUES[:, :2].reshape(-1, length, 2) / 8
    )
    assert (found.names, found.rate) == (NAMED, 1000)
    np.testing.assert_array_equal(read_dataset(path, task="anomaly").table.values, VALUES[:, :2] / 8)
