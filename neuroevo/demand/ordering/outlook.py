"""The demand to expect from each origin, forecast from the sales before it alone.

The forecaster weighs all products alike and doubts a season until it has repeated. Costs follow
the units, so its mean is blended with three plain forecasts, as far as they have helped in units.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean, moving_sum, ratio, stretches
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.ordering.levels import Shifts
from neuroevo.demand.periods import YEAR
from neuroevo.threads import shared_map

MEMBERS = ("the forecaster", "the slow level", "the recent level", "last year's sales")
RECENT = {"D": 56, "W": 13, "M": 12, "Q": 4, "Y": 3}  # periods in a moving average
RATES = {"D": (0.01, 0.08), "W": (0.04, 0.25), "M": (0.08, 0.35), "Q": (0.15, 0.5), "Y": (0.3, 0.7)}
FARTHEST = 2.0  # a plain forecast counts as at most so many times the forecaster's, or its inverse
WIDEST = 8.0  # likewise, the dispersion of recent sales beside the forecaster's
DOMINANT = 3.0  # times the third largest product's stake, that any counts for at most
PRIOR_ROWS = 200  # of errors that speak for the forecaster alone


class Outlook(NamedTuple):
    """`[products, origins, horizon]`."""

    means: np.ndarray  # and by member
    variance: np.ndarray  # that each period adds to that of the running total
    dispersion: np.ndarray  # [products, origins]: the variance of recent sales over their mean

    def blended(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the variance in proportion, and the signals that the rule may heed."""
        mean = self.means @ weights
        variance = self.variance * np.nan_to_num(ratio(mean, self.means[..., 0]))
        size = mean.mean(2, keepdims=True) + 0.01
        erratic = np.log((variance.mean(2, keepdims=True)) / size**1.3 + 0.1)
        others = 3 * np.log((self.means[..., 1:].mean(2) + 0.01) / size)
        expected = ratio(variance.sum(2), mean.sum(2))
        scatter = np.nan_to_num(np.log(ratio(self.dispersion, expected).clip(1 / WIDEST, WIDEST)))
        return mean, variance, np.dstack([scatter, erratic, np.log1p(size) / 2, others])

    def weights(self, sales: np.ndarray) -> np.ndarray:
        """The members' shares that best foretold `[products, origins]`, and any origins after."""
        periods, horizon = sales.shape[1], self.variance.shape[2]
        later = np.pad(sales, ((0, 0), (0, horizon)), constant_values=np.nan)
        actual = later[:, np.arange(periods)[:, None] + np.arange(horizon)]
        known = ~np.isnan(actual) & (self.variance[:, :periods] > 0)
        errors = self.means[:, :periods][known] - actual[known, None]
        # Cost follows the absolute error, which squares over their usual size stand for.
        errors /= self.variance[:, :periods][known, None] ** 0.25
        product = np.nonzero(known)[0]
        errors *= np.sqrt(tempered(np.bincount(product, errors[:, 0] ** 2)))[product, None]
        squares = errors.T @ errors + 1e-9 * np.eye(len(MEMBERS))
        prior = PRIOR_ROWS * horizon / max(len(errors), 1)
        squares = squares / squares[0, 0] + prior * np.diag(np.arange(len(MEMBERS)) > 0)
        # Shares that add up to 1 are those of this problem, scaled.
        matrix = np.vstack([np.linalg.cholesky(squares).T, np.ones(len(MEMBERS))])
        shares = nnls(matrix, np.eye(len(matrix))[-1])[0]
        return np.asarray(shares / shares.sum())


def tempered(stakes: np.ndarray) -> np.ndarray:
    """Products' weights, so that what is learnt for all is not the luck of one or two giants."""
    largest = np.sort(stakes[stakes > 0])[-3:]
    most = DOMINANT * largest.min(initial=np.inf)
    return np.divide(most, stakes, out=np.ones(len(stakes)), where=stakes > most)


