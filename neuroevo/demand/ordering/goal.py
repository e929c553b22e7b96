"""What a rule is judged by: costs, a service level, or both."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from neuroevo.demand.ordering.settings import DAYS, DEFAULT_SERVICE_LEVEL, OrderSettings
from neuroevo.demand.ordering.simulator import Aim, Terms, Totals

ALWAYS_STOCKED = 4  # units a year, under a service level
MISSED_SERVICE = 3.0  # the share of the cost that twice as many stock-outs as allowed add


class Score(NamedTuple):
    cost: float
    fill_rate: float  # the share of the demand that was met
    service_level: float  # the share of order cycles with no stock-out
    mean_stock: float  # of all products, at the end of a period
    waste: float
    orders: float


@dataclass(frozen=True)
class Goal:
    holding: float
    shortage: float
    waste: float
    order: float
    service_level: float | None
    priced: bool  # whether the user gave the costs, or only a service level that implies them
    stocked_from: float

    @classmethod
    def of(cls, settings: OrderSettings, review: float, freq: str) -> Self:
        costs, level = settings.costs, settings.service_level
        holding, shortage = costs.holding or 1.0, costs.shortage
        waste = shortage or holding * review if costs.waste is None else costs.waste
        if shortage is None:
            level = level or DEFAULT_SERVICE_LEVEL
            shortage = holding * review * level / (1 - level)
        # By the day, an empty shelf would pass for good service if it was seldom asked for.
        stocked_from = ALWAYS_STOCKED * DAYS[freq] / DAYS["Y"] if level else np.inf
        priced = costs.shortage is not None
        return cls(holding, shortage, waste, costs.order or 0.0, level, priced, stocked_from)

    def aim(self, terms: Terms) -> Aim:
        """The newsvendor's ratio. A unit too many is held until the next delivery, or expires."""
        expiring = np.minimum(terms.review / terms.shelf_life, 1) ** 2
        surplus = self.holding * terms.review + self.waste * expiring
        chance = self.priced * self.shortage / (self.shortage + surplus)
        safety = ndtri(chance.clip(self.service_level or 0.01, 0.9999))
        return Aim(
            safety, float(self.order / self.holding), not self.service_level, self.stocked_from
        )

    def costs(self, totals: Totals) -> np.ndarray:
        """By product."""
        cost = self.holding * totals.held + self.shortage * totals.lost
        return np.asarray(cost + self.waste * totals.wasted + self.order * totals.orders)

    def score(self, totals: Totals, weights: np.ndarray | float = 1.0) -> Score:
        """`weights` are of the products' costs."""
        all_ = Totals(*map(np.sum, totals))
        return Score(
            float((weights * self.costs(totals)).sum()),
            float(1 - all_.lost / ((all_.sold + all_.lost) or 1)),
            float(1 - all_.short_cycles / (all_.cycles or 1)),
            float((totals.held / np.maximum(totals.periods, 1)).sum()),
            float(all_.wasted),
            float(all_.orders),
        )

    def loss(self, score: Score) -> float:
        """The cost, which rises steeply where the service level is missed."""
        level = self.service_level or 0
        return score.cost * (1 + MISSED_SERVICE * max(level - score.service_level, 0) / (1 - level))
