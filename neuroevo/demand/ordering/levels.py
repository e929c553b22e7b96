"""A recent change in a product's level of sales, which its orders should follow.

The forecaster follows a change as fast as past changes warranted, which is slowly for a product
that was steady. Meanwhile it takes its own errors for noise, and that swells the safety stock.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from neuroevo.demand.forecast.arrays import known_mean, ratio, stretches
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.shifts import COLLAPSE
from neuroevo.demand.periods import YEAR

# Shifts are sought in steps, which are the periods of the sales, or weeks if those are days.
BEFORE = {"D": 13, "W": 13, "M": 12, "Q": 8, "Y": 6}  # steps that give the former level
NOTICED = 2  # steps for which a new level must have held
FOLLOWED = {"D": 4, "W": 4, "M": 3, "Q": 3, "Y": 3}  # and to be followed: most shorter ones pass
SMALLEST = 1.5  # times the former level, or its inverse
EVIDENT = 5.0  # standard errors


class Shifts(NamedTuple):
    """Each product's clearest change of level, within twice `BEFORE`."""

    periods: np.ndarray  # since then, or 0 if there is none
    factor: np.ndarray  # beyond last year's change at that time; 0 if nothing has sold since
    is_followed: np.ndarray

    @classmethod
    def of(cls, demand: Demand) -> Self:
        freq, count = demand.catalogue.freq, len(demand.observed)
        step, span = 7 if freq == "D" else 1, BEFORE[freq]

        history = _by_step(demand.observed, step, 2 * YEAR[freq] // step + 3 * span)
        sold, last_year = (history[:, ago : ago + 3 * span] for ago in (0, YEAR[freq] // step))
        if freq == "Y":  # which has no season
            last_year = np.full_like(sold, np.nan)
        evidence = _evidence(sold, span, np.nan_to_num(demand.units, nan=1)[:, None])
        age = evidence.argmax(1)
        factor = _unseasonal(sold, last_year, span)[np.arange(count), age]
        age *= (evidence.max(1) > EVIDENT) & ((factor > SMALLEST) | (factor < 1 / SMALLEST))
        # A rise from next to nothing is often a burst, and the forecaster is quick to follow it.
        is_followed = (age >= FOLLOWED[freq]) & (factor > 0) & (factor < COLLAPSE)
        for row in np.flatnonzero(is_followed):
            is_followed[row] = not _has_precedent(history[row], age[row], span)
        return cls(age * step, factor, is_followed)

    def applied(self, demand: Demand) -> Demand:
        """With each shift as a known effect. The sales before a collapse are left out instead."""
        ago = np.arange(demand.catalogue.periods, -demand.horizon, -1)
        since = ago <= self.periods[:, None]
        collapsed = self.is_followed & (self.factor < 1 / COLLAPSE)
        factors = np.where(
            since & (self.is_followed & ~collapsed)[:, None], self.factor[:, None], 1
        )
        past = np.where(collapsed[:, None] & ~since, np.nan, factors)[:, : -demand.horizon]
        return replace(
            demand,
            factors=demand.factors * factors,
            observed=demand.observed / past,
            filled=demand.filled / past,
        )


def _by_step(values: np.ndarray, step: int, count: int) -> np.ndarray:
    """`[products, count]`, the latest first."""
    rows = np.arange(len(values))
    last = stretches(values, rows, np.full_like(rows, values.shape[1] - count * step), count * step)
    return step * known_mean(np.maximum(last, 0).reshape(-1, count, step), 2)[:, ::-1]


def _has_precedent(sold: np.ndarray, age: int, span: int) -> bool:
    """Whether sales have gone half of this way before, for two steps, and come back."""
    new, old = (known_mean(np.sqrt(each)) for each in (sold[:age], sold[age : age + span]))
    way = (np.sqrt(sold[age:]) - old) / (new - old)
    return bool((np.minimum(way[1:], way[:-1]) > 0.5).any())


def _sums(values: np.ndarray, span: int) -> np.ndarray:
    """`[2, products, ages]`: over the steps since a shift of each age, and the `span` before it."""
    totals = np.pad(np.nancumsum(values, 1), ((0, 0), (1, 0)))
    return np.stack([totals[:, :-span], totals[:, span:] - totals[:, :-span]])


def _evidence(sold: np.ndarray, span: int, units: np.ndarray) -> np.ndarray:
    """`[products, ages]`: the t statistic of a shift, or 0 unless it was sudden and still holds."""
    roots, known = np.sqrt(sold), ~np.isnan(sold)  # a count's root has a variance of 1/4
    ago = known * np.arange(sold.shape[1])
    counts, sums = _sums(known, span), _sums(roots, span)
    (new, old), n, y = ratio(sums, counts), counts.sum(0), sums.sum(0)
    x, xx, xy, yy = (_sums(each, span).sum(0) for each in (ago, ago**2, ago * roots, sold))
    # The squares that a step explains, and those that a straight line does.
    by_step = (new - old) ** 2 * ratio(counts.prod(0), n)
    by_line = ratio((n * xy - x * y) ** 2, n * (n * xx - x**2))
    variance = np.maximum(ratio(yy - ratio(y**2, n) - by_step, n - 2), units / 4)

    latest = np.take_along_axis(roots, np.argsort(~known, 1, stable=True)[:, :NOTICED], 1)
    holds = np.all([abs(each - new) < abs(each - old) for each in latest.T[..., None]], 0)
    is_seen = (counts[0] >= NOTICED) & (counts[1] > span / 2)
    return np.sqrt(np.where(is_seen & holds & (by_step > by_line), by_step / variance, 0))


def _unseasonal(sold: np.ndarray, last_year: np.ndarray, span: int) -> np.ndarray:
    """`[products, ages]`: the new level over the old, as far as last year's did not do the same."""
    with np.errstate(divide="ignore", invalid="ignore"):
        now, then = (
            np.divide(*_sums(each, span) / _sums(~np.isnan(each), span))
            for each in (sold, last_year)
        )
        beyond = np.nan_to_num(now / np.where(np.isnan(then), 1, then), nan=1)
    return np.asarray(beyond.clip(np.minimum(now, 1), np.maximum(now, 1)))
