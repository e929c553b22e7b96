"""Batched neuroevolution: a whole population of small networks as one tensor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroevo.errors import UserError
from neuroevo.settings import CMAES, DE, GA, PGPE, Hybrid, Network, Settings, Stop, TorchModule

if TYPE_CHECKING:
    from neuroevo.engine.snapshot import Snapshot
    from neuroevo.estimators import EvoClassifier as EvoClassifier
    from neuroevo.estimators import EvoRegressor as EvoRegressor
    from neuroevo.forecast.forecaster import Forecaster
    from neuroevo.training.api import Result, train, train_many
    from neuroevo.training.model import Model
    from neuroevo.training.search import Minimum, Search, minimize, minimize_many

__all__ = [
    "CMAES",
    "DE",
    "GA",
    "PGPE",
    "Forecaster",
    "Hybrid",
    "Minimum",
    "Model",
    "Network",
    "Result",
    "Search",
    "Settings",
    "Snapshot",
    "Stop",
    "TorchModule",
    "UserError",
    "minimize",
    "minimize_many",
    "train",
    "train_many",
]

# These need torch, which the command line imports only once the config is known to be good.
# The estimators are not in __all__, so that `import *` works without scikit-learn.
_LAZY = {
    "EvoClassifier": "estimators",
    "EvoRegressor": "estimators",
    "Forecaster": "forecast.forecaster",
    "Minimum": "training.search",
    "Model": "training.model",
    "Result": "training.api",
    "Search": "training.search",
    "Snapshot": "engine.snapshot",
    "minimize": "training.search",
    "minimize_many": "training.search",
    "train": "training.api",
    "train_many": "training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'neuroevo' has no attribute '{name}'")
    return getattr(import_module(f"neuroevo.{_LAZY[name]}"), name)
