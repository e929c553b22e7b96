"""How often a table has sales, and its entries moved onto one run of periods."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.calendars import ONE_DAY, at_month_end, require_no_stray
from neuroevo.demand import periods
from neuroevo.demand.periods import MONTHS, NAMES, Days
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.sales.options import FREQS
from neuroevo.errors import require

_LONGEST_PAUSE = 90  # days
_SPARSE = 0.1  # of the days have sales
_SAMPLE = 50  # series


def days_with_sales(entries: Entries, until: np.datetime64 | None) -> Days:
    """Sorted and distinct."""
    used = np.bincount(entries.day[~np.isnan(entries.values)], minlength=len(entries.days)) > 0
    days = np.unique(entries.days[used])
    if until is not None and (days <= until).sum() > 1:
        days = days[days <= until]
    require_no_stray(
        np.diff(days).astype(np.int64),
        _LONGEST_PAUSE,
        lambda n: entries.cite_day(int((entries.days == days[n]).argmax())),
    )
    return days


def native_freq(days: Days, wanted: str | None) -> tuple[str, int]:
    """The table's period, and how many of them each of its values covers."""
    if len(days) == 1:
        require(wanted, f"All sales are on {days[0]}. Add earlier ones, or pass freq=D, W or M.")
        return str(wanted), 1
    native, every = periods.find_freq(days)
    require(
        wanted or native != "D" or len(days) > _SPARSE * periods.length(days),
        f"Only {len(days):,} days from {days[0]} to {days[-1]} have sales. Choose the period to "
        "add them up by, as in freq=M.",
    )
    longer = FREQS.index(wanted or native) - FREQS.index(native)
    require(
        longer >= 0,
        f"The sales are by {NAMES[native]}, which cannot be split into {NAMES[wanted or native]}s "
        f"(freq={wanted}). Give them in more detail, or forecast with freq={native}.",
    )
    require(
        every == 1 or longer,
        f"The dates come every {every} {NAMES[native]}s. Give the sales by day, week, month, "
        "quarter or year"
        + ", or add them up with a longer period, as in freq=Y" * (native != "Y")
        + ".",
    )
    return native, every


def spread(entries: Entries, days: Days, freq: str, every: int) -> Entries:
    """Each value shared between the periods that it covers: from its date on, or up to it."""
    anchor, start = periods.find_anchor(days, freq), periods.ordinals(days[:1], freq)[0]
    closes = freq in MONTHS and (at_month_end(days).all() or (start + 1) % every == 0)
    own = periods.ordinals(np.where(np.isnat(entries.days), days[0], entries.days), freq, anchor)
    covered = periods.labels(own[:, None] + np.arange(every) - closes * (every - 1), freq, anchor)
    return replace(
        entries,
        days=covered.ravel(),
        cite_day=lambda day: entries.cite_day(day // every),
        series=entries.series.repeat(every),
        day=(entries.day[:, None] * every + np.arange(every)).ravel(),
        values=entries.values.repeat(every) / every,
        known={name: inputs.repeat(every) for name, inputs in entries.known.items()},
        stockouts=None if entries.stockouts is None else entries.stockouts.repeat(every),
    )


def on_common_days(
    entries: Entries, series: NDArray[np.int64], days: Days
) -> tuple[Entries, NDArray[np.int64] | None]:
    """Weekly or monthly series that each keep their own day, moved to that of the last date.

    Also returns `Catalogue.own_days`, or None if nothing was moved.
    """
    if len(days) < 2 or periods.find_freq(days)[0] != "D":
        return entries, None
    valued = (series >= 0) & ~np.isnan(entries.values)
    sample = valued & (series < _SAMPLE)
    since = (entries.days[entries.day[sample]] - days.min()).astype(np.int64)
    owner, since = np.divmod(np.unique(series[sample] * 2**32 + since), 2**32)
    dates = days[0] + since * ONE_DAY
    same = np.diff(owner) == 0
    for freq, cycle in (("W", 7), ("M", 31)):
        regular = np.diff(periods.ordinals(dates, freq)) == 1
        regular &= np.diff(periods.day_within(dates, freq)) == 0
        if same.sum() < 4 or regular[same].mean() < 0.75:
            continue
        position = periods.day_within(entries.days, freq)[entries.day[valued]]
        cells = series[valued] * cycle + position
        own = np.bincount(cells, minlength=(series.max() + 1) * cycle).reshape(-1, cycle).argmax(1)
        late = own > periods.day_within(days[-1:], freq)  # its last period has yet to come
        dated = np.where(np.isnat(entries.days), days[0], entries.days)
        both = periods.ordinals(dated, freq)[:, None] + np.arange(2)
        moved = replace(
            entries,
            days=periods.labels(both, freq, periods.find_anchor(days[-1:], freq)).ravel(),
            cite_day=lambda day: entries.cite_day(day // 2),
            day=2 * entries.day + late[series],
        )
        return moved, np.stack([-late.astype(np.int64), own], axis=1)
    return entries, None
