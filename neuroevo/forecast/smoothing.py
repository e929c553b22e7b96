"""Exponential smoothing with no season: ETS and Theta, from one bank of filters."""

from itertools import product
from typing import NamedTuple

import numpy as np

from neuroevo.forecast.seasonality import compiled, launched

RATES = np.array([0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0])
TRENDS = ((0.0, 0.0), *product((0.01, 0.05, 0.2), (0.9, 0.98)))  # share of the rate, damping
# Rows of level rates, trend rates and dampings. The models with no trend come first.
MODELS = np.array([(a, a * share, damping) for share, damping in TRENDS for a in RATES]).T.copy()
TREND_COST = 4.0  # in AIC
TEMPERATURE = 2.0  # flattens the Akaike weights
FIRST_LEVEL_FROM, FIRST_TREND_FROM = 10, 24  # periods
ERROR_RENEWAL = 0.04


class Filters(NamedTuple):
    """Each model at the end of each history: `[rows, models]`."""

    level: np.ndarray
    trend: np.ndarray
    squares: np.ndarray  # the sum of its squared one-step errors
    error: np.ndarray  # its recent absolute one-step error


class Smoothed(NamedTuple):
    """`[rows, horizon]`. Each averages its models by their Akaike weights."""

    level: np.ndarray  # simple exponential smoothing
    ets: np.ndarray  # with a damped trend or none
    theta: np.ndarray
    spread: np.ndarray  # the absolute error that simple smoothing expects


def run_filters(histories: np.ndarray, models: np.ndarray = MODELS) -> Filters:
    filters = Filters(*np.zeros((len(Filters._fields), len(histories), models.shape[1])))
    _run(histories, models, *filters)
    return filters


def smooth(histories: np.ndarray, filters: Filters, horizon: int) -> Smoothed:
    count, flat = (~np.isnan(histories)).sum(1, keepdims=True), slice(len(RATES))
    steps, damping = np.arange(horizon), MODELS[2]
    cost = count * np.log(filters.squares + 1e-300) + TREND_COST * (damping > 0)
    weights, simple = _akaike(cost), _akaike(cost[:, flat])
    rate = (simple * RATES).sum(1, keepdims=True)
    level = (simple * filters.level[:, flat]).sum(1, keepdims=True)
    ets = (weights * filters.level).sum(1, keepdims=True)
    for each in np.unique(damping[damping > 0]):
        trend = (weights * filters.trend)[:, damping == each].sum(1, keepdims=True)
        ets = ets + trend * np.cumsum(each ** (steps + 1))
    # Hyndman and Billah (2003): Theta is simple smoothing with half the slope as its drift.
    drift = slopes(histories)[:, None] / 2 * (steps + (1 - (1 - rate) ** count) / rate)
    error = (weights * filters.error).sum(1, keepdims=True)
    spread = error * np.sqrt(1 + steps * rate**2)
    return Smoothed(level.repeat(horizon, 1), ets, level + drift, spread)


@compiled
def slopes(histories: np.ndarray) -> np.ndarray:
    result = np.empty(len(histories))
    for row in range(len(histories)):
        result[row] = _slope(launched(histories[row]))
    return result


def _akaike(cost: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum((cost.min(1, keepdims=True) - cost) / (2 * TEMPERATURE), -100))
    return weights / weights.sum(1, keepdims=True)


@compiled
def _run(
    histories: np.ndarray,
    models: np.ndarray,
    levels: np.ndarray,
    trends: np.ndarray,
    all_squares: np.ndarray,
    errors: np.ndarray,
) -> None:
    rate, trend_rate, damping = models[0], models[1], models[2]
    for row in range(len(histories)):
        history = launched(histories[row])
        level, trend, squares, error = levels[row], trends[row], all_squares[row], errors[row]
        slope = _slope(history[:FIRST_TREND_FROM]) if 2 * len(history) >= FIRST_TREND_FROM else 0.0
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
                miss = value - level[model] - damped
                level[model] += damped + rate[model] * miss
                trend[model] = damped + trend_rate[model] * miss
                squares[model] += miss * miss
                error[model] += renewal * (abs(miss) - error[model])


@compiled
def _slope(values: np.ndarray) -> float:
    count, moment = len(values), 0.0
    for t in range(count):
        moment += (t - (count - 1) / 2) * values[t]
    return 12 * moment / (count * (count**2 - 1)) if count > 1 else 0.0
