"""The steps that keep a front or an archive, as tensor ops."""

from functools import cache

from torch import Tensor

from neuroevo.backends.bmm import Backend
from neuroevo.operators import archives, pareto


class ForSets(Backend):
    def pareto_keys(self, losses: Tensor, violations: Tensor, needed: int) -> Tensor:
        return pareto.pareto_keys(losses, violations, needed)

    def hypervolume(self, corners: Tensor) -> Tensor:
        return pareto.hypervolume(corners)

    def insert(
        self, archive: archives.Elites, genomes: Tensor, losses: Tensor, cell: Tensor
    ) -> None:
        archives.insert(archive, genomes, losses, cell)


@cache
def for_sets(kind: type[Backend]) -> type[Backend]:
    return type(kind.__name__, (ForSets, kind), {})
