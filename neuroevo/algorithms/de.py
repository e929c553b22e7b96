"""Differential evolution (Storn and Price, 1997), with binomial crossover."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from neuroevo.algorithms.common import columns, first_generation, mirrored, pack_box
from neuroevo.backends import Backend
from neuroevo.operators.replacement import ascending, ranked
from neuroevo.operators.variation import pick
from neuroevo.settings import DE
from neuroevo.state import Box, Population, Runs, Task

CHOICES = 5  # draws for each trial beside its genes': three partners, a gene, and the weight


class DifferentialEvolution(NamedTuple):
    population: int
    strategy: str
    bounded: bool
    box: Box
    weight: Tensor
    dither: Tensor
    crossover_rate: Tensor

    @classmethod
    def pack(cls, runs: Sequence[DE], task: Task, dataset: Tensor) -> Self:
        rates = ((de.weight, de.weight_dither, de.crossover_rate) for de in runs)
        bounded, box = any(de.bounds for de in runs), pack_box(runs, task)
        numbers = columns(rates, task.train.inputs)[:, :, None, None]
        return cls(runs[0].population, runs[0].strategy, bounded, box, *numbers)

    @property
    def capturable(self) -> bool:
        return True

    @property
    def state_type(self) -> type[Population]:
        return Population

    @property
    def rivals(self) -> int:
        return self.population

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, None]:
        return first_generation(self.box, seed, self.population, genes, known), None

    def init(self, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        return ranked(genomes, losses)

    def ask(
        self, state: Population, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, None]:
        """A trial for each individual."""
        own, genes = state.genomes, state.genomes.shape[2]
        chances = backend.noise(runs.seed, generation, self.population, CHOICES + genes, "uniform")
        weight = self.weight + self.dither * (2 * chances[:, :1, 4:CHOICES] - 1)
        first, second, *third = partners(chances[:, :, : 3 if self.strategy == "random" else 2])
        difference = pick(own, first).sub_(pick(own, second))
        base = pick(own, third[0]) if third else own[:, :1]
        if self.strategy == "current_to_best":
            base, difference = own, difference.add_(base).sub_(own)
        mutant = difference.mul_(weight).add_(base)
        # One gene always comes from the mutant.
        crosses = chances[:, :, CHOICES:] < self.crossover_rate
        crosses.scatter_(2, (chances[:, :, 3:4].double() * genes).long(), True)
        trials = torch.where(crosses, mutant, own)
        return mirrored(trials, self.box) if self.bounded else trials, None

    def tell(self, state: Population, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        """A trial that is no worse takes its parent's place."""
        better = losses <= state.losses
        losses, order = ascending(torch.minimum(losses, state.losses))
        index = order + self.population * better.gather(1, order)
        return Population(pick(torch.cat([state.genomes, genomes], 1), index), losses)

    def evaluations(self) -> Tensor:
        return torch.full_like(self.box.low, self.population, dtype=torch.int64)


def partners(chances: Tensor) -> list[Tensor]:
    """An individual for each of `[runs, individuals, count]` draws: distinct, and never itself."""
    size = chances.shape[1]
    distances: list[Tensor] = []  # round the population, from 1 to size - 1
    for chance in chances.double().unbind(2):
        distance = 1 + (chance * (size - 1 - len(distances))).long()
        if len(distances) == 2:
            distance += distance >= torch.minimum(*distances)
            distance += distance >= torch.maximum(*distances)
        elif distances:
            distance += distance >= distances[0]
        distances.append(distance)
    own = torch.arange(size, device=chances.device)
    return [(own + distance) % size for distance in distances]
