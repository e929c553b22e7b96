"""Batched neuroevolution: a whole population of small networks as one tensor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroevo.algorithms import (
    CMAES,
    CMAMAE,
    DE,
    GA,
    NSGA2,
    PGPE,
    PSO,
    SNES,
    Algorithm,
    Hybrid,
    LowRank,
    MAPElites,
    OpenES,
)
from neuroevo.errors import UserError
from neuroevo.formulas import ops
from neuroevo.formulas.decorator import formula, per_candidate
from neuroevo.settings import Network, Settings, Stop, TorchModule

if TYPE_CHECKING:
    from neuroevo.api.estimators import EvoClassifier as EvoClassifier
    from neuroevo.api.estimators import EvoRegressor as EvoRegressor
    from neuroevo.api.policies import train_policy
    from neuroevo.api.search import Search, minimize, minimize_many
    from neuroevo.api.systems import identify
    from neuroevo.api.training import train, train_many
    from neuroevo.demand.forecaster import Forecaster
    from neuroevo.demand.planner import plan_orders
    from neuroevo.engine.result import Minimum, Result
    from neuroevo.engine.sets import Archive, Front
    from neuroevo.engine.snapshot import Snapshot
    from neuroevo.networks.model import Model
    from neuroevo.networks.population import forward
    from neuroevo.networks.systems import SystemModel

__all__ = [
    "CMAES",
    "CMAMAE",
    "DE",
    "GA",
    "NSGA2",
    "PGPE",
    "PSO",
    "SNES",
    "Algorithm",
    "Archive",
    "Forecaster",
    "Front",
    "Hybrid",
    "LowRank",
    "MAPElites",
    "Minimum",
    "Model",
    "Network",
    "OpenES",
    "Result",
    "Search",
    "Settings",
    "Snapshot",
    "Stop",
    "SystemModel",
    "TorchModule",
    "UserError",
    "formula",
    "forward",
    "identify",
    "minimize",
    "minimize_many",
    "ops",
    "per_candidate",
    "plan_orders",
    "train",
    "train_many",
    "train_policy",
]

# These need torch, which the command line imports only once the config is known to be good.
# The estimators are not in __all__, so that `import *` works without scikit-learn.
_LAZY = {
    "api.estimators": ("EvoClassifier", "EvoRegressor"),
    "api.policies": ("train_policy",),
    "api.search": ("Search", "minimize", "minimize_many"),
    "api.systems": ("identify",),
    "api.training": ("train", "train_many"),
    "demand.forecaster": ("Forecaster",),
    "demand.planner": ("plan_orders",),
    "engine.result": ("Minimum", "Result"),
    "engine.sets": ("Archive", "Front"),
    "engine.snapshot": ("Snapshot",),
    "networks.model": ("Model",),
    "networks.population": ("forward",),
    "networks.systems": ("SystemModel",),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"neuroevo.{module}"), name)
    raise AttributeError(f"module 'neuroevo' has no attribute '{name}'")
