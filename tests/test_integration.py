"""The files for larger designs, and the examples that use a core without the serial bridge."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from random_models import random_recordings, random_signal_model
from standins import random_rows, small_model

import svmgate
from svmgate.export.example import familiar_window
from svmgate.export.testbench import VECTOR_FILES
from svmgate.export.verilog import write_rtl
from svmgate.sim.tools import provide

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(folder, *command):
    provide("iverilog")
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def fusesoc(folder):
    places = {"cache_root": folder / "cache", "library_root": folder / "libraries"}
    (folder / "fusesoc.conf").write_text("[main]\n" + "".join(f"{k} = {v}\n" for k, v in places.items()))
    options = ["--config", "fusesoc.conf", "--cores-root", "."]
    return run(
        folder, sys.executable, "-m", "fusesoc.main", *options, "run", "--target", "sim", "svmgate:cores:demo"
    )


def icarus(folder):
    return run(folder, "sh", "-c", "iverilog -o bench demo_bench.v demo_core.v && vvp bench")


@pytest.mark.parametrize(
    ("engine", "reload", "rows"), [("bvm", False, 9), ("sparse", False, None), ("lns", True, 9)]
)
def test_fusesoc_runs_the_generated_bench(tmp_path, engine, reload, rows):
    model = small_model(engine).with_options({"reload": reload})
    svmgate.generate(model, tmp_path, name="demo", vectors=rows and random_rows(model, rows))
    done = fusesoc(tmp_path)
    assert done.returncode == 0, done.stdout
    assert f"PASS: {rows or 32} rows" in done.stdout


def test_the_bench_fails_on_a_wrong_answer_and_on_a_missing_file(tmp_path):
    model = small_model("lns")
    svmgate.generate(model, tmp_path, name="demo", vectors=random_rows(model, 9))
    assert "PASS" in icarus(tmp_path).stdout
    answers = (tmp_path / "expected.hex").read_text().split()
    answers[5] = f"{int(answers[5], 16) ^ 1:02x}"
    (tmp_path / "expected.hex").write_text("\n".join(answers))
    done = fusesoc(tmp_path)
    assert done.returncode and "FAIL: row 5 gave" in done.stdout
    for name in ("inputs.hex", "expected.hex"):
        (tmp_path / name).unlink()
    assert icarus(tmp_path).returncode


def test_the_sensor_example_follows_its_model_and_builds(tmp_path):
    done = run(tmp_path, sys.executable, EXAMPLES / "spi_sensor.py", "sensor.bin")
    assert done.returncode == 0, done.stdout
    assert "40 simulated readings: 0 mismatches" in done.stdout
    assert bytes.fromhex("7eaa997e") in (tmp_path / "sensor.bin").read_bytes()


def test_two_cores_share_a_litex_bus(tmp_path, monkeypatch):
    # cocotb's runner behaves differently when it sees this.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    done = run(tmp_path, sys.executable, EXAMPLES / "soc_litex.py", "soc")
    assert done.returncode == 0, done.stdout
    assert "2 cores gave their models' answers" in done.stdout


@pytest.mark.parametrize("seed", [2, 14])
def test_the_bench_of_signals_checks_every_window_of_every_recording(tmp_path, seed):
    model = random_signal_model(seed)
    front, core = model.front, svmgate.core(model)
    recordings = list(random_recordings(front, np.random.default_rng(0), 2))
    recordings.insert(1, recordings[0][:3])
    expected = model.level_answers(recordings)
    facts = write_rtl(model, tmp_path, "demo", recordings)
    assert f"PASS: {len(expected)} windows" in fusesoc(tmp_path).stdout

    assert [feature["name"] for feature in facts["features"]] == list(model.inputs.columns)
    told = [facts[key] for key in ("window", "hop", "sample_rate", "clocks_per_sample", "unknown")]
    assert told == [
        front.windows.length,
        front.windows.hop,
        front.rate,
        core.clocks_per_sample,
        model.unknown,
    ]
    inputs, answers, lengths = ((tmp_path / name).read_text().split() for name in VECTOR_FILES)
    assert [int(length, 16) for length in lengths] == list(map(len, recordings))
    assert len(inputs) == sum(map(len, recordings))
    answers[-1] = f"{int(answers[-1], 16) ^ 1:02x}"
    (tmp_path / "expected.hex").write_text("\n".join(answers))
    assert f"FAIL: window {len(expected) - 1} gave" in icarus(tmp_path).stdout


def test_without_vectors_the_bench_of_signals_holds_a_window_that_reaches_the_classifier(tmp_path):
    for model in map(random_signal_model, range(12)):
        assert model.level_answers([familiar_window(model.front)]).tolist() != [model.unknown]
    write_rtl(model, tmp_path, "demo", None)
    assert "PASS: 1 windows" in icarus(tmp_path).stdout
