"""Puts each entry in its cell of the grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.periods import NAMES, Anchor, Days
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.sales.grid import Grid, Matrix
from neuroevo.demand.wording import counted
from neuroevo.errors import require

MAX_CELLS = 100_000_000  # products times periods
MAX_YEARS = {"D": 100, "W": 100, "M": 300, "Q": 300, "Y": 300}
_MOST_AHEAD = 1_000  # periods of known inputs that are kept after the sales


class Placed(NamedTuple):
    grid: Grid  # in which a cell with no value is NaN
    has_row: NDArray[np.bool_]
    blank: NDArray[np.bool_]  # has a row, but neither a value nor a stock-out's mark
    before_returns: Matrix | None  # if there are any


def place(
    entries: Entries,
    series: NDArray[np.int64],
    days: Days,
    freq: str,
    until: np.datetime64 | None,
    notes: list[str],
) -> Placed:
    anchor = Anchor(numbered=True) if entries.numbered else periods.find_anchor(days, freq)
    require(
        entries.numbered or periods.length(days) <= 365.25 * MAX_YEARS[freq],
        f"The dates run from {days[0]} to {days[-1]}, over the limit of {MAX_YEARS[freq]} years. "
        "Look for a mistyped year.",
    )
    start = int(periods.ordinals(days[:1], freq, anchor)[0])
    dated = ~np.isnat(entries.days)
    column = np.where(dated, periods.ordinals(entries.days, freq, anchor), start - 1) - start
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
    blank, before_returns = has_row & (counts == 0), None
    if returns := np.count_nonzero(entries.values[sold & valued] < 0):
        notes.append(f"Negative values ({returns:,}) are returns, and count against the sales.")
        before_returns = totals(entries.values, entries.values >= 0, width)[0]
    if entries.stockouts is not None:
        out = totals(None, entries.stockouts, width)[1] > 0
        values[out], blank[out] = np.nan, False
        notes.append(f"Stock-outs ({out.sum():,}) are unknown demand, not zero.")
    known = {
        name: np.divide(*totals(inputs, ~np.isnan(inputs), reach))
        for name, inputs in entries.known.items()
    }
    grid = Grid(freq, anchor, start, values, known, recorded, (), notes)
    return Placed(grid, has_row, blank, before_returns)
