"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from svmgate.models.errors import BadInput

PathLike = str | os.PathLike[str]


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
