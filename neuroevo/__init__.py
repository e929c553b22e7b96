"""Batched neuroevolution: a whole population of small networks as one tensor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroevo.errors import UserError
from neuroevo.settings import GA, Network, Settings, Stop

if TYPE_CHECKING:
    from neuroevo.training.api import Result, train, train_many
    from neuroevo.training.model import Model

__all__ = [
    "GA",
    "Model",
    "Network",
    "Result",
    "Settings",
    "Stop",
    "UserError",
    "train",
    "train_many",
]

# These need torch, which the command line imports only once the config is known to be good.
_LAZY = {
    "Model": "training.model",
    "Result": "training.api",
    "train": "training.api",
    "train_many": "training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'neuroevo' has no attribute '{name}'")
    return getattr(import_module(f"neuroevo.{_LAZY[name]}"), name)
