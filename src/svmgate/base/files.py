"""Outputs that appear whole or not at all, and never in place of a file that is not svmgate's own."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from svmgate.base.errors import BadInput

PathLike = str | os.PathLike[str]

# In each folder of outputs: a line of a SHA-256 and a name for each file that svmgate wrote there.
LEDGER = ".svmgate.sha256"


@contextmanager
def staged(folder: PathLike) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` once the block succeeds.

    Files of `folder` that the block does not write stay as they are.
    """
    folder = Path(folder)
    existed = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".svmgate-", dir=folder)
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from error
    with ExitStack() as stack:
        if not existed:
            stack.callback(_remove_if_empty, folder)
        name = stack.enter_context(scratch)
        yield Path(name)
        moves = {new: folder / new.relative_to(name) for new in Path(name).rglob("*") if new.is_file()}
        for target in moves.values():
            if target.is_dir():
                raise BadInput(f"cannot write {target}: it is a folder")
            target.parent.mkdir(parents=True, exist_ok=True)
        for new, target in moves.items():
            new.replace(target)


@contextmanager
def outputs(folder: PathLike, names: Iterable[str] = (), outdated: Iterable[str] = ()) -> Iterator[Path]:
    """`staged`, for files whose names the user did not choose. Only svmgate's own are replaced.

    A file in the way of `names` is refused before the block runs. Own files among `outdated` that the
    block does not write are removed.
    """
    folder = Path(folder)
    for name in names:
        refuse_foreign(folder / name)
    with staged(folder) as scratch:
        yield scratch
        new = {path.relative_to(scratch): path for path in scratch.rglob("*") if path.is_file()}
        for path, file in new.items():
            refuse_foreign(folder / path, file)
        stale = [folder / name for name in outdated if Path(name) not in new and _is_own(folder / name)]
        for inner in {path.parent for path in new}:
            # What is being replaced stays listed, in case the moves are cut short.
            kept = {line for line in _ledger(folder / inner) if _line(folder / inner / line[66:]) == line}
            lines = kept | {_line(file) for path, file in new.items() if path.parent == inner}
            write_file(folder / inner / LEDGER, "".join(f"{line}\n" for line in sorted(lines)))
    for path in stale:
        path.unlink()


def refuse_foreign(path: Path, new: Path | None = None) -> None:
    """Raise BadInput if to put the file `new` at `path` would lose what svmgate did not write."""
    if os.path.lexists(path) and not _is_own(path) and not (new and _line(new) == _line(path)):
        raise BadInput(
            f"{path} is in the way, and is not as svmgate wrote it: move it, or choose another folder"
        )


@contextmanager
def readable(path: PathLike, what: str = "") -> Iterator[None]:
    """Report the block's OSError as bad input."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {what}{path}: {error.strerror or error}") from error


def digest(path: Path) -> str:
    """A file's SHA-256, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(path: Path) -> str:
    return f"{digest(path) if path.is_file() else ''}  {path.name}"


def _ledger(folder: Path) -> list[str]:
    return (folder / LEDGER).read_text("utf-8", "replace").splitlines() if (folder / LEDGER).is_file() else []


def _is_own(path: Path) -> bool:
    return _line(path) in _ledger(path.parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def write_file(path: PathLike, content: bytes | str) -> None:
    """Replace the file at `path` in one step."""
    path = Path(path)
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a folder")
    with staged(path.parent) as scratch:
        (scratch / path.name).write_bytes(content.encode() if isinstance(content, str) else content)
