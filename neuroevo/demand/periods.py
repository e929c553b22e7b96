"""Days, weeks, months, quarters and years as ordinals, and the dates that stand for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems import calendars
from neuroevo.demand.catalogue import Habit
from neuroevo.errors import require

Days = NDArray[np.datetime64]
Ordinals = NDArray[np.int64]

NAMES = {"D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_MONTHS = {"M": 1, "Q": 3, "Y": 12}
_SINCE_MONDAY = 3  # of 1 January 1970
_LAST_DAY = -1


def ordinals(days: Days, freq: str, habit: Habit | None = None) -> Ordinals:
    """Weeks start on Monday. Given a habit, a date belongs to the week with the nearest label."""
    if freq in _MONTHS:
        return days.astype("M8[M]").astype(np.int64) // _MONTHS[freq]
    count = days.astype("M8[D]").astype(np.int64)
    if freq == "D":
        return count
    return (count + _SINCE_MONDAY + (3 - habit.days if habit else 0)) // 7


def first_days(periods: Any, freq: str) -> Days:
    periods = np.asarray(periods)
    if freq in _MONTHS:
        return (periods * _MONTHS[freq]).astype("M8[M]").astype("M8[D]")
    return (periods if freq == "D" else 7 * periods - _SINCE_MONDAY).astype("M8[D]")


def labels(periods: Any, freq: str, habit: Habit) -> Days:
    first = first_days(periods, freq)
    if freq not in _MONTHS:
        return first + habit.days
    month = first.astype("M8[M]") + habit.months
    last = (month + 1).astype("M8[D]") - 1
    return last if habit.days == _LAST_DAY else np.minimum(month.astype("M8[D]") + habit.days, last)


def spelled(period: int, freq: str, habit: Habit) -> str:
    """A period as a sentence names it."""
    day: Any = labels(period, freq, habit).item()
    return {
        "D": f"{day}",
        "W": f"the week of {day}",
        "M": f"{day:%B %Y}",
        "Q": f"{day.year} Q{(day.month + 2) // 3}",
        "Y": f"{day.year}",
    }[freq]


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def length(days: Days) -> int:
    """From the first to the last, in days."""
    return int(np.ptp(days.astype(np.int64)))


def find_freq(days: Days) -> str:
    """The period of two or more sorted, distinct dates."""
    months = np.unique(days.astype("M8[M]"))
    on_edges = (_at_month_end(days) | _at_month_end(days - 1)).all() and length(days) > 1
    calendar = calendars.find_calendar((months if on_edges else days).astype("M8[us]"))
    if calendar.unit == "month" and (on_edges or len(months) > 0.9 * len(days)):
        step = np.gcd.reduce(np.diff(months).astype(np.int64))
        freq = "Y" if step % 12 == 0 else "Q" if step % 3 == 0 else "M"
        whole = step == _MONTHS[freq]
    else:
        gaps = np.diff(days).astype(np.int64)
        freq = "W" if np.mean(gaps % 7 == 0) >= 0.75 else "D"
        whole = freq == "D" or gaps.min() < 14
    require(
        whole or len(days) < 6,
        f"The dates come every {calendars.describe(calendar)}. Give the sales by day, week, "
        "month, quarter or year.",
    )
    return freq


def find_habit(days: Days, freq: str) -> Habit:
    if freq == "D":
        return Habit()
    if freq == "W":
        return Habit(days=_commonest((days.astype(np.int64) + _SINCE_MONDAY) % 7))
    months = days.astype("M8[M]")
    day = _LAST_DAY if _at_month_end(days).mean() > 0.5 else _commonest((days - months).astype(int))
    return Habit(_commonest(months.astype(np.int64) % _MONTHS[freq]), day)


def coarser_habit(habit: Habit, freq: str) -> Habit:
    """Sums are labelled by their first day, unless their parts were labelled by their last."""
    return Habit(_MONTHS[freq] - 1, _LAST_DAY) if habit.days == _LAST_DAY else Habit()


def _at_month_end(days: Days) -> NDArray[np.bool_]:
    return (days + 1).astype("M8[M]") != days.astype("M8[M]")


def _commonest(counts: NDArray[np.int64]) -> int:
    return int(np.bincount(counts).argmax())
