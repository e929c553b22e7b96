"""Finds how often a series has values, and which rows follow each other with none missing.

Only the gaps between rows are computed, so the span of the dates costs nothing.
Times are sorted and distinct: datetime64[us], or plain numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.dataset import Calendar
from neuroevo.errors import UserError

Times = NDArray[Any]

ONE_DAY, ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_SECOND = 1_000_000
_MINUTE = 60 * _SECOND
_DAY = 86_400 * _SECOND
_WEEK = 7 * _DAY
_UNITS = (("week", _WEEK), ("day", _DAY), ("hour", 3600 * _SECOND), ("minute", _MINUTE))
_LONGEST_CYCLE = 7 * 24 * 60
_CLOSED_SHARE = 0.25  # of the rows that the fullest step of the cycle has
_REGULAR_SHARE = 0.75  # of the cycles have that step, or else an empty one may be chance
_MOST_STRAYS = 3


def find_calendar(times: Times) -> Calendar:
    unit = "number" if times.dtype.kind == "f" else "month" if _monthly(times) else "microsecond"
    ticks = _ticks(times, unit)
    gaps = np.diff(ticks)
    sizes, counts = np.unique(gaps, return_counts=True)
    if len(gaps) == 0:
        return Calendar(unit, 1)
    if (unit == "number" or (unit == "microsecond" and gaps.max() < _MINUTE)) and is_rounded(gaps):
        return Calendar(unit, float(gaps.mean()))
    # The commonest gap; the median if the clock jitters, so that hardly two gaps are equal.
    step = sizes[counts.argmax()] if 4 * counts.max() >= len(gaps) else np.median(gaps)
    if unit == "number" or step != int(step):
        return Calendar(unit, float(step))
    step = max(1, int(step))
    if unit == "microsecond" and step < _WEEK and (gaps % step).any() and not (gaps % _DAY).any():
        step = _DAY  # some days of each week, such as Mondays and Thursdays
    if not (gaps % step).any():
        for period in (12,) if unit == "month" else (_WEEK, _DAY):
            cycle = period // step
            # Only what is skipped three times running is closed.
            if not period % step and cycle <= _LONGEST_CYCLE and np.ptp(ticks) >= 3 * period:
                return Calendar(unit, step, cycle, closed_steps(ticks // step, cycle))
    return Calendar(unit, step)


def is_rounded(gaps: NDArray[Any]) -> bool:
    """Whether they are an even clock's, written with few digits, as 30 a second to 0.01 are.

    Such gaps are n or n + 1 of the last digit. With n = 1, the longer may be a missing row.
    """
    if len(gaps) < 4 or gaps.min() <= 0 or np.ptp(gaps) < gaps.min() / 100:
        return False
    digits = gaps / np.ptp(gaps)
    whole = digits.round()
    longer = whole - whole.min()
    return bool(
        np.allclose(digits, whole, atol=0.01)
        and whole.min() >= 2
        and 1 < longer.sum() < len(gaps) - 1  # or else the clock has jumped
        and np.abs((longer - longer.mean()).cumsum()).max() <= 1  # or else its rate has changed
    )


def closed_steps(steps: NDArray[np.int64], cycle: int) -> tuple[int, ...]:
    """The places in the cycle that these steps hardly ever take, unless they have lately opened."""
    used = np.bincount(steps % cycle, minlength=cycle)
    if used.max() < _REGULAR_SHARE * len(np.unique((steps - steps[0]) // cycle)):
        return ()
    lately = np.bincount(steps[steps > steps[-1] - 3 * cycle] % cycle, minlength=cycle)
    return tuple(np.flatnonzero((used <= _CLOSED_SHARE * used.max()) & (lately < 2)).tolist())


def require_no_stray(gaps: NDArray[np.int64], least: float, cite: Callable[[int], str]) -> None:
    """Refuses a few times beyond a gap that dwarfs the others, as a mistyped year is.

    A gap of up to `least` is always a pause. `cite` says where the nth time is written.
    """
    if reach := min(_MOST_STRAYS, len(gaps) // 4):
        far = max(least, 6 * np.median(gaps), 3 * gaps[reach:-reach].max())
        for edge, stray in ((gaps[-reach:], len(gaps)), (gaps[:reach], 0)):
            if edge.max() > far:
                raise UserError(
                    f"{cite(stray)} lies far from all the other rows. Correct or delete it."
                )


def steps_between(times: Times, calendar: Calendar) -> NDArray[np.int64]:
    """For each pair of neighbours: 0 in one period, 1 if consecutive, more if some are missing."""
    ticks = _ticks(times, calendar.unit)
    steps = np.round(np.diff(ticks) / calendar.step).astype(np.int64)
    if not calendar.closed:
        return steps
    closed = np.array(calendar.closed)

    def closed_before(position: NDArray[np.int64]) -> NDArray[np.int64]:
        cycles, rest = np.divmod(position, calendar.cycle)
        return cycles * len(closed) + np.searchsorted(closed, rest)

    start = ticks[:-1] // int(calendar.step)
    skipped = closed_before(start + steps) - closed_before(start + 1)
    return steps - np.maximum(skipped, 0)


def lengths_in_steps(times: Times, calendar: Calendar) -> NDArray[np.float64]:
    """From each time to the next, closed steps included."""
    return np.diff(_ticks(times, calendar.unit)) / calendar.step


def next_times(times: Times, calendar: Calendar, count: int) -> Times:
    """The periods after the last one. Months keep their day, or stay on their last day."""
    last = _ticks(times[-1:], calendar.unit)[0]
    step = int(calendar.step) if calendar.closed else calendar.step
    cycles = count // (calendar.cycle - len(calendar.closed)) + 1
    ahead = step * np.arange(1, cycles * calendar.cycle + 1)
    ahead = ahead[~np.isin((last + ahead) // step % calendar.cycle, calendar.closed)][:count]
    if calendar.unit != "month":
        return times[-1] + (ahead if calendar.unit == "number" else ahead.astype("m8[us]"))
    months, days = times.astype("M8[M]"), times.astype("M8[D]")
    month = months[-1] + ahead.astype("m8[M]")
    month_end = (month + ONE_MONTH).astype("M8[D]") - ONE_DAY
    same_day = month + (days[-1] - months[-1])
    at_ends = at_month_end(days).all()
    return (month_end if at_ends else np.minimum(same_day, month_end)) + (times[-1] - days[-1])


def at_month_end(days: Times) -> NDArray[np.bool_]:
    return (days + ONE_DAY).astype("M8[M]") != days.astype("M8[M]")


def describe(calendar: Calendar) -> str:
    """The period in words, such as "week" or "3 months"."""
    count, name = calendar.step, "step" if calendar.unit == "number" else calendar.unit
    if calendar.unit == "microsecond":
        name, size = next(((n, s) for n, s in _UNITS if not count % s), ("second", _SECOND))
        count /= size
    return name if count == 1 else f"{count:g} {name}s"


def _ticks(times: Times, unit: str) -> NDArray[Any]:
    if unit == "number":
        return times
    return times.astype("M8[M]" if unit == "month" else "M8[us]").astype(np.int64)


def _monthly(times: Times) -> bool:
    gaps = np.diff(_ticks(times, "microsecond"))
    if len(gaps) == 0 or np.median(gaps) < 28 * _DAY:
        return False
    in_weeks = len(gaps) > 1 and (gaps % gaps.min() == 0).all() and gaps.min() % _WEEK == 0
    return not in_weeks
