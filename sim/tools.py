"""Find the Verilog simulators, and install one into the user's cache when there is none."""

import asyncio
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from filelock import FileLock

from svmgate.base.cache import cache_folder, scratch
from svmgate.base.errors import BadInput, CheckFailed
from svmgate.base.files import digest

log = logging.getLogger(__name__)

# Each simulator's version flag, the oldest version that cocotb drives, and its conda-forge package.
SIMULATORS = {"iverilog": ("-V", 11.0, "iverilog>=12"), "verilator": ("--version", 5.036, "verilator>=5.036")}
# Other ways to get one. conda-forge builds Icarus for Linux on x86-64, but not for Arm or Windows.
REMEDIES = {
    ("iverilog", "linux"): "apt install iverilog",
    ("iverilog", "darwin"): "brew install icarus-verilog",
    ("verilator", "darwin"): "brew install verilator",
}


def _home(name: str) -> Path:
    return cache_folder() / "tools" / name


@cache
def _version(program: str, flag: str) -> str:
    try:
        output = subprocess.run([program, flag], capture_output=True, errors="replace").stdout
    except OSError:
        return "0"
    return next(iter(re.findall(r"\d+\.\d+", output)), "0")


def _is_whole(name: str) -> bool:
    """Whether a fetched simulator's files are those that its packages list.

    Verilator's take a gigabyte, so only files that changed since the last look are hashed.
    """
    home, changed = _home(name), False
    try:
        checked = (home / "installed").stat().st_mtime_ns
        records = [json.loads(path.read_bytes()) for path in home.glob("conda-meta/*.json")]
        for file in (file for record in records for file in record["paths_data"]["paths"]):
            # Python rewrites its own compiled files.
            if file["_path"].endswith(".pyc"):
                continue
            status = os.lstat(f"{home}/{file['_path']}")
            if file["path_type"] == "hardlink" and max(status.st_mtime_ns, status.st_ctime_ns) >= checked:
                changed = True
                if digest(home / file["_path"]) != (file.get("sha256_in_prefix") or file["sha256"]):
                    return False
        if changed:
            (home / "installed").touch()
        return any(record["name"] == name for record in records)
    except OSError, ValueError, KeyError:
        return False


def find(name: str) -> tuple[Path, str] | None:
    """The path and version of a recent enough simulator: on PATH, or else whole in the cache."""
    flag, oldest, _ = SIMULATORS[name]
    fetched = shutil.which(name, path=_home(name) / "bin")
    for program in dict.fromkeys((shutil.which(name), fetched)):
        if program and (program != fetched or _is_whole(name)) and float(_version(program, flag)) >= oldest:
            return Path(program), _version(program, flag)
    return None


def _fetch(package: str, home: Path) -> None:
    import rattler

    async def fetch(downloads: Path) -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=virtual)
        await rattler.install(records, home, cache_dir=downloads, show_progress=False)

    # Installed files are hard links to the downloads, so downloads that were kept would share their damage.
    # The thread is for a notebook, whose own already runs an event loop.
    with scratch() as downloads, ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, fetch(downloads)).result()


def install(name: str) -> None:
    """Install a simulator from conda-forge into the cache. It needs no root and no conda."""
    if name not in SIMULATORS:
        raise BadInput(f"cannot install {name!r}; choose {', '.join(SIMULATORS)}")
    with FileLock(cache_folder() / f"{name}.lock"):
        if find(name):
            return
        log.info("Installing %s from conda-forge into %s", name, _home(name))
        shutil.rmtree(_home(name), ignore_errors=True)
        try:
            _fetch(SIMULATORS[name][2], _home(name))
        except Exception as error:
            remedy = REMEDIES.get((name, sys.platform), "it is in the OSS CAD Suite")
            raise CheckFailed(
                f"simulation needs {name} {SIMULATORS[name][1]:g} or later on PATH ({remedy}), since"
                f" fetching it from conda-forge failed: {' '.join(str(error).split())}"
            ) from error
        (_home(name) / "installed").touch()
        _version.cache_clear()


def run_program(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise CheckFailed(f"{Path(command[0]).name} failed: {done.stderr.strip()[-500:]}")
    return done.stdout


def provide(name: str) -> tuple[Path, str]:
    """The path and version of a simulator, installed if need be. Its folder is put on PATH for cocotb."""
    if not (found := find(name)):
        install(name)
        found = find(name)
    if found is None:
        raise CheckFailed(f"{name} was installed into {_home(name)} but does not run")
    if (other := shutil.which(name)) != str(found[0]):
        # The folder holds a Python and a make too, so it goes first only to hide a simulator that is too old.
        folders = [str(found[0].parent), os.environ["PATH"]]
        os.environ["PATH"] = os.pathsep.join(folders if other else reversed(folders))
    return found
