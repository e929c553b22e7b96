"""Products that sell on a few dates or promotions, and seldom between them.

Sales over their factors would not do for these. The level would come from the many periods that
say least about it, and would then be multiplied for the few that matter.
"""

import numpy as np

from neuroevo.demand.forecast.arrays import known_mean, moving_sum, ratio

CONCENTRATED = 1.5  # the factors' mean square, over their squared mean
NEARBY = {"D": 365, "W": 105, "M": 37, "Q": 13, "Y": 7}  # periods that give the level
TINY = 1e-9


def are_concentrated(sold: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`[series]`: those that mostly sell nothing, and whose factors are far from even."""
    found = ((sold == 0).sum(1) > (sold > 0).sum(1)) & ~(sold < 0).any(1)
    found[found] = known_mean(_relative(sold[found], factors[found])[0] ** 2, 1) > CONCENTRATED
    return found


def evened(sold: np.ndarray, factors: np.ndarray, freq: str) -> np.ndarray:
    """`sold` without the factors, such that putting them back gives the same sales in all.

    Only a high factor divides. Under a low one, the sales that it took away are added back.
    """
    factors, mean = _relative(sold, factors)
    sales, due = (moving_sum(each, NEARBY[freq]) for each in (sold, factors))
    level = np.where(sales > TINY, sales, 0) / np.maximum(due, 1)
    even = (sold + level * np.maximum(1 - factors, 0)) / np.maximum(factors, 1)
    return even * (np.nansum(sold, 1) / (np.nansum(even, 1) + TINY))[:, None] / mean


def _relative(sold: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factors of the known sales over their mean, and that mean."""
    past = np.where(np.isnan(sold), np.nan, factors[:, : sold.shape[1]])
    mean = known_mean(past, 1)[:, None]
    return ratio(past, mean), mean
