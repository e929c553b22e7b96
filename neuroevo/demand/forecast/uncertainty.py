"""Intervals and stock, from the errors made on held-out periods."""

from typing import NamedTuple, Self

import numpy as np

from neuroevo.demand.forecast.results import known_mean, ratio

LEVELS = (80, 95)
PRIOR_SIZE = 1.15  # before any evidence, errors are Laplace with this many spreads as their mean
PRIOR_ROWS = 10  # of held-out errors that the prior is worth
TILT_PRIOR = 300  # held-out errors that the prior of no tilt is worth
STEEPEST_TILT = 0.5
FEW_SERIES = 40  # among more, no single one holds the tail of the errors
WILD = 3.0  # times the errors of the median series
GROWTH = (-0.5, 0.5)  # limits to the power of the step with which errors outgrow their spread


class Ranges(NamedTuple):
    lo80: np.ndarray
    hi80: np.ndarray
    lo95: np.ndarray
    hi95: np.ndarray
    stock: np.ndarray


class Tilt(NamedTuple):
    """A series whose errors have been small for its sales seldom stays so calm.

    So its spread grows with a `power` of its calm, which is about `log(level / spread)`.
    """

    power: float = 0.0
    usual_calm: float = 0.0

    @classmethod
    def of(cls, errors: np.ndarray, spread: np.ndarray, level: np.ndarray) -> Self:
        """A ridge regression of each row's log error, in spreads, on its calm."""
        counts = (~np.isnan(errors)).sum(1)
        if not counts.any():
            return cls()
        missed = np.log(known_mean(ratio(np.abs(errors), spread), 1) + 0.05)
        calm = _calm(spread, level).mean(1)
        usual = np.average(calm, weights=counts)
        calm -= usual
        power = np.nansum(counts * calm * missed) / ((counts * calm**2).sum() + TILT_PRIOR)
        return cls(float(np.clip(power, 0, STEEPEST_TILT)), float(usual))

    def applied(self, spread: np.ndarray, level: np.ndarray) -> np.ndarray:
        return spread * np.exp(self.power * (_calm(spread, level) - self.usual_calm))


def ranges(point: np.ndarray, spread: np.ndarray, margins: np.ndarray, floor: np.ndarray) -> Ranges:
    """`margins` has a row for each level, and then one for the stock."""
    inner, outer = margins[:-1, None] * spread
    stock = np.maximum(point.sum(1) + margins[-1, -1] * spread.sum(1), 0)
    lo80, lo95 = np.maximum(point - inner, floor), np.maximum(point - outer, floor)
    return Ranges(lo80, point + inner, lo95, point + outer, stock)


def are_wild(errors: np.ndarray, spread: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Rows of a series that missed by far more than the others, and would set their margins."""
    sizes = ratio(np.abs(errors), spread)
    counts = np.bincount(series, (~np.isnan(sizes)).sum(1))
    if not 0 < np.count_nonzero(counts) <= FEW_SERIES:
        return np.zeros(len(series), bool)
    missed = ratio(np.bincount(series, np.nansum(sizes, 1)), counts)
    return missed[series] > WILD * np.nanmedian(missed)


def margins(errors: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """`[levels, horizon]`: the half-width of each interval, in spreads."""
    scaled, growth, trust = _pooled(ratio(errors, spread))
    shares = np.array(LEVELS)[:, None] / 100
    seen = np.quantile(np.abs(scaled), shares) * growth
    return trust * seen + (1 - trust) * _prior(shares)


def stock_margins(errors: np.ndarray, spread: np.ndarray, level: float) -> np.ndarray:
    """`[horizon]`: the safety stock for the steps up to each, in sums of their spreads."""
    known = ~np.isnan(errors)
    totals = ratio(np.nancumsum(errors, 1), np.cumsum(spread * known, 1))
    scaled, growth, trust = _pooled(np.where(known, totals, np.nan))
    # Demand is skewed upwards, but one period of low sales must not take the safety stock away.
    seen = max(np.quantile(scaled, level), np.quantile(np.abs(scaled), 2 * level - 1)) * growth
    # Halfway between errors that cancel and errors that persist.
    prior = _prior(2 * level - 1) * np.arange(1, errors.shape[1] + 1) ** -0.25
    return trust * seen + (1 - trust) * prior


def _calm(spread: np.ndarray, level: np.ndarray) -> np.ndarray:
    return np.log1p(np.abs(level) / (spread + 1e-300))


def _pooled(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The errors of all steps as if of the first, each step's growth, and the trust they earn."""
    known, steps = ~np.isnan(scaled), np.log(np.arange(1, scaled.shape[1] + 1))
    if not known.any():
        return np.zeros(1), np.ones_like(steps), 0.0
    size = np.abs(scaled)
    typical = known_mean(np.minimum(size, np.quantile(size[known], 0.95)), 0)
    counts, power = known.sum(0) * (typical > 0), 0.0
    if (used := counts > 0).sum() >= 3:
        power = np.polyfit(steps[used], np.log(typical[used]), 1, w=np.sqrt(counts[used]))[0]
    rows = known.sum() / len(steps)
    growth = np.exp(np.clip(power, *GROWTH) * steps)
    return (scaled / growth)[known], growth, rows / (rows + PRIOR_ROWS)


def _prior(share: np.ndarray | float) -> np.ndarray:
    return -PRIOR_SIZE * np.log1p(-share)
