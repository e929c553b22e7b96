"""Demand that is mostly zero: a chance of a sale and its size, which may follow a short season."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import betaln, gammaincinv

from neuroevo.demand.forecast import smoothing
from neuroevo.demand.forecast.demand import Demand, filled
from neuroevo.demand.forecast.results import known_mean, ratio
from neuroevo.demand.forecast.uncertainty import LEVELS, Ranges
from neuroevo.demand.forecast.windows import LAYOUTS

PRIOR_SCATTER = 0.5  # of a sale's size, as a share of it; worth one sale
# How many seasons of evidence the overall chance is worth at each position. The last is no season.
PULLS = np.array([1e-6, 0.1, 0.3, 1, 3, 10, 1e7])
SEASON_COST = 2.3  # in log likelihood
STRAY = 0.05  # of the mean sale; a smaller one is no evidence against a season
TINY = 1e-100
YEAR, YEARS = 365, 4  # that a daily series' short season is looked for in
PAUSE = 28  # days; such a series has gone this long without a sale in each of its last two years


class Lumps(NamedTuple):
    """The first three are `[series, horizon]`, and the others `[series, 1]`."""

    rate: np.ndarray
    chance: np.ndarray  # of a sale
    size: np.ndarray
    scatter: np.ndarray  # the variance of a size, as a share of its square
    sales: np.ndarray  # that these rest on
    seasonal: np.ndarray

    def ranges(self, factors: np.ndarray, counted: np.ndarray, service_level: float) -> Ranges:
        """A factor is 0 where the shop is closed. `counted` series get bounds in whole units."""
        rate, chance, size = self.rate * factors, self.chance * (factors > 0), self.size * factors
        mean = chance * size
        variance = mean * size * (self.scatter + 1 - chance)

        def interval(level: int) -> tuple[np.ndarray, np.ndarray]:
            """One that starts at zero leaves all its misses above it."""
            tail = (1 - level / 100) / 2
            below = np.where(1 - chance < tail, tail, 0)
            low, high = (_quantile(chance, mean, variance, below + up) for up in (0, level / 100))
            low, high = np.where(counted[:, None], (np.floor(low), np.ceil(high)), (low, high))
            return np.minimum(low, rate), np.maximum(high, rate)

        unsure = 1 + 2 * chance.sum(1) / self.sales[:, 0]  # chance and size are only estimates
        any_sale = 1 - (1 - chance).prod(1)
        stock = _quantile(any_sale, mean.sum(1), unsure * variance.sum(1), service_level)
        inner, outer = map(interval, LEVELS)
        return Ranges(*inner, *outer, np.where(counted, np.ceil(stock), stock))


def lumpy_series(
    demand: Demand, intermittent: np.ndarray, smoothed: np.ndarray
) -> Iterator[tuple[np.ndarray, Lumps]]:
    """The `intermittent` series, and then daily ones that sell in one part of the year.

    `smoothed` is the rate that smoothing forecasts with no season.
    """
    catalogue, series = demand.catalogue, np.flatnonzero(intermittent)
    layout = LAYOUTS[catalogue.freq]
    sold = demand.observed[series, -layout.span :]
    yield series, _lumps(sold, smoothed[series], catalogue.season, layout.recent)
    if len(series := np.flatnonzero(pauses_yearly(demand))):
        sold = demand.observed[series, -YEARS * YEAR :]
        yearly = _lumps(sold, smoothed[series], YEAR, 2 * YEAR)
        found = yearly.seasonal[:, 0]
        yield series[found], Lumps(*(each[found] for each in yearly))


def pauses_yearly(demand: Demand) -> np.ndarray:
    """`[series]`: whether a daily series may have a short season."""
    recent = demand.observed[:, -2 * YEAR :]
    if demand.catalogue.freq != "D" or recent.shape[1] <= YEAR:
        return np.zeros(len(recent), bool)
    idle = ~maximum_filter1d(recent > 0, PAUSE) & (recent == 0)
    return idle[:, :-YEAR].any(1) & idle[:, -YEAR:].any(1) & (recent > 0).any(1) & ~demand.stopped


def _lumps(sold: np.ndarray, smoothed: np.ndarray, season: int, half_life: int) -> Lumps:
    sold = np.pad(sold, ((0, 0), (-sold.shape[1] % season, 0)), constant_values=np.nan)
    weights = 0.5 ** (np.arange(sold.shape[1])[::-1] / half_life) * ~np.isnan(sold)
    by_season = len(sold), sold.shape[1] // season, season
    sold, weights = np.fmax(sold, 0).reshape(by_season), weights.reshape(by_season)
    known, selling = weights > 0, sold > 0

    def total(values: np.ndarray) -> np.ndarray:
        return (weights * values).sum((1, 2))[:, None] + TINY

    least = STRAY * total(sold) / total(selling)
    pull = _pull((sold > least[:, None]).sum(1), known.sum(1))
    seasonal = pull < PULLS[-1]

    def by_position(values: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """Each position's mean, pulled towards that of all; with no season, the recent mean."""
        overall = values.sum((1, 2))[:, None] / known.sum((1, 2))[:, None] + TINY
        pulled = (values.sum(1) + pull * overall) / (known.sum(1) + pull)
        if season == YEAR:  # a date falls on another weekday each year
            pulled = np.maximum(uniform_filter1d(pulled, 7, mode="wrap"), TINY)
        return np.where(seasonal, pulled, total(values) / total(known))

    amounts = np.where(known, sold, np.nan)
    mean = by_position(sold, np.fmin(pull, _noise_to_signal(amounts)))
    size = mean / by_position(selling, pull)
    sales = np.maximum(total(selling) ** 2 / total(weights * selling), 1)
    scatter = total(selling * (sold - size[:, None]) ** 2) / total(selling * size[:, None] ** 2)
    scatter = (scatter + PRIOR_SCATTER**2 / sales) * (1 + 1 / sales)

    ahead = np.arange(smoothed.shape[1]) % season
    rate = np.where(seasonal, _followed(mean, amounts)[:, ahead], np.maximum(smoothed, 0))
    mean, size = mean[:, ahead], size[:, ahead]
    # A smoothed rate dips by chance between sales, and the next sale is no less likely for that.
    usual = np.maximum(rate, np.where(seasonal, 0, rate + mean * (1 + 1 / sales)) / 2)
    size = np.maximum(size * np.where(seasonal, rate / mean, 1), usual) + TINY
    return Lumps(rate, usual / size, size, scatter, sales, seasonal)


