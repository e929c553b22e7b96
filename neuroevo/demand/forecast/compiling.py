"""How the forecast's loops are compiled."""

from collections.abc import Callable
from typing import Any

from neuroevo.backends.kernel_cache import cached_jit


def compiled(function: Callable[..., Any]) -> Any:
    """Sums may be reordered, which lets them vectorise. NaN keeps its meaning."""
    return cached_jit(function, fastmath={"contract", "reassoc", "arcp", "nsz"})
