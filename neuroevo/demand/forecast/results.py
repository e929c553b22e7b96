"""What forecasting and backtesting give back, and the errors that judge them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroevo.demand.forecast.arrays import known_mean, ratio
from neuroevo.reports.metrics import mape

OURS = "neuroevo"  # among a backtest's methods


@dataclass(frozen=True)
class Forecast:
    """Arrays of `[series, horizon]`, in the catalogue's order."""

    point: np.ndarray
    lo80: np.ndarray
    hi80: np.ndarray
    lo95: np.ndarray
    hi95: np.ndarray
    stock: np.ndarray | None  # [series]: covers the horizon's demand at the service level
    method: tuple[str, ...]
    doubts: tuple[str, ...] = ()  # about the sales, for the user to check


class Scores(NamedTuple):
    """Each is NaN where nothing defines it. MAPE, WAPE and bias are percentages."""

    mse: np.ndarray
    mape: np.ndarray
    zeros_left_out: np.ndarray  # of MAPE
    mase: np.ndarray
    wape: np.ndarray
    bias: np.ndarray  # above 0 where forecasts were too high


@dataclass(frozen=True)
class Backtest:
    """Arrays of `[windows, series, horizon]`, the oldest window first. There may be no window.

    An actual is NaN where it is unknown, or where the product had no sales before the window.
    """

    cuts: tuple[int, ...]  # how many of the last periods each window did not see
    actuals: np.ndarray
    forecasts: dict[str, np.ndarray]  # by method: `OURS`, and then the baselines
    bounds: dict[int, tuple[np.ndarray, np.ndarray]]  # ours, by level: 80 and 95
    scale: np.ndarray  # [windows, series]: the seasonal naive error before the window

    def scores(self, *, per_product: bool = False) -> dict[str, Scores]:
        """By method: arrays of `[series]`, or one number each. Overall MASE is products' mean."""
        return {
            name: score(forecast, self.actuals, self.scale, per_product=per_product)
            for name, forecast in self.forecasts.items()
        }

    def coverage(self) -> dict[int, float]:
        """By level, the percentage of actuals that the interval held."""
        actuals = self.actuals
        known = np.isfinite(actuals).sum()
        return {
            level: float(100 * ratio(((low <= actuals) & (actuals <= high)).sum(), known))
            for level, (low, high) in self.bounds.items()
        }


def score(
    forecast: np.ndarray, actuals: np.ndarray, scale: np.ndarray, *, per_product: bool = False
) -> Scores:
    axes = (0, 2) if per_product else None
    miss, size = forecast - actuals, np.abs(actuals)
    mase = known_mean(ratio(np.abs(miss), scale[:, :, None]), (0, 2))
    total = np.nansum(size, axes)
    return Scores(
        mse=known_mean(miss**2, axes),
        mape=mape(forecast, actuals, axes),
        zeros_left_out=(size == 0).sum(axes),
        mase=mase if per_product else known_mean(mase),
        wape=100 * ratio(np.nansum(np.abs(miss), axes), total),
        bias=100 * ratio(np.nansum(miss, axes), total),
    )
