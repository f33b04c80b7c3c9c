"""Which reader opens a file, and how its failures reach the user."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from zipfile import BadZipFile

from pyarrow import ArrowException

from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data.formats.arrays import read_arrays
from svmgate.data.formats.binary import read_parquet, read_sheet
from svmgate.data.formats.containers import CONTAINERS
from svmgate.data.formats.edge_impulse import read_json
from svmgate.data.formats.plain import read_text
from svmgate.data.grid import Grid, Request
from svmgate.data.text.decoding import COMPRESSED

# Any other file is text, whose first lines show its format.
READERS: dict[str, Callable[[Path, Request], Grid]] = {
    ".xlsx": read_sheet,
    ".xlsm": read_sheet,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".json": read_json,
    **dict.fromkeys(CONTAINERS, read_arrays),
}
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
    return Path(path.stem if path.suffix.lower() in COMPRESSED else path.name).suffix.lower()


def open_grid(path: PathLike, request: Request | None = None) -> Grid:
    """Any table file. `Columns(open_grid(path))` gives its columns; do both inside `reading(path)`."""
    path = Path(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise BadInput("it is a pipe or a device; save the rows to a file first")
    if suffix(path) in (".xls", ".ods"):
        raise BadInput(f"{suffix(path)} sheets are not read; save it as .xlsx or CSV")
    if suffix(path) in READERS and path.suffix.lower() in COMPRESSED:
        raise BadInput(f"unpack it first: only text files are read through {path.suffix}")
    return READERS.get(suffix(path), read_text)(path, request or Request())
