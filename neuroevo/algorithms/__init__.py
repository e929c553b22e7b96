"""Search algorithms, one per file. Importing them does not import torch."""

from neuroevo.algorithms.base import Algorithm
from neuroevo.algorithms.cma_mae import CMAMAE
from neuroevo.algorithms.cmaes import CMAES
from neuroevo.algorithms.de import DE
from neuroevo.algorithms.ga import GA
from neuroevo.algorithms.hybrid import Hybrid
from neuroevo.algorithms.lowrank import LowRank
from neuroevo.algorithms.map_elites import MAPElites
from neuroevo.algorithms.nsga2 import NSGA2
from neuroevo.algorithms.openes import OpenES
from neuroevo.algorithms.pgpe import PGPE
from neuroevo.algorithms.pso import PSO
from neuroevo.algorithms.snes import SNES

# These go by a short name. Any other subclass of Algorithm goes by its dotted one.
ALGORITHMS: dict[str, type[Algorithm]] = {
    each.name: each
    for each in (GA, Hybrid, DE, PSO, CMAES, SNES, PGPE, OpenES, LowRank, NSGA2, MAPElites, CMAMAE)
}
