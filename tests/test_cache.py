"""No cache hands out what is damaged, or grows without bound."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from standins import random_rows, small_model

import svmgate
from svmgate.base import cache
from svmgate.sim import tools


def change(path):
    """One bit, with the size and the time as they were."""
    content, status = bytearray(path.read_bytes() or b"."), path.stat()
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "changed": change,
    "missing": lambda path: path.unlink(),
}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    # The simulator stays on PATH, so that an empty cache need not fetch it.
    monkeypatch.setenv("PATH", f"{tools.provide('iverilog')[0].parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SVMGATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fill(folder):
    (folder / "inner").mkdir()
    (folder / "inner" / "data").write_bytes(b"x" * 100_000)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["inner/data", cache.SEAL])
def test_an_entry_is_made_again_only_when_damaged(damage, name):
    made = []
    for expected in (1, 1, 2, 2):
        if (expected, len(made)) == (2, 1):
            DAMAGE[damage](made[0].parents[2] / made[0].name / name)
        entry = cache.cached("step", 0, lambda folder: made.append(folder) or fill(folder))
        assert len(made) == expected and (entry / "inner" / "data").read_bytes() == b"x" * 100_000


def test_an_entry_under_another_name_is_not_taken():
    first, second = (cache.cached("step", key, lambda at, key=key: (at / key).touch()) for key in "ab")
    shutil.rmtree(second)
    first.rename(second)
    assert (cache.cached("step", "b", lambda at: (at / "b").touch()) / "b").exists()


def test_a_simulation_survives_damage_to_every_file(root):
    model = small_model("lns")
    rows = random_rows(model, 5)
    first = svmgate.simulate(model, rows)
    for path in [path for path in root.rglob("*") if path.is_file() and path.name != cache.SEAL]:
        DAMAGE["cut"](path)
    assert svmgate.simulate(model, rows) == first


def test_the_cache_keeps_to_its_size_and_drops_what_was_used_longest_ago(root, monkeypatch):
    monkeypatch.setenv("SVMGATE_CACHE_MB", "1.05")
    (root / "builds" / "mine").mkdir(parents=True)
    entries = []
    for key in range(25):
        entries.append(cache.cached("step", key, fill))
        cache.cached("step", 0, lambda _: pytest.fail("the entry in use was dropped"))
    assert [key for key, entry in enumerate(entries) if entry.exists()] == [0, *range(16, 25)]
    cache.release()
    assert len(list((root / "builds").iterdir())) == 11 and (root / "builds" / "mine").exists()


def test_entries_in_use_outlive_the_limit_but_not_the_run(monkeypatch):
    monkeypatch.setenv("SVMGATE_CACHE_MB", "0")
    entry = cache.cached("step", 0, fill)
    subprocess.run([sys.executable, "-c", "from svmgate.base.cache import tidy; tidy()"], check=True)
    assert entry.exists()
    cache.release()
    assert not list(entry.parent.iterdir())


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("SVMGATE_CACHE_MB", "2 GB")
    with pytest.raises(svmgate.BadInput, match="number of megabytes"):
        cache.cached("step", 0, fill)


def test_threads_make_an_entry_once():
    made = []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cache.cached("step", 0, lambda at: made.append(fill(at))), range(8)))
    assert len(made) == 1


def test_what_a_killed_process_left_is_removed(root):
    script = "import os; from svmgate.base.cache import cached; cached('step', 0, lambda _: os._exit(0))"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert list(root.rglob("partial-*"))
    cache.cached("step", 1, fill)
    assert not list(root.rglob("partial-*"))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_simulator_is_fetched_again(damage, monkeypatch):
    files, fetched = {"bin/iverilog": b"#!/bin/sh\necho version 13.0\n", "lib/target": b"code"}, []

    def fetch(package, home):
        fetched.append(home)
        paths = [
            {"_path": name, "path_type": "hardlink", "sha256": hashlib.sha256(content).hexdigest()}
            for name, content in files.items()
        ]
        record = json.dumps({"name": "iverilog", "paths_data": {"paths": paths}}).encode()
        for name, content in (files | {"conda-meta/iverilog.json": record}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content)
            (home / name).chmod(0o755)

    monkeypatch.setattr(tools, "_fetch", fetch)
    monkeypatch.setenv("PATH", "")
    assert tools.provide("iverilog") == tools.provide("iverilog") and len(fetched) == 1
    DAMAGE[damage](fetched[0] / "lib/target")
    tools.provide("iverilog")
    assert len(fetched) == 2 and (fetched[0] / "lib/target").read_bytes() == b"code"


def test_damaged_machine_code_is_compiled_again(tmp_path, monkeypatch):
    (tmp_path / "loop.py").write_text(
        "from svmgate.base.compiled import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def hits():
        sys.modules.pop("loop", None)
        twice = __import__("loop").twice
        assert twice(21) == 42
        return len(twice.stats.cache_hits)

    assert (hits(), hits()) == (0, 1)
    for pattern in ("*.nbi", "*.nbc"):
        for damage in DAMAGE.values():
            damage(next(tmp_path.rglob(pattern)))
            assert (hits(), hits()) == (0, 1)
