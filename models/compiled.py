"""The one way that loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys


class _QuickCache(FunctionCache):
    """Numba's cache of machine code, read without setting up the compiler first.

    That set-up imports SciPy and takes a third of a short `svmgate predict`. Finished code needs only
    Numba's allocator, and a function that is not in the cache sets the compiler up for itself.
    """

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
