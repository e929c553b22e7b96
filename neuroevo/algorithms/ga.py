"""The genetic algorithm."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from neuroevo.algorithms.common import clamped, columns, first_generation, pack_box
from neuroevo.backends import Backend
from neuroevo.errors import require
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.replacement import ranked, replace
from neuroevo.operators.sampling import OWN_CROSSOVER, OWN_MUTATION, OWN_SELECTION, Draws
from neuroevo.operators.selection import individual_keys, select
from neuroevo.operators.variation import pick
from neuroevo.settings import GA
from neuroevo.settings.breeding import Breeding
from neuroevo.state import Box, Headcounts, Operators, Population, Rates, Runs, Task


class OwnOperators(NamedTuple):
    """The user's functions. The built-in operator that one replaces is left idle."""

    selection: Callable[[Tensor, Draws], Tensor] | None
    crossover: Callable[[Tensor, Tensor, Draws], Tensor] | None
    mutation: Callable[[Tensor, Draws], Tensor] | None


class GeneticAlgorithm(NamedTuple):
    operators: Operators
    counts: Headcounts
    rates: Rates
    own: OwnOperators
    rivals: int

    @classmethod
    def pack(cls, runs: Sequence[GA], task: Task, dataset: Tensor) -> Self:
        sizes = [
            (ga.children or ga.kept_children, ga.kept_parents, ga.kept_children) for ga in runs
        ]
        return cls.breeding(runs, sizes, task, dataset)

    @classmethod
    def breeding(
        cls, runs: Sequence[Breeding], sizes: Sequence[tuple[int, ...]], task: Task, dataset: Tensor
    ) -> Self:
        """`sizes` holds each run's children, kept parents and kept children."""
        counts = [(*own, *_contestants(ga)) for own, ga in zip(sizes, runs, strict=True)]
        (children, rivals, _, tournament, _), ga = map(max, zip(*counts, strict=True)), runs[0]
        selection, crossover, mutation = _names(ga)
        chosen = (ga.selection, ga.crossover, ga.mutation)
        return cls(
            Operators(ga.population, children, selection, tournament, crossover, mutation),
            Headcounts(*columns(counts, dataset)),
            Rates._make([*columns(map(_rates, runs), task.train.inputs), *pack_box(runs, task)]),
            OwnOperators._make(each if callable(each) else None for each in chosen),
            rivals,
        )

    @property
    def capturable(self) -> bool:
        return not any(self.own)

    @property
    def state_type(self) -> type[Population]:
        return Population

    @property
    def box(self) -> Box:
        return Box(self.rates.low, self.rates.high, self.rates.floor, self.rates.ceiling)

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, None]:
        return first_generation(self.box, seed, self.operators.population, genes, known), None

    def init(self, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        return ranked(genomes, losses)

    def ask(
        self, state: Population, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, None]:
        keys = individual_keys(runs.seed, generation, self.brood)
        return self.breed(state.genomes, self.select(state.losses, keys), keys, backend), None

    def tell(self, state: Population, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        return replace(state, genomes, losses, self.counts)

    def evaluations(self) -> Tensor:
        return self.counts.children

    @property
    def brood(self) -> int:
        """Children come in pairs."""
        return self.operators.children + self.operators.children % 2

    def select(self, losses: Tensor, keys: Tensor) -> Tensor:
        if self.own.selection is None:
            return select(losses, keys, self.operators, self.counts)
        parents = self.own.selection(losses.clone(), Draws(keys, OWN_SELECTION))
        # A rank past the end would be another run's individual.
        return _like(parents, keys.long(), "selection").clamp(0, losses.shape[1] - 1)

    def breed(self, genomes: Tensor, parents: Tensor, keys: Tensor, backend: Backend) -> Tensor:
        own, rates, genes = self.own, self.rates, genomes.shape[2]
        if own.crossover:
            place = torch.arange(keys.shape[1], device=keys.device)
            first, second = pick(genomes, parents), pick(genomes, parents[:, place ^ 1])
            pair_keys = keys[:, place & ~1]
            crossed = own.crossover(first.clone(), second, Draws(pair_keys, OWN_CROSSOVER, genes))
            mates = formulas.mates(pair_keys, rates.crossover[:, None])[:, :, None]
            genomes = torch.where(mates, _like(crossed, first, "crossover"), first)
            parents, rates = place.expand_as(keys), rates._replace(crossover=0 * rates.crossover)
        children = backend.breed(genomes, parents, keys, self.operators, rates)
        if own.mutation:
            mutated = own.mutation(children, Draws(keys, OWN_MUTATION, genes))
            children = clamped(_like(mutated, children, "mutation"), self.box)
        return children


def _like(result: Any, expected: Tensor, operator: str) -> Tensor:
    require(
        isinstance(result, Tensor) and result.shape == expected.shape,
        f"Your {operator} must return a tensor of shape {tuple(expected.shape)}, "
        f"not {tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__}.",
    )
    return result.to(expected)


def _names(ga: Breeding) -> tuple[str, ...]:
    idle = ((ga.selection, "rank"), (ga.crossover, "one_point"), (ga.mutation, "creep"))
    return tuple(name if isinstance(name, str) else otherwise for name, otherwise in idle)


def _contestants(ga: Breeding) -> tuple[int, int]:
    return (
        ga.tournament if ga.selection == "tournament" else 1,
        ga.headcount(ga.breeders) if ga.selection == "truncation" else ga.population,
    )


def _rates(ga: Breeding) -> tuple[float, ...]:
    _, crossover, mutation = _names(ga)
    spread = CROSSOVERS[crossover] if ga.crossover_spread is None else ga.crossover_spread
    steps = (ga.mutation_step, MUTATIONS[mutation], ga.mutation_rate)
    step = next(step for step in steps if step is not None)
    return (ga.crossover_rate, spread, 0 if callable(ga.mutation) else ga.mutation_rate, step)
