"""A simulator's random numbers."""

import math
import random
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from neuroevo.errors import is_number, require
from neuroevo.formulas import bind, ops, primitives
from neuroevo.formulas.tracing import Trace

TAIL = 1e-9  # keeps a chance off 0 and 1

_normal = bind(vars(primitives) | vars(ops)).draws.normal


class Draws:
    """Each call gives a new number. Make one yourself to run a simulator on plain floats.

    >>> 2 < Draws(seed=1).uniform(2, 3) < 3
    True
    """

    def __init__(self, seed: int = 0, episode: Any = 0.0) -> None:
        self.episode = episode  # its number among a generation's episodes, from 0
        self._generator = random.Random(seed)

    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        return low + (high - low) * self._chance()

    def normal(self, mean: Any = 0.0, deviation: Any = 1.0) -> Any:
        return mean + deviation * _normal(self._chance())

    def integer(self, count: Any) -> Any:
        """One of 0, 1, … `count` - 1."""
        return ops.minimum(ops.floor(count * self._chance()), count - 1)

    def choice(self, chances: Sequence[Any]) -> Any:
        """0 with the first chance, 1 with the second, and so on. The last gets what is left."""
        chance = self._chance()
        return sum((chance > below for below in accumulate(chances[:-1])), 0.0)

    def poisson(self, mean: Any, most: int | None = None) -> Any:
        """A count. If its mean varies as the simulator runs, give the `most` that it can be."""
        if most is None:
            require(is_number(mean), "This mean varies, so call draws.poisson(mean, most=…).")
            most = math.ceil(mean + 6 * math.sqrt(mean) + 5)
        logarithm = ops.log(ops.maximum(mean, 1e-30))
        counts = range(most + 1)
        return self.choice([ops.exp(k * logarithm - mean - math.lgamma(k + 1)) for k in counts])

    def _chance(self) -> Any:
        return min(max(self._generator.random(), TAIL), 1 - TAIL)


class TracedDraws(Draws):
    def __init__(self, trace: Trace, episodes: int | None) -> None:
        episode = trace.input(("episode", 0))
        super().__init__(episode=episode % episodes if episodes else episode)
        self._trace, self._count = trace, 0

    def _chance(self) -> Any:
        self._count += 1
        return self._trace.input(("draw", self._count - 1))
