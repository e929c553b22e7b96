"""Recent stock-outs that the sales show only as zeros, which would pass for a lack of demand."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import stretches
from neuroevo.demand.forecast.stops import Wait, since_last_sale
from neuroevo.demand.ordering.outlook import RECENT
from neuroevo.demand.ordering.settings import DAYS
from neuroevo.demand.periods import YEAR
from neuroevo.demand.stock import Stock

# An empty shelf is evidence too, so a wait that goes on need not be as unlikely as one that ended.
BY_CHANCE, ENDED_BY_CHANCE = 1e-2, 1e-5
SHORTEST_ENDED = {"D": 7, "W": 2, "M": 1, "Q": 1, "Y": 1}  # periods
LONGEST = 56  # days beyond the lead time; after more, a product is taken to be discontinued


class Stockouts(NamedTuple):
    """Each product's one that goes on, or else its longest that has ended of late."""

    periods: np.ndarray  # with no sale, or 0 if it has had none
    ago: np.ndarray  # periods since it ended
    former_rate: np.ndarray

    @classmethod
    def of(cls, catalogue: Catalogue, wait: Wait, stock: Stock) -> Self:
        freq, rows = catalogue.freq, np.arange(len(catalogue.ids))
        longest = np.maximum(stock.lead_time + LONGEST / DAYS[freq], 2)
        zeros = since_last_sale(catalogue.values, catalogue.values == 0)
        goes_on = stock.counted & (stock.saleable == 0) & (zeros[:, -1] > 0)
        goes_on &= wait.is_too_long(BY_CHANCE)
        goes_on &= wait.periods <= np.where(stock.due > 0, YEAR[freq], longest)

        # The zeros that each recent sale ended, the latest first.
        ended = (np.pad(zeros, ((0, 0), (1, 0)))[:, :-1] * (catalogue.values > 0))[:, ::-1]
        ago = 1 + ended[:, : RECENT[freq]].argmax(1)
        then = stretches(catalogue.values, rows, -ago, catalogue.periods)
        gap = Wait.of(replace(catalogue, values=then, ends=catalogue.ends - ago))
        has_ended = gap.is_too_long(ENDED_BY_CHANCE) & (gap.periods <= longest)
        has_ended &= ended[rows, ago - 1] >= SHORTEST_ENDED[freq]
        has_ended &= stock.counted & shop_was_open(catalogue, gap.periods, ago)
        return cls(
            np.where(goes_on, wait.periods, gap.periods * has_ended),
            np.where(goes_on, 0, ago),
            np.where(goes_on, wait.former_rate, gap.former_rate),
        )

    @property
    def going_on(self) -> np.ndarray:
        return np.asarray((self.periods > 0) & (self.ago == 0))

    def marked(self, catalogue: Catalogue) -> Catalogue:
        """With their demand unknown, from the period in which the last unit was sold."""
        before_end = np.arange(catalogue.periods)[::-1] - self.ago[:, None]
        periods = self.periods[:, None]
        unknown = (periods > 0) & (before_end >= 0) & (before_end <= periods)
        return replace(catalogue, values=np.where(unknown, np.nan, catalogue.values))


def shop_was_open(
    catalogue: Catalogue, periods: np.ndarray, ago: np.ndarray | int = 0
) -> np.ndarray:
    """Whether anything sold in most of each product's `periods`, which ended so long `ago`."""
    totals = np.r_[0, (catalogue.values[:, ::-1] > 0).any(0).cumsum()]
    trading = totals[np.minimum(ago + periods, catalogue.periods)] - totals[ago]
    return np.asarray((2 * trading > periods) | (len(catalogue.ids) == 1))
