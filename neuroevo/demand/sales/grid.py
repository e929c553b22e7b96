"""Entries laid out by product and period, and added up into longer periods."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.periods import NAMES, Anchor
from neuroevo.demand.wording import counted
from neuroevo.errors import require

Matrix = NDArray[np.float64]

ENOUGH = 0.75  # of a period must be known for its sum to stand
_LONGEST_HOLIDAY = 2  # days
_FRIDAY = 4


@dataclass(frozen=True)
class Grid:
    """Column 0 is period `start`. `known` may run on past `values`."""

    freq: str
    anchor: Anchor
    start: int
    values: Matrix
    known: dict[str, Matrix]
    recorded: NDArray[np.bool_]  # [periods]: whether the table has anything for it
    closed: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def is_open(self) -> NDArray[np.bool_]:
        return ~np.isin((self.start + np.arange(self.width)) % 7, self.closed)

    def spelled(self, column: int | np.integer) -> str:
        return periods.spelled(self.start + int(column), self.freq, self.anchor)

    def label(self, column: int) -> str:
        if self.anchor.numbered:
            return str(self.start + column)
        return str(periods.labels(self.start + column, self.freq, self.anchor))

    def doubt(self, note: str) -> None:
        self.notes.append(Doubt(note))

    def between(self, first: int, stop: int) -> Self:
        return replace(
            self,
            start=self.start + first,
            values=self.values[:, first:stop],
            known={name: matrix[:, first:] for name, matrix in self.known.items()},
            recorded=self.recorded[first:stop],
        )


def spans(values: Matrix) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's first and last column with a value."""
    has = ~np.isnan(values)
    return has.argmax(1), values.shape[1] - 1 - has[:, ::-1].argmax(1)


def aggregated(grid: Grid, freq: str, until: np.datetime64 | None, own_ends: bool) -> Grid:
    """Whole periods of `freq`. With `until`, the sales count as complete up to that day."""
    grid.notes.append(f"{NAMES[grid.freq].title()}s are added up into {NAMES[freq]}s.")
    holidays = _holidays(grid) if grid.freq == "D" and not own_ends else np.False_
    if grid.freq == "W":
        grid = _by_day(grid)
    parts = np.arange(grid.start, grid.start + grid.width)
    whole = periods.ordinals(periods.first_days(parts, grid.freq), freq)
    start, count = int(whole[0]), int(whole[-1] - whole[0]) + 1
    bounds = periods.ordinals(periods.first_days(start + np.arange(count + 1), freq), grid.freq)
    edges = np.maximum(bounds[:-1] - grid.start, 0)

    def by_period(matrix: NDArray) -> NDArray:
        return np.add.reduceat(matrix, edges, axis=-1, dtype=np.float64)

    first, last = spans(grid.values)
    has, columns = ~np.isnan(grid.values), np.arange(grid.width)
    due = (columns >= first[:, None]) & grid.is_open & ~holidays
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.nan_to_num(by_period(has & due) / by_period(due))
        sums = by_period(np.where(has, grid.values, 0))
        values = np.where(share >= ENOUGH, sums / share, np.nan)
    if own_ends:
        inside = (bounds[:-1] >= parts[first, None]) & (bounds[1:] <= parts[last, None] + 1)
        values[~inside], share[~inside] = np.nan, 0

    anchor = periods.coarser_anchor(grid.anchor, freq)
    known = {name: _means(matrix, grid, freq) for name, matrix in grid.known.items()}
    result = Grid(freq, anchor, start, values, known, np.ones(count, bool), (), grid.notes)
    end = parts[-1] if until is None else periods.ordinals(np.asarray(until), grid.freq)
    lead, tail = np.arange(bounds[0], parts[0]), np.arange(int(end) + 1, bounds[-1])
    cut = [int((~np.isin(missing % 7, grid.closed)).any()) for missing in (lead, tail)]
    require(
        count > sum(cut),
        f"The sales cover no whole {NAMES[freq]}. Choose a shorter freq, or add more of them.",
    )
    for column in np.flatnonzero(cut) * (count - 1):
        grid.doubt(f"The sales cover only part of {result.spelled(column)}: it is left out.")
    kept = slice(cut[0], count - cut[1])
    if scaled := np.count_nonzero((share[:, kept] >= ENOUGH) & (share[:, kept] < 1)):
        grid.notes.append(
            f"In {counted(scaled, 'sum')}, up to a quarter is unknown and is filled in pro rata."
        )
    if lost := np.count_nonzero((share[:, kept] > 0) & (share[:, kept] < ENOUGH)):
        grid.doubt(f"More than a quarter is unknown in {counted(lost, 'sum')}, left empty.")
    return result.between(kept.start, kept.stop)


def _holidays(grid: Grid) -> NDArray[np.bool_]:
    """A day or two with no rows, which the future will have too."""
    is_open = grid.is_open
    missing = is_open & ~grid.recorded
    gap = np.cumsum(is_open & grid.recorded)
    missing &= np.bincount(gap, missing)[gap] <= _LONGEST_HOLIDAY
    if missing.any():
        days = counted(missing.sum(), "day")
        grid.notes.append(f"In the sums, {days} with no rows count as days without trade.")
    return missing


def _means(matrix: Matrix, grid: Grid, freq: str) -> Matrix:
    parts = grid.start + np.arange(matrix.shape[1])
    whole = periods.ordinals(periods.first_days(parts, grid.freq), freq)
    edges = np.flatnonzero(np.diff(whole, prepend=whole[0] - 1))
    counts = np.add.reduceat(~np.isnan(matrix), edges, axis=1, dtype=np.float64)
    return np.add.reduceat(np.nan_to_num(matrix), edges, axis=1) / np.where(counts, counts, np.nan)


def _by_day(grid: Grid) -> Grid:
    """Weeks straddle months, so each is spread evenly over its days."""
    label = int(periods.labels(grid.start, "W", grid.anchor).astype(np.int64))
    is_last = grid.anchor.days >= _FRIDAY
    grid.notes.append(
        f"A week's date is taken for its {'last' if is_last else 'first'} day, and its sales are "
        "spread evenly over its days."
    )
    known = {name: matrix.repeat(7, axis=1) for name, matrix in grid.known.items()}
    values, recorded = (grid.values / 7).repeat(7, axis=1), grid.recorded.repeat(7)
    return Grid("D", Anchor(), label - 6 * is_last, values, known, recorded, (), grid.notes)
