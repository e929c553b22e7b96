"""The fused CPU backend, with the kernels that keep a front or an archive."""

from torch import Tensor

from neuroevo.backends.cpu import FusedCpu, archives, pareto
from neuroevo.operators.archives import Elites
from neuroevo.operators.pareto import EXACT_OBJECTIVES


class FusedCpuForSets(FusedCpu):
    def pareto_keys(self, losses: Tensor, violations: Tensor, needed: int) -> Tensor:
        return pareto.pareto_keys(losses, violations)

    def hypervolume(self, corners: Tensor) -> Tensor:
        exact = corners.shape[2] <= EXACT_OBJECTIVES
        return (pareto.hypervolume if exact else super().hypervolume)(corners)

    def insert(self, archive: Elites, genomes: Tensor, losses: Tensor, cell: Tensor) -> None:
        archives.insert(archive, genomes, losses, cell)
