"""Which reader opens a file, and how its failures reach the user."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from zipfile import BadZipFile

from pyarrow import ArrowException

from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data import text
from svmgate.data.arrays import read_arrays, read_parquet
from svmgate.data.grid import Grid, Request
from svmgate.data.learning import read_arff, read_libsvm, whole
from svmgate.data.sheets import read_sheet

_LIBSVM_LINE = re.compile(r"\s*([-+]?[\d.][-+.\deE]*(?=\s|$))?((\s*(qid|\d+):[-+.\w]+(?=\s|$))*)\s*")
# zipfile raises RuntimeError for damaged flags.
_DAMAGE = (RuntimeError, EOFError, ValueError, zlib.error, LZMAError, BadZipFile, ArrowException)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    except UnicodeError as error:
        raise BadInput(
            f"{path}: it is not text in one known encoding; save it as UTF-8, .xlsx, .parquet or .npz"
        ) from error
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise BadInput(f"{path} is damaged, or too large for this machine's memory") from error
    except _DAMAGE as error:
        raise BadInput(f"{path} is damaged or cut short ({' '.join(str(error).split())[:200]})") from error


def suffix(path: Path) -> str:
    """The ending that names the format: `.csv` for `log.CSV.gz`."""
    return Path(path.stem if path.suffix.lower() in text.COMPRESSED else path.name).suffix.lower()


def open_grid(path: PathLike, request: Request) -> Grid:
    path = Path(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise BadInput("it is a pipe or a device; save the rows to a file first")
    if suffix(path) in _BINARY:
        if path.suffix.lower() in text.COMPRESSED:
            raise BadInput(f"unpack it first: only text files are read through {path.suffix}")
        return _BINARY[suffix(path)](path, request)
    chunks, remarks = text.read_text(path)
    head = next(chunks, "")
    lines = [line for line in head[: 1 << 16].splitlines() if line.strip() and line[0] not in "%#"][:20]
    if lines and lines[0].lstrip().lower().startswith("@relation"):
        return read_arff(whole(head, chunks))
    if lines and lines[0].lstrip().startswith(("{", "[{", "[[", "<?xml")):
        raise BadInput("JSON and XML are not read; save the table as CSV")
    sparse = [_LIBSVM_LINE.fullmatch(line.split("#")[0]) for line in lines[: max(len(lines) - 1, 1)]]
    if all(sparse) and any(match and match[2] for match in sparse):
        return read_libsvm(whole(head, chunks), request)
    return text.delimited(path, head, chunks, remarks, request)


def _old_sheet(path: Path, request: Request) -> Grid:
    raise BadInput(f"{path.suffix} sheets are not read; save it as .xlsx or CSV")


_BINARY: dict[str, Callable[[Path, Request], Grid]] = {
    ".xlsx": read_sheet,
    ".xlsm": read_sheet,
    ".xls": _old_sheet,
    ".ods": _old_sheet,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".npz": read_arrays,
    ".npy": read_arrays,
}
