"""The settings of the algorithms that select, cross and mutate: the GA and the hybrid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from neuroevo.errors import require, require_choice, require_integer, require_number
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.settings.common import MAX_POPULATION, AlgorithmSettings

SELECTIONS = ("tournament", "truncation", "roulette", "rank", "universal")
REPLACEMENTS = ("elitist", "plus", "children")
OPERATORS = {"selection": SELECTIONS, "crossover": CROSSOVERS, "mutation": MUTATIONS}
OPTIMIZERS = ("adam", "momentum")

MAX_TOURNAMENT = 1024
MAX_STEPS = 100_000


@dataclass(frozen=True, kw_only=True)
class Breeding(AlgorithmSettings):
    """`elites` and `breeders` are counts or, below 1, shares. An operator can be a function."""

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


@dataclass(frozen=True, kw_only=True)
class GA(Breeding):
    """A genetic algorithm. With islands, every count and share but `population` is an island's."""

    STRUCTURE = (*OPERATORS, "adaptive", "islands", "migrants")

    name: str = field(default="ga", init=False)
    population: int = 256
    children: int | None = None
    replacement: str = "elitist"
    adaptive: bool = False
    islands: int = 1
    migrants: int = 1
    migration_interval: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("algorithm.replacement", self.replacement, REPLACEMENTS)
        self._check_headcount("elites", 0, self.population - 1)
        self._check_flag("adaptive")
        require(
            not self.adaptive or self.mutation in MUTATIONS.keys() - {"reset"},
            "algorithm.adaptive evolves the mutation's step, and this mutation takes none. "
            "Use algorithm.mutation=gaussian.",
        )
        require_integer("algorithm.islands", self.islands, 1, self.population // 2)
        require_integer("algorithm.migration_interval", self.migration_interval, 1, 2**31 - 1)
        require(
            self.population % self.islands == 0,
            f"algorithm.population={self.population} does not divide into {self.islands} equal "
            f"islands. Use {self.population // self.islands * self.islands}.",
        )
        require_integer("algorithm.migrants", self.migrants, 0, self.population // self.islands - 1)
        if self.islands > 1:
            self.island()  # checks the counts against an island's size
        elif self.children is not None:
            fewest = 1 if self.replacement == "plus" else self.population - self.kept_parents
            require_integer("algorithm.children", self.children, fewest, MAX_POPULATION)

    def shape(self) -> tuple[object, ...]:
        island = self.island()
        return (*super().shape(), self.islands > 1 and (island.children or island.kept_children))

    def island(self) -> "GA":
        if self.islands == 1:
            return self
        return replace(self, population=self.population // self.islands, islands=1)

    def individuals(self) -> int:
        return self.population + (self.islands * (self.children or 0) or self.population)

    @property
    def kept_parents(self) -> int:
        """How many of the best parents compete for a place in the next generation."""
        elites = min(self.headcount(self.elites), self.population - 1)
        return {"elitist": elites, "plus": self.population, "children": 0}[self.replacement]

    @property
    def kept_children(self) -> int:
        if self.replacement == "plus":
            return min(self.children or self.population, self.population)
        return self.population - self.kept_parents


@dataclass(frozen=True, kw_only=True)
class Hybrid(Breeding):
    """Each generation, children replace all but the `elites`, and `learners` backpropagate.

    A spread is the factor by which individuals' values start apart from the given one, in either
    direction, and it sets how far they evolve. A spread of 1 fixes the value.
    """

    SMALLEST_POPULATION = 1
    STRUCTURE = (*OPERATORS, "elites", "learners", "optimizer", "steps", "rows_per_step", "rank_by")

    name: str = field(default="hybrid", init=False)
    population: int = 16
    elites: float = 0.75
    selection: str | Callable[..., Any] = "truncation"
    tournament: int = 4
    breeders: float = 0.25
    crossover_rate: float = 0.0
    mutation_rate: float = 0.0
    rank_by: str = "validation"  # where there are such rows
    learners: float | None = None
    optimizer: str = "adam"
    steps: int = 10
    rows_per_step: int | None = 128
    learning_rate: float = 0.01
    learning_rate_spread: float = 3.0
    half_life: float | None = None  # of the learning rate, in generations
    momentum: float = 0.9
    weight_decay: float = 0.1
    weight_decay_spread: float = 10.0
    input_share: float = 1.0  # the chance that an individual starts with an input in use
    input_flips: float = 0.0  # the chance that a child takes up or drops an input

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_headcount("elites", 0, self.population)
        require_choice("algorithm.rank_by", self.rank_by, ("validation", "training"))
        require_choice("algorithm.optimizer", self.optimizer, OPTIMIZERS)
        require_integer("algorithm.steps", self.steps, 1, MAX_STEPS)
        if self.learners is not None:
            self._check_headcount("learners", 1, self.population)
        if self.rows_per_step is not None:
            require_integer("algorithm.rows_per_step", self.rows_per_step, 1, 2**31 - 1)
        if self.half_life is not None:
            self._check_positive("half_life")
        self._check_positive("learning_rate")
        require_number("algorithm.weight_decay", self.weight_decay, 0)
        require_number("algorithm.momentum", self.momentum, 0, 0.9999)
        for key in ("learning_rate_spread", "weight_decay_spread"):
            require_number(f"algorithm.{key}", getattr(self, key), 1)
        for key in ("input_share", "input_flips"):
            require_number(f"algorithm.{key}", getattr(self, key), 0, 1)
        low, high = self.bounds or (0, 0)
        require(
            not self.chooses_inputs or low <= 0 <= high,
            "An input is dropped by setting its weights to 0, which algorithm.bounds rules out. "
            "Widen the bounds, or use algorithm.input_share=1 and algorithm.input_flips=0.",
        )

    def individuals(self) -> int:
        return 5 * self.population  # each has two moments, a mask and a gradient

    @property
    def chooses_inputs(self) -> bool:
        return self.input_share < 1 or self.input_flips > 0
