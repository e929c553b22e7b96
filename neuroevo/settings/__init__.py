"""What a run can be told, checked as it is built. Importing this does not import torch."""

from neuroevo.settings.algorithms import ALGORITHMS, CMAES, DE, PGPE, AlgorithmSettings
from neuroevo.settings.breeding import GA, REPLACEMENTS, SELECTIONS, Hybrid
from neuroevo.settings.run import Network, Settings, Stop, TorchModule

__all__ = [
    "ALGORITHMS",
    "CMAES",
    "DE",
    "GA",
    "PGPE",
    "REPLACEMENTS",
    "SELECTIONS",
    "AlgorithmSettings",
    "Hybrid",
    "Network",
    "Settings",
    "Stop",
    "TorchModule",
]
