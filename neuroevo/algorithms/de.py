"""Differential evolution (Storn and Price, 1997), with binomial crossover."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, Generation
from neuroevo.algorithms.bounds import mirrored
from neuroevo.errors import require_choice, require_number
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.replacement import ascending, ranked
from neuroevo.operators.variation import pick
from neuroevo.state import Population

STRATEGIES = ("best", "random", "current_to_best")
CHOICES = 5  # draws for each trial beside its genes': three partners, a gene, and the weight


@dataclass(frozen=True, kw_only=True)
class DE(Algorithm):
    """Each generation draws its weight from `weight ± weight_dither`."""

    name = "de"
    SMALLEST_POPULATION = 4
    RANKED = capturable = True

    bounded: ClassVar[bool]

    strategy: str = "current_to_best"
    weight: float = 0.7
    weight_dither: float = 0.2
    crossover_rate: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("algorithm.strategy", self.strategy, STRATEGIES)
        require_number("algorithm.weight", self.weight, 0, 2)
        require_number("algorithm.weight_dither", self.weight_dither, 0, self.weight)
        require_number("algorithm.crossover_rate", self.crossover_rate, 0, 1)

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        return super().pack(runs, task).with_attributes(bounded=any(run.bounds for run in runs))

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Population:
        return ranked(genomes, losses)

    def ask(self, state: Population, generation: Generation) -> tuple[Tensor, None]:
        """A trial for each individual."""
        own, genes = state.genomes, state.genomes.shape[2]
        chances = generation.uniform(width=CHOICES + genes)
        weight = self.weight + self.weight_dither * (2 * chances[:, :1, 4:CHOICES] - 1)
        first, second, *third = partners(chances[:, :, : 3 if self.strategy == "random" else 2])
        difference = pick(own, first).sub_(pick(own, second))
        base = pick(own, third[0]) if third else own[:, :1]
        if self.strategy == "current_to_best":
            base, difference = own, difference.add_(base).sub_(own)
        mutant = difference.mul_(weight).add_(base)
        # One gene always comes from the mutant.
        gene = torch.arange(genes, dtype=torch.int32, device=own.device)
        is_chosen = gene == (chances[:, :, 3:4].double() * genes).int()
        crosses = (chances[:, :, CHOICES:] < self.crossover_rate) | is_chosen
        trials = torch.where(crosses, mutant, own)
        return mirrored(trials, self.box) if self.bounded else trials, None

    def tell(self, state: Population, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        """A trial that is no worse takes its parent's place."""
        better = losses <= state.losses
        losses, order = ascending(torch.minimum(losses, state.losses))
        index = order + self.population * better.gather(1, order)
        return Population(pick(torch.cat([state.genomes, genomes], 1), index), losses)


def partners(chances: Tensor) -> list[Tensor]:
    """An individual for each of `[runs, individuals, count]` draws: distinct, and never itself."""
    size = chances.shape[1]
    distances: list[Tensor] = []  # round the population, from 1 to size - 1
    for chance in chances.unbind(2):
        distance = 1 + (chance.double() * (size - 1 - len(distances))).long()
        if len(distances) == 2:
            distance += distance >= torch.minimum(*distances)
            distance += distance >= torch.maximum(*distances)
        elif distances:
            distance += distance >= distances[0]
        distances.append(distance)
    places = (torch.arange(size, device=chances.device) + distance for distance in distances)
    return [torch.where(place < size, place, place - size) for place in places]
