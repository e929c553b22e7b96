"""One-off sales, far above all the others: a bulk order or a typing mistake, not the demand."""

import numpy as np

FEWEST_SALES = 8
TOP_SALES, TOP_SHARE = 2, 0.01  # the larger is how many of a series' sales can be spikes
TALLEST = 3.0  # times the largest usual sale; more for a series whose sales are few or vary widely
ECHO = 1 / 3  # of its height, in a neighbour or in another season, shows a peak to be no one-off


def without_spikes(values: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """`[series, periods]` with each spike lowered to the largest usual sale, and where they are."""
    sold, spikes = np.fmax(values, 0), np.zeros(values.shape, bool)
    count = np.count_nonzero(sold, 1)
    top = np.maximum(TOP_SALES, (TOP_SHARE * count).astype(int))
    tall = (sold > sold.max(1, keepdims=True, initial=0) / TALLEST).sum(1)
    lowered = values.copy()
    for series in np.flatnonzero((count >= FEWEST_SALES) & (tall <= top)):
        own = sold[series]
        sales = np.sort(own[own > 0])
        usual = sales[-1 - top[series]]
        tallest = max(TALLEST, (usual / sales[len(sales) // 2]) ** 2)
        for period in np.flatnonzero(own > usual * tallest * (1 + FEWEST_SALES / len(sales))):
            if not _echoes(own, int(period), season):
                spikes[series, period], lowered[series, period] = True, usual
    return lowered, spikes


def _echoes(sold: np.ndarray, period: int, season: int) -> bool:
    away = np.flatnonzero(sold > ECHO * sold[period]) - period
    near = abs(away) <= 1
    if season > 1:
        slack = int(season > 7)  # a holiday moves by a week or a month
        near |= (away + slack) % season <= 2 * slack
    return bool(near.sum() > 1)