def past_outlook(
    model: ForecastModel, catalogue: Catalogue, periods: int, horizon: int, step: int
) -> Outlook:
    """From the start of each of the last `periods`, with a new forecast every `step`."""
    parts = shared_map(
        lambda ago: outlook(
            model, Demand.of(catalogue.cut(ago), model.settings), horizon, range(min(step, ago))
        ),
        range(periods, 0, -step),
    )
    return Outlook(*(np.concatenate(each, 1) for each in zip(*parts, strict=True)))


def outlook(model: ForecastModel, demand: Demand, horizon: int, delays: Sequence[int]) -> Outlook:
    """From each of `delays` periods after the end of the sales."""
    demand = Shifts.of(demand).applied(demand)
    ahead = model.forecast(demand)[0]
    mean, pattern = np.maximum(ahead.mean, 0), _shared_season(demand)
    plain = _plain(demand, pattern)
    due = demand.standing.mean > 0
    plain = [np.where(np.isnan(each) | due, mean, each * ahead.selling) for each in plain]
    means = np.stack([each.clip(mean / FARTHEST, mean * FARTHEST) for each in (mean, *plain)], -1)

    def variance(delay: int) -> np.ndarray:
        counted = np.broadcast_to(np.arange(mean.shape[1]) >= delay, mean.shape)
        added = np.diff(ahead.totals(counted).variance, prepend=0)
        return np.asarray(ahead.selling * (added + (1 - ahead.selling) * ahead.rate**2))

    return Outlook(
        np.stack([means[:, delay : delay + horizon] for delay in delays], 1),
        np.stack([variance(delay)[:, delay : delay + horizon] for delay in delays], 1),
        _dispersion(demand, pattern).repeat(len(delays), 1),
    )


def _shared_season(demand: Demand) -> np.ndarray:
    """`[products, periods + horizon]`: the factors of the season that all products share."""
    catalogue, periods = demand.catalogue, demand.catalogue.periods
    known, season = ~np.isnan(demand.observed), catalogue.season
    sold, steps = np.fmax(demand.observed, 0), np.arange(1 - periods, demand.horizon + 1)
    positions = (catalogue.ends[:, None] + steps) % season
    usual = known * moving_sum(sold, season) / np.maximum(moving_sum(known, season), 0.5)
    root = np.sqrt(sold.mean(1) + 1e-9)
    weight = (tempered(root) / root)[:, None]
    sales, due = (
        np.bincount(positions[:, :periods].ravel(), (each * weight).ravel(), season)
        for each in (sold, usual.clip(min=0))
    )
    return np.asarray(((sales + 1e-6) / (due + 1e-6))[positions])


def _plain(demand: Demand, pattern: np.ndarray) -> list[np.ndarray]:
    """A slow and a recent level under that season, and last year's sales."""
    catalogue, periods = demand.catalogue, demand.catalogue.periods
    sold, known = np.fmax(demand.observed, 0), ~np.isnan(demand.observed)

    def level(rate: float) -> np.ndarray:
        fading = (1 - rate) ** np.arange(periods)[::-1]
        return ratio(sold @ fading, (pattern[:, :periods] * known) @ fading)[:, None]

    first = np.full(len(sold), periods - YEAR[catalogue.freq])
    last_year = stretches(demand.observed, np.arange(len(sold)), first, demand.horizon)
    levels = [level(rate) * pattern[:, periods:] for rate in RATES[catalogue.freq]]
    return [each * demand.factors[:, periods:] for each in (*levels, last_year)]


def _dispersion(demand: Demand, pattern: np.ndarray) -> np.ndarray:
    """`[products, 1]`: of recent sales, around that season. NaN where few of them are known."""
    count, periods = RECENT[demand.catalogue.freq], demand.catalogue.periods
    sold = np.maximum(demand.observed[:, -count:], 0)
    known, mean = ~np.isnan(sold), known_mean(sold, 1)[:, None]
    season = np.where(known, pattern[:, :periods][:, -count:], np.nan)
    errors = sold - mean * ratio(season, known_mean(season, 1)[:, None])
    dispersion = (known_mean(errors**2, 1)[:, None] + 0.1) / (mean + 0.1)  # 1 if nothing sold
    return np.where(known.sum(1, keepdims=True) > count / 2, dispersion, np.nan)
