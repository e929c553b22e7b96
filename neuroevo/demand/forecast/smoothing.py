"""Exponential smoothing with no season: ETS, Theta and ARIMA, from one bank of filters."""

from itertools import product
from typing import NamedTuple

import numpy as np

from neuroevo.demand.forecast.arrays import grouped
from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.seasonality import launched

RATES = np.array([0.002, 0.012, 0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0])
# The trend's share of the rate, and its damping. The first is no trend, and the last a fixed drift.
TRENDS = ((0.0, 0.0), *product((0.01, 0.05, 0.2), (0.9, 0.98)), (0.0, 1.0))
# Rows of level rates, trend rates, dampings, and how much of a deviation from the level persists.
MODELS = np.array(
    [(rate, rate * share, damping, 0) for share, damping in TRENDS for rate in RATES]
    + [*product((0.001, 0.03, 0.1, 0.2), [0], (0, 1), (0, 0.3, 0.6, 0.8, 0.9, 0.97))]
).T.copy()
SIMPLE, ETS = slice(len(RATES)), slice(len(RATES) * len(TRENDS))
ARIMA = slice(ETS.stop, None)  # a slow level with deviations that fade is ARIMA(1, 1, 1)
# What a series' own one-step errors count for in the choice of a model, and how many series the
# others' count as. No other series holds more than `MOST_COST` of AIC against a model.
OWN_EVIDENCE, OTHERS, MOST_COST = 0.4, 4, 15.0
TREND_COST = 4.0  # in AIC
FIRST_LEVEL_FROM, DAMPED_FROM = 10, 12  # periods
# From so many periods on, a trend is evident if it divides the squared errors by this much.
EVIDENT = {8: 2.0, 5: 10.0}
ERROR_RENEWAL = 0.04


class Filters(NamedTuple):
    """Each model at the end of each history: `[rows, models]`."""

    level: np.ndarray
    trend: np.ndarray
    deviation: np.ndarray  # of the last value from the level
    squares: np.ndarray  # the sum of its squared one-step errors
    error: np.ndarray  # its recent absolute one-step error
    variance: np.ndarray  # and its recent squared one


class Smoothed(NamedTuple):
    """`[rows, horizon]`. Each averages its models by their Akaike weights."""

    level: np.ndarray  # simple exponential smoothing
    ets: np.ndarray
    theta: np.ndarray
    arima: np.ndarray
    variance: np.ndarray  # [rows, 1]: of ETS's recent one-step errors
    rate: np.ndarray  # [rows, 1]: at which simple smoothing follows the sales


def run_filters(
    histories: np.ndarray, models: np.ndarray = MODELS, known: np.ndarray | None = None
) -> Filters:
    """Values that are not `known` were filled in, and their errors are no part of the variance."""
    filters = Filters(*np.zeros((len(Filters._fields), len(histories), models.shape[1])))
    _run(histories, renewals(~np.isnan(histories) if known is None else known), models, *filters)
    return filters


def smooth(
    histories: np.ndarray,
    filters: Filters,
    season: int,
    horizon: int,
    origins: np.ndarray,
    sparse: np.ndarray,
) -> Smoothed:
    """Rows of one origin lean on each other's choice of model. `sparse` ones get no trend."""
    count, steps = (~np.isnan(histories)).sum(1, keepdims=True), np.arange(horizon)
    _, _, damping, persistence = MODELS
    trending = np.cumsum(damping[:, None] ** (steps + 1), 1)
    fading = persistence[:, None] ** (steps + 1)
    cost = count * np.log(filters.squares + 1e-300) + TREND_COST * (damping > 0)
    cost = OWN_EVIDENCE * cost + _of_the_others(cost, 2 * origins + sparse)
    cost[sparse[:, None] & (damping > 0)] = np.inf
    # Until a season has repeated, a rise may be part of it, and is not carried far.
    repeated = count >= 2 * season
    cost[~repeated & ((damping == 1) | ((damping > 0) & (count < min(season, DAMPED_FROM))))] = (
        np.inf
    )
    simple, every, reverting = (_akaike(cost[:, models]) for models in (SIMPLE, ETS, ARIMA))

    def averaged(models: slice, weights: np.ndarray) -> np.ndarray:
        level, trend, deviation = (weights * each[:, models] for each in filters[:3])
        ahead = np.einsum("rm,mh->rh", trend, trending[models])
        ahead += np.einsum("rm,mh->rh", deviation, fading[models])
        return level.sum(1, keepdims=True) + ahead

    level, ets = averaged(SIMPLE, simple), averaged(ETS, every)
    rate = (simple * RATES).sum(1, keepdims=True)
    # Hyndman and Billah (2003): Theta is simple smoothing with half the slope as its drift.
    theta = level + slopes(histories)[:, None] / 2 * (steps + (1 - (1 - rate) ** count) / rate)
    theta[sparse] = level[sparse]
    # Both of those lag a trend on purpose, which is wrong where it is beyond doubt.
    flat, sloped = (filters.squares[:, models].min(1, keepdims=True) for models in (SIMPLE, ETS))
    needed = np.select([count >= least for least in EVIDENT], list(EVIDENT.values()), np.inf)
    sure = repeated * np.maximum(0, 1 - needed * (sloped + 1e-300) / (flat + 1e-300))
    level, theta = (each + sure * (ets - each) for each in (level, theta))
    variance = (every * filters.variance[:, ETS]).sum(1, keepdims=True)
    return Smoothed(level, ets, theta, averaged(ARIMA, reverting), variance, rate)


