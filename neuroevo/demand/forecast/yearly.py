"""The yearly pattern of daily sales. Each period's factor comes from the other years alone."""

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import by_position, known_mean, moving_sum, ratio

YEAR = 365
WIDTHS = (35, 7)  # days in each smoothing
REACH, FADE = 6, 0.9  # years that count, and a year's weight beside the next nearer one's
PRIOR, PRIOR_SPREAD = 0.9, 0.3  # of the share of a clear swing that comes back, given two years
MOST_DONORS = 256
AT_ONCE = 128  # series, since each takes dozens of working copies
THIN = 1.5  # years' worth of days with a sale; a product with fewer borrows
EDGE = 1.5  # times the usual scatter for its sales, at which a window counts half
STEP = 14  # days that are summed, to compare products
LIKENESS = 4.0  # above 2, more products count as look-alikes than independent noise would imply
OFF_SEASON = 0.1  # a smaller factor is 0 where the other years sold nothing
TINY = 1e-9


def factors(catalogue: Catalogue, sold: np.ndarray, horizon: int) -> np.ndarray:
    """`[series, periods + horizon]`: the pattern of look-alikes, times what a product adds."""
    ahead = horizon + max(WIDTHS)  # so that the last days have whole windows
    sold = np.pad(np.maximum(sold, 0), ((0, 0), (0, ahead)), constant_values=np.nan)
    sold = ratio(sold, known_mean(sold, 1)[:, None])
    result = np.ones(sold.shape)
    for end in np.unique(catalogue.ends):
        days = (end + np.arange(1 - catalogue.periods, ahead + 1)).astype("M8[D]")
        together = catalogue.ends == end
        some, lent = sold[together], result[together]
        thin = (some > 0).sum(1, keepdims=True) < THIN * YEAR
        if len(some) > 1 and thin.any():
            lent = np.where(thin, _of_look_alikes(some, days), 1)
        for first in range(0, len(some), AT_ONCE):
            rows = slice(first, first + AT_ONCE)
            lent[rows] *= _repeated(some[rows], lent[rows], days)
        result[together] = lent
    return result[:, : catalogue.periods + horizon]


def _level(sold: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The mean of the nearest whole year, times `shape`. 0 where sales are unknown."""
    known, periods = ~np.isnan(sold), np.arange(sold.shape[1])
    first, last = known.argmax(1)[:, None], sold.shape[1] - known[:, ::-1].argmax(1)[:, None]
    middle = np.minimum(np.maximum(periods, first + YEAR // 2), last - 1 - YEAR // 2).clip(min=0)
    sales, due = (moving_sum(each, YEAR) for each in (sold, shape * known))
    return (
        np.take_along_axis(np.maximum(sales, 0) / np.maximum(due, TINY), middle, 1) * shape * known
    )


def _repeated(sold: np.ndarray, shape: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Swings of each width around `shape`, kept as far as other years foretold each year's."""
    due = _level(sold, shape * by_position(sold, 7))
    own = np.stack([np.nan_to_num(sold), due])
    others = np.zeros_like(own)
    months = days.astype("M8[M]")
    for years in (*range(-REACH, 0), *range(1, REACH + 1)):
        same = ((months + 12 * years).astype("M8[D]") + (days - months) - days[0]).astype(int)
        inside = (same >= 0) & (same < len(days))
        others[..., inside] += FADE ** abs(years) * own[..., same[inside]]
    result, coarser = np.ones(sold.shape), np.ones_like(own)
    squares = others[0] ** 2 / (others[1] + TINY)
    usual = known_mean(np.diff(ratio(*others)) ** 2, 1)[:, None] / 2
    usual = np.nan_to_num(usual) + TINY
    weights = due * (others[1] > 0)
    overlap = np.count_nonzero(weights, 1)
    for width in WIDTHS:
        sums = moving_sum(np.stack([own, others], 1), width)
        means = (sums[0] + 1e-4 * coarser) / (sums[1] + 1e-4)
        # Of the windows that hold a day, those that span a season's edge hardly count.
        scatter = np.maximum(moving_sum(squares, width) / (sums[1, 1] + 1e-4) - means[1] ** 2, 0)
        even = 1 / (
            1 + np.minimum(scatter / (EDGE * usual * np.maximum(means[1], OFF_SEASON)), 100) ** 4
        )
        finer = moving_sum(even * means, width) / moving_sum(even, width)
        seen, foretold = finer - coarser
        xx, xy, yy = (
            (weights * a * b).sum(1)
            for a, b in ((foretold, foretold), (foretold, seen), (seen, seen))
        )
        noise = (yy - xy**2 / (xx + TINY)) / np.maximum(overlap / (2 * width) - 1, 0.1) + TINY
        power = (foretold**2).sum(1) / np.maximum((others[1] > 0).sum(1), 1)
        # No more can come back than the share of a swing that is not the days' noise.
        clear = np.maximum(1 - usual[:, 0] / width / (power + TINY), 0)
        prior = PRIOR * clear * np.minimum(overlap / (2 * YEAR), 1)
        kept = (xy / noise + prior / PRIOR_SPREAD**2) / (xx / noise + PRIOR_SPREAD**-2)
        result += kept.clip(0, clear)[:, None] * foretold
        coarser = finer
    return np.where((result < OFF_SEASON) & (sums[0, 1] < TINY), 0, np.maximum(result, 0))


def _of_look_alikes(sold: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The patterns of other products, of the total and of none, by how well each fits a product."""
    known = ~np.isnan(sold)
    donors = np.argsort(-known.sum(1), kind="stable")[:MOST_DONORS]
    given = np.vstack([sold[donors], known_mean(sold, 0)])
    patterns = np.vstack([_repeated(given, np.ones(given.shape), days), np.ones(sold.shape[1])])
    relative = ratio(sold, _level(sold, np.ones(sold.shape)))
    sales, weights, shapes = (
        moving_sum(each, STEP)[:, ::STEP] for each in (relative, ~np.isnan(relative), patterns)
    )
    shapes /= shapes[-1]
    squares = (sales**2 / np.maximum(weights, 1)).sum(1, keepdims=True)
    squares = squares - (sales @ shapes.T) ** 2 / (weights @ (shapes**2).T + TINY)
    cost = weights.sum(1, keepdims=True) / STEP / LIKENESS * np.log(np.maximum(squares, TINY))
    cost[:, -2:] -= np.log(len(donors))
    cost[donors, np.arange(len(donors))] = np.inf
    likelihood = np.exp(cost.min(1, keepdims=True) - cost)
    return likelihood / likelihood.sum(1, keepdims=True) @ patterns