def _followed(mean: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """`mean` by position, scaled to the level that smoothing whole seasons arrives at."""
    due = (mean[:, None] * ~np.isnan(amounts)).sum(2)
    due[due < mean.sum(1, keepdims=True) / 4] = np.nan  # too little of that season is known
    levels = filled(np.nansum(amounts, 2) / due, 1)
    level = smoothing.smooth(levels, smoothing.run_filters(levels), 1, 1).level
    return mean * np.maximum(level, 0)


def _noise_to_signal(amounts: np.ndarray) -> np.ndarray:
    """`[series, 1]`: the variance within positions, over that between them."""
    means = known_mean(amounts, 1)
    within = known_mean((amounts - means[:, None]) ** 2, (1, 2))
    between = known_mean((means - known_mean(means, 1)[:, None]) ** 2, 1)
    return ratio(within, between)[:, None] + PULLS[0]


def _pull(sales: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """`[series, 1]`: of `PULLS`, the likeliest for these counts by position, as beta-binomial."""
    chance = (sales.sum(1, keepdims=True) + 0.1) / (periods.sum(1, keepdims=True) + 0.2)
    likelihood = np.array(
        [
            (betaln(yes + sales, no + periods - sales) - betaln(yes, no)).sum(1)
            for yes, no in ((pull * chance, pull * (1 - chance)) for pull in PULLS)
        ]
    )
    likelihood[-1] += SEASON_COST
    return PULLS[likelihood.argmax(0), None]


def _quantile(
    chance: np.ndarray, mean: np.ndarray, variance: np.ndarray, share: np.ndarray | float
) -> np.ndarray:
    """Of demand with this mean and variance that, with `chance`, is not zero but gamma."""
    size = ratio(mean, chance)
    scatter = np.maximum(ratio(variance + mean**2, chance) - size**2, 1e-6 * size**2)
    within = np.maximum(1 - (1 - share) / np.maximum(chance, 1e-9), 0)
    return np.nan_to_num(gammaincinv(size**2 / scatter, within) * scatter / size)
