"""Puts each entry in its cell of the grid, and says what a cell with no entry means."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.periods import NAMES, WEEKDAYS, Days, counted
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.sales.grid import Grid, Matrix, spans
from neuroevo.demand.sales.roles import listed
from neuroevo.errors import UserError, require

MAX_CELLS = 100_000_000  # products times periods
MAX_YEARS = {"D": 100, "W": 100, "M": 300, "Q": 300, "Y": 300}
_MOST_AHEAD = 1_000  # periods of known inputs that are kept after the sales
_MOST_STRAYS = 3


def days_with_sales(entries: Entries, until: np.datetime64 | None) -> Days:
    """Sorted and distinct. Refuses a few that lie far from the rest, as a mistyped year does."""
    used = np.bincount(entries.day[~np.isnan(entries.values)], minlength=len(entries.days)) > 0
    days = np.unique(entries.days[used])
    if until is not None and (days <= until).sum() > 1:
        days = days[days <= until]
    gaps = np.diff(days).astype(np.int64)
    reach = min(_MOST_STRAYS, len(gaps) // 4)
    if reach:
        far = max(90, 6 * np.median(gaps), 3 * gaps[reach:-reach].max())
        for edge, stray in ((gaps[-reach:], days[-1]), (gaps[:reach], days[0])):
            if edge.max() > far:
                raise UserError(
                    f"{entries.cite_day(int((entries.days == stray).argmax()))} lies "
                    f"{edge.max():,} days or more from the other dates. Correct it, or delete it."
                )
    return days


def place(
    entries: Entries,
    series: NDArray[np.int64],
    days: Days,
    freq: str,
    until: np.datetime64 | None,
    notes: list[str],
) -> tuple[Grid, NDArray[np.bool_]]:
    """The grid, in which a cell with no value is NaN, and which of its cells have a row."""
    habit = periods.find_habit(days, freq)
    require(
        periods.length(days) <= 365.25 * MAX_YEARS[freq],
        f"The dates run from {days[0]} to {days[-1]}, over the limit of {MAX_YEARS[freq]} years. "
        "Look for a mistyped year.",
    )
    start = int(periods.ordinals(days[:1], freq, habit)[0])
    dated = ~np.isnat(entries.days)
    column = np.where(dated, periods.ordinals(entries.days, freq, habit), start - 1) - start
    column = column[entries.day]
    placed, valued = (series >= 0) & (column >= 0), ~np.isnan(entries.values)
    sold = placed & (valued if entries.stockouts is None else valued | entries.stockouts)
    if until is not None:
        sold &= column <= periods.ordinals(np.asarray(until), freq) - start
        require(sold.any(), f"until={until} is before the first sales, on {days[0]}.")
        notes.append(f"Sales count up to {until}.")
    height, width = int(series.max()) + 1, int(column[sold & valued].max()) + 1
    reach = min(int(column.max()) + 1, width + _MOST_AHEAD) if entries.known else width
    require(
        height * reach <= MAX_CELLS,
        f"{height:,} products over {counted(reach, NAMES[freq])} are past the limit of "
        f"{MAX_CELLS:,} values. Split the file by product, or leave out its oldest sales.",
    )

    def totals(weights: Matrix | None, chosen: NDArray[np.bool_], size: int) -> tuple[NDArray, ...]:
        """The sum and the number of the chosen entries in each cell."""
        chosen = chosen & placed & (column < size)
        cell = series[chosen] * size + column[chosen]
        counts = np.bincount(cell, minlength=height * size).reshape(height, size)
        if weights is None:
            return counts, counts
        # Fractions are added in order of size, so that the rows' order cannot change the sum.
        weights = weights[chosen]
        order = np.argsort(weights) if counts.max() > 2 and (weights % 1).any() else slice(None)
        sums = np.bincount(cell[order], weights[order], height * size).reshape(height, size)
        return np.where(counts, sums, np.nan), counts

    values, counts = totals(entries.values, valued, width)
    has_row = counts > 0 if valued.all() else totals(None, placed, width)[1] > 0
    recorded = np.asarray(counts.any(0))
    if repeated := np.count_nonzero(counts > 1):
        notes.append(
            f"Rows of one product and {NAMES[freq]} are added up, in {counted(repeated, 'case')}."
        )
    if returns := np.count_nonzero(entries.values[sold & valued] < 0):
        notes.append(f"Negative values ({returns:,}) are returns, and count against the sales.")
    if empty := np.count_nonzero(has_row & (counts == 0) & np.maximum.accumulate(counts > 0, 1)):
        notes.append(f"Empty cells ({empty:,}) are unknown, not zero.")
    if entries.stockouts is not None:
        out = totals(None, entries.stockouts, width)[1] > 0
        values[out] = np.nan
        notes.append(f"Stock-outs ({out.sum():,}) are unknown demand, not zero.")
    known = {
        name: np.divide(*totals(inputs, ~np.isnan(inputs), reach))
        for name, inputs in entries.known.items()
    }
    return Grid(freq, habit, start, values, known, recorded, (), notes), has_row


def are_unrelated(values: Matrix) -> bool:
    """Whether these are unbroken series, of which most end earlier than the table, each its way."""
    first, last = spans(values)
    unbroken = np.count_nonzero(~np.isnan(values), axis=1) == last - first + 1
    return bool(
        len(values) >= 5
        and unbroken.mean() >= 0.95
        and np.median(last - first) >= 7
        and np.mean(last >= last.max() - 1) < 0.5
        and len(np.unique(last)) >= 3
    )


def with_zeros(grid: Grid, has_row: NDArray[np.bool_], is_log: bool) -> Grid:
    """After its first row, a product with no row sold nothing if others did, or on a closed day."""
    unit, launched = NAMES[grid.freq], np.maximum.accumulate(has_row, axis=1)
    absent = launched & ~has_row & grid.recorded
    grid.values[absent] = 0
    if zeros := np.count_nonzero(absent):
        grid.notes.append(
            f"A product with no row for a {unit} when others sold has zero sales "
            f"({counted(zeros, 'time')})."
        )
    if stopped := np.count_nonzero(absent[:, -1] & ~has_row[:, -(grid.width // 4 + 1) :].any(1)):
        remedy = "" if is_log else " If the series have their own last dates, pass ends=own."
        grid.notes.append(
            f"That includes {counted(stopped, 'product')} with no recent rows.{remedy}"
        )
    closed = _closed_weekdays(grid) if grid.freq == "D" else ()
    shut = np.isin((grid.start + np.arange(grid.width)) % 7, closed)
    grid.values[launched & shut & ~grid.recorded] = 0
    if closed:
        names = [f"{WEEKDAYS[day]}s" for day in sorted(closed, key=lambda day: (day + 3) % 7)]
        grid.notes.append(f"{listed(names)} are closed, and count as zero.")
    recorded = grid.recorded | shut
    if not recorded.all():
        grid.notes.append(
            f"No product has a value in {counted((~recorded).sum(), unit)}, starting with "
            f"{grid.spelled(recorded.argmin())}: those are unknown, not zero."
        )
    return replace(grid, recorded=np.asarray(has_row.any(0)), closed=closed)


def _closed_weekdays(grid: Grid) -> tuple[int, ...]:
    """Those of the last year with no sales or hardly any rows, unless they have lately opened."""
    weeks = min(grid.width // 7, 52)
    if weeks < 3:
        return ()
    recorded = grid.recorded[-7 * weeks :].reshape(weeks, 7)
    sold = (np.nan_to_num(grid.values[:, -7 * weeks :]) != 0).any(0).reshape(weeks, 7)
    if sold.mean(0).max() < 0.75:  # so sparse that an empty weekday may be chance
        return ()
    idle = (~sold.any(0) | (recorded.mean(0) <= 0.25)) & (sold[-3:].sum(0) < 2)
    return tuple(sorted(((grid.start + grid.width + np.flatnonzero(idle)) % 7).tolist()))