def renewals(known: np.ndarray) -> np.ndarray:
    """Each period's share in a running mean of the known ones, which forgets the early ones."""
    return known * np.maximum(1 / np.maximum(known.cumsum(1), 1), ERROR_RENEWAL)


@compiled
def recent_sizes(histories: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`[rows, 1]`: the running mean of the absolute values, given their `renewals`."""
    result = np.zeros((len(histories), 1))
    for row in range(len(histories)):
        for t in np.flatnonzero(shares[row]):
            result[row, 0] += shares[row, t] * (abs(histories[row, t]) - result[row, 0])
    return result


@compiled
def slopes(histories: np.ndarray) -> np.ndarray:
    result = np.empty(len(histories))
    for row in range(len(histories)):
        result[row] = _slope(launched(histories[row]))
    return result


def _of_the_others(cost: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each model's mean cost in a row's group, as a prior."""
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    excess = np.minimum(cost - cost.min(1, keepdims=True), MOST_COST)
    means = grouped(excess.T, group[None], len(counts)) / counts
    return (means * np.minimum(counts - 1, OTHERS)).T[group]


def _akaike(cost: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum((cost.min(1, keepdims=True) - cost) / 2, -100))
    return weights / weights.sum(1, keepdims=True)


@compiled
def _run(
    histories: np.ndarray,
    shares: np.ndarray,
    models: np.ndarray,
    levels: np.ndarray,
    trends: np.ndarray,
    deviations: np.ndarray,
    all_squares: np.ndarray,
    errors: np.ndarray,
    variances: np.ndarray,
) -> None:
    rate, trend_rate, damping, persistence = models[0], models[1], models[2], models[3]
    for row in range(len(histories)):
        history = launched(histories[row])
        level, trend, squares, error = levels[row], trends[row], all_squares[row], errors[row]
        deviation, variance, slope = deviations[row], variances[row], _slope(history)
        for model in range(len(rate) if len(history) else 0):
            trend[model] = slope if damping[model] else 0.0
            total = weight = 0.0
            for t in range(min(FIRST_LEVEL_FROM, len(history)) - 1, -1, -1):  # smoothing backwards
                total = (1 - rate[model]) * total + history[t] - (t + 1) * trend[model]
                weight = (1 - rate[model]) * weight + 1
            level[model] = total / weight
        for t in range(len(history)):
            value, renewal = history[t], max(1 / (t + 1), ERROR_RENEWAL)
            share = shares[row, t - len(history)]
            least = 1 / (t + 1 + FIRST_LEVEL_FROM)  # a slow level starts as the running mean
            for model in range(len(rate)):
                damped = damping[model] * trend[model]
                miss = value - level[model] - damped - persistence[model] * deviation[model]
                level[model] += damped + max(rate[model], least) * miss
                trend[model] = damped + trend_rate[model] * miss
                deviation[model] = value - level[model]
                squares[model] += miss * miss
                error[model] += renewal * (abs(miss) - error[model])
                variance[model] += share * (miss * miss - variance[model])


@compiled
def _slope(values: np.ndarray) -> float:
    count, moment = len(values), 0.0
    for t in range(count):
        moment += (t - (count - 1) / 2) * values[t]
    return 12 * moment / (count * (count**2 - 1)) if count > 1 else 0.0
