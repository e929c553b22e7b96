"""The GA for individuals that carry more than genes: an island, and their own mutation step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from neuroevo.algorithms.base import Algorithm, Generation, columns
from neuroevo.algorithms.breeding import Breeder
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.replacement import ascending, survivors
from neuroevo.operators.sampling import TRAITS, Draws
from neuroevo.operators.variation import pick
from neuroevo.state import map_tensors

STEP_CHANGE = 0.3  # the standard deviation of the change in a step's logarithm


class IslandState(NamedTuple):
    genomes: Tensor
    losses: Tensor
    step: Tensor
    island: Tensor


class Notes(NamedTuple):
    residents: Tensor  # the population's ranks, island after island
    step: Tensor
    migrates: Tensor


@dataclass(frozen=True, kw_only=True)
class Islands(Algorithm):
    """A pack of GAs. At intervals, each island's best replace the next one's worst."""

    State = IslandState
    RANKED = KEEPS_BOUNDS = True

    interval: ClassVar[Tensor]

    ga: Breeder  # of one island
    islands: int
    migrants: int
    adaptive: bool

    @classmethod
    def of(cls, island: Breeder, runs: Sequence[Any], task: Any) -> Self:
        keys = ("population", "islands", "migrants", "adaptive")
        (interval,) = columns(([run.migration_interval] for run in runs), task, torch.int64)
        return cls(ga=island, **{key: getattr(runs[0], key) for key in keys}).with_attributes(
            box=island.box, capturable=island.capturable, interval=interval
        )

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> IslandState:
        losses, order = ascending(losses)
        step = self.ga.breeding.rates.step[:, None].expand_as(losses).contiguous()
        return IslandState(pick(genomes, order), losses, step, order % self.islands)

    def ask(self, state: IslandState, generation: Generation) -> tuple[Tensor, Notes]:
        keys, backend = generation.keys(self.islands * self.ga.brood), generation.backend
        residents = state.island.argsort(dim=1, stable=True)
        losses = self._apart(state.losses.gather(1, residents))
        chosen = _repeated(self.ga, self.islands).select(losses, self._apart(keys))
        parents = self._apart(residents).gather(1, chosen).view_as(keys)
        step = state.step.gather(1, parents)
        if self.adaptive:
            children, step = self._adapted(pick(state.genomes, parents), step, keys, backend)
        else:
            children = self.ga.breed(state.genomes, parents, keys, backend)
        born = slice(self.ga.breeding.operators.children if self.islands == 1 else None)
        return children[:, born], Notes(residents, step, generation.number % self.interval == 0)

    def tell(
        self, state: IslandState, genomes: Tensor, losses: Tensor, notes: Notes
    ) -> IslandState:
        runs, size = state.losses.shape
        newborn = torch.arange(size, size + losses.shape[1], device=losses.device).repeat(runs, 1)
        candidates = torch.cat([self._apart(notes.residents), self._apart(newborn)], 1)
        counts = _repeated(self.ga, self.islands).breeding.counts
        parents = self._apart(state.losses.gather(1, notes.residents))
        places, _ = survivors(parents, self._apart(losses), counts)
        kept = candidates.gather(1, places).view(runs, self.islands, -1)
        if self.islands > 1 and self.migrants:
            best, worst = kept[:, :, : self.migrants], kept[:, :, -self.migrants :]
            worst.copy_(torch.where(notes.migrates[:, None, None], best.roll(1, 1), worst))
        kept = kept.flatten(1)
        losses, order = ascending(torch.cat([state.losses, losses], 1).gather(1, kept))
        kept = kept.gather(1, order)
        return IslandState(
            pick(torch.cat([state.genomes, genomes], 1), kept),
            losses,
            torch.cat([state.step, notes.step], 1).gather(1, kept),
            order // self.ga.population,
        )

    def _apart(self, values: Tensor) -> Tensor:
        """Each island as a run of its own."""
        return values.reshape(len(values) * self.islands, -1)

    def _adapted(
        self, parents: Tensor, step: Tensor, keys: Tensor, backend: Any
    ) -> tuple[Tensor, Tensor]:
        """Each pair breeds as a run of its own, with a step near the mean of its parents'."""
        change = (STEP_CHANGE * Draws(keys[:, ::2], TRAITS).normal()).exp()
        step = (step[:, ::2].sqrt() * step[:, 1::2].sqrt() * change).clamp_max(1e30)
        ga = _repeated(self.ga, step.shape[1])
        rates = ga.breeding.rates._replace(step=step.flatten())
        ga = ga.with_attributes(breeding=ga.breeding._replace(rates=rates))
        keys, pairs = keys.view(-1, 2), parents.view(-1, 2, parents.shape[2])
        both = torch.arange(2, device=keys.device).expand_as(keys)
        return ga.breed(pairs, both, keys, backend).view_as(parents), step.repeat_interleave(2, 1)


def _repeated(ga: Breeder, times: int) -> Breeder:
    def repeated(each: Tensor) -> Tensor:
        return each[:, None].expand(-1, times, *each.shape[1:]).flatten(0, 1)

    breeding = map_tensors(repeated, ga.breeding)
    return ga.with_attributes(breeding=breeding, box=breeding.box)
