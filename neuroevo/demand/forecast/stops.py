"""Runs of zeros that are no lack of demand: before a launch, and after a product stops selling."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import ratio

SHORTEST_STOP = {"D": 14, "W": 6, "M": 3, "Q": 3, "Y": 3}
PAUSES, PAUSE_LENGTH = 0.75, 2.0  # the share of stops that end, and their mean in shortest stops
GONE = 0.02  # with a smaller chance to come back, a product is taken to be gone
FEWEST_UNITS = 25  # a product that has sold fewer may only be slow
FEWEST_SALES = 3
BY_CHANCE = 1e-3  # a run of zeros that is less likely than this is no pause
USUAL = {"D": 364, "W": 52, "M": 12, "Q": 4, "Y": 3}  # the periods that a usual rate is taken over


class Wait(NamedTuple):
    """Of each product, since its last sale."""

    periods: np.ndarray
    former_rate: np.ndarray
    chance: np.ndarray  # of so long a wait, at that rate
    counts: np.ndarray  # False for a single day, out of season, or after hardly any sales

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        values, year = catalogue.values, USUAL[catalogue.freq]
        selling, ago = np.abs(values) > 0, np.arange(catalogue.periods)[::-1]
        idle, age = selling[:, ::-1].argmax(1), catalogue.periods - selling.argmax(1)
        before = (ago >= idle[:, None]) & (ago < np.minimum(idle + year, age)[:, None])
        before &= ~np.isnan(values)
        rate = ratio(values.sum(1, where=before), before.sum(1))

        is_open = catalogue.open_periods()
        waits = since_last_sale(values, is_open & ~selling)
        since = waits[:, -1]
        # A period with no sale that has not yet been seen is less likely the more there is to sell.
        before &= is_open
        chance = ((before & ~selling).sum(1) + 1 / (1 + abs(rate))) / (before.sum(1) + 1)
        # It is out of season if it sold nothing in the same stretch a year ago either.
        then = waits[:, -1 - year :][:, 0] * selling[:, :-year].any(1)
        seasonal = (then >= 0.75 * since) & (since < year)
        shortest = 2 if catalogue.freq == "D" else 1
        counts = (since >= shortest) & ~seasonal & (selling.sum(1) >= FEWEST_SALES)
        return cls(idle, rate, chance**since, counts)

    def is_too_long(self, by_chance: float = BY_CHANCE) -> np.ndarray:
        return np.asarray(self.counts & (self.chance < by_chance))


def since_last_sale(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """At each period, how many `counted` ones there have been since then."""
    totals = np.cumsum(counted, 1, dtype=np.int32)
    return np.asarray(totals - np.maximum.accumulate(totals * (np.abs(values) > 0), 1))


def blank_idle_ends(sold: np.ndarray, units: np.ndarray, freq: str) -> np.ndarray:
    """Make the zeros before a launch and after a stop unknown, in place. Counts the latter."""
    enough = ~(np.nansum(sold, 1) < FEWEST_UNITS * units)
    stopped = _blank_after_end(sold, SHORTEST_STOP[freq], enough)
    _blank_after_end(sold[:, ::-1], SHORTEST_STOP[freq], enough)  # backwards, a launch is an end
    return stopped


def chance_of_selling(stopped: np.ndarray, horizon: int, freq: str) -> np.ndarray:
    """`[series, horizon]`, after a stop of so many periods. Most stops are pauses."""
    shortest, stopped = SHORTEST_STOP[freq], stopped[:, None]
    paused = PAUSES * np.exp(-np.maximum(stopped / shortest - 1, 0) / PAUSE_LENGTH)
    back = -np.expm1(-np.arange(1, horizon + 1) / shortest / PAUSE_LENGTH)
    chance = paused / (paused + 1 - PAUSES)
    return np.where(stopped > 0, chance * back * (chance > GONE), 1)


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
