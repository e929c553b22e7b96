"""Batched neuroevolution: a whole population of small networks as one tensor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroevo.errors import UserError
from neuroevo.settings import CMAES, DE, GA, PGPE, Hybrid, Network, Settings, Stop, TorchModule

if TYPE_CHECKING:
    from neuroevo.api.estimators import EvoClassifier as EvoClassifier
    from neuroevo.api.estimators import EvoRegressor as EvoRegressor
    from neuroevo.api.search import Minimum, Search, minimize, minimize_many
    from neuroevo.api.training import Result, train, train_many
    from neuroevo.demand.forecaster import Forecaster
    from neuroevo.engine.snapshot import Snapshot
    from neuroevo.networks.model import Model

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
    "EvoClassifier": "api.estimators",
    "EvoRegressor": "api.estimators",
    "Forecaster": "demand.forecaster",
    "Minimum": "api.search",
    "Model": "networks.model",
    "Result": "api.training",
    "Search": "api.search",
    "Snapshot": "engine.snapshot",
    "minimize": "api.search",
    "minimize_many": "api.search",
    "train": "api.training",
    "train_many": "api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'neuroevo' has no attribute '{name}'")
    return getattr(import_module(f"neuroevo.{_LAZY[name]}"), name)
