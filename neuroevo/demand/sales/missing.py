"""Whether a cell with no value is zero or unknown, which the whole file decides."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.calendars import closed_steps
from neuroevo.demand.periods import NAMES, WEEKDAYS
from neuroevo.demand.sales.grid import Grid, spans
from neuroevo.demand.wording import counted, listed
from neuroevo.errors import require

Mask = NDArray[np.bool_]

_COMMON, _FEWEST = 0.1, 3  # a share and a count
_UNLIKELY = 0.01
_STRAY = 0.05  # so few zeros beside the blanks may have been typed into a pivot table
_SPARSE = 0.4  # of the periods with rows are followed by one without


def read_blanks(grid: Grid, blank: Mask, written_zeros: int, missing: str) -> None:
    """In place. Blanks that are common in a file with no zero are its way to write one."""
    launched = np.maximum.accumulate(~np.isnan(grid.values), axis=1)
    blanks, cells = (blank & launched).sum(1), launched.sum(1)
    # A product's blanks recur, or go on to the end. One stretch of them is a gap in the records.
    gaps = (blank[:, 1:] & ~blank[:, :-1]).sum(1)
    common = (blanks >= _COMMON * cells) & ((gaps >= _FEWEST) | blank[:, -_FEWEST:].all(1))
    is_zero = np.full(len(blanks), missing == "zero")
    everywhere = blanks.sum() >= _COMMON * cells.sum() and gaps.sum() >= _FEWEST
    if missing == "auto" and not written_zeros:
        is_zero = common | everywhere
    require(
        not (missing == "auto" and everywhere and 0 < written_zeros < _STRAY * blanks.sum()),
        f"{blanks.sum():,} cells are empty, and only {written_zeros:,} hold 0. If an empty cell "
        "means no sales, pass missing=zero. If its sales are not known, pass missing=unknown.",
    )
    # The blanks before a slow seller's first sale are a wait like its others, not a launch.
    wait = (blank & ~launched).sum(1)
    waiting = common & ((blanks / np.maximum(cells, 1)) ** wait > _UNLIKELY)
    zeros = blank & is_zero[:, None] & (launched | waiting[:, None])
    grid.values[zeros], grid.recorded[zeros.any(0)] = 0, True
    if zeros.any():
        why = ", since they are common and no cell holds 0. missing=unknown says otherwise"
        grid.notes.append(f"Empty cells ({zeros.sum():,}) are zero{why * (missing == 'auto')}.")
    if unknown := blanks[~is_zero].sum():
        remedy = " missing=zero says otherwise." * (missing == "auto")
        grid.notes.append(f"Empty cells ({unknown:,}) are unknown, not zero.{remedy}")


def are_unrelated(values: NDArray[np.float64]) -> bool:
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


def read_absences(grid: Grid, has_row: Mask, is_log: bool, missing: str) -> Grid:
    """After its first row, a product with none sold nothing if others did, or if few ever do."""
    unit, launched = NAMES[grid.freq], np.maximum.accumulate(has_row, axis=1)
    grid = replace(grid, closed=_closed_weekdays(grid) if grid.freq == "D" else ())
    absent, empty = launched & ~has_row, ~grid.recorded & grid.is_open
    is_sparse = missing == "zero" or (missing == "auto" and _is_sparse(grid, absent, launched))
    zeros = absent & grid.recorded & (missing != "unknown")
    grid.values[zeros | (absent & (~grid.is_open | is_sparse))] = 0
    if zeros.any():
        grid.notes.append(
            f"A product with no row for a {unit} when others sold has zero sales "
            f"({counted(zeros.sum(), 'time')})."
        )
    if stopped := np.count_nonzero(zeros[:, -1] & ~has_row[:, -(grid.width // 4 + 1) :].any(1)):
        remedy = "" if is_log else " If the series have their own last dates, pass ends=own."
        grid.notes.append(
            f"That includes {counted(stopped, 'product')} with no recent rows.{remedy}"
        )
    if grid.closed:
        names = [f"{WEEKDAYS[day]}s" for day in sorted(grid.closed, key=lambda day: (day + 3) % 7)]
        grid.notes.append(f"{listed(names)} are closed, and count as zero.")
    if empty.any():
        reading, other = ("zero", "unknown") if is_sparse else ("unknown, not zero", "zero")
        remedy = f" missing={other} says otherwise." * (missing == "auto")
        if grid.freq == "D" and not (is_sparse or grid.anchor.numbered):
            remedy += " Closures on public holidays are foreseen given a country, as in country=DE."
        grid.notes.append(
            f"No product has a value in {counted(empty.sum(), unit)}, starting with "
            f"{grid.spelled(empty.argmax())}: the sales there are {reading}.{remedy}"
        )
    return replace(grid, recorded=np.asarray(has_row.any(0) | is_sparse | (missing == "unknown")))


def _is_sparse(grid: Grid, absent: Mask, launched: Mask) -> bool:
    """Whether sales are so few that the periods with no row at all can be chance."""
    has = grid.recorded
    open_has = has[grid.is_open]
    gaps = np.count_nonzero(open_has[:-1] & ~open_has[1:])
    if gaps < _FEWEST:
        return False
    shares = (absent & has).sum(1) / np.maximum((launched & has).sum(1), 1)
    totals = np.nansum(grid.values, axis=0)[has]  # where they often fall to 1, they reach 0 too
    chance = max(shares.prod(), np.mean(totals == 1) * (totals.max() > 1))
    return bool(gaps / open_has.sum() >= _SPARSE or 1 - open_has.mean() <= 3 * chance)


def _closed_weekdays(grid: Grid) -> tuple[int, ...]:
    """Those of the last year with hardly any rows, or with zeros only."""
    days = (grid.start + np.arange(grid.width))[-7 * 52 :]
    sold = (np.nan_to_num(grid.values[:, -len(days) :]) != 0).any(0)
    if len(days) < 7 * 3 or np.bincount(days % 7, sold).max() < 0.75 * (len(days) // 7):
        return ()
    return closed_steps(days[grid.recorded[-len(days) :] & np.isin(days % 7, days[sold] % 7)], 7)
