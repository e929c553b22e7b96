"""The genetic algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from neuroevo.algorithms.base import MAX_POPULATION, Algorithm, Generation, Usage
from neuroevo.algorithms.breeding import Breeder
from neuroevo.algorithms.islands import Islands
from neuroevo.algorithms.momentum import Momentum
from neuroevo.errors import require, require_choice, require_flag, require_integer, require_number
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.lazy import Tensor
from neuroevo.operators import replacement
from neuroevo.state import Population

REPLACEMENTS = ("elitist", "plus", "children")


@dataclass(frozen=True, kw_only=True)
class GA(Breeder):
    """With islands, every count and share but `population` is an island's."""

    name = "ga"
    VARYING = (*Breeder.VARYING, "children", "replacement", "migration_interval")

    population: int = 256
    children: int | None = None
    replacement: str = "elitist"
    momentum: float = 0.0
    adaptive: bool = False
    islands: int = 1
    migrants: int = 1
    migration_interval: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("algorithm.replacement", self.replacement, REPLACEMENTS)
        self._check_headcount("elites", 0, self.population - 1)
        require_flag("algorithm.adaptive", self.adaptive)
        require(
            not self.adaptive or self.mutation in MUTATIONS.keys() - {"reset"},
            "algorithm.adaptive evolves the mutation's step, and this mutation takes none. "
            "Use algorithm.mutation=gaussian.",
        )
        require_integer("algorithm.islands", self.islands, 1, self.population // 2)
        require_number("algorithm.momentum", self.momentum, 0, 2)
        require(
            not self.momentum or (self.islands == 1 and not self.adaptive),
            "algorithm.momentum moves one population as a whole, so it does not go with "
            "algorithm.islands or algorithm.adaptive. Use algorithm.momentum=0.",
        )
        require_integer("algorithm.migration_interval", self.migration_interval, 1, 2**31 - 1)
        require(
            self.population % self.islands == 0,
            f"algorithm.population={self.population} does not divide into {self.islands} equal "
            f"islands. Use {self.population // self.islands * self.islands}.",
        )
        require_integer("algorithm.migrants", self.migrants, 0, self.population // self.islands - 1)
        if self.islands > 1:
            self._island()  # checks the counts against an island's size
        elif self.children is not None:
            fewest = 1 if self.replacement == "plus" else self.family()[2]
            require_integer("algorithm.children", self.children, fewest, MAX_POPULATION)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Population:
        return replacement.ranked(genomes, losses)

    def ask(self, state: Population, generation: Generation) -> tuple[Tensor, None]:
        keys = generation.keys(self.brood)
        born = self.breed(state.genomes, self.select(state.losses, keys), keys, generation.backend)
        return born[:, : self.breeding.operators.children], None

    def tell(self, state: Population, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        return replacement.replace(state, genomes, losses, self.breeding.counts)

    def whole_generations(self, backend: Any) -> Callable[..., None] | None:
        return backend.ga_loop(self.breeding) if self.capturable else None

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        island: Any = super().pack([run._island() for run in runs], task)
        if runs[0].momentum:
            return Momentum.of(island)
        island = island.with_attributes(momentum=0.0)  # no tensor, as `state_type` tests it
        return Islands.of(island, runs, task) if runs[0].islands > 1 or island.adaptive else island

    def family(self) -> tuple[int, int, int]:
        if self.replacement == "plus":
            children = self.children or self.population
            return children, self.population, min(children, self.population)
        elites = min(self.headcount(self.elites), self.population - 1)
        elites = elites if self.replacement == "elitist" else 0
        return self.children or self.population - elites, elites, self.population - elites

    def usage(self) -> Usage:
        children, rivals, _ = self._island().family()
        if self.islands == 1:
            return Usage(children, rivals)
        return Usage(self.islands * (children + children % 2), self.population)

    def state_type(self) -> Any:
        if self.momentum:
            return Momentum.State
        return Islands.State if self.islands > 1 or self.adaptive else self.State

    def shape(self) -> tuple[object, ...]:
        children = self.islands > 1 and self._island().family()[0]
        return (*super().shape(), children, self.momentum > 0)

    def individuals(self) -> int:
        return self.population + (self.islands * (self.children or 0) or self.population)

    def _island(self) -> Self:
        if self.islands == 1:
            return self
        return replace(self, population=self.population // self.islands, islands=1)
