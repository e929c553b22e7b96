"""One-off sales, far above all the others: a bulk order or a typing mistake, not the demand."""

import numpy as np

FEWEST_SALES = 8
TOP_SALES, TOP_SHARE = 2, 0.01  # the larger is how many of a series' sales can be spikes
TALLEST = 3.0  # times the largest usual sale; more for a series whose sales are few or vary widely
ECHO = 1 / 3  # of its height, in a neighbour or in another season, shows a peak to be no one-off


def without_spikes(values: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """`[series, periods]` with each spike lowered to the largest usual sale, and where they are."""
    spikes = np.zeros(values.shape, bool)
    if values.shape[1] < FEWEST_SALES:
        return values, spikes
    sold = np.fmax(values, 0)
    ordered, count = np.sort(sold, 1), np.count_nonzero(sold, 1)
    top = np.maximum(TOP_SALES, (TOP_SHARE * count).astype(int))
    usual, middle = (ordered[np.arange(len(sold)), -1 - place] for place in (top, count // 2 - 1))
    tallest = np.maximum(TALLEST, (usual / (middle + 1e-300)).clip(max=1e9) ** 2)
    tallest *= 1 + FEWEST_SALES / np.maximum(count, 1)
    limit = np.where(count >= FEWEST_SALES, usual * tallest, np.inf)
    for series, period in np.argwhere(sold > limit[:, None]):
        echoes = np.flatnonzero(sold[series] > ECHO * sold[series, period]) - period
        near = abs(echoes) <= 1
        if season > 7:  # a holiday moves by a week or a month
            near |= (echoes + 1) % season <= 2
        elif season > 1:
            near |= echoes % season == 0
        spikes[series, period] = near.sum() == 1
    return np.where(spikes, usual[:, None], values), spikes
