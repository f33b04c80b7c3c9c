"""Recordings are read as users keep them."""

import resource
import tracemalloc
import wave

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from svmgate.base.errors import BadInput
from svmgate.recordings import files_of, read_for, read_recordings

NOISE = np.random.default_rng(0).integers(-128, 128, (600, 3)).astype(np.int16) * 256
AXES = dict(zip(("ax", "ay", "az"), NOISE.T, strict=True))
STEPS = np.arange(len(NOISE))
LABELS = np.repeat(["walk", "run", "walk"], 200)


def put(root, name, samples=NOISE, rate=8000, subtype="PCM_16", **options):
    """Write a file in the format of its ending; a table's `samples` are its columns."""
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(samples, str):
        path.write_text(samples)
    elif path.suffix.lower() == ".wav":
        soundfile.write(
            path, samples / 32768 if subtype in ("FLOAT", "DOUBLE") else samples, rate, subtype, **options
        )
    elif path.suffix == ".npy":
        np.save(path, samples)
    else:
        pd.DataFrame(samples).to_csv(path, index=False, **({"header": isinstance(samples, dict)} | options))
    return path


def folder(root, *names, **options):
    for name in names:
        put(root, name, **options)
    return root


def labels(found):
    return [item.label for item in found.items]


def cuts(found):
    return [(item.label, len(item.samples)) for item in found.items]


def for_model(path, trained, **options):
    known = {key: getattr(trained, key) for key in ("channels", "names", "rate", "full_scale")}
    return read_for(path, label_column=trained.label, **known | options)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_one_sound_gives_the_same_samples_in_every_encoding(tmp_path, container, subtype):
    path = put(tmp_path, "a.wav", subtype=subtype, format=container)
    found = read_recordings(path, task="anomaly")
    assert (found.channels, found.rate) == (3, 8000)
    assert found.full_scale == (32768 if "PCM" in subtype else 1)
    assert found.items[0].samples[:].dtype == (np.int16 if subtype in ("PCM_U8", "PCM_16") else np.float64)
    for scale in (32768.0, 1.0):
        (item,) = for_model(path, found, full_scale=scale).items
        assert np.array_equal(item.samples[:], NOISE / 32768 * scale)


