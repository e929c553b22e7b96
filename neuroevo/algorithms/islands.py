"""The GA for individuals that carry more than genes: an island, and their own mutation step."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from neuroevo.algorithms.common import columns, first_generation
from neuroevo.algorithms.ga import GeneticAlgorithm
from neuroevo.backends import Backend
from neuroevo.operators.replacement import ascending, survivors
from neuroevo.operators.sampling import TRAITS, Draws
from neuroevo.operators.selection import individual_keys
from neuroevo.operators.variation import pick
from neuroevo.settings import GA
from neuroevo.state import Runs, Task, map_tensors

STEP_CHANGE = 0.3  # the standard deviation of the change in a step's logarithm


class Inhabitants(NamedTuple):
    genomes: Tensor
    losses: Tensor
    step: Tensor
    island: Tensor


class Brood(NamedTuple):
    residents: Tensor  # the population's ranks, island after island
    step: Tensor
    migrates: Tensor


class IslandAlgorithm(NamedTuple):
    """Islands breed apart. At intervals, each one's best replace the next one's worst."""

    ga: GeneticAlgorithm  # of one island
    islands: int
    migrants: int
    adaptive: bool
    interval: Tensor

    @classmethod
    def pack(cls, runs: Sequence[GA], task: Task, dataset: Tensor) -> Self:
        ga, first = GeneticAlgorithm.pack([run.island() for run in runs], task, dataset), runs[0]
        (interval,) = columns(([run.migration_interval] for run in runs), dataset)
        return cls(ga, first.islands, first.migrants, first.adaptive, interval)

    @property
    def capturable(self) -> bool:
        return self.ga.capturable

    @property
    def state_type(self) -> type[Inhabitants]:
        return Inhabitants

    @property
    def rivals(self) -> int:
        return self.ga.rivals if self.islands == 1 else self.islands * self.ga.operators.population

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, None]:
        population = self.islands * self.ga.operators.population
        return first_generation(self.ga.box, seed, population, genes, known), None

    def init(self, genomes: Tensor, losses: Tensor, notes: None) -> Inhabitants:
        losses, order = ascending(losses)
        step = self.ga.rates.step[:, None].expand_as(losses).contiguous()
        return Inhabitants(pick(genomes, order), losses, step, order % self.islands)

    def ask(
        self, state: Inhabitants, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, Brood]:
        keys = individual_keys(runs.seed, generation, self.islands * self.ga.brood)
        residents = state.island.argsort(dim=1, stable=True)
        losses = self._apart(state.losses.gather(1, residents))
        chosen = _repeated(self.ga, self.islands).select(losses, self._apart(keys))
        parents = self._apart(residents).gather(1, chosen).view_as(keys)
        step = state.step.gather(1, parents)
        if self.adaptive:
            children, step = self._adapted(pick(state.genomes, parents), step, keys, backend)
        else:
            children = self.ga.breed(state.genomes, parents, keys, backend)
        return children, Brood(residents, step, generation % self.interval == 0)

    def tell(
        self, state: Inhabitants, genomes: Tensor, losses: Tensor, notes: Brood
    ) -> Inhabitants:
        runs, size = state.losses.shape
        newborn = torch.arange(size, size + losses.shape[1], device=losses.device).repeat(runs, 1)
        candidates = torch.cat([self._apart(notes.residents), self._apart(newborn)], 1)
        counts = _repeated(self.ga, self.islands).counts
        parents = self._apart(state.losses.gather(1, notes.residents))
        places, _ = survivors(parents, self._apart(losses), counts)
        kept = candidates.gather(1, places).view(runs, self.islands, -1)
        if self.islands > 1 and self.migrants:
            best, worst = kept[:, :, : self.migrants], kept[:, :, -self.migrants :]
            worst.copy_(torch.where(notes.migrates[:, None, None], best.roll(1, 1), worst))
        kept = kept.flatten(1)
        losses, order = ascending(torch.cat([state.losses, losses], 1).gather(1, kept))
        kept = kept.gather(1, order)
        return Inhabitants(
            pick(torch.cat([state.genomes, genomes], 1), kept),
            losses,
            torch.cat([state.step, notes.step], 1).gather(1, kept),
            order // self.ga.operators.population,
        )

    def evaluations(self) -> Tensor:
        children = self.ga.counts.children
        return children if self.islands == 1 else self.islands * (children + children % 2)

    def _apart(self, values: Tensor) -> Tensor:
        """Each island as a run of its own."""
        return values.reshape(len(values) * self.islands, -1)

    def _adapted(
        self, parents: Tensor, step: Tensor, keys: Tensor, backend: Backend
    ) -> tuple[Tensor, Tensor]:
        """Each pair breeds as a run of its own, with a step near the mean of its parents'."""
        change = (STEP_CHANGE * Draws(keys[:, ::2], TRAITS).normal()).exp()
        step = step[:, ::2].sqrt() * step[:, 1::2].sqrt() * change
        ga = _repeated(self.ga, step.shape[1])
        ga = ga._replace(rates=ga.rates._replace(step=step.flatten()))
        keys, pairs = keys.view(-1, 2), parents.view(-1, 2, parents.shape[2])
        both = torch.arange(2, device=keys.device).expand_as(keys)
        return ga.breed(pairs, both, keys, backend).view_as(parents), step.repeat_interleave(2, 1)


def _repeated(ga: GeneticAlgorithm, times: int) -> GeneticAlgorithm:
    return map_tensors(lambda each: each[:, None].expand(-1, times).flatten(), ga)
