"""torch and NumPy, imported when first used.

The command line reads the algorithms' defaults to check a config, and torch takes a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "np", "torch"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import numpy as np
    import torch
    from torch import Tensor
else:
    np, torch = _LazyModule("numpy"), _LazyModule("torch")
    Tensor = Any  # for annotations only
