"""Days, weeks, months, quarters and years as ordinals, and the dates that stand for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems import calendars
from neuroevo.data.problems.calendars import ONE_DAY, ONE_MONTH, at_month_end

Days = NDArray[np.datetime64]
Ordinals = NDArray[np.int64]

NAMES = {"D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
YEAR = {"D": 364, "W": 52, "M": 12, "Q": 4, "Y": 1}  # in periods; whole weeks keep the weekday
MONTHS = {"M": 1, "Q": 3, "Y": 12}
_SINCE_MONDAY = 3  # of 1 January 1970
LAST_DAY = -1


@dataclass(frozen=True)
class Anchor:
    """Which day stands for a period: so many months and days after its first."""

    months: int = 0
    days: Any = 0  # or LAST_DAY; an array gives each label its own
    numbered: bool = False  # the file has step numbers for dates, and they are the ordinals


def ordinals(days: Days, freq: str, anchor: Anchor | None = None) -> Ordinals:
    """Weeks start on Monday. Given an anchor, a date belongs to the week with the nearest label."""
    if freq in MONTHS:
        return days.astype("M8[M]").astype(np.int64) // MONTHS[freq]
    count = days.astype("M8[D]").astype(np.int64)
    if freq == "D":
        return count
    return (count + _SINCE_MONDAY + (3 - anchor.days if anchor else 0)) // 7


def first_days(periods: Any, freq: str) -> Days:
    periods = np.asarray(periods)
    if freq in MONTHS:
        return (periods * MONTHS[freq]).astype("M8[M]").astype("M8[D]")
    return (periods if freq == "D" else 7 * periods - _SINCE_MONDAY).astype("M8[D]")


def labels(periods: Any, freq: str, anchor: Anchor) -> Days:
    first, days = first_days(periods, freq), anchor.days * ONE_DAY
    if freq not in MONTHS:
        return first + days
    month = first.astype("M8[M]") + anchor.months * ONE_MONTH
    last = (month + ONE_MONTH).astype("M8[D]") - ONE_DAY
    return np.where(anchor.days == LAST_DAY, last, np.minimum(month + days, last))


def spelled(period: int, freq: str, anchor: Anchor) -> str:
    """A period as a sentence names it."""
    if anchor.numbered:
        return f"step {period}"
    day: Any = labels(period, freq, anchor).item()
    return {
        "D": f"{day}",
        "W": f"the week of {day}",
        "M": f"{day:%B %Y}",
        "Q": f"{day.year} Q{(day.month + 2) // 3}",
        "Y": f"{day.year}",
    }[freq]


def length(days: Days) -> int:
    """From the first to the last, in days."""
    return int(np.ptp(days.astype(np.int64)))


def find_freq(days: Days) -> tuple[str, int]:
    """The period of two or more sorted, distinct dates, and how many of them lie between two."""
    months = np.unique(days.astype("M8[M]"))
    on_edges = (at_month_end(days) | at_month_end(days - ONE_DAY)).all() and length(days) > 1
    calendar = calendars.find_calendar((months if on_edges else days).astype("M8[us]"))
    if calendar.unit == "month" and (on_edges or len(months) > 0.9 * len(days)):
        step = np.gcd.reduce(np.diff(months).astype(np.int64))
        freq = "Y" if step % 12 == 0 else "Q" if step % 3 == 0 else "M"
        every = step // MONTHS[freq]
    else:
        gaps = np.diff(days).astype(np.int64)
        freq = "W" if np.mean(gaps % 7 == 0) >= 0.75 else "D"
        every = 1 if freq == "D" else np.gcd.reduce(np.round(gaps / 7).astype(int))
    return freq, int(every) if len(days) >= 6 else 1  # fewer may skip periods by chance


def day_within(days: Days, freq: str) -> NDArray[np.int64]:
    """From 0, in its week or else its month."""
    if freq == "W":
        return (days.astype(np.int64) + _SINCE_MONDAY) % 7
    return (days - days.astype("M8[M]")).astype(np.int64)


def find_anchor(days: Days, freq: str) -> Anchor:
    if freq == "D":
        return Anchor()
    if freq == "W":
        return Anchor(days=_commonest(day_within(days, freq)))
    months = days.astype("M8[M]")
    day = LAST_DAY if at_month_end(days).mean() > 0.5 else _commonest(day_within(days, freq))
    return Anchor(_commonest(months.astype(np.int64) % MONTHS[freq]), day)


def coarser_anchor(anchor: Anchor, freq: str) -> Anchor:
    """Sums are labelled by their first day, unless their parts were labelled by their last."""
    return Anchor(MONTHS[freq] - 1, LAST_DAY) if anchor.days == LAST_DAY else Anchor()


def _commonest(counts: NDArray[np.int64]) -> int:
    return int(np.bincount(counts).argmax())
