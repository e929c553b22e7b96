"""The distribution of demand in each period ahead, and over any run of those periods."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, gammainc, gammaincinv, ndtr, ndtri

from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.windows import Windows

# Each source of error in `Distribution.sources`, before any evidence.
PRIOR = np.array([1, 0.02**2, 0.5, 0.03**2, 0.5, 0.005**2])
PRIOR_ROWS = 3.0  # of past errors that it is worth
WILDEST = 5.0  # standard deviations; a larger error counts as this
KNOTS = ndtri(np.array([0.5, 0.9, 0.975]))
TAILS_PRIOR_ROWS = 40
FEW = 8.0  # units; with a smaller mean, whole counts are negative binomial
SIGNED_SHIFT = 1e3  # standard deviations, by which a gamma distribution becomes a normal one
TINY = 1e-150


class Calibration(NamedTuple):
    weights: np.ndarray  # of each source of error
    tails: np.ndarray  # [2, knots]: the normal scores that stand for `KNOTS`; of periods, of totals

    @classmethod
    def of(cls, forecast: "Distribution", actuals: np.ndarray) -> Self:
        """From past forecasts: variance components by quasi-likelihood, and then the tails."""
        known = ~np.isnan(actuals)
        sources = np.array([[each, total] for each, total in forecast.sources(known)])[..., known]
        errors = np.nan_to_num(actuals - forecast.rate)
        squares = np.array([errors, errors.cumsum(1)])[:, known].ravel() ** 2
        sources, weights = sources.reshape(len(PRIOR), -1), PRIOR
        prior = PRIOR_ROWS * actuals.shape[1]
        for _ in range(25):
            precision = 1 / (weights @ sources + TINY)
            seen = sources @ (precision * np.minimum(squares * precision, WILDEST**2))
            due = sources @ precision
            weights = weights * (weights * seen + prior * PRIOR / weights) / (weights * due + prior)
        fitted = replace(forecast, calibration=cls(weights, UNCALIBRATED.tails))
        values, horizon = np.nan_to_num(actuals), actuals.shape[1]
        each = fitted.periods().scores(values)[known]
        long = known & (known.cumsum(1) > horizon // 2)
        totals = fitted.totals(known).scores(values.cumsum(1))[long]
        # Which side the errors fell on was those years' luck, but stock must cover the upper one.
        upper = np.maximum(_tails(_mirrored(totals), horizon), _tails(totals, horizon))
        return cls(weights, np.array([_tails(_mirrored(each), horizon), upper]))


UNCALIBRATED = Calibration(PRIOR, np.array([KNOTS, KNOTS]))


class Marginal(NamedTuple):
    """By its mean and variance: negative binomial for few whole units, or else gamma."""

    mean: np.ndarray
    variance: np.ndarray
    unit: np.ndarray  # [rows, 1]: 1 for counts, NaN for signed values, or else the smallest sale
    tails: np.ndarray

    def quantile(self, share: np.ndarray | float) -> np.ndarray:
        score = ndtri(np.clip(share, 1e-9, 1 - 1e-9))
        slope = np.diff(self.tails)[-1] / np.diff(KNOTS)[-1]
        score = np.sign(score) * (
            np.interp(np.abs(score), KNOTS, self.tails)
            + slope * np.maximum(np.abs(score) - KNOTS[-1], 0)
        )
        share = np.broadcast_to(ndtr(score.clip(-6, 6)), self.mean.shape)
        (shape, scale, shift), few = self._gamma(), self._few()
        found = np.zeros(self.mean.shape)
        found[~few] = (gammaincinv(shape[~few], share[~few]) * scale[~few]) - shift[~few]
        found[few] = _count_quantiles(*self._counts(few), share[few])
        return np.where(self.variance > 0, np.where(found < self.unit / 2, 0, found), self.mean)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Normal scores. A count's is drawn within its step (Dunn and Smyth, 1996)."""
        (shape, scale, shift), few = self._gamma(), self._few()
        half = np.nan_to_num(self.unit) / 2
        none = values < half
        high = gammainc(
            shape, np.maximum(np.where(none & (half > 0), half, values) + shift, 0) / scale
        )
        low = np.where(none & (half > 0), 0, high)
        counts = np.round(values[few]).clip(min=0)
        size, chance = self._counts(few)
        low[few], high[few] = (betainc(size, counts + up + TINY, chance) for up in (0, 1))
        share = low + np.random.default_rng(0).random(low.shape) * (high - low)
        return ndtri(share.clip(1e-9, 1 - 1e-9))

    def _few(self) -> np.ndarray:
        return (
            (self.unit == 1) & (self.mean > 0) & (self.mean < FEW) & (self.variance > self.mean / 2)
        )

    def _counts(self, few: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = np.minimum(self.mean[few] / self.variance[few], 0.999)
        return self.mean[few] * chance / (1 - chance), chance

    def _gamma(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        variance = self.variance + TINY
        shift = np.where(np.isnan(self.unit), SIGNED_SHIFT * np.sqrt(variance) - self.mean, 0)
        mean = np.maximum(self.mean + shift, 1e-3 * np.sqrt(variance))
        return mean**2 / variance, variance / mean, shift


@dataclass(frozen=True)
class Distribution:
    """Arrays of `[rows, horizon]`, with a row for each product or window."""

    rate: np.ndarray  # the mean demand of a product that is selling
    selling: np.ndarray  # the chance that it is, which is below 1 after it has stopped
    noise: np.ndarray  # the standard deviation that its recent errors imply
    lasting: np.ndarray  # [rows, 1]: the share of an error that moves its level
    unit: np.ndarray
    calibration: Calibration

    @classmethod
    def of(cls, demand: Demand, rows: Windows, point: np.ndarray, calibration: Calibration) -> Self:
        """Around `point`, which is without the factors, for products that go on selling."""
        unit, factors = demand.units[rows.series, None], rows.ahead(demand.factors)
        factors = np.nan_to_num(factors)
        point = np.where(np.isnan(unit), point, np.maximum(point, 0) * rows.in_season)
        busy = np.where(np.isnan(rows.size), 1, np.abs(point) / (rows.size + TINY))
        noise = np.sqrt(rows.variance * busy * factors**1.5)
        return cls(point * factors, np.ones_like(point), noise, rows.rate, unit, calibration)

    @property
    def mean(self) -> np.ndarray:
        """Of each period. Sums of it are the means of totals."""
        return self.rate * self.selling

    def quantile(self, share: np.ndarray | float) -> np.ndarray:
        """Of each period's demand."""
        return self._if_selling(self.periods(), share)

    def interval(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Of each period, around its mean. One that starts at 0 leaves all its misses above it."""
        low = self.quantile((1 - share) / 2)
        high = self.quantile(np.where(low == 0, share, (1 + share) / 2))
        return np.minimum(low, self.mean), np.maximum(high, self.mean)

    def total_quantile(self, share: float) -> np.ndarray:
        """Of the demand up to each period."""
        return self._if_selling(self.totals(self.selling > 1 - share), share)

    def periods(self) -> Marginal:
        variance = self._variance(np.ones(self.rate.shape, bool), 0)
        return Marginal(self.rate, variance, self.unit, self.calibration.tails[0])

    def totals(self, counted: np.ndarray) -> Marginal:
        """Running totals of the `counted` periods."""
        mean = np.cumsum(self.rate * counted, 1)
        return Marginal(mean, self._variance(counted, 1), self.unit, self.calibration.tails[1])

    def sources(self, counted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The variance of each period, and of each running total, from each source of error.

        An error is new in each period, or the same in all, or a random walk. Each is in proportion
        to the product's noise, or to its sales: the moves that all products share are of that kind.
        """
        noise, sales = self.noise * counted, self.rate * counted * (self.noise > 0)
        for size in (noise, sales):
            yield size**2, np.cumsum(size**2, 1)
        for size in (noise * np.sqrt(self.lasting), sales):
            yield size**2, np.cumsum(size, 1) ** 2
        for size in (noise * self.lasting, sales):
            shared = size * np.arange(size.shape[1])
            yield size * shared, np.cumsum(size * (2 * shared.cumsum(1) - shared), 1)

    def _variance(self, counted: np.ndarray, of_totals: int) -> np.ndarray:
        pairs = zip(self.calibration.weights, self.sources(counted), strict=True)
        return np.asarray(sum(weight * source[of_totals] for weight, source in pairs))

    def _if_selling(self, marginal: Marginal, share: np.ndarray | float) -> np.ndarray:
        within = 1 - (1 - share) / (self.selling + TINY)
        return np.where(within > 0, marginal.quantile(within), 0)


def _tails(scores: np.ndarray, horizon: int) -> np.ndarray:
    """The scores' quantiles at `KNOTS`, as far as there are enough of them."""
    trust = len(scores) / (len(scores) + TAILS_PRIOR_ROWS * horizon)
    seen = np.quantile(scores, ndtr(KNOTS[1:])) if len(scores) else 0
    return np.r_[0, trust * seen + (1 - trust) * KNOTS[1:]]


def _mirrored(scores: np.ndarray) -> np.ndarray:
    return np.r_[scores, -scores]


@compiled
def _count_quantiles(size: np.ndarray, chance: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Of the negative binomial. SciPy's are many times slower for such small counts."""
    found = np.zeros(len(size))
    for row in range(len(size)):
        total = mass = chance[row] ** size[row]
        while total < share[row] and mass > 0:
            mass *= (size[row] + found[row]) * (1 - chance[row]) / (found[row] + 1)
            total += mass
            found[row] += 1
    return found
