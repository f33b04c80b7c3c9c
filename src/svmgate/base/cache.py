"""What each step made, kept under the hash of all that it depends on.

An entry is a folder with a seal, the hash of its files, which is checked at every use. Each process has a
run folder, locked while it lives, for its scratch files and the names of the entries that it is using.
"""

import atexit
import hashlib
import logging
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from svmgate.base import ENGINE_POINTS
from svmgate.base.errors import BadInput
from svmgate.base.files import digest

log = logging.getLogger(__name__)

SEAL = "seal.sha256"
DEFAULT_MEGABYTES, MAX_ENTRIES = 2000, 2000
# A thread counts as using the entries that it asked for last. No step needs more than three at once.
HELD = 8
# `SVMGATE_CACHE` may name a folder with other things in it, so only such names are ever deleted.
OURS = re.compile(r"[\w-]+-[0-9a-f]{32}")

_runs: dict[tuple[int, Path], BaseFileLock] = {}


def cache_folder() -> Path:
    """Where tools and builds are kept: `SVMGATE_CACHE`, or else the user's cache. It is safe to delete."""
    folder = Path(os.environ.get("SVMGATE_CACHE") or user_cache_path("svmgate")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def size_limit() -> float:
    """The bytes that entries may take: `SVMGATE_CACHE_MB`."""
    text = os.environ.get("SVMGATE_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not re.fullmatch(r"\d+(\.\d+)?", text.strip()):
        raise BadInput(f"SVMGATE_CACHE_MB is a number of megabytes; got {text!r}")
    return float(text) * 1e6


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.parent.name != "__pycache__" and path.is_file())


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


@cache
def source_digest(*packages: str) -> str:
    """A hash of svmgate's files, or those of some of its packages, and of any other package's engines."""
    names = [f"svmgate.{package}" for package in packages or ("hdl", "models", "sim", "synth")]
    folders = [Path(import_module(name).__path__[0]) for name in names + ["svmgate"] * (not packages)]
    paths = [path for folder in folders for path in _files(folder)]
    for point in metadata.entry_points(group=ENGINE_POINTS):
        top = import_module(point.module.partition(".")[0])
        paths += sorted(Path(str(top.__file__)).parent.glob("**/*.py" if top.__package__ else "*.py"))
    return _hash([(path.name, digest(path)) for path in paths])


@cache
def _libraries() -> dict[str, str]:
    """The version of every library that svmgate requires."""
    versions = {}
    for requirement in metadata.requires("svmgate") or ():
        if "extra ==" not in requirement:
            name = re.split(r"[^\w.-]", requirement)[0]
            with suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
    return versions


def cached(step: str, key: object, make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled for `key`. It runs again only if that is damaged or gone.

    `key` is anything whose `repr` holds all that the result depends on, beside the libraries' versions.
    A failure leaves nothing.
    """
    size_limit()
    entry = cache_folder() / "builds" / f"{step}-{_hash((key, _libraries()))[:32]}"
    _hold(entry)
    if not _is_whole(entry):
        with FileLock(f"{entry}.lock"):
            if not _is_whole(entry):
                if entry.exists():
                    log.info("The cached %s step is damaged: making it again", step)
                with scratch() as folder:
                    (made := folder / entry.name).mkdir()
                    make(made)
                    (made / SEAL).write_bytes(_seal(made))
                    _hold(entry)
                    _remove(entry)
                    made.rename(entry)
        tidy()
    os.utime(entry)
    return entry


def _seal(entry: Path) -> bytes:
    files = [
        (path.relative_to(entry).as_posix(), os.access(path, os.X_OK), digest(path))
        for path in _files(entry)
        if path != entry / SEAL
    ]
    return _hash((entry.name, files)).encode()


def _is_whole(entry: Path) -> bool:
    try:
        return (entry / SEAL).read_bytes() == _seal(entry)
    except OSError:
        return False


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder for the block. If the process is killed meanwhile, a later one removes it."""
    with _guard(cache_folder()):
        run = _run_folder()
    with TemporaryDirectory(prefix="partial-", dir=run, ignore_cleanup_errors=True) as name:
        yield Path(name)


def _guard(root: Path) -> BaseFileLock:
    """Held to claim an entry and to delete one, so that neither overtakes the other."""
    return FileLock(root / "builds.lock")


def _run_folder() -> Path:
    root = cache_folder()
    lock = _runs.get((os.getpid(), root))
    if lock is None or not Path(lock.lock_file).exists():
        (root / "builds").mkdir(exist_ok=True)
        lock = FileLock(root / "builds" / f"run-{uuid.uuid4().hex}.lock", thread_local=False)
        lock.acquire()
        _runs[os.getpid(), root] = lock
    folder = Path(lock.lock_file).with_suffix("")
    folder.mkdir(exist_ok=True)
    return folder


def _hold(entry: Path) -> None:
    with _guard(cache_folder()):
        held = _run_folder() / f"{threading.get_ident()}.held"
        others = [name for name in _names(held) if name != entry.name]
        held.write_bytes(" ".join([entry.name, *others][:HELD]).encode())


def _names(held: Path) -> list[str]:
    return held.read_text(errors="replace").split() if held.exists() else []


def _is_locked(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def tidy(root: Path | None = None) -> None:
    """Remove what dead processes left, and the entries used longest ago, down to the size limit."""
    root = root or cache_folder()
    # A cache that is deleted meanwhile needs no tidying.
    with _guard(root), suppress(FileNotFoundError):
        paths = [path for path in (root / "builds").iterdir() if OURS.fullmatch(path.stem)]
        busy = {path.stem for path in paths if path.suffix == ".lock" and _is_locked(path)}
        for run in list(busy):
            busy.update(name for held in (root / "builds" / run).glob("*.held") for name in _names(held))
        idle = [path for path in paths if path.stem not in busy]
        entries = [path for path in idle if path.suffix != ".lock" and not path.name.startswith("run-")]
        for path in set(idle) - set(entries):
            _remove(path)
        room = size_limit() - sum(_size(root / "builds" / name) for name in busy if name[:4] != "run-")
        for count, entry in enumerate(sorted(entries, key=lambda path: -path.stat().st_mtime_ns)):
            room -= _size(entry)
            if room < 0 or count >= MAX_ENTRIES:
                _remove(entry)


def _size(entry: Path) -> int:
    size = 0
    for folder, _, names in os.walk(entry):
        with suppress(FileNotFoundError):
            size += sum(Path(folder, name).stat().st_size for name in names)
    return size


@atexit.register
def release() -> None:
    """End this process's use of the cache."""
    for pid, root in list(_runs):
        if pid == os.getpid() and (lock := _runs.pop((pid, root), None)):
            lock.release()
            if root.exists():
                with suppress(OSError, BadInput):
                    tidy(root)
