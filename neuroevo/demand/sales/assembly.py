"""From entries to a catalogue: the period, the calendar, and where each series ends."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.periods import NAMES
from neuroevo.demand.sales import cadence, dips, missing
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.sales.grid import Grid, Matrix, aggregated, spans
from neuroevo.demand.sales.options import SalesOptions
from neuroevo.demand.sales.placing import place
from neuroevo.demand.sales.products import number_series
from neuroevo.demand.sales.returns import cancel_returns
from neuroevo.demand.wording import listed
from neuroevo.errors import require


def assemble(entries: Entries, options: SalesOptions, notes: list[str]) -> Catalogue:
    notes = list(notes)
    until = None if options.until is None else np.datetime64(options.until)
    products, number = number_series(entries, notes)
    native, own_days = str(options.freq), None
    days = cadence.days_with_sales(entries, until)
    if not entries.numbered:
        if options.freq != "D":
            entries, own_days = cadence.on_common_days(entries, number[entries.series], days)
        if own_days is not None:
            days = cadence.days_with_sales(entries, until)
        native, every = cadence.native_freq(days, options.freq)
        if every > 1:
            notes.append(f"Each value is shared between the {every} {NAMES[native]}s it covers.")
            entries = cadence.spread(entries, days, native, every)
            days = cadence.days_with_sales(entries, until)
    freq = options.freq or native
    grid, has_row, blank, sold = place(entries, number[entries.series], days, native, until, notes)
    # Only a table that is already added up can hide a partial period or hold unrelated series.
    is_log = bool(np.isfinite(entries.values).sum() > 1.05 * has_row.sum())
    own_ends = options.ends == "own"
    if options.ends == "auto" and not is_log and missing.are_unrelated(grid.values):
        own_ends = True
        grid.doubt(
            "These look like unrelated series with their own dates. If they are one shop's "
            "products, which sold nothing after their last rows, pass ends=common."
        )
    if blank.any():
        if own_ends:
            blank &= np.arange(grid.width) < spans(grid.values)[1][:, None]
        missing.read_blanks(grid, blank, int((entries.values == 0).sum()), options.missing)
    if own_ends:
        notes.append("Each series is forecast from its own last date. Missing rows are unknown.")
    else:
        grid = missing.read_absences(grid, has_row, is_log, options.missing)
    if sold is not None:
        cancel_returns(grid, sold, is_log)
    if not own_ends and until is None and (native != "D" or (freq == "D" and not is_log)):
        grid = dips.without_partial_end(grid)
    if freq != native:
        grid, own_days = aggregated(grid, freq, until, own_ends), None
    if not own_ends:
        dips.flag_dips(grid)
    return _catalogue(entries, products, grid, own_ends, own_days)


def _catalogue(
    entries: Entries, products: list[int], grid: Grid, own_ends: bool, own_days: NDArray | None
) -> Catalogue:
    kept = ~np.isnan(grid.values).all(1)
    require(kept.any(), f"No product has a whole {NAMES[grid.freq]} of known sales.")
    if not kept.all():
        lost = listed([entries.ids[products[row]] for row in np.flatnonzero(~kept)])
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
    rows = np.array(products)[kept].tolist()

    def chosen(labels: list[str]) -> tuple[str, ...]:
        return tuple(labels[row] for row in rows) if labels else ()

    return Catalogue(
        chosen(entries.ids),
        grid.freq,
        _windows(values, last - width + 1, width),
        (grid.start + last).astype(np.int64),
        known,
        grid.closed,
        grid.notes,
        grid.anchor,
        None if own_days is None else own_days[kept],
        chosen(entries.names),
        {name: chosen(labels) for name, labels in entries.groups.items()},
    )


def _windows(matrix: Matrix, starts: NDArray[np.intp], width: int) -> Matrix:
    """`width` columns of each row from its own start, with NaN outside the matrix."""
    before, after = max(0, -starts.min()), max(0, starts.max() + width - matrix.shape[1])
    padded = np.pad(matrix, ((0, 0), (before, after)), constant_values=np.nan)
    views = np.lib.stride_tricks.sliding_window_view(padded, width, axis=1)
    return views[np.arange(len(matrix)), starts + before]
