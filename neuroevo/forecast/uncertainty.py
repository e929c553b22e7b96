"""Intervals and stock, from the errors made on held-out periods."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from neuroevo.forecast.results import known_mean, ratio

LEVELS = (80, 95)
PRIOR_SIZE = 1.15  # before any evidence, errors are Laplace with this many spreads as their mean
PRIOR_ROWS = 10  # of held-out errors that the prior is worth
GROWTH = (-0.5, 0.5)  # limits to the power of the step with which errors outgrow their spread


class Ranges(NamedTuple):
    lo80: np.ndarray
    hi80: np.ndarray
    lo95: np.ndarray
    hi95: np.ndarray
    stock: np.ndarray


def ranges(point: np.ndarray, spread: np.ndarray, margins: np.ndarray, floor: np.ndarray) -> Ranges:
    """`margins` has a row for each level, and then one for the stock."""
    inner, outer = margins[:-1, None] * spread
    stock = np.maximum(point.sum(1) + margins[-1, -1] * spread.sum(1), 0)
    lo80, lo95 = np.maximum(point - inner, floor), np.maximum(point - outer, floor)
    return Ranges(lo80, point + inner, lo95, point + outer, stock)


def lumpy_ranges(rate: np.ndarray, sold: np.ndarray, service_level: float) -> Ranges:
    """For demand that is mostly zero: gamma distributions, as dispersed as what was `sold`.

    Intervals start at zero, so all that they leave out lies above them.
    """
    mean, periods = known_mean(sold, 1)[:, None], (~np.isnan(sold)).sum(1, keepdims=True)
    variance = known_mean((sold - mean) ** 2, 1)[:, None]
    dispersion = np.divide(variance, mean, out=np.ones_like(mean), where=mean > 0)
    hi80, hi95 = (np.maximum(_gamma(rate, dispersion, each / 100), rate) for each in LEVELS)
    unsure = 1 + rate.shape[1] / periods  # the rate itself is only an estimate
    stock = _gamma(rate.sum(1, keepdims=True), dispersion * unsure, service_level)
    return Ranges(0 * rate, hi80, 0 * rate, hi95, stock[:, 0])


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


def _gamma(mean: np.ndarray, dispersion: np.ndarray, share: float) -> np.ndarray:
    return np.nan_to_num(gammaincinv(mean / dispersion, share)) * dispersion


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
