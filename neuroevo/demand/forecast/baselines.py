"""The methods that a forecast has to beat, as a spreadsheet would compute them."""

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast import smoothing
from neuroevo.demand.forecast.arrays import known_mean

METHODS = ("last value", "seasonal naive", "moving average", "exponential smoothing")
AVERAGED = {"D": 28, "W": 8, "M": 6, "Q": 4, "Y": 3}  # periods in the moving average


def baseline_forecasts(catalogue: Catalogue, horizon: int) -> dict[str, np.ndarray]:
    """`[series, horizon]` by method. Each skips unknown values, and forecasts 0 on closed days."""
    season, is_open = catalogue.season, catalogue.open_periods(horizon)
    sold = np.where(is_open[:, : catalogue.periods], catalogue.values, np.nan)
    sold = np.pad(sold, ((0, 0), (season + -catalogue.periods % season, 0)), constant_values=np.nan)
    known = _gaps_first(sold)
    last = known[:, -1:]
    by_position = _gaps_first(sold.reshape(len(sold), -1, season).swapaxes(1, 2))[:, :, -1]
    filters = smoothing.run_filters(known, smoothing.MODELS[:, smoothing.SIMPLE].copy())
    best = filters.squares.argmin(1, keepdims=True)
    forecasts = (
        last,
        np.where(np.isnan(by_position), last, by_position)[:, np.arange(horizon) % season],
        known_mean(known[:, -AVERAGED[catalogue.freq] :], 1)[:, None],
        np.take_along_axis(filters.level, best, 1),
    )
    ahead = is_open[:, catalogue.periods :]
    return {name: each * ahead for name, each in zip(METHODS, forecasts, strict=True)}


def naive_error(catalogue: Catalogue) -> np.ndarray:
    """MASE's scale: the seasonal naive error or, within a first season, that of the last value."""
    values = catalogue.values
    seasonal, plain = (
        known_mean(np.abs(values[:, lag:] - values[:, :-lag]), 1) for lag in (catalogue.season, 1)
    )
    return np.where(np.isnan(seasonal), plain, seasonal)


def _gaps_first(values: np.ndarray) -> np.ndarray:
    order = np.argsort(~np.isnan(values), axis=-1, stable=True)
    return np.ascontiguousarray(np.take_along_axis(values, order, -1))
