"""Intervals and stock, from the errors made on held-out periods."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from neuroevo.forecast.results import known_mean, ratio

LEVELS = (80, 95)
PRIOR_SIZE = 1.15  # before any evidence, errors are Laplace with this many spreads as their mean
PRIOR_ROWS = 10  # of held-out errors that the prior is worth
PRIOR_SCATTER = 0.5  # of an intermittent sale's size, as a share of it; worth one sale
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
    """For demand that is mostly zero: a chance of a sale, and a size like those in `sold`.

    Intervals start at zero, so all that they leave out lies above them.
    """
    sizes = np.where(sold > 0, sold, np.nan)
    count = (sold > 0).sum(1, keepdims=True)
    size = np.nan_to_num(known_mean(sizes, 1), nan=1.0)[:, None]
    squares = np.nansum((sizes - size) ** 2, 1, keepdims=True)
    scatter = (squares + (PRIOR_SCATTER * size) ** 2) / np.maximum(count, 1)
    # A smoothed rate dips by chance between sales, and the next sale is no less likely for that.
    usual = np.maximum(rate, (rate + known_mean(sold, 1)[:, None]) / 2)
    chance = np.minimum(usual / size, 1)
    variance = chance * scatter + usual * size * (1 - chance)
    hi80, hi95 = (
        np.maximum(_lumpy_quantile(chance, usual, variance, level / 100), rate) for level in LEVELS
    )
    any_sale = 1 - (1 - chance).prod(1)
    unsure = 1 + rate.shape[1] / (~np.isnan(sold)).sum(1)  # the rate itself is only an estimate
    stock = _lumpy_quantile(any_sale, usual.sum(1), unsure * variance.sum(1), service_level)
    return Ranges(0 * rate, hi80, 0 * rate, hi95, stock)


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


def _lumpy_quantile(
    chance: np.ndarray, mean: np.ndarray, variance: np.ndarray, share: float
) -> np.ndarray:
    """Of demand with this mean and variance that, with `chance`, is not zero but gamma."""
    size = ratio(mean, chance)
    scatter = np.maximum(ratio(variance + mean**2, chance) - size**2, 1e-6 * size**2)
    within = np.maximum(1 - (1 - share) / np.maximum(chance, 1e-9), 0)
    return np.nan_to_num(gammaincinv(size**2 / scatter, within) * scatter / size)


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
