"""Intervals and stock, from the errors made on held-out periods."""

import numpy as np
from scipy.special import gammaincinv

from neuroevo.forecast.results import known_mean, ratio

LEVELS = (80, 95)
PRIOR_SIZE = 1.15  # before any evidence, errors are Laplace with this many spreads as their mean
PRIOR_ROWS = 10  # of held-out errors that the prior is worth
GROWTH = (-0.5, 0.5)  # limits to the power of the step with which errors outgrow their spread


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


def lumpy_quantile(mean: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
    """Of a gamma distribution, for demand that is mostly zero and sometimes large."""
    return np.nan_to_num(gammaincinv(ratio(mean**2, variance), share) * ratio(variance, mean))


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