def test_pcm24_of_another_writer_keeps_its_low_bits_beside_floats(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes(b"".join(n.to_bytes(3, "little", signed=True) for n in (1, -256, 2**23 - 1)))
    put(tmp_path, "b.wav", NOISE[:, 0], subtype="FLOAT")
    first, second = read_recordings(tmp_path).items
    assert first.samples[:].ravel().tolist() == [1 / 256, -1, 32768 - 1 / 256]
    assert np.array_equal(second.samples[:], NOISE[:, :1])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored")
    paths = [put(root, "a.wav"), put(root, "a.npy", np.asfortranarray(NOISE.astype(">i2")))]
    return [read_recordings(path, task="anomaly").items[0].samples for path in paths]


@given(st.none() | st.integers(-700, 700), st.none() | st.integers(-700, 700), st.integers(1, 3))
def test_stored_samples_slice_as_an_array_does(stored, start, stop, step):
    for samples in stored:
        assert samples[start:stop:step].dtype == np.int16
        assert np.array_equal(samples[start:stop:step], NOISE[start:stop:step])


def test_long_files_take_little_memory_and_many_take_few_handles(tmp_path):
    folder(tmp_path, *(f"short/{at}.wav" for at in range(300)), samples=NOISE[:, 0])
    put(tmp_path, "long/0.wav", np.zeros(5_000_000, np.int16))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    tracemalloc.start()
    try:
        ends = [item.samples[-5:] for item in read_recordings(tmp_path).items]
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(ends) == 301


@pytest.mark.parametrize("ending", ["wav", "csv", "txt", "npy", "csv.gz"])
def test_other_files_are_skipped_and_counted(tmp_path, ending):
    names = [f"run/1.{ending}", f"walk/1.{ending}", f"walk/2.{ending}"]
    folder(tmp_path, *names)
    others = ["README.txt", "walk/._1.wav", "walk/Thumbs.db", "run/setup.txt", ".git/a.csv", "metadata.csv"]
    folder(tmp_path, *others, samples="Recorded on 3 days.\nThe sensor sat on the left hip.\nAsk Ann.\n")
    (tmp_path / "walk" / "back").symlink_to(tmp_path)
    found = read_recordings(tmp_path)
    assert files_of(tmp_path) == [tmp_path / name for name in names]
    assert [item.name for item in found.items] == names
    assert labels(found) == ["run", "walk", "walk"]
    assert all(np.array_equal(item.samples[:], NOISE) for item in found.items)
    assert found.remarks[-1].startswith("Skipped 6 other files")


@pytest.mark.parametrize("ending", ["wav", "npy"])
@pytest.mark.parametrize("size", [0, 20, 44, 1000])
def test_a_damaged_recording_is_refused_by_name(tmp_path, ending, size):
    path = folder(tmp_path, f"a.{ending}", f"b.{ending}") / f"b.{ending}"
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(BadInput, match=rf"b\.{ending}"):
        read_recordings(tmp_path)


def test_a_streamed_wav_file_is_whole(tmp_path):
    path = put(tmp_path, "a.wav")
    path.write_bytes(path.read_bytes()[:40] + b"\xff" * 4 + path.read_bytes()[44:])
    assert np.array_equal(read_recordings(path, task="anomaly").items[0].samples[:], NOISE)


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("run.wav walk.03.wav walk.04.wav", {}, "run walk walk"),
        ("run_1.wav run_2.wav walk_1.wav", {}, "run run walk"),
        ("ball-007.wav ball-014.wav inner-007.wav", {}, "ball-007 ball-014 inner-007"),
        ("raw/run/a.wav raw/walk/a.wav", {}, "run walk"),
        ("run/day1/a.wav walk/day2/a.wav", {}, "run walk"),
        ("subject1/run/a.wav subject2/walk/a.wav", {}, "run walk"),
        ("subject1/run.wav subject2/walk.wav", {}, "run walk"),
        ("device1/01.wav device1/02.wav device2/01.wav", {}, "device1 device1 device2"),
        ("ann/run/a.wav ann/walk/a.wav bob/run/a.wav", {"group": "ann|bob"}, "run walk run"),
        ("-2.wav 1.5.03.wav 1200rpm.wav 3.25.wav", {"task": "regression"}, "-2 1.5 1200 3.25"),
        ("0.5/1.wav load-2/1.wav", {"task": "regression"}, "0.5 2"),
        ("a.wav b.wav", {"task": "anomaly"}, "None None"),
    ],
)
def test_labels_come_from_paths(tmp_path, names, options, expected):
    found = read_recordings(folder(tmp_path, *names.split()), **options)
    assert list(map(str, labels(found))) == expected.split()


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("train/run/a.wav test/run/a.wav", {}, "with --test"),
        ("ann/run/a.wav ann/walk/a.wav bob/run/a.wav", {}, "labels could be"),
        ("rec1.wav rec2.wav", {}, "class of its own"),
        ("01.wav 02.wav", {"task": "regression"}, "only count"),
        ("a.wav 2.wav", {"task": "regression"}, "a.wav does not name"),
        ("walk.csv", {}, "only the label 'walk'"),
        ("a.wav b.csv", {}, "b.csv is a table"),
        ("a.wav b.wav", {"rate": 16000}, "a.wav has a rate of 8,000 Hz, but --rate says 16,000"),
        ("a1.wav b.wav", {"group": r"\d"}, "nothing in the path b.wav"),
        ("a.wav b.wav", {"group": "("}, "not a regular expression"),
        ("a.wav b.wav", {"group": "wav"}, "finds only"),
        ("a.jpg", {}, "holds no WAV"),
    ],
)
def test_what_is_in_doubt_is_refused(tmp_path, names, options, message):
    with pytest.raises(BadInput, match=message):
        read_recordings(folder(tmp_path, *names.split()), **options)


@pytest.mark.parametrize(
    "text",
    [
        "up hill\ndown\n",
        "label\nup hill\ndown\n",
        "file,class,place\nb.wav,down,x\na.wav,up hill,y\n",
        "down;C:\\data\\b.wav\nup hill;C:\\data\\a.wav\n",
        "b,down\nc,down\na,up hill\n",
    ],
)
def test_a_file_lists_the_labels(tmp_path, text):
    listing = put(folder(tmp_path, "a.wav", "b.wav"), "truth.csv", text)
    assert labels(read_recordings(tmp_path, labels=listing)) == ["up hill", "down"]
    put(tmp_path, "d.wav"), put(tmp_path, "e.wav")
    with pytest.raises(BadInput, match=r"truth\.csv"):
        read_recordings(tmp_path, labels=listing)


