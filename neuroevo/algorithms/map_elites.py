"""MAP-Elites (Mouret and Clune, 2015), with line mutation (Vassiliades and Mouret, 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, Generation, columns
from neuroevo.algorithms.grid import Grid
from neuroevo.errors import require_number
from neuroevo.lazy import Tensor

USUAL_STEP = 0.02  # a hundredth of the usual starting range, as in the second paper


@dataclass(frozen=True, kw_only=True)
class MAPElites(Grid):
    """A child is an elite, plus noise of `step` in each gene and of `line` towards another."""

    name = "map_elites"

    gene_step: ClassVar[Tensor]  # [runs, 1, genes or 1]

    population: int = 128
    line: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("algorithm.line", self.line, 0)

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        packed = super().pack(runs, task)
        (given,) = columns(([run.step or 0] for run in runs), task)[:, :, None, None]
        usual = USUAL_STEP * task.step_scale * packed.box.scale
        return packed.with_attributes(gene_step=given.where(given > 0, usual))

    def ask(self, state: Any, generation: Generation) -> tuple[Tensor, Generation]:
        parent, other = self.any_elites(state, generation, 2 * self.population).chunk(2, 1)
        along = self.line * generation.normal(1, self.population).mT
        return parent + self.gene_step * generation.normal() + along * (other - parent), generation

    def tell(self, state: Any, genomes: Tensor, losses: Tensor, notes: Generation) -> Any:
        return self.added(state, genomes, losses, notes)
