"""What a run can be told, checked as it is built. Importing this does not import torch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from neuroevo.errors import (
    is_number,
    require,
    require_choice,
    require_integer,
    require_number,
)
from neuroevo.formulas.activations import ACTIVATIONS
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.formulas.mutations import MUTATIONS

SELECTIONS = ("tournament", "truncation", "roulette", "rank", "universal")
REPLACEMENTS = ("elitist", "plus", "children")
HIDDEN_RULES = {
    "auto": lambda inputs, outputs: round(2 * inputs / 3) + outputs,
    "midway": lambda inputs, outputs: (inputs + outputs + 1) // 2,
    "double": lambda inputs, outputs: 2 * inputs - 1,
}

MAX_POPULATION = 1 << 27
MAX_LAYERS = 64
MAX_TOURNAMENT = 1024


@dataclass(frozen=True, kw_only=True)
class Network:
    """A multilayer perceptron. `hidden` lists the layers' sizes, or names a rule of thumb."""

    hidden: Sequence[int] | int | str = "auto"
    activation: str = "tanh"
    output: str = "identity"
    bias: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.hidden, str):
            require_choice("network.hidden", self.hidden, HIDDEN_RULES)
        else:
            sizes = tuple(self.hidden) if isinstance(self.hidden, Sequence) else (self.hidden,)
            for size in sizes:
                require_integer("network.hidden", size, 1)
            require(len(sizes) <= MAX_LAYERS, f"network.hidden takes at most {MAX_LAYERS} layers.")
            object.__setattr__(self, "hidden", tuple(map(int, sizes)))
        require_choice("network.activation", self.activation, ACTIVATIONS)
        require_choice("network.output", self.output, ACTIVATIONS)
        require(isinstance(self.bias, bool), f"network.bias={self.bias} must be true or false.")

    def layers(self, inputs: int, outputs: int) -> tuple[int, ...]:
        if isinstance(self.hidden, Sequence) and not isinstance(self.hidden, str):
            return (inputs, *self.hidden, outputs)
        return (inputs, HIDDEN_RULES[str(self.hidden)](inputs, outputs), outputs)


@dataclass(frozen=True, kw_only=True)
class GA:
    """A genetic algorithm. `elites` and `breeders` are counts or, below 1, shares."""

    name: str = field(default="ga", init=False)
    population: int = 256
    children: int | None = None
    selection: str = "tournament"
    tournament: int = 16
    breeders: float = 0.1
    crossover: str = "blend"
    crossover_rate: float = 1.0
    crossover_spread: float | None = None
    mutation: str = "multiscale"
    mutation_rate: float = 0.03
    mutation_step: float | None = None
    replacement: str = "elitist"
    elites: float = 1
    start_range: Sequence[float] = (-1.0, 1.0)
    bounds: Sequence[float] | None = None

    def __post_init__(self) -> None:
        require_integer("algorithm.population", self.population, 2, MAX_POPULATION)
        require_choice("algorithm.selection", self.selection, SELECTIONS)
        require_choice("algorithm.crossover", self.crossover, CROSSOVERS)
        require_choice("algorithm.mutation", self.mutation, MUTATIONS)
        require_choice("algorithm.replacement", self.replacement, REPLACEMENTS)
        require_integer("algorithm.tournament", self.tournament, 1, MAX_TOURNAMENT)
        require_number("algorithm.crossover_rate", self.crossover_rate, 0, 1)
        require_number("algorithm.mutation_rate", self.mutation_rate, 0, 1)
        for key in ("crossover_spread", "mutation_step"):
            if getattr(self, key) is not None:
                require_number(f"algorithm.{key}", getattr(self, key), 0)
        self._check_headcount("elites", 0, self.population - 1)
        self._check_headcount("breeders", 1, self.population)
        if self.children is not None:
            fewest = 1 if self.replacement == "plus" else self.population - self.kept_parents
            require_integer("algorithm.children", self.children, fewest, MAX_POPULATION)
        self._check_interval("start_range")
        if self.bounds is not None:
            self._check_interval("bounds")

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

    def headcount(self, count_or_share: float) -> int:
        if 0 < count_or_share < 1:
            return max(1, round(count_or_share * self.population))
        return int(count_or_share)

    def _check_headcount(self, key: str, low: int, high: int) -> None:
        value = getattr(self, key)
        require(
            is_number(value) and (0 < value < 1 or (value == int(value) and low <= value <= high)),
            f"algorithm.{key}={value} must be a count from {low} to {high}, "
            "or a share of the population below 1.",
        )

    def _check_interval(self, key: str) -> None:
        ends: Any = getattr(self, key)
        is_pair = isinstance(ends, Sequence) and len(ends) == 2 and all(map(is_number, ends))
        require(
            is_pair and ends[0] < ends[1],
            f"algorithm.{key}={ends} must be two numbers, the lower first, such as [-1,1].",
        )
        object.__setattr__(self, key, tuple(map(float, ends)))


ALGORITHMS = {"ga": GA}


@dataclass(frozen=True, kw_only=True)
class Stop:
    """A run ends at the first generation that meets any of these. None turns one off."""

    generations: int | None = 1000
    target: float | None = None
    patience: int | None = None
    diversity: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for key, least in (("generations", 0), ("patience", 1)):
            if getattr(self, key) is not None:
                require_integer(f"stop.{key}", getattr(self, key), least, 2**31 - 1)
        for key in ("target", "diversity", "seconds"):
            if getattr(self, key) is not None:
                require_number(f"stop.{key}", getattr(self, key), 0)
        require(
            any(rule is not None for rule in vars(self).values()),
            "Every stop rule is off, so the run would never end. Set stop.generations.",
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything but the data that decides one run."""

    network: Network = field(default_factory=Network)
    algorithm: GA = field(default_factory=GA)
    stop: Stop = field(default_factory=Stop)
    loss: str = "auto"
    scaling: str = "standard"
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, ("auto", *ERROR_OF_LOSS))
        require_choice("scaling", self.scaling, ("standard", "range", "none"))
        require_integer("seed", self.seed, 0, 2**32 - 1)
        require_choice("backend", self.backend, ("auto", "fused", "bmm"))
        require_choice("dtype", self.dtype, ("float32", "float64"))
        require(
            re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)),
            f"device={self.device} is not known. Choose from auto, cpu, cuda, cuda:N.",
        )
        require(
            (self.backend, self.dtype) != ("fused", "float64"),
            "backend=fused computes in float32. For dtype=float64, use backend=bmm or auto.",
        )

    def shape(self) -> tuple[object, ...]:
        """Runs can evolve side by side when this is equal; the rest may differ between them."""
        ga = self.algorithm
        structure = (ga.name, ga.population, ga.selection, ga.crossover, ga.mutation)
        return (self.network, structure, self.loss, self.device, self.backend, self.dtype)
