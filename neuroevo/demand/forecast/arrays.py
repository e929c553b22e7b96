"""Sums and means of arrays in which NaN is unknown."""

import numpy as np
from scipy.ndimage import uniform_filter1d


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)


def known_mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """`nanmean`, without its warning where nothing is known."""
    known = ~np.isnan(values)
    return ratio(values.sum(axis, where=known), known.sum(axis))


def moving_sum(values: np.ndarray, width: int) -> np.ndarray:
    """Centred, along the last axis."""
    return width * uniform_filter1d(np.nan_to_num(1.0 * values), width, mode="constant")


def grouped(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """`[rows, count]`: the sum of each row's values for each label."""
    cells = labels + count * np.arange(len(values))[:, None]
    return np.bincount(cells.ravel(), values.ravel(), count * len(values)).reshape(
        len(values), count
    )


def by_position(values: np.ndarray, season: int) -> np.ndarray:
    """In each value's place, its row's mean at that position in the season; 0 if none is known."""
    positions = np.arange(values.shape[1])[None] % season
    sums, counts = (
        grouped(each, positions, season) for each in (np.nan_to_num(values), ~np.isnan(values))
    )
    return (sums / np.maximum(counts, 1))[:, positions[0]]


def stretches(values: np.ndarray, series: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """`count` periods of each of `series` from its `first` on, with NaN outside `values`."""
    if not values.size:
        return np.full((len(series), count), np.nan)
    columns = first[:, None] + np.arange(count)
    inside = columns.clip(0, values.shape[1] - 1)
    return np.where(inside == columns, values[series[:, None], inside], np.nan)
