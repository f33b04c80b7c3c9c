"""The arrays of a NumPy, MATLAB or HDF5 file by name, as a/b for those in a group or a struct."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from svmgate.base.errors import BadInput
from svmgate.data.formats.binary import check_archive
from svmgate.data.grid import MAX_UNPACKED_BYTES, check_unpacked

type Named = Iterator[tuple[str, Any]]


def _flat(name: str, value: Any) -> Named:
    """Whatever is no array of numbers or text has no shape, and is only ever named in a message."""
    fields = value if isinstance(value, dict) else getattr(getattr(value, "dtype", None), "names", None)
    if fields and type(value).__name__ != "MatlabOpaque":
        for field in fields:
            yield from _flat(f"{name}/{field}", value[field])
    elif hasattr(value, "toarray"):
        yield name, value.tocsr()
    else:
        array = np.asarray(value, dtype=object if isinstance(value, list) else None)
        if array.dtype == object and all(isinstance(cell, str | bytes) for cell in array.flat):
            array = np.array(array.tolist())
        array = np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array
        yield name, array if array.dtype.kind in "biufU" else np.array("")


def _numpy(path: Path) -> Named:
    try:
        if path.suffix.lower() == ".npy":
            yield path.stem, np.lib.format.open_memmap(path, "r")
        else:
            check_archive(path, MAX_UNPACKED_BYTES)
            with np.load(path) as arrays:
                yield from arrays.items()
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise BadInput("it holds pickled objects; save them as numbers, or text with astype(str)") from error


@cache
def _worker() -> Executor:
    # Unlike the standard library's workers, this one does not run the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=10, env={"PYTHONWARNINGS": "ignore", "PYTHONFAULTHANDLER": ""})


def _apart(read: Callable[..., Any], path: Path, **options: Any) -> Any:
    """Read in another process, since a damaged file can crash SciPy's compiled code."""
    try:
        return _worker().submit(read, str(path.absolute()), **options).result()
    except BrokenExecutor as error:
        _worker.cache_clear()
        raise ValueError("SciPy's reader crashed on it") from error


def _matlab(path: Path) -> Named:
    from scipy.io import matlab

    with path.open("rb") as file:
        try:
            if matlab.matfile_version(file)[0] == 2:
                return _hdf5(path)
            listing = _apart(matlab.whosmat, path)
            check_unpacked(sum(8 * math.prod(shape) for _, shape, kind in listing if kind != "sparse"))
            arrays = _apart(matlab.loadmat, path, simplify_cells=True, spmatrix=False)
        except BadInput:
            raise
        # SciPy's reader fails in many ways on a damaged file.
        except Exception as error:
            raise BadInput(f"it is damaged, or no MATLAB file ({str(error)[:200]})") from error
    return ((name, value) for name, value in arrays.items() if not name.startswith("__"))


def _hdf5(path: Path) -> Named:
    try:
        import h5py
    except ImportError as error:
        raise BadInput(
            "HDF5 needs h5py: install svmgate with its extra, as in pip install '.[hdf5]'"
        ) from error

    def values(item: Any) -> Any:
        # Either would read other files.
        if item.external or item.is_virtual or item.shape is None:
            return None
        if not (kind := item.attrs.get("MATLAB_class")):
            return item[()]
        # MATLAB writes its arrays transposed, text as UTF-16, and cells as references.
        if kind == b"char":
            return np.squeeze([row.astype("<u2").tobytes().decode("utf-16-le") for row in item[()].T])
        if kind == b"cell":
            cells = (file[cell] for cell in item[()].flat)
            return [str(values(c)) if c.attrs.get("MATLAB_class") == b"char" else None for c in cells]
        return None if "MATLAB_object_decode" in item.attrs else item[()].T

    with path.open("rb") as opened, h5py.File(opened) as file:
        names: list[str] = []
        file.visit(names.append)
        try:
            items = {name: file[name] for name in names if isinstance(name, str) and not name.startswith("#")}
        except KeyError as error:
            raise BadInput(f"it is damaged ({error})") from error
        if any("pandas_type" in item.attrs for item in items.values()):
            raise BadInput("it holds pandas' own layout; save the frame with to_parquet or to_csv")
        items = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        check_unpacked(sum(item.nbytes for item in items.values() if item.shape))
        yield from ((name, values(item)) for name, item in items.items())


CONTAINERS: dict[str, Callable[[Path], Named]] = {
    ".npz": _numpy,
    ".npy": _numpy,
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
}


def load_arrays(path: Path) -> dict[str, Any]:
    return dict(flat for named in CONTAINERS[path.suffix.lower()](path) for flat in _flat(*named))
