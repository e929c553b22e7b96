"""The settings of the other optimisers, and the table of all algorithms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from neuroevo.errors import require, require_choice, require_number
from neuroevo.settings.breeding import GA, Hybrid
from neuroevo.settings.common import AlgorithmSettings

STRATEGIES = ("best", "random", "current_to_best")


@dataclass(frozen=True, kw_only=True)
class DE(AlgorithmSettings):
    """Differential evolution. Each generation draws its weight from `weight ± weight_dither`."""

    SMALLEST_POPULATION = 4
    STRUCTURE = ("strategy",)

    name: str = field(default="de", init=False)
    population: int = 64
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


@dataclass(frozen=True, kw_only=True)
class Gaussian(AlgorithmSettings):
    """A search that samples around a mean, at first with the standard deviation `step`."""

    SMALLEST_POPULATION = 4

    start_range: Sequence[float] = (-0.5, 0.5)
    step: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_positive("step")

    def shape(self) -> tuple[object, ...]:
        return (*super().shape(), self.bounds is None)


@dataclass(frozen=True, kw_only=True)
class CMAES(Gaussian):
    """CMA-ES. The `separable` form learns a variance per gene and no correlations."""

    STRUCTURE = ("separable",)

    name: str = field(default="cmaes", init=False)
    population: int = 32
    separable: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flag("separable")


@dataclass(frozen=True, kw_only=True)
class PGPE(Gaussian):
    """PGPE with mirrored samples. `learning_rate` is in steps, and less with many genes."""

    name: str = field(default="pgpe", init=False)
    population: int = 128
    learning_rate: float = 0.2
    momentum: float = 0.9
    step_learning_rate: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.population % 2 == 0,
            f"algorithm.population={self.population} must be even: PGPE samples in mirrored pairs.",
        )
        self._check_positive("learning_rate")
        require_number("algorithm.momentum", self.momentum, 0, 0.9999)
        require_number("algorithm.step_learning_rate", self.step_learning_rate, 0, 1)


ALGORITHMS: dict[str, type[Any]] = {each.name: each for each in (GA, Hybrid, DE, CMAES, PGPE)}
