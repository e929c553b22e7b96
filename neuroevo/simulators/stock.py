"""Two problems of stock whose least costs are known. An order is a whole number of units."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from neuroevo.errors import require_choice, require_integer, require_positive
from neuroevo.formulas import ops
from neuroevo.simulators.control import Numbers, Outcome
from neuroevo.simulators.draws import Draws


@dataclass(frozen=True)
class LostSales:
    """Demand that finds no stock is lost (Zipkin, 2008). The total is the mean cost of a period.

    The state is the period, the stock after its delivery, and the orders that are still to come.
    """

    lead_time: int = 4
    penalty: float = 4.0  # for a lost sale
    holding: float = 1.0
    demand: str = "poisson"  # or "geometric"
    mean: float = 5.0
    steps: int = 250
    warm_up: int = 30  # periods that are not scored

    actions = 1

    def __post_init__(self) -> None:
        require_integer("lead_time", self.lead_time, 1, 1000)
        require_choice("demand", self.demand, ("poisson", "geometric"))
        require_positive("mean", self.mean)
        require_integer("steps", self.steps, 1)
        require_integer("warm_up", self.warm_up, 0, self.steps - 1)

    @property
    def observed(self) -> tuple[str, ...]:
        return ("stock", *(f"due in {ahead}" for ahead in range(1, self.lead_time)))

    def reset(self, draws: Draws) -> Numbers:
        return (0.0, *[round(self.mean)] * self.lead_time)

    def observe(self, state: Numbers) -> Numbers:
        return tuple(units * (1 / self.mean) - 1 for units in state[1:])

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        period, stock, *due = state
        due.append(ops.maximum(ops.floor(self.mean * action[0] + (self.mean + 0.5)), 0))
        demand = self._demand(draws)
        left = ops.maximum(stock - demand, 0)
        cost = self.holding * left + self.penalty * (demand - stock + left)
        share = ops.where(period >= self.warm_up, 1 / (self.steps - self.warm_up), 0.0)
        return (period + 1, left + due[0], *due[1:]), share * cost, False

    def _demand(self, draws: Draws) -> Any:
        if self.demand == "poisson":
            return draws.poisson(self.mean)
        return ops.floor(ops.log(draws.uniform()) / math.log(self.mean / (self.mean + 1)))


@dataclass(frozen=True)
class Perishable:
    """Stock that expires, sold oldest first (De Moor et al., 2022). The total is discounted.

    The state is the day, its discount, the stock from the oldest on, and the orders on their way.
    """

    life: int = 2
    lead_time: int = 1
    largest_order: int = 10
    price: float = 3.0
    shortage: float = 5.0
    waste: float = 7.0
    holding: float = 1.0
    discount: float = 0.99
    steps: int = 465
    warm_up: int = 100

    actions = 1

    def __post_init__(self) -> None:
        require_integer("life", self.life, 1, 1000)
        require_integer("lead_time", self.lead_time, 1, 1000)

    @property
    def observed(self) -> tuple[str, ...]:
        stock = (f"{days} days left" for days in range(1, self.life + 1))
        return (*stock, *(f"due in {ahead}" for ahead in range(1, self.lead_time)))

    def reset(self, draws: Draws) -> Numbers:
        return (0.0, 1.0, *[0.0] * (self.life + self.lead_time - 1))

    def observe(self, state: Numbers) -> Numbers:
        return tuple(0.5 * units - 1 for units in state[2:])

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        day, discount, *units = state
        order = ops.clip(ops.floor(2 * action[0] + 4.5), 0, self.largest_order)
        unmet, left = draws.choice(_ROUNDED_GAMMA), []
        for stock in units[: self.life]:
            sold = ops.minimum(stock, unmet)
            unmet = unmet - sold
            left.append(stock - sold)
        cost = self.price * order + self.shortage * unmet + self.waste * left[0]
        cost = cost + self.holding * sum(left[1:])
        weight = ops.where(day >= self.warm_up, discount, 0.0)
        discount = ops.where(day >= self.warm_up, discount * self.discount, discount)
        return (day + 1, discount, *left[1:], *units[self.life :], order), weight * cost, False


def _gamma_above(x: float) -> float:
    """The chance of more than x, for a shape of 4 and a rate of 1."""
    return math.exp(-x) * (1 + x + x**2 / 2 + x**3 / 6)


_ROUNDED_GAMMA = [a - b for a, b in pairwise(_gamma_above(max(k - 0.5, 0)) for k in range(28))]
