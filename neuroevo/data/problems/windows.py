"""Lag windows over a sequence of values."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.dataset import require_size


def lag_names(lags: int) -> tuple[str, ...]:
    return tuple(f"lag{lag}" for lag in range(1, lags + 1))


def lag_inputs(values: NDArray[np.float64], ends: NDArray[np.intp], lags: int) -> NDArray:
    """For each position in `ends`, the `lags` values before it, the latest first."""
    require_size(len(ends), lags, "lower problem.lags")
    return np.lib.stride_tricks.sliding_window_view(values, lags)[:, ::-1][ends - lags]
