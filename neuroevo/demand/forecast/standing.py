"""Standing orders in daily sales: large sales on a schedule, such as each month's last working day.

They do not follow the product's other sales, and it may have none. So they are no factor: they are
set aside, and their dates are forecast from the last few alone.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc

from neuroevo.demand.forecast.arrays import by_position, known_mean, ratio

LARGE = 4.0  # times a product's mean sales
PROMOTED = 1.5  # from this factor on, the inputs known in advance explain a large sale
KEPT = 0.7  # the share of a schedule's dates that must have had a large sale
FEWEST = 4  # large sales
BY_CHANCE = 1e-6  # since a thousand schedules are tried
SPANS = (190, 400, 800)  # the last days that are searched: an order may be new, or rare
MOST_ORDERS = 3  # of one product
WEEKS_APART = (2, 3, 4)  # a weekly order is part of the season
AMOUNT_FROM, SPREAD_FROM = 4, 12  # of its last dates
ENDED_AFTER = 2  # dates in a row with no large sale
AT_ONCE = 4096  # series


class StandingOrders(NamedTuple):
    mean: np.ndarray  # [series, horizon]: of the whole day's sales, and 0 where no order is due
    deviation: np.ndarray
    goes_on: np.ndarray  # [series]: whether it has one, even if none is due so soon

    @classmethod
    def none(cls, series: int, horizon: int) -> Self:
        return cls(np.zeros((series, horizon)), np.zeros((series, horizon)), np.zeros(series, bool))

    @classmethod
    def taken_from(
        cls,
        sold: np.ndarray,
        units: np.ndarray,
        ends: np.ndarray,
        is_open: np.ndarray,
        planned: np.ndarray,
    ) -> Self:
        """Makes the sales on their past dates unknown, in place."""
        periods = sold.shape[1]
        found = cls.none(len(sold), is_open.shape[1] - periods)
        large = sold > np.maximum(LARGE * known_mean(sold, 1), units)[:, None]
        large &= planned[:, :periods] < PROMOTED
        lumpy = large[:, -max(SPANS) :].sum(1) >= FEWEST
        for end in np.unique(ends[lumpy]):
            together = ends == end
            trading = is_open[together].any(0)
            trading[:periods] &= ~np.isnan(sold[together]).all(0)
            # A date just past the horizon may move back into it.
            longer = _schedules(end + 1 - periods, np.r_[trading, trading[-7:]])
            schedules, rows = longer[:, : len(trading)], np.flatnonzero(together & lumpy)
            for some in np.split(rows, range(AT_ONCE, len(rows), AT_ONCE)):
                for _ in range(MOST_ORDERS):
                    best = _clearest(large[some], ~np.isnan(sold[some]), schedules)
                    some, best = some[best >= 0], best[best >= 0]
                    for row, due in zip(some, schedules[best].toarray() > 0, strict=True):
                        found._take(row, due & is_open[row], sold[row], large[row])
        return found

    def _take(self, row: int, due: np.ndarray, sold: np.ndarray, large: np.ndarray) -> None:
        past, ahead = np.split(due, [len(sold)])
        past = past & ~np.isnan(sold)
        if large[past][-ENDED_AFTER:].any():
            self.goes_on[row] = True
            self.mean[row, ahead] = sold[past][-AMOUNT_FROM:].mean()
            since_first = sold[past][large[past].argmax() :]
            self.deviation[row, ahead] = since_first[-SPREAD_FROM:].std(ddof=1)
        sold[past], large[past] = np.nan, False


def _clearest(large: np.ndarray, known: np.ndarray, schedules: csr_array) -> np.ndarray:
    """`[series]`: the schedule whose large sales chance and their weekdays explain least, or -1."""
    chances = np.ones((len(large), schedules.shape[0]))
    for span in SPANS:
        dates, seen = schedules[:, : large.shape[1]][:, -span:], known[:, -span:]
        hit = np.where(seen, large[:, -span:], np.nan)
        hits, times, usual = (
            (dates @ (each * seen).T).T for each in (large[:, -span:], 1, by_position(hit, 7))
        )
        kept = (hits >= FEWEST) & (hits >= KEPT * times)
        binomial = betainc(hits[kept], (times - hits)[kept] + 1, ratio(usual, times)[kept])
        chances[kept] = np.minimum(chances[kept], binomial)
    # Of those that have been alike of late, the earlier sales choose.
    best = (chances * 0.99 ** (schedules[:, : large.shape[1]] @ large.T).T).argmin(1)
    return np.where(chances.min(1) < BY_CHANCE, best, -1)


def _schedules(first: int, is_open: np.ndarray) -> csr_array:
    """`[schedules, days]`, from the day `first`: 1 where each is due. The likeliest come first."""
    days = first + np.arange(len(is_open))
    months = np.unique(days.astype("M8[D]").astype("M8[M]"))
    starts, lasts = ((months + up).astype("M8[D]").astype(int) - first - up for up in (0, 1))
    dated, weekdays = np.minimum(starts + np.arange(31)[:, None], lasts), np.arange(7)[:, None]
    monthly = []
    for weekend in range(3):  # a date moves on, or back, to an open day or a working one
        working = np.r_[-1, np.flatnonzero(is_open & ((days + 3) % 7 < 7 - weekend)), len(days)]
        inside = dated.clip(0, len(days) - 1)
        for place in (working.searchsorted(inside), working.searchsorted(inside, "right") - 1):
            monthly.append(np.where(inside == dated, working[place], -1))
    monthly.append(dated)  # it is seldom left out instead
    monthly += [starts + (weekdays - starts) % 7 + 7 * week for week in range(4)]
    monthly.append(lasts - (lasts - weekdays) % 7)
    each_month = np.vstack(monthly)
    groups = [each_month, *(each_month[:, month::3] for month in range(3))]
    for apart in 7 * np.array(WEEKS_APART):
        groups.append(np.arange(apart)[:, None] + np.arange(0, len(days), apart))
    lengths = np.concatenate([np.full(len(each), each.shape[1]) for each in groups])
    schedule = np.arange(len(lengths)).repeat(lengths)
    due = np.concatenate([each.ravel() for each in groups])
    inside = (due >= 0) & (due < len(days))
    cells = np.ones(inside.sum()), (schedule[inside], due[inside])
    return csr_array(cells, (len(lengths), len(days))).sign()
