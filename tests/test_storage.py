"""Model files: those of earlier releases still open."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import svmgate
from svmgate.models import storage
from svmgate.models.engine import SVMS, engines
from svmgate.models.model import fingerprint

SAVED = sorted((Path(__file__).parent / "models").glob("*.safetensors"))


def test_every_kind_of_machine_and_float_model_has_a_saved_file():
    models = [svmgate.load(path) for path in SAVED]
    assert {model.machine.kind for model in models} == {
        kind for engine in engines() for kind in engine.machines
    }
    assert {model.reference.kind for model in models} == set(SVMS).union(
        *(engine.references for engine in engines())
    )


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_released_file_gives_the_answers_saved_in_it(path, tmp_path):
    svmgate.load(path).save(tmp_path / "again")
    for model in (svmgate.load(path), svmgate.load(tmp_path / "again")):
        rows = model.notes["rows"]
        assert model.answers(rows).tolist() == model.notes["answers"]
        assert model.predict_float(rows) == pytest.approx(np.array(model.notes["float_answers"]))


def test_a_flashed_board_still_knows_its_model_file():
    """The hashes that format version 1 gave. Only a Bitvector Machine's tables have changed since."""
    hashes = {
        "evp": "e78f3d83a7c9d023",
        "fastfood": "71f06f6a31e84b79",
        "kernel-poly": "064543cf4b7f8b79",
        "kernel-rbf": "554977925ba8e0a3",
        "linear-lns-input": "aec05130652d56cb",
        "linear": "8d31462a4fd3f619",
        "lns-sum": "31e4e46eceb94eb3",
        "search": "7640d8615165e75a",
        "sparse": "8cf5bcd6f7ff8b31",
    }
    now = {path.stem: fingerprint(svmgate.load(path))[:16] for path in SAVED}
    assert hashes.items() <= now.items()


def test_a_warm_prediction_does_not_set_up_the_compiler():
    script = """import sys, svmgate
for model in map(svmgate.load, sys.argv[1:]):
    assert model.answers(model.notes["rows"]).tolist() == model.notes["answers"]
print("scipy.linalg" in sys.modules)"""
    runs = [subprocess.check_output([sys.executable, "-c", script, *SAVED], text=True) for _ in range(2)]
    assert runs[1] == "False\n"


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "m").open("wb") as file:
        file.truncate(17 << 30)
    with pytest.raises(svmgate.BadInput, match="limit is 16 GiB"):
        svmgate.load(tmp_path / "m")


@pytest.mark.parametrize("place", ["", "output.", "machine.weighted.multiplier.", "schema.features."])
def test_a_field_of_a_later_release_is_refused(place, tmp_path, monkeypatch):
    model = svmgate.load(SAVED[0].with_stem("linear"))
    part = fields = dataclasses.asdict(model)
    for key in place.split(".")[:-1]:
        part = part[key][-1] if key == "features" else part[key]
    part["colour"] = "red"
    with monkeypatch.context() as later:
        later.setattr(svmgate, "__version__", "7.0")
        storage.save(
            tmp_path / "m", {"machine": model.machine.kind, "reference": model.reference.kind}, fields
        )
    with pytest.raises(svmgate.BadInput, match=rf"by svmgate 7.0 and has the field model.{place}colour"):
        svmgate.load(tmp_path / "m")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    safetensors.numpy.save_file({}, tmp_path / "m", {"svmgate": json.dumps({"format_version": 99})})
    with pytest.raises(svmgate.BadInput, match="upgrade svmgate"):
        svmgate.load(tmp_path / "m")
