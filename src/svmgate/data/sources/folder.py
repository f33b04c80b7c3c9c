"""Which files of a folder hold data."""

import re
from collections.abc import Iterator
from pathlib import Path

from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data.formats.edge_impulse import LABELS_FILE, is_sample
from svmgate.data.formats.readers import READERS, reading, suffix
from svmgate.data.grid import counted, listed

SOUNDS = {".wav", ".wave", ".w64", ".rf64", ".flac", ".aif", ".aiff"}
_TABLES = {".csv", ".tsv", ".lvm", ".arff", ".xls", ".ods", *READERS}
# Loggers and people both write these.
_TEXTS = {".txt", ".log", ".dat", ".data", ".asc", ".tab", ""}
_HIDDEN = (".", "~$", "__MACOSX", "__pycache__", "@eaDir")
_NOTES = re.compile(
    r"(?i)read_?me.*|licen[cs]e|copying|changelog|notes|metadata|manifest|labels|annotations?"
    r"|(check|md5|sha\d+)sums?|.*_list"
)


def files_of(path: PathLike) -> list[Path]:
    """The files that would be read, in order."""
    return survey(Path(path))[0]


def survey(path: Path) -> tuple[list[Path], list[Path]]:
    """The recordings, and what is skipped."""
    with reading(path):
        path.stat()
        if not path.is_dir():
            return [path], []
        found = list(_walk(path, frozenset()))
        files = [file for file in found if _is_recording(file)]
    if sounds := {file.with_suffix("") for file in files if is_sound(file)}:
        # A table beside a sound of its name, or above all sounds, describes them.
        homes = {sound.parent for sound in sounds}
        above = {parent for home in homes for parent in home.parents} - homes
        files = [f for f in files if is_sound(f) or not (f.with_suffix("") in sounds or f.parent in above)]
    skipped = sorted(set(found) - set(files))
    if not files:
        others = f", only {listed([file.name for file in skipped], 3)}" if skipped else ""
        raise BadInput(f"{path} holds no WAV, CSV or .npy recordings{others}")
    return files, skipped


def files_beside(root: Path, labels: PathLike | None) -> tuple[Path, list[Path], list[Path]]:
    """The folder that the files are named from, those other than the `labels`, and those that are skipped."""
    files, skipped = survey(root)
    listing = Path(labels or root / LABELS_FILE).resolve()
    files, skipped = ([f for f in some if f.resolve() != listing] for some in (files, skipped))
    if not files:
        raise BadInput(f"{root} holds no recordings beside the labels")
    return root if root.is_dir() else root.parent, files, skipped


def skipped_remark(base: Path, skipped: list[Path]) -> list[str]:
    others = listed([file.relative_to(base).as_posix() for file in skipped], 3)
    return [f"Skipped {counted(len(skipped), 'other file')}: {others}."] if skipped else []


def is_sound(file: Path) -> bool:
    return file.suffix.lower() in SOUNDS


def _walk(folder: Path, outer: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, except back to an `outer` folder."""
    if (real := folder.resolve()) not in outer:
        for entry in sorted(folder.iterdir()):
            inside = entry.is_dir() and not entry.name.startswith(_HIDDEN)
            yield from _walk(entry, outer | {real}) if inside else [entry]


def _is_recording(file: Path) -> bool:
    if file.name.startswith(_HIDDEN) or is_sound(file):
        return not file.name.startswith(_HIDDEN)
    if _NOTES.fullmatch(file.name.split(".")[0]):
        return False
    if suffix(file) == ".json":
        return file.is_file() and is_sample(file)
    if suffix(file) in _TEXTS and file.suffix.lower() in _TEXTS:
        return file.is_file() and _holds_numbers(file)
    return suffix(file) in _TABLES or suffix(file) in _TEXTS - {""}


def _holds_numbers(file: Path) -> bool:
    with file.open("rb") as opened:
        lines = [line for line in opened.read(1 << 14).replace(b"\0", b"").splitlines() if line.strip()]
    # The later lines are past any title.
    later = lines[len(lines) // 2 :][:50]
    counts = ((len(re.findall(rb"\d+", line)), len(re.findall(rb"[A-Za-z_]{2,}", line))) for line in later)
    return len(lines) > 2 and 2 * sum(2 * numbers >= max(words, 1) for numbers, words in counts) > len(later)
