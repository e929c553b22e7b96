"""What every algorithm can be told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from neuroevo.errors import is_number, require, require_integer

MAX_POPULATION = 1 << 27


@dataclass(frozen=True, kw_only=True)
class AlgorithmSettings:
    SMALLEST_POPULATION: ClassVar[int] = 2
    STRUCTURE: ClassVar[tuple[str, ...]] = ()  # the fields that the runs of a pack must share

    name: str
    population: int
    start_range: Sequence[float] = (-1.0, 1.0)
    bounds: Sequence[float] | None = None

    def __post_init__(self) -> None:
        least = self.SMALLEST_POPULATION
        require_integer("algorithm.population", self.population, least, MAX_POPULATION)
        self._check_interval("start_range")
        if self.bounds is not None:
            self._check_interval("bounds")

    def shape(self) -> tuple[object, ...]:
        return (self.name, self.population, *(getattr(self, key) for key in self.STRUCTURE))

    def individuals(self) -> int:
        """How many genomes' worth of memory a generation holds."""
        return 2 * self.population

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

    def _check_flag(self, key: str) -> None:
        value = getattr(self, key)
        require(isinstance(value, bool), f"algorithm.{key}={value} must be true or false.")

    def _check_positive(self, key: str) -> None:
        value = getattr(self, key)
        require(is_number(value) and value > 0, f"algorithm.{key}={value} must be above 0.")

    def _check_interval(self, key: str) -> None:
        ends: Any = getattr(self, key)
        is_pair = isinstance(ends, Sequence) and len(ends) == 2 and all(map(is_number, ends))
        require(
            is_pair and ends[0] < ends[1],
            f"algorithm.{key}={ends} must be two numbers, the lower first, such as [-1,1].",
        )
        object.__setattr__(self, key, tuple(map(float, ends)))
