"""What the algorithms that select, cross and mutate share: the GA and the hybrid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, columns
from neuroevo.algorithms.bounds import clamped
from neuroevo.errors import require, require_choice, require_integer, require_number
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.sampling import OWN_CROSSOVER, OWN_MUTATION, OWN_SELECTION, Draws
from neuroevo.operators.selection import SELECTIONS, select
from neuroevo.operators.variation import pick
from neuroevo.state import Breeding, Headcounts, Operators, Rates

OPERATORS = {"selection": SELECTIONS, "crossover": CROSSOVERS, "mutation": MUTATIONS}
MAX_TOURNAMENT = 1024


@dataclass(frozen=True, kw_only=True)
class Breeder(Algorithm):
    """`elites` and `breeders` are counts or, below 1, shares. An operator can be a function."""

    RANKED = KEEPS_BOUNDS = True
    VARYING: ClassVar[tuple[str, ...]] = ("tournament", "crossover_spread", "mutation_step")

    breeding: ClassVar[Breeding]

    selection: str | Callable[..., Any] = "tournament"
    tournament: int = 16
    breeders: float = 0.1
    crossover: str | Callable[..., Any] = "blend"
    crossover_rate: float = 1.0
    crossover_spread: float | None = None
    mutation: str | Callable[..., Any] = "multiscale"
    mutation_rate: float = 0.03
    mutation_step: float | None = None
    elites: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, choices in OPERATORS.items():
            if not callable(getattr(self, key)):
                require_choice(f"algorithm.{key}", getattr(self, key), choices)
        require_integer("algorithm.tournament", self.tournament, 1, MAX_TOURNAMENT)
        require_number("algorithm.crossover_rate", self.crossover_rate, 0, 1)
        require_number("algorithm.mutation_rate", self.mutation_rate, 0, 1)
        for key in ("crossover_spread", "mutation_step"):
            if getattr(self, key) is not None:
                require_number(f"algorithm.{key}", getattr(self, key), 0)
        self._check_headcount("breeders", 1, self.population)

    def family(self) -> tuple[int, int, int]:
        """A generation's children, and how many parents and children compete for a place."""
        raise NotImplementedError

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        packed, first = super().pack(runs, task), runs[0]
        counts = [(*run.family(), *run._contestants()) for run in runs]
        children, _, _, tournament, _ = map(max, zip(*counts, strict=True))
        selection, crossover, mutation = first._names()
        # The other mutations' steps are shares, of the starting range or of the gene.
        scaled = ([mutation == "gaussian" and run.mutation_step is None] for run in runs)
        scale = packed.box.scale.where(columns(scaled, task, torch.bool).T[:, :, None], 1)
        breeding = Breeding(
            Operators(first.population, children, selection, tournament, crossover, mutation),
            Headcounts(*columns(counts, task, torch.int64)),
            Rates(*columns((run._rates() for run in runs), task)),
            packed.box._replace(scale=scale),
        )
        own = any(callable(getattr(first, key)) for key in OPERATORS)
        return packed.with_attributes(breeding=breeding, capturable=not own)

    @property
    def brood(self) -> int:
        """Children come in pairs."""
        return self.breeding.operators.children + self.breeding.operators.children % 2

    def select(self, losses: Tensor, keys: Tensor) -> Tensor:
        if isinstance(self.selection, str):
            return select(losses, keys, self.breeding.operators, self.breeding.counts)
        parents = self.selection(losses.clone(), Draws(keys, OWN_SELECTION))
        # A rank past the end would be another run's individual.
        return _like(parents, keys.long(), "selection").clamp(0, losses.shape[1] - 1)

    def breed(self, genomes: Tensor, parents: Tensor, keys: Tensor, backend: Any) -> Tensor:
        breeding, rates, genes = self.breeding, self.breeding.rates, genomes.shape[2]
        if callable(self.crossover):
            place = torch.arange(keys.shape[1], device=keys.device)
            first, second = pick(genomes, parents), pick(genomes, parents[:, place ^ 1])
            pair_keys = keys[:, place & ~1]
            crossed = self.crossover(first.clone(), second, Draws(pair_keys, OWN_CROSSOVER, genes))
            mates = formulas.crossovers.mates(pair_keys, rates.crossover[:, None])[:, :, None]
            genomes = torch.where(mates, _like(crossed, first, "crossover"), first)
            parents = place.expand_as(keys)
            breeding = breeding._replace(rates=rates._replace(crossover=0 * rates.crossover))
        children: Tensor = backend.breed(genomes, parents, keys, breeding)
        if callable(self.mutation):
            mutated = self.mutation(children, Draws(keys, OWN_MUTATION, genes))
            children = clamped(_like(mutated, children, "mutation"), self.box)
        return children

    def _names(self) -> tuple[str, ...]:
        """The built-in operators. One that the user's function replaces is left idle."""
        idle = ((self.selection, "rank"), (self.crossover, "one_point"), (self.mutation, "creep"))
        return tuple(name if isinstance(name, str) else otherwise for name, otherwise in idle)

    def _contestants(self) -> tuple[int, int]:
        return (
            self.tournament if self.selection == "tournament" else 1,
            self.headcount(self.breeders) if self.selection == "truncation" else self.population,
        )

    def _rates(self) -> tuple[float, ...]:
        _, crossover, mutation = self._names()
        spread = CROSSOVERS[crossover] if self.crossover_spread is None else self.crossover_spread
        steps = (self.mutation_step, MUTATIONS[mutation], self.mutation_rate)
        rate = 0 if callable(self.mutation) else self.mutation_rate
        return (self.crossover_rate, spread, rate, next(each for each in steps if each is not None))


def _like(result: Any, expected: Tensor, operator: str) -> Tensor:
    found = tuple(result.shape) if torch.is_tensor(result) else type(result).__name__
    require(
        found == expected.shape,
        f"Your {operator} must return a tensor of shape {tuple(expected.shape)}, not {found}.",
    )
    return result.to(expected).nan_to_num()
