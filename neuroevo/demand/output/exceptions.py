"""The products that a planner should look at before trusting their forecasts."""

import numpy as np
import pandas as pd

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean
from neuroevo.demand.forecast.model import STANDING
from neuroevo.demand.forecast.results import Forecast
from neuroevo.demand.forecast.stops import FEWEST_SALES, USUAL, Wait
from neuroevo.demand.output import sheets
from neuroevo.demand.periods import NAMES
from neuroevo.demand.sales.grid import ENOUGH, Matrix
from neuroevo.demand.wording import counted

STOPPED, FAR, NEW, THIN = REASONS = (
    "stopped or out of stock",
    "far from recent sales",
    "new",
    "thin history",
)
_LONG_ENOUGH = {"D": 56, "W": 26, "M": 12, "Q": 6, "Y": 4}
_FAR, _NOISE = 1.5, 3  # a factor, and standard deviations


def exceptions(catalogue: Catalogue, forecast: Forecast) -> pd.DataFrame:
    """Each product at most once, by reason and then by the units at stake.

    `usual` is what it sold in as many periods as the horizon has: lately, or before it stopped.
    """
    values, horizon, unit = catalogue.values, forecast.point.shape[1], NAMES[catalogue.freq]
    year, enough = USUAL[catalogue.freq], _LONG_ENOUGH[catalogue.freq]
    ahead, known, selling = forecast.point.sum(1), ~np.isnan(values), np.abs(values) > 0
    wait, sales = Wait.of(catalogue), selling.sum(1)
    idle, former, age = wait.periods, wait.former_rate, catalogue.periods - selling.argmax(1)
    recent = recent_sales(catalogue, horizon)
    noise = np.sqrt(horizon * np.nan_to_num(known_mean(np.diff(values[:, -year:]) ** 2, 1)) / 2)
    gap = np.abs(ahead - recent)
    is_late = (age < catalogue.periods) & (np.ptp(catalogue.ends) == 0)
    method = np.array(forecast.method)
    written_off = (ahead == 0) & ~np.char.startswith(method, STANDING)
    written_off |= method == "stopped selling"
    tests = {  # the first that holds is the reason
        STOPPED: wait.is_too_long() | (wait.counts & written_off),
        NEW: (sales > 0) & is_late & (age < enough),
        THIN: (known.sum(1) < enough) | (sales < FEWEST_SALES),
        FAR: gap > np.maximum((_FAR - 1) * np.minimum(abs(ahead), abs(recent)), _NOISE * noise),
    }
    reason = np.select(list(tests.values()), list(map(REASONS.index, tests)), -1)
    usual = np.where(reason == 0, horizon * former, recent)
    stake = np.choose(reason.clip(0), [usual / (1 + idle // year), gap, ahead, ahead])

    def detail(row: int) -> str:
        end = catalogue.ends[row]
        if REASONS[reason[row]] == STOPPED:
            last, rate = catalogue.spelled(end - idle[row]), _figure(former[row])
            return f"No sale for {counted(idle[row], unit)}, since {last}. It sold {rate} a {unit}."
        if REASONS[reason[row]] == FAR:
            sold = f"it sold {_figure(recent[row])} in the last {counted(horizon, unit)}"
            return f"The forecast is {_figure(ahead[row])}, and {sold}."
        if REASONS[reason[row]] == NEW:
            return f"First sold: {catalogue.spelled(end + 1 - age[row])}."
        return f"It sold in {sales[row]:,} of {counted(known[row].sum(), f'known {unit}')}."

    rows = np.lexsort((-stake, reason))[np.count_nonzero(reason < 0) :]
    return sheets.named(catalogue, rows).assign(
        reason=pd.Categorical.from_codes(reason[rows], pd.Index(REASONS)),
        **sheets.figures({"usual": usual[rows], "forecast": ahead[rows]}),
        detail=pd.Categorical(list(map(detail, rows))),
    )


def recent_sales(catalogue: Catalogue, periods: int) -> Matrix:
    """In the last so many periods, with a few unknown ones filled in pro rata."""
    recent = catalogue.values[:, -periods:]
    is_known = np.isfinite(recent).sum(1) >= ENOUGH * periods
    return np.where(is_known, periods * known_mean(recent, 1), np.nan)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
