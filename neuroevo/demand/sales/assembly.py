"""From entries to a catalogue: the period, the calendar, and where each series ends."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.periods import NAMES, Days
from neuroevo.demand.sales import dips, placing
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.sales.grid import Grid, Matrix, aggregated, spans
from neuroevo.demand.sales.options import FREQS, SalesOptions
from neuroevo.demand.sales.products import number_series
from neuroevo.demand.sales.roles import listed
from neuroevo.errors import require

_SPARSE = 0.1  # of the days have sales


def assemble(entries: Entries, options: SalesOptions, notes: list[str]) -> Catalogue:
    notes = list(notes)
    until = None if options.until is None else np.datetime64(options.until)
    ids, series = number_series(entries, notes)
    days = placing.days_with_sales(entries, until)
    native = _native_freq(days, options.freq)
    freq = options.freq or native
    grid, has_row = placing.place(entries, series, days, native, until, notes)
    # Only a table that is already added up can hide a partial period or hold unrelated series.
    is_log = bool(np.isfinite(entries.values).sum() > 1.05 * has_row.sum())
    own_ends = options.ends == "own"
    if options.ends == "auto" and not is_log and placing.are_unrelated(grid.values):
        own_ends = True
        grid.doubt(
            "These look like unrelated series with their own dates. If they are one shop's "
            "products, which sold nothing after their last rows, pass ends=common."
        )
    if own_ends:
        notes.append("Each series is forecast from its own last date. Missing rows are unknown.")
    else:
        grid = placing.with_zeros(grid, has_row, is_log)
        if until is None and (native != "D" or (freq == "D" and not is_log)):
            grid = dips.without_partial_end(grid)
    if freq != native:
        grid = aggregated(grid, freq, until, own_ends)
    if not own_ends:
        dips.flag_dips(grid)
    return _catalogue(ids, grid, own_ends)


def _native_freq(days: Days, wanted: str | None) -> str:
    if len(days) == 1:
        require(wanted, f"All sales are on {days[0]}. Add earlier ones, or pass freq=D, W or M.")
        return str(wanted)
    native = periods.find_freq(days)
    require(
        wanted or native != "D" or len(days) > _SPARSE * periods.length(days),
        f"Only {len(days):,} days from {days[0]} to {days[-1]} have sales. Choose the period to "
        "add them up by, as in freq=M.",
    )
    require(
        FREQS.index(wanted or native) >= FREQS.index(native),
        f"The sales are by {NAMES[native]}, which cannot be split into {NAMES[wanted or native]}s "
        f"(freq={wanted}). Give them in more detail, or forecast with freq={native}.",
    )
    return native


def _catalogue(ids: list[str], grid: Grid, own_ends: bool) -> Catalogue:
    kept = ~np.isnan(grid.values).all(1)
    require(kept.any(), f"No product has a whole {NAMES[grid.freq]} of known sales.")
    if not kept.all():
        lost = listed([ids[row] for row in np.flatnonzero(~kept)])
        grid.doubt(f"No forecast, for lack of one whole {NAMES[grid.freq]} of sales: {lost}.")
    values = grid.values[kept]
    first, last = spans(values)
    if not own_ends:
        last = np.full_like(last, grid.width - 1)
    width = int((last - first).max()) + 1
    known = {
        name: _windows(matrix[kept], last - width + 1, width + matrix.shape[1] - 1 - last.min())
        for name, matrix in grid.known.items()
    }
    return Catalogue(
        tuple(ids[row] for row in np.flatnonzero(kept)),
        grid.freq,
        _windows(values, last - width + 1, width),
        (grid.start + last).astype(np.int64),
        known,
        grid.closed,
        grid.notes,
        grid.habit,
    )


def _windows(matrix: Matrix, starts: NDArray[np.intp], width: int) -> Matrix:
    """`width` columns of each row from its own start, with NaN outside the matrix."""
    before, after = max(0, -starts.min()), max(0, starts.max() + width - matrix.shape[1])
    padded = np.pad(matrix, ((0, 0), (before, after)), constant_values=np.nan)
    views = np.lib.stride_tricks.sliding_window_view(padded, width, axis=1)
    return views[np.arange(len(matrix)), starts + before]
