"""A catalogue as the models see it: closed days and known effects out, and gaps filled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast import dates, effects, yearly
from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.lumps import are_concentrated, evened
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.spikes import without_spikes
from neuroevo.demand.forecast.standing import StandingOrders
from neuroevo.demand.forecast.stops import blank_idle_ends

FILL_RATE = 0.3
SLOWER = 6  # through a long gap, the level fades to one that followed so many times more slowly
FAINTEST = 0.15  # under a smaller factor, sales say too little about the level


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
    standing: StandingOrders  # on whose past dates `sold` is NaN too

    @classmethod
    def of(cls, catalogue: Catalogue, settings: ForecastSettings) -> Self:
        periods, horizon = catalogue.periods, settings.horizon_for(catalogue.freq)
        adjusts, is_open = settings.recipe != "classic", catalogue.open_periods(horizon)
        calendar = dates.calendar(catalogue, horizon, settings.country) if adjusts else None
        if adjusts:
            is_open &= ~effects.closed(catalogue, is_open)
        if calendar:
            is_open &= ~dates.closed(calendar, catalogue.values, is_open)
        sold = np.where(is_open[:, :periods], catalogue.values, np.nan)
        units = _units(sold)
        stopped = blank_idle_ends(sold, units, catalogue.freq)

        planned = year = np.ones(is_open.shape)
        if adjusts:
            planned = effects.factors(catalogue, sold, horizon, settings.country)
        standing = StandingOrders.none(len(sold), horizon)
        if calendar and calendar.daily:
            standing = StandingOrders.taken_from(sold, units, catalogue.ends, is_open, planned)

        faintest = np.full((len(sold), 1), FAINTEST)

        def without(factors: np.ndarray) -> np.ndarray:
            past = factors[:, :periods]
            return sold / np.where(past < faintest, np.nan, past)

        brief, unsigned = planned, ~np.isnan(units)[:, None]
        if adjusts and catalogue.freq == "D":
            usual = without_spikes(without(planned), catalogue.season)[0]
            year = yearly.factors(catalogue, usual, horizon) ** unsigned
            faintest *= (year**2).mean(1, keepdims=True)  # as a share of the high season
        if calendar:
            usual = np.where(unsigned, without(planned * year), np.nan)
            brief = planned * dates.factors(calendar, usual) ** unsigned
        lowered, spikes = without_spikes(without(brief * year), catalogue.season)
        if (rows := are_concentrated(sold, brief)).any():
            plain = without(year)[rows]
            usual, lone = without_spikes(plain, catalogue.season)
            spikes[rows] &= lone  # a low factor makes a spike of any sale
            plain = np.where(spikes[rows], usual, plain)
            lowered[rows] = evened(plain, brief[rows], catalogue.freq)
        return cls(
            catalogue,
            horizon,
            sold,
            stopped,
            planned,
            factors=brief * year * is_open,
            observed=lowered,
            spikes=spikes,
            units=units,
            filled=filled(lowered, catalogue.season),
            standing=standing,
        )


def _units(sold: np.ndarray) -> np.ndarray:
    smallest = np.where(sold > 0, sold, 0.5).min(1, initial=0.5)
    return np.select([(sold < 0).any(1), (sold % 1 > 0).any(1)], [np.nan, smallest], 1)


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
