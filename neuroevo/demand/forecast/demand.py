"""A catalogue as the models see it: closed days and known effects out, and gaps filled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast import dates, effects, yearly
from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.spikes import without_spikes

FILL_RATE = 0.3
SLOWER = 6  # through a long gap, the level fades to one that followed so many times more slowly
FAINTEST = 0.15  # under a smaller factor, sales say too little about the level
SHORTEST_STOP = {"D": 14, "W": 6, "M": 3, "Q": 3, "Y": 3}
PAUSES, PAUSE_LENGTH = 0.75, 2.0  # the share of stops that end, and their mean in shortest stops
GONE = 0.02  # with a smaller chance to come back, a product is taken to be gone
FEWEST_UNITS = 25  # a product that has sold fewer may only be slow
BY_CHANCE = 1e-3  # a run of zeros that is less likely than this is no pause


@dataclass(frozen=True)
class Demand:
    catalogue: Catalogue
    horizon: int
    sold: np.ndarray  # [series, periods]: NaN where unknown, closed, not launched or stopped
    stopped: np.ndarray  # [series]: for how many periods, or 0
    planned: np.ndarray  # [series, periods + horizon]: the factors of the inputs known in advance
    factors: np.ndarray  # those and the calendar's: from demand to sales; 0 when closed
    observed: np.ndarray  # `sold` without the factors and the spikes
    spikes: np.ndarray  # [series, periods]
    units: np.ndarray  # [series]: 1 for whole counts, NaN for signed values, or the smallest sale
    filled: np.ndarray  # `observed`, with NaN only before a launch

    @classmethod
    def of(cls, catalogue: Catalogue, settings: ForecastSettings) -> Self:
        periods, horizon = catalogue.periods, settings.horizon_for(catalogue.freq)
        adjusts, is_open = settings.recipe != "classic", open_periods(catalogue, horizon)
        calendar = dates.calendar(catalogue, horizon, settings.country) if adjusts else None
        if adjusts:
            is_open &= ~effects.closed(catalogue, is_open)
        if calendar:
            is_open &= ~dates.closed(calendar, catalogue.values, is_open)
        sold = np.where(is_open[:, :periods], catalogue.values, np.nan)
        # The zeros before a product's launch and after it stops say nothing about demand.
        shortest, units = SHORTEST_STOP[catalogue.freq], _units(sold)
        enough = ~(np.nansum(sold, 1) < FEWEST_UNITS * units)
        stopped = _blank_after_end(sold, shortest, enough)
        _blank_after_end(sold[:, ::-1], shortest, enough)  # backwards, a launch is an end

        faintest = np.full((len(sold), 1), FAINTEST)

        def without(factors: np.ndarray) -> np.ndarray:
            past = factors[:, :periods]
            return sold / np.where(past < faintest, np.nan, past)

        planned = np.ones(is_open.shape)
        if adjusts:
            planned = effects.factors(catalogue, sold, horizon, settings.country)
        factors, unsigned = planned, ~np.isnan(units)[:, None]
        if adjusts and catalogue.freq == "D":
            usual = without_spikes(without(factors), catalogue.season)[0]
            pattern = yearly.factors(catalogue, usual, horizon) ** unsigned
            factors = factors * pattern
            faintest *= (pattern**2).mean(1, keepdims=True)  # as a share of the high season
        if calendar:
            usual = np.where(unsigned, without(factors), np.nan)
            factors = factors * dates.factors(calendar, usual) ** unsigned
        lowered, spikes = without_spikes(without(factors), catalogue.season)
        complete = filled(lowered, catalogue.season)
        factors = factors * is_open
        return cls(
            catalogue, horizon, sold, stopped, planned, factors, lowered, spikes, units, complete
        )

    def selling(self) -> np.ndarray:
        """`[series, horizon]`: the chance that a product is selling. Most stops are pauses."""
        shortest = SHORTEST_STOP[self.catalogue.freq]
        paused = PAUSES * np.exp(
            -np.maximum(self.stopped[:, None] / shortest - 1, 0) / PAUSE_LENGTH
        )
        back = -np.expm1(-np.arange(1, self.horizon + 1) / shortest / PAUSE_LENGTH)
        chance = paused / (paused + 1 - PAUSES)
        return np.where(self.stopped[:, None] > 0, chance * back * (chance > GONE), 1)


def open_periods(catalogue: Catalogue, horizon: int) -> np.ndarray:
    """`[series, periods + horizon]`."""
    ends, which = np.unique(catalogue.ends, return_inverse=True)
    ordinals = ends[:, None] + np.arange(1 - catalogue.periods, horizon + 1)
    return ~np.isin(ordinals % catalogue.season, catalogue.closed)[which]


def _units(sold: np.ndarray) -> np.ndarray:
    smallest = np.where(sold > 0, sold, 0.5).min(1, initial=0.5)
    return np.select([(sold < 0).any(1), (sold % 1 > 0).any(1)], [np.nan, smallest], 1)


def _blank_after_end(sold: np.ndarray, shortest: int, among: np.ndarray) -> np.ndarray:
    """Make the zeros after each series' end unknown, in place. Returns how many they are."""
    idle = among & ~(np.abs(sold[:, -shortest:]) > 0).any(1) & (sold == 0).any(1)
    after_end, ended = _after_end(sold[idle], shortest), np.zeros(len(sold), int)
    sold[idle], ended[idle] = np.where(after_end, np.nan, sold[idle]), after_end.sum(1)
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


@compiled
def filled(values: np.ndarray, season: int) -> np.ndarray:
    """Each unknown value after a launch replaced by the series' level and season until then."""
    result = values.copy()
    for series in range(len(result)):
        row, pattern = result[series], np.zeros(season)
        level, slow, seen = 0.0, 0.0, 0
        for t in range(len(row)):
            position = t % season
            if not np.isnan(row[t]):
                seen += 1
                rate = max(1 / seen, FILL_RATE / season**0.5)
                level += rate * (row[t] - pattern[position] - level)
                slow += max(1 / seen, rate / SLOWER) * (row[t] - pattern[position] - slow)
                if season > 1:
                    rate = max(1 / (1 + seen / season), FILL_RATE)
                    pattern[position] += rate * (row[t] - level - pattern[position])
            elif seen:
                level += (slow - level) / (SLOWER * season)
                row[t] = level + pattern[position]
    return result
