"""The genetic algorithm."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from neuroevo.backends import Backend
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.replacement import ranked, replace
from neuroevo.operators.selection import individual_keys, select
from neuroevo.operators.variation import first_genomes
from neuroevo.settings import GA
from neuroevo.state import Headcounts, Operators, Population, Rates


class GeneticAlgorithm(NamedTuple):
    operators: Operators
    counts: Headcounts
    rates: Rates

    @classmethod
    def pack(cls, runs: Sequence[GA], dtype: torch.dtype, device: torch.device) -> Self:
        """Runs that share a population size and operators, with their numbers as tensors."""
        counts = torch.tensor([_headcounts(ga) for ga in runs])
        rates = torch.tensor([_rates(ga, torch.finfo(dtype).max) for ga in runs], dtype=dtype)
        most, ga = Headcounts(*counts.amax(0)), runs[0]
        operators = Operators(
            ga.population,
            int(most.children),
            ga.selection,
            int(most.tournament),
            ga.crossover,
            ga.mutation,
        )
        return cls(
            operators,
            Headcounts(*counts.T.contiguous().to(device)),
            Rates(*rates.T.contiguous().to(device)),
        )

    def start(self, seed: Tensor, genes: int, known: Tensor | None = None) -> Tensor:
        """The genomes of generation 0: `known` ones, `[count, genes]`, and then random ones."""
        keys = individual_keys(seed, torch.zeros_like(seed), self.operators.population)
        genomes = first_genomes(keys, genes, self.rates)
        if known is not None:
            floor, ceiling = self.rates.floor[:, None, None], self.rates.ceiling[:, None, None]
            genomes[:, : len(known)] = formulas.clamp(known, floor, ceiling)
        return genomes

    def init(self, genomes: Tensor, losses: Tensor) -> Population:
        return ranked(genomes, losses)

    def ask(self, state: Population, seed: Tensor, generation: Tensor, backend: Backend) -> Tensor:
        """The children of `generation`. Each run uses only the first `evaluations()` of them."""
        children = self.operators.children
        keys = individual_keys(seed, generation, children + children % 2)
        parents = select(state.losses, keys, self.operators, self.counts)
        return backend.breed(state.genomes, parents, keys, self.operators, self.rates)

    def tell(self, state: Population, genomes: Tensor, losses: Tensor) -> Population:
        return replace(state, genomes, losses, self.counts)

    def evaluations(self) -> Tensor:
        return self.counts.children


def _headcounts(ga: GA) -> tuple[int, ...]:
    return (
        ga.children or ga.kept_children,
        ga.kept_parents,
        ga.kept_children,
        ga.tournament if ga.selection == "tournament" else 1,
        ga.headcount(ga.breeders) if ga.selection == "truncation" else ga.population,
    )


def _rates(ga: GA, largest: float) -> tuple[float, ...]:
    spread = CROSSOVERS[ga.crossover] if ga.crossover_spread is None else ga.crossover_spread
    steps = (ga.mutation_step, MUTATIONS[ga.mutation], ga.mutation_rate)
    step = next(step for step in steps if step is not None)
    bounds = ga.bounds or (-largest, largest)
    return (ga.crossover_rate, spread, ga.mutation_rate, step, *ga.start_range, *bounds)
