"""A catalogue as the models see it: closed days and known effects out, and gaps filled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast import effects
from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.spikes import without_spikes

FILL_RATE = 0.3
SHORTEST_STOP = {"D": 14, "W": 6, "M": 3, "Q": 3, "Y": 3}
BY_CHANCE = 1e-3  # a run of zeros that is less likely than this is no pause


@dataclass(frozen=True)
class Demand:
    catalogue: Catalogue
    horizon: int
    sold: np.ndarray  # [series, periods]: NaN where unknown, closed, not launched or discontinued
    stopped: np.ndarray  # [series]: whether it is discontinued
    factors: np.ndarray  # [series, periods + horizon]: from demand to sales; 0 when closed
    observed: np.ndarray  # `sold` without the factors and the spikes
    spikes: np.ndarray  # [series, periods]
    filled: np.ndarray  # `observed`, with NaN only before a launch

    @classmethod
    def of(cls, catalogue: Catalogue, horizon: int, *, with_effects: bool = True) -> Self:
        periods, is_open = catalogue.periods, open_periods(catalogue, horizon)
        sold = np.where(is_open[:, :periods], catalogue.values, np.nan)
        # The zeros before a product's launch and after its end say nothing about demand.
        shortest = SHORTEST_STOP[catalogue.freq]
        stopped = _blank_after_end(sold, shortest)
        _blank_after_end(sold[:, ::-1], shortest)  # backwards, a launch is an end
        factors = effects.factors(catalogue, sold, horizon) if with_effects else 1.0 * is_open
        observed, spikes = without_spikes(sold / factors[:, :periods], catalogue.season)
        complete = filled(observed, catalogue.season)
        return cls(catalogue, horizon, sold, stopped, factors * is_open, observed, spikes, complete)


def open_periods(catalogue: Catalogue, horizon: int) -> np.ndarray:
    """`[series, periods + horizon]`."""
    ends, which = np.unique(catalogue.ends, return_inverse=True)
    ordinals = ends[:, None] + np.arange(1 - catalogue.periods, horizon + 1)
    return ~np.isin(ordinals % catalogue.season, catalogue.closed)[which]


def _blank_after_end(sold: np.ndarray, shortest: int) -> np.ndarray:
    """Make the zeros after each series' end unknown, in place. Returns which series have ended."""
    idle = ~(np.abs(sold[:, -shortest:]) > 0).any(1) & (sold == 0).any(1)
    after_end, ended = _after_end(sold[idle], shortest), np.zeros(len(sold), bool)
    sold[idle], ended[idle] = np.where(after_end, np.nan, sold[idle]), after_end.any(1)
    return ended


def _after_end(sold: np.ndarray, shortest: int) -> np.ndarray:
    """Marks each closing run of zeros that neither chance nor earlier pauses can explain."""
    selling = np.abs(sold) > 0
    zeros = np.cumsum(sold == 0, 1, dtype=np.int32)
    earlier = np.maximum.accumulate(zeros * selling, 1)  # zeros before the latest sale
    longest = np.diff(earlier, axis=1, prepend=0).max(1, initial=0)
    sales, pauses = selling.sum(1), earlier.max(1, initial=0)
    run = zeros.max(1, initial=0) - pauses
    chance = np.exp(betaln(pauses + run + 1, sales + 1) - betaln(pauses + 1, sales + 1))
    is_steady = sales > pauses  # a slow seller may only be slow
    stopped = is_steady & (run >= shortest) & (run > 2 * longest) & (chance < BY_CHANCE)
    return stopped[:, None] & (zeros > pauses[:, None])


def stretches(values: np.ndarray, series: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """`count` periods of each of `series` from its `first` on, with NaN outside `values`."""
    if not values.size:
        return np.full((len(series), count), np.nan)
    columns = first[:, None] + np.arange(count)
    inside = columns.clip(0, values.shape[1] - 1)
    return np.where(inside == columns, values[series[:, None], inside], np.nan)


@compiled
def filled(values: np.ndarray, season: int) -> np.ndarray:
    """Each unknown value after a launch replaced by the series' level and season until then."""
    result = values.copy()
    for series in range(len(result)):
        row, pattern = result[series], np.zeros(season)
        level, seen = 0.0, 0
        for t in range(len(row)):
            position = t % season
            if not np.isnan(row[t]):
                seen += 1
                rate = max(1 / seen, FILL_RATE / season**0.5)
                level += rate * (row[t] - pattern[position] - level)
                if season > 1:
                    rate = max(1 / (1 + seen / season), FILL_RATE)
                    pattern[position] += rate * (row[t] - level - pattern[position])
            elif seen:
                row[t] = level + pattern[position]
    return result
