"""Find the Verilog simulators, and install one into the user's cache when there is none."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from filelock import FileLock

from svmgate.models.errors import BadInput, CheckFailed
from svmgate.synth.tools import cache_folder

log = logging.getLogger(__name__)

# Each simulator's version flag, the oldest version that cocotb drives, and its conda-forge package.
SIMULATORS = {"iverilog": ("-V", 11.0, "iverilog>=12"), "verilator": ("--version", 5.036, "verilator>=5.036")}


def _home(name: str) -> Path:
    return cache_folder() / "tools" / name


@cache
def _version(program: str, flag: str) -> str:
    output = subprocess.run([program, flag], capture_output=True, text=True).stdout
    return next(iter(re.findall(r"\d+\.\d+", output)), "0")


def find(name: str) -> tuple[Path, str] | None:
    """The path and version of a recent enough simulator: on PATH, or else in the cache."""
    flag, oldest, _ = SIMULATORS[name]
    installed = (_home(name) / "installed").exists()
    for program in (shutil.which(name), installed and shutil.which(name, path=_home(name) / "bin")):
        if program and float(_version(program, flag)) >= oldest:
            return Path(program), _version(program, flag)
    return None


def install(name: str) -> None:
    """Install a simulator from conda-forge into the cache. It needs no root and no conda."""
    if name not in SIMULATORS:
        raise BadInput(f"cannot install {name!r}; choose {', '.join(SIMULATORS)}")
    import rattler

    async def fetch() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [SIMULATORS[name][2]], virtual_packages=virtual)
        await rattler.install(records, _home(name), show_progress=False)

    with FileLock(cache_folder() / f"{name}.lock"):
        if find(name):
            return
        log.info("Installing %s from conda-forge into %s", name, _home(name))
        try:
            # In a thread of its own, because a notebook's thread already runs an event loop.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, fetch()).result()
        except Exception as error:
            raise CheckFailed(f"{name} is not on PATH, and installing it failed: {error}") from error
        (_home(name) / "installed").touch()


def provide(name: str) -> tuple[Path, str]:
    """The path and version of a simulator, installed if need be. Its folder is put on PATH for cocotb."""
    if not find(name):
        install(name)
    found = find(name)
    if found is None:
        raise CheckFailed(f"{name} was installed into {_home(name)} but does not run")
    if (other := shutil.which(name)) != str(found[0]):
        # The folder holds a Python and a make too, so it goes first only to hide a simulator that is too old.
        folders = [str(found[0].parent), os.environ["PATH"]]
        os.environ["PATH"] = os.pathsep.join(folders if other else reversed(folders))
    return found
