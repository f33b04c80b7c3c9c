"""The files for larger designs, and the examples that use a core without the serial bridge."""

import subprocess
import sys
from pathlib import Path

import pytest
from standins import random_rows, small_model

import svmgate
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
