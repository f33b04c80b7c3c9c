"""The command line, as a user meets it: results, exit statuses and files."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import svmgate
from svmgate import deploy
from svmgate.cli import main

X, Y = load_iris(return_X_y=True)
LABELS = np.array(["+1", "02", "é */ `x // synthesis translate_off"])[Y]
ORDER = np.random.default_rng(0).permutation(len(X))


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in a folder that holds iris.csv, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=list("abcd")).assign(kind=LABELS).iloc[ORDER].to_csv("iris.csv", index=False)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["svmgate", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code or 0, *capsys.readouterr()

    return command


def test_each_step_in_turn(run, tmp_path):
    trained = json.loads(run("train iris.csv -o m --engine lns --json")[1])
    assert trained["engine"] == "lns" and trained["rows"] == 45
    assert trained["accuracy"] > 0.85 and trained["float_accuracy"] > 0.85 and trained["agreement"] > 0.97

    golden = run("predict m iris.csv")[1]
    assert np.mean(golden.splitlines() == LABELS[ORDER]) > 0.9
    assert run("predict m iris.csv --on sim")[1] == golden
    assert json.loads(run("predict m iris.csv --json")[1])["answers"] == golden.splitlines()
    simulated = json.loads(run("simulate m iris.csv --json")[1])
    assert (simulated["rows"], simulated["mismatches"], simulated["interval_cycles"]) == (150, 0, 4)

    assert run("generate m -o rtl --vectors iris.csv --name iris")[0] == 0
    core = json.loads((tmp_path / "rtl" / "core.json").read_text())
    assert (core["top"], core["latency_cycles"]) == ("iris_core", simulated["latency_cycles"])
    words = [
        round((x - f["offset"]) / f["step"]) << f["position"]
        for x, f in zip(X[ORDER[0]], core["features"], strict=True)
    ]
    assert [int(word, 16) for word in (tmp_path / "rtl" / "inputs.hex").read_text().split()[:4]] == words
    assert [
        core["labels"][int(word, 16)] for word in (tmp_path / "rtl" / "expected.hex").read_text().split()
    ] == golden.splitlines()
    assert "synthesis" not in (tmp_path / "rtl" / "iris_core.v").read_text()
    run("generate m -o rtl --name iris")
    assert not list((tmp_path / "rtl").glob("*.hex"))

    placed, unplaced = (json.loads(run(f"synth m --device {name} --json")[1]) for name in ("hx8k", "xc3s"))
    assert (
        placed["rate"] == pytest.approx(placed["fmax_mhz"] * 1e6 / 4)
        and placed["cells"] >= placed["luts"] > 0
    )
    assert trained["estimate"]["cells"] == pytest.approx(placed["cells"], rel=0.15)
    assert unplaced["fmax_mhz"] is unplaced["rate"] is None and unplaced["luts"] > 0
    assert json.loads(run("doctor --json")[1])["tools"]["iverilog"]["found"]


def test_a_failed_build_leaves_the_earlier_one_whole(run, tmp_path, monkeypatch):
    status, output, _ = run("build iris.csv -o out --engine lns")
    assert status == 0 and "mismatches  0 of 45 rows" in output

    def files():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    whole = files()
    assert bytes.fromhex("7eaa997e") in whole[tmp_path / "out" / "bitstream.bin"][:100]

    def stop(error):
        monkeypatch.setattr(deploy, "bitstream", lambda *_: (_ for _ in ()).throw(error))

    stop(KeyboardInterrupt())
    assert run("build iris.csv -o out --engine lns --seed 1")[0] != 0 and files() == whole
    stop(svmgate.DoesNotFit("too large"))
    status, _, errors = run("build iris.csv -o out --engine lns --seed 1")
    assert status == 1 and "did-not-fit" in errors and whole.items() <= files().items()
    assert svmgate.load("out/did-not-fit/model.safetensors").engine == "lns"


@pytest.mark.parametrize(
    "line, mine",
    [
        ("build iris.csv -o out --engine lns", "report.html"),
        ("build iris.csv -o out --engine lns", "bitstream.bin"),
        ("build iris.csv -o out --engine lns", "model.safetensors"),
        ("build iris.csv -o out --engine lns", "rtl/inputs.hex"),
        ("search iris.csv -o out --engine lns", "front.csv"),
        ("search iris.csv -o out --engine lns", "lns.safetensors"),
        ("generate m -o out", "core.json"),
        ("generate m -o out --name top", "top.h"),
        ("generate m -o out --vectors iris.csv", "expected.hex"),
    ],
)
def test_a_users_file_is_never_replaced(run, tmp_path, line, mine):
    run("train iris.csv -o m --engine lns --set C=1")
    (path := tmp_path / "out" / mine).parent.mkdir(parents=True)
    path.write_text("mine")
    status, _, errors = run(line)
    assert status == 2 and mine in errors
    assert [(file, file.read_text()) for file in (tmp_path / "out").rglob("*.*")] == [(path, "mine")]


def test_only_unchanged_outputs_are_replaced_or_removed(run, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "bitstream.bit").write_text("mine")
    assert [run("build iris.csv -o out --engine lns")[0] for _ in range(2)] == [0, 0]
    assert run("build out/model.safetensors -o out")[0] == 0
    assert (out / "bitstream.bit").read_text() == "mine"

    (out / "rtl" / "expected.hex").write_text("edited")
    assert run("generate out/model.safetensors -o out/rtl")[0] == 0
    assert [path.read_text() for path in (out / "rtl").glob("*.hex")] == ["edited"]
    (out / "rtl" / "svmgate_core.v").write_text("edited")
    assert run("generate out/model.safetensors -o out/rtl")[0] == 2


def test_a_design_that_does_not_fit_keeps_its_model_and_verilog(run, tmp_path):
    status, _, errors = run(
        "build iris.csv -o out --engine bvm --set lanes=40 --set bits=15 --set code=thermometer"
    )
    assert status == 1 and "logic cells of 5,280" in errors and "too many" in errors
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["model.safetensors", "rtl"]


def test_the_same_seed_gives_the_same_file(run, tmp_path):
    for name in "ab":
        run(f"train iris.csv -o {name} --engine bvm")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    "line, cause",
    [
        ("train absent.csv -o x", "absent.csv"),
        ("build absent.csv -o x", "absent.csv"),
        ("train empty.csv -o x", "empty"),
        ("train one.csv -o x", "one value"),
        ("train iris.csv -o x --label colour", "'colour'"),
        ("train iris.csv -o x --set speed=3", "unknown setting 'speed'"),
        ("train iris.csv -o x --engine lns --set bits=3", "unknown setting 'bits'"),
        ("train iris.csv -o x --set lanes=0", "lanes cannot be '0'"),
        ("train iris.csv -o x --set lanes", "KEY=VALUE"),
        ("train iris.csv -o x --engine forest", "unknown engine"),
        ("train iris.csv -o x --engine sparse --set reload=true", "reload"),
        ("train iris.csv -o x --test absent.csv", "absent.csv"),
        ("train iris.csv -o iris.csv", "overwritten"),
        ("train iris.csv -o iris.csv/x --engine lns", "cannot write"),
        ("build iris.csv -o x --board arty", "unknown board"),
        ("build m -o x --engine bvm", "already trained"),
        ("predict m other.csv", "'d'"),
        ("predict damaged iris.csv", "damaged"),
        ("predict iris.csv iris.csv", "not an svmgate model"),
        ("predict m iris.csv --on board", "--port"),
        ("simulate m iris.csv --level gates", "unknown level"),
        ("synth m --device xc9", "unknown device"),
        ("generate m -o x --name 9;", "a name is"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, tmp_path, line, cause):
    table = pd.read_csv("iris.csv", dtype=str)
    table.assign(kind="a").to_csv("one.csv", index=False)
    table.rename(columns={"d": "e"}).to_csv("other.csv", index=False)
    (tmp_path / "empty.csv").touch()
    svmgate.train(table.iloc[:, :4].astype(float), table.kind, engine="lns", settings={"C": 1}).save("m")
    (tmp_path / "damaged").write_bytes((tmp_path / "m").read_bytes()[:-1] + b"\xff")
    status, output, errors = run(line)
    assert (status, output) == (2, "")
    assert errors.splitlines()[-1].startswith("error: ") and cause in errors.splitlines()[-1]
    assert not (tmp_path / "x").exists()
