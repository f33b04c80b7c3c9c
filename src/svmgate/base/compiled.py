"""The one way that loops are compiled.

Numba has no public hook for its cache, so this file alone uses its private classes, and pyproject.toml
holds Numba to the version that they were tested on.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys


class _SealedFiles(IndexDataCacheFile):
    """Numba's cache files, each ending in a checksum. Numba itself would run damaged machine code."""

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[BytesIO]:
        yield (content := BytesIO())
        with super()._open_for_write(filepath) as file:
            file.write(content.getvalue() + zlib.crc32(content.getvalue()).to_bytes(4))

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


def _is_whole(path: str) -> bool:
    content = Path(path).read_bytes() if Path(path).is_file() else b""
    return len(content) > 4 and zlib.crc32(content[:-4]).to_bytes(4) == content[-4:]


class _QuickCache(FunctionCache):
    """Numba's cache of machine code, read without setting up the compiler first.

    That set-up imports SciPy: a warm `svmgate predict` of 100 rows takes 0.78 s with plain `cache=True`, and
    0.60 s this way. Finished code needs only Numba's allocator, and a function that is not in the cache
    sets the compiler up for itself.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _SealedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` for code that is kept on disk, runs without the GIL and divides as NumPy does."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    dispatcher._cache = _QuickCache(function)
    return dispatcher