@pytest.mark.parametrize(
    ("ending", "usual", "odd"),
    [
        ("wav", {}, {"rate": 8100}),
        ("wav", {}, {"samples": NOISE[:, :2]}),
        ("npy", {}, {"samples": NOISE[:, 0]}),
        ("csv", {}, {"samples": NOISE[:, :2]}),
        ("csv", {"samples": AXES}, {"samples": {"ax": NOISE[:, 0]}}),
        ("csv", {"samples": {"ms": STEPS * 20} | AXES}, {"samples": {"ms": STEPS * 10} | AXES}),
        ("csv", {"samples": {"time": STEPS * 20} | AXES}, {"samples": {"time": STEPS * 10} | AXES}),
    ],
)
def test_another_rate_or_channel_count_is_refused_by_name(tmp_path, ending, usual, odd):
    trained = read_recordings(folder(tmp_path, f"a.{ending}", f"z.{ending}", **usual))
    path = put(tmp_path, f"odd.{ending}", **odd)
    with pytest.raises(BadInput, match=rf"^\S*odd\.{ending}"):
        read_recordings(tmp_path)
    if "time" not in list(map(str, odd.get("samples", ()))):
        with pytest.raises(BadInput, match=rf"^\S*odd\.{ending}"):
            for_model(path, trained)


MOMENTS = pd.Timestamp("2024-02-29 23:59:55") + pd.to_timedelta(STEPS * 20, "ms")
JITTER = np.random.default_rng(1).uniform(-6, 6, len(STEPS))


