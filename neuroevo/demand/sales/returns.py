"""A return cancels an earlier sale. It is no negative demand."""

import numpy as np

from neuroevo.demand.periods import NAMES
from neuroevo.demand.sales.grid import Grid, Matrix
from neuroevo.demand.wording import counted

_OFTEN, _FEWEST = 0.1, 3  # a share and a count of a series' periods
_MATCHED = 0.75  # of a return that earlier peaks must account for


def cancel_returns(grid: Grid, sold: Matrix, is_log: bool) -> None:
    """In place. `sold` is the sum of each cell's rows other than returns, or NaN for none."""
    values, unit = grid.values, NAMES[grid.freq]
    negative = values < 0
    count, known = negative.sum(1), np.count_nonzero(~np.isnan(values), axis=1)
    signed = (count >= np.maximum(_FEWEST, _OFTEN * known)) | (2 * count > known)
    signed &= (values == 0).sum(1) < count  # a slow seller has more zeros than returns
    if signed.any():
        grid.doubt(f"Series that are often negative ({signed.sum():,}) stay signed.")
    cancelled, unmatched = 0, []
    for series, period in zip(*np.nonzero(negative & ~signed[:, None]), strict=True):
        own, gross = values[series], sold[series, period]
        returned = np.nan_to_num(gross) - own[period]
        own[period] = 0 if is_log and np.isnan(gross) else gross  # a net figure hides the sales
        if (large_enough := np.flatnonzero(own[:period] >= returned)).size:
            own[large_enough[-1]] -= returned
            cancelled += 1
        elif _take_from_peaks(own[:period], returned):
            cancelled += 1
        else:
            unmatched.append((returned, period))
    if cancelled:
        grid.notes.append(
            f"Where returns exceed a {unit}'s sales ({counted(cancelled, 'time')}), they come off "
            f"the latest {unit} that sold as much, or off the latest peaks."
        )
    if unmatched:
        most, period = max(unmatched)
        grid.doubt(
            f"Returns that exceed any earlier {unit}'s sales ({len(unmatched):,}) are left out. "
            f"The largest is {most:,g}, in {grid.spelled(period)}."
        )


def _take_from_peaks(earlier: Matrix, returned: float) -> bool:
    """One return for several large sales comes off what they sold above the usual, latest first."""
    known = earlier[~np.isnan(earlier)]
    usual = np.median(known) if len(known) else 0
    excess = np.where(earlier > 2 * usual, earlier - usual, 0)[::-1]
    if excess.sum() < _MATCHED * returned:
        return False
    earlier[::-1] -= np.diff(np.minimum(excess.cumsum(), returned), prepend=0)
    return True
