"""Compiled kernels on disk. The cache saves time, and its faults cost nothing else."""

import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import registry
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from neuroevo.storage import write_atomically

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
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method imports its whole compiler first, which takes half a second.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def cached_jit(function: Callable[..., Any], **options: Any) -> Any:
    """A kernel that Python calls: it releases the GIL and is cached on disk."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(function, **options)
    # Numba itself notices edits to the function's own file only.
    digest = hashlib.sha256(repr((numba.__version__, cpu_target())).encode() + sources_digest())
    function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:20]}"
    with suppress(RuntimeError):  # there is no folder to write to
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


def cached_bytes(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, which `name` must decide. It is kept beside Numba's files."""
    try:
        path = Path(FunctionCache(cached_bytes).cache_path, name)
    except RuntimeError:
        return make()
    with suppress(OSError, zlib.error):
        return zlib.decompress(path.read_bytes())  # whose checksum tells a damaged file
    content = make()
    with suppress(OSError):
        write_atomically(path, zlib.compress(content))
    return content


@cache
def cpu_target() -> tuple[str, str, str]:
    """The triple, the CPU and the features that Numba compiles for, after its own settings."""
    return registry.cpu_target.target_context.codegen().magic_tuple()


@cache
def sources_digest() -> bytes:
    files = sorted(file for pattern in _SOURCES for file in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
