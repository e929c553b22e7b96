"""Compiled kernels on disk. The cache saves time, and its faults cost nothing else."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache, NullCache

_PACKAGE = Path(__file__).parents[1]
# What kernels take from other files than their own.
_SOURCES = (
    "backends/cpu/*.py",
    "formulas/*.py",
    "operators/*.py",
    "networks/topology.py",
    "state.py",
    "demand/forecast/compiling.py",
    "demand/forecast/seasonality.py",
)


class _ForgivingCache(FunctionCache):
    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def cached_jit(function: Callable[..., Any], **options: Any) -> Any:
    """A kernel that Python calls: it releases the GIL and is cached on disk."""
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    dispatcher._cache = cache_for(function, function.__name__)
    return dispatcher


def cache_for(function: Callable[..., Any], name: str, *key: object) -> Any:
    """Numba's cache for `function`, under a name that changes with `key` and with any source.

    Numba itself notices edits to the function's own file only. A file per key also keeps
    processes that compile at once out of each other's index.
    """
    digest = hashlib.sha256(repr((key, numba.__version__, cpu_features())).encode() + _sources())
    function.__qualname__ = f"{name}_{digest.hexdigest()[:20]}"
    try:
        return _ForgivingCache(function)
    except RuntimeError:  # there is no folder to write to
        return NullCache()


@cache
def cpu_features() -> str:
    chosen: str | None = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return binding.get_host_cpu_features().flatten() if chosen is None else chosen


@cache
def _sources() -> bytes:
    files = sorted(file for pattern in _SOURCES for file in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
