"""Exponential smoothing with no season: ETS, Theta and ARIMA, from one bank of filters."""

from itertools import product
from typing import NamedTuple

import numpy as np

from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.seasonality import launched

RATES = np.array([0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0])
# The trend's share of the rate, and its damping. The first is no trend, and the last a fixed drift.
TRENDS = ((0.0, 0.0), *product((0.01, 0.05, 0.2), (0.9, 0.98)), (0.0, 1.0))
# Rows of level rates, trend rates, dampings, and how much of a deviation from the level persists.
MODELS = np.array(
    [(rate, rate * share, damping, 0) for share, damping in TRENDS for rate in RATES]
    + [*product((0.001, 0.03, 0.1, 0.2), [0], (0, 1), (0, 0.3, 0.6, 0.8, 0.9, 0.97))]
).T.copy()
SIMPLE, ETS = slice(len(RATES)), slice(len(RATES) * len(TRENDS))
ARIMA = slice(ETS.stop, None)  # a slow level with deviations that fade is ARIMA(1, 1, 1)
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


class Smoothed(NamedTuple):
    """`[rows, horizon]`. Each averages its models by their Akaike weights."""

    level: np.ndarray  # simple exponential smoothing
    ets: np.ndarray
    theta: np.ndarray
    arima: np.ndarray
    spread: np.ndarray  # the absolute error that simple smoothing expects


def run_filters(histories: np.ndarray, models: np.ndarray = MODELS) -> Filters:
    filters = Filters(*np.zeros((len(Filters._fields), len(histories), models.shape[1])))
    _run(histories, models, *filters)
    return filters


def smooth(histories: np.ndarray, filters: Filters, season: int, horizon: int) -> Smoothed:
    count, steps = (~np.isnan(histories)).sum(1, keepdims=True), np.arange(horizon)
    _, _, damping, persistence = MODELS
    trending = np.cumsum(damping[:, None] ** (steps + 1), 1)
    fading = persistence[:, None] ** (steps + 1)
    cost = count * np.log(filters.squares + 1e-300) + TREND_COST * (damping > 0)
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
    # Both of those lag a trend on purpose, which is wrong where it is beyond doubt.
    flat, sloped = (filters.squares[:, models].min(1, keepdims=True) for models in (SIMPLE, ETS))
    needed = np.select([count >= least for least in EVIDENT], list(EVIDENT.values()), np.inf)
    sure = repeated * np.maximum(0, 1 - needed * (sloped + 1e-300) / (flat + 1e-300))
    level, theta = (each + sure * (ets - each) for each in (level, theta))
    error = (every * filters.error[:, ETS]).sum(1, keepdims=True)
    spread = error * np.sqrt(1 + steps * rate**2)
    return Smoothed(level, ets, theta, averaged(ARIMA, reverting), spread)


@compiled
def slopes(histories: np.ndarray) -> np.ndarray:
    result = np.empty(len(histories))
    for row in range(len(histories)):
        result[row] = _slope(launched(histories[row]))
    return result


def _akaike(cost: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum((cost.min(1, keepdims=True) - cost) / 2, -100))
    return weights / weights.sum(1, keepdims=True)


@compiled
def _run(
    histories: np.ndarray,
    models: np.ndarray,
    levels: np.ndarray,
    trends: np.ndarray,
    deviations: np.ndarray,
    all_squares: np.ndarray,
    errors: np.ndarray,
) -> None:
    rate, trend_rate, damping, persistence = models[0], models[1], models[2], models[3]
    for row in range(len(histories)):
        history = launched(histories[row])
        level, trend, squares, error = levels[row], trends[row], all_squares[row], errors[row]
        deviation, slope = deviations[row], _slope(history)
        for model in range(len(rate) if len(history) else 0):
            trend[model] = slope if damping[model] else 0.0
            total = weight = 0.0
            for t in range(min(FIRST_LEVEL_FROM, len(history)) - 1, -1, -1):  # smoothing backwards
                total = (1 - rate[model]) * total + history[t] - (t + 1) * trend[model]
                weight = (1 - rate[model]) * weight + 1
            level[model] = total / weight
        for t in range(len(history)):
            value, renewal = history[t], max(1 / (t + 1), ERROR_RENEWAL)
            for model in range(len(rate)):
                damped = damping[model] * trend[model]
                miss = value - level[model] - damped - persistence[model] * deviation[model]
                level[model] += damped + rate[model] * miss
                trend[model] = damped + trend_rate[model] * miss
                deviation[model] = value - level[model]
                squares[model] += miss * miss
                error[model] += renewal * (abs(miss) - error[model])


@compiled
def _slope(values: np.ndarray) -> float:
    count, moment = len(values), 0.0
    for t in range(count):
        moment += (t - (count - 1) / 2) * values[t]
    return 12 * moment / (count * (count**2 - 1)) if count > 1 else 0.0
