"""Periods in which sales were far below normal across products."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo.demand.catalogue import SEASONS
from neuroevo.demand.periods import NAMES
from neuroevo.demand.sales.grid import Grid
from neuroevo.demand.wording import listed

_RECENT = 6  # periods whose median is the normal level
_PARTIAL, _FAULTY = 0.6, 0.2  # shares of the normal level
_SEVERAL = 3  # products


def without_partial_end(grid: Grid) -> Grid:
    """An export's last period is often still under way, and those after it may be all zeros."""
    selling = np.count_nonzero(np.nan_to_num(grid.values), axis=0)
    stop = grid.width - int((selling[::-1] > 0).argmax())
    if grid.freq == "D" or selling[stop - 1] < _SEVERAL:
        stop = grid.width
    dips = _dips(grid.between(0, stop), _PARTIAL)
    if dips[-1] and (grid.freq != "D" or len(grid.values) >= _SEVERAL):
        stop -= 1
    if stop < grid.width:
        names = listed([grid.spelled(column) for column in range(stop, grid.width)])
        last = grid.label(grid.width - 1)
        grid.doubt(
            f"Sales in {names} are far below normal, so the data is taken to be partial there and "
            f"is left out. until={last} keeps it."
        )
    return grid.between(0, stop)


def flag_dips(grid: Grid) -> None:
    if (dips := np.flatnonzero(_dips(grid, _FAULTY))).size:
        grid.doubt(
            f"Check {listed([grid.spelled(column) for column in dips])}: sales are near zero "
            f"across products. They are kept. If the data of a {NAMES[grid.freq]} is faulty, empty "
            "its cells."
        )


def _dips(grid: Grid, share: float) -> NDArray[np.bool_]:
    """Below `share` of the recent level and of the same season, by more than is usual."""
    season, step = SEASONS[grid.freq], 7 if grid.freq == "D" else 1
    has = ~np.isnan(grid.values)
    total = pd.Series(np.where(has.any(0), np.nansum(grid.values, axis=0), np.nan))
    recent = pd.concat([total.shift(step * k) for k in range(1, _RECENT + 1)], axis=1)
    level = recent.median(axis=1).where(recent.count(axis=1) >= 3)
    normal = np.minimum(level, np.fmin(level, np.fmin(total.shift(season), total.shift(-season))))
    ratio = total / normal.where(normal > 0)
    if ratio.count() == 0:
        return np.zeros(grid.width, bool)
    shortfall = 1 - ratio.quantile(0.16)  # about a standard deviation
    deviations = 2.5 if len(grid.values) >= _SEVERAL else 4  # products that agree are evidence too
    dips = np.array((ratio < share) & (ratio < 1 - deviations * shortfall))
    for column in np.flatnonzero(dips):
        before = np.nan_to_num(grid.values[:, column % step : column : step][:, -_RECENT:])
        usual, now = np.median(before, axis=1), grid.values[:, column]
        steady = usual > 0
        dips[column] = steady.any() and np.mean(now[steady] < 0.8 * usual[steady]) >= 0.7
    return dips