@pytest.mark.parametrize(
    ("name", "times", "rate"),
    [
        ("time", STEPS / 50, 50),
        ("Time (s)", (STEPS / 11025).round(7), 11025),
        ("t_ms", STEPS * 20 + JITTER.round(), 50),
        ("millis", STEPS // 10 * 200, 50),
        ("timeUs", STEPS * 125, 8000),
        ("timestamp", 1_700_000_000_000 + STEPS * 20, 50),
        ("timestamp", 1_700_000_000 + (STEPS + 30) // 50, 50),
        ("when", MOMENTS.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), 50),
        ("when", MOMENTS.strftime("%d/%m/%Y %H:%M:%S"), 50),
        ("when", MOMENTS.strftime("%H:%M:%S.%f"), 50),
        ("time", STEPS * 20, None),
        ("sample", STEPS, None),
        ("packet", STEPS % 256, None),
    ],
)
def test_a_time_column_is_no_channel_and_gives_the_rate(tmp_path, name, times, rate):
    found = read_recordings(put(tmp_path, "log.csv", {name: times} | AXES | {"label": LABELS}))
    assert (found.names, found.rate, found.label) == (tuple(AXES), rate, "label")
    assert cuts(found) == [("walk", 200), ("run", 200), ("walk", 200)]


def test_a_given_rate_settles_the_unit_but_must_fit_one(tmp_path):
    path = put(tmp_path, "log.csv", {"time": STEPS * 0.125} | AXES | {"label": LABELS})
    assert read_recordings(path, rate=8000).rate == 8000
    with pytest.raises(BadInput, match="--rate says 4,000"):
        read_recordings(path, rate=4000)


def test_a_log_is_cut_where_label_group_or_time_changes(tmp_path):
    times = STEPS * 20 + 5000 * (STEPS >= 50) - 7000 * (STEPS >= 500) + 20 * (STEPS >= 20)
    words = np.where((STEPS >= 390) & (STEPS < 400), "", LABELS)
    path = put(
        tmp_path, "log.csv", {"ms": times, "rig": np.where(STEPS < 300, "01", "02")} | AXES | {"y": words}
    )
    found = read_recordings(path, group="rig")
    assert cuts(found) == [
        ("walk", 50),
        ("walk", 150),
        ("run", 100),
        ("run", 90),
        ("walk", 100),
        ("walk", 100),
    ]
    assert [item.group for item in found.items] == ["01"] * 3 + ["02"] * 3
    assert found.items[1].name == "log.csv, rows 51-200"
    assert "Left out 10 samples without a label." in found.remarks
    again = for_model(path, found, group="rig")
    assert cuts(again) == [*cuts(found)[:4], (None, 10), *cuts(found)[4:]]
    assert np.array_equal(np.concatenate([item.samples for item in again.items]), NOISE)


def test_a_recording_never_spans_two_subjects(tmp_path):
    found = read_recordings(put(tmp_path, "log.csv", {"subject": STEPS // 300} | AXES | {"label": LABELS}))
    assert cuts(found) == [("walk", 200), ("run", 100), ("run", 100), ("walk", 200)]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("names", [("run/1.csv", "walk/1.csv"), ("run.csv", "walk.csv")])
@pytest.mark.parametrize("last", ["button", "state", "y", "target_rpm", "index"])
def test_a_last_channel_is_never_taken_for_the_label(tmp_path, header, names, last):
    put(tmp_path, names[0], {"n": STEPS} | AXES | {last: STEPS * 0}, header=header)
    put(tmp_path, names[1], {"n": STEPS} | AXES | {last: STEPS // 300}, header=header)
    found = read_recordings(tmp_path)
    assert (found.channels, found.label, labels(found)) == (4, None, ["run", "walk"])
    assert np.array_equal(for_model(tmp_path / names[0], found).items[0].samples[:, :3], NOISE)


def test_a_column_that_numbers_the_classes_is_no_channel(tmp_path):
    for code, name in enumerate(("run.csv", "walk.csv")):
        put(tmp_path, name, AXES | {"code": STEPS * 0 + code}, header=False)
    found = read_recordings(tmp_path)
    assert found.channels == for_model(tmp_path / "run.csv", found).channels == 3


def test_a_folder_of_logs_takes_labels_from_their_column(tmp_path):
    folder(tmp_path, "ann/log.csv", "bob/log.csv", samples=AXES | {"activity": LABELS})
    found = read_recordings(tmp_path, group="^[a-z]+")
    assert labels(found) == ["walk", "run", "walk"] * 2
    assert [item.group for item in found.items] == ["ann"] * 3 + ["bob"] * 3


@pytest.mark.parametrize("name", ["log.csv", "log.npy"])
def test_a_log_without_a_header_is_read_with_or_without_its_label(tmp_path, name):
    table = np.column_stack([STEPS / 50, NOISE, STEPS // 200])
    found = read_recordings(put(tmp_path, name, table))
    assert (found.channels, found.rate, [float(label) for label in labels(found)]) == (3, None, [0, 1, 2])
    assert cuts(for_model(tmp_path / name, found)) == cuts(found)
    for bare in (table[:, :-1], table[:, 1:-1]):
        (item,) = for_model(put(tmp_path, name, bare), found).items
        assert np.array_equal(item.samples[:], NOISE)


def test_regression_targets_vary_within_a_recording(tmp_path):
    speed = np.sin(STEPS / 90).round(4)
    path = put(tmp_path, "log.csv", AXES | {"speed": speed})
    found = read_recordings(path, task="regression")
    for (item,) in (found.items, for_model(path, found, task="regression").items):
        assert np.array_equal(item.targets, speed)
        assert np.array_equal(item.samples, NOISE)
    assert read_recordings(path, task="anomaly").channels == 4


def test_channels_are_matched_by_name(tmp_path):
    shuffled = {"AZ": AXES["az"], "ax": AXES["ax"], "ay": AXES["ay"]}
    put(tmp_path, "a.csv", AXES), put(tmp_path, "b.csv", shuffled)
    found = read_recordings(tmp_path)
    wider = put(tmp_path, "c.csv", {"heat": NOISE[::-1, 0]} | shuffled)
    for item in (*found.items, *for_model(wider, found).items):
        assert np.array_equal(item.samples, NOISE)


def test_the_models_classes_find_the_label_in_a_path(tmp_path):
    found = read_recordings(folder(tmp_path, "run/1.wav", "walk/1.wav"))
    for path, label in ((tmp_path / "walk" / "1.wav", "walk"), (put(tmp_path, "new.wav"), None)):
        assert labels(for_model(path, found, classes=["run", "walk"])) == [label]


def test_a_missing_cell_is_nan_and_a_word_ends_the_recording(tmp_path):
    cells = NOISE[:, 0].astype(object)
    cells[300] = ""
    path = put(tmp_path, "a.csv", AXES | {"ax": cells})
    assert np.argwhere(np.isnan(read_recordings(path, task="anomaly").items[0].samples)).tolist() == [
        [300, 0]
    ]
    cells[300] = "ERR"
    found = read_recordings(put(tmp_path, "a.csv", AXES | {"ax": cells}), task="anomaly")
    assert cuts(found) == [(None, 300), (None, len(cells) - 301)]
    assert "line 302 has 'ERR' in column 'ax'" in found.remarks[1]


def test_one_number_spelled_in_two_ways_is_one_class(tmp_path):
    put(tmp_path, "a.csv", AXES | {"label": STEPS // 300})
    put(tmp_path, "b.csv", AXES | {"label": STEPS // 300 * 1.0})
    assert labels(read_recordings(tmp_path)) == ["0", "1", "0", "1"]


def test_short_files_and_files_without_a_header_have_the_same_channels(tmp_path):
    short = put(tmp_path, "a.csv", {"index": STEPS[:4], "t": STEPS[:4] / 10, "ax": NOISE[:4, 0]})
    assert read_recordings(short, task="anomaly").names == ("ax",)
    log = put(tmp_path, "b.csv", {"user": 33 + STEPS // 300, "y": LABELS} | AXES, header=False)
    assert np.array_equal(np.concatenate([item.samples for item in read_recordings(log).items]), NOISE)


def test_readings_are_no_classes(tmp_path):
    with pytest.raises(BadInput, match="--task regression"):
        read_recordings(put(tmp_path, "a.csv", AXES), label="az")
