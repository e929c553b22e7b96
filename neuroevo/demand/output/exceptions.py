"""The products that a planner should look at before trusting their forecasts."""

import numpy as np
import pandas as pd

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean, ratio
from neuroevo.demand.forecast.results import Forecast
from neuroevo.demand.output import sheets
from neuroevo.demand.periods import NAMES, counted
from neuroevo.demand.sales.grid import ENOUGH, Matrix
from neuroevo.demand.sales.missing import Mask

STOPPED, FAR, NEW, THIN = REASONS = (
    "stopped or out of stock",
    "far from recent sales",
    "new",
    "thin history",
)
_YEAR = {"D": 364, "W": 52, "M": 12, "Q": 4, "Y": 3}  # the periods that a usual rate is taken over
_LONG_ENOUGH = {"D": 56, "W": 26, "M": 12, "Q": 6, "Y": 4}
_FEWEST_SALES = 3
_BY_CHANCE = 1e-3
_FAR, _NOISE = 1.5, 3  # a factor, and standard deviations


def exceptions(catalogue: Catalogue, forecast: Forecast) -> pd.DataFrame:
    """Each product at most once, by reason and then by the units at stake.

    `usual` is what it sold in as many periods as the horizon has: lately, or before it stopped.
    """
    values, horizon, unit = catalogue.values, forecast.point.shape[1], NAMES[catalogue.freq]
    year, enough = _YEAR[catalogue.freq], _LONG_ENOUGH[catalogue.freq]
    ahead, known, selling = forecast.point.sum(1), ~np.isnan(values), np.abs(values) > 0
    sales, idle = selling.sum(1), selling[:, ::-1].argmax(1)  # periods since the last sale
    age = catalogue.periods - selling.argmax(1)
    ago = np.arange(catalogue.periods)[::-1]
    before = known & (ago >= idle[:, None]) & (ago < np.minimum(idle + year, age)[:, None])
    former = ratio(values.sum(1, where=before), before.sum(1))
    recent = recent_sales(catalogue, horizon)
    noise = np.sqrt(horizon * np.nan_to_num(known_mean(np.diff(values[:, -year:]) ** 2, 1)) / 2)
    gap = np.abs(ahead - recent)
    is_late = (age < catalogue.periods) & (np.ptp(catalogue.ends) == 0)
    written_off = (ahead == 0) | (np.array(forecast.method) == "stopped selling")
    tests = {  # the first that holds is the reason
        STOPPED: (sales >= _FEWEST_SALES) & _has_stopped(catalogue, before, former, written_off),
        NEW: (sales > 0) & is_late & (age < enough),
        THIN: (known.sum(1) < enough) | (sales < _FEWEST_SALES),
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
            side = "above" if ahead[row] > recent[row] else "below"
            return f"{_figure(gap[row])} {side} its sales in the last {counted(horizon, unit)}."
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


def _has_stopped(catalogue: Catalogue, before: Mask, rate: Matrix, written_off: Mask) -> Mask:
    """Whether the wait since each series' last sale is too long for chance, and for its season."""
    ordinals = catalogue.ends[:, None] + np.arange(1 - catalogue.periods, 1)
    is_open, selling = ~np.isin(ordinals % 7, catalogue.closed), np.abs(catalogue.values) > 0
    waited = np.cumsum(is_open & ~selling, 1, dtype=np.int32)
    waits = waited - np.maximum.accumulate(waited * selling, 1)
    since = waits[:, -1]
    # A period with no sale that has not yet been seen is less likely the more there is to sell.
    before = before & is_open
    chance = ((before & ~selling).sum(1) + 1 / (1 + abs(rate))) / (before.sum(1) + 1)
    # It is out of season if it sold nothing in the same stretch a year ago either.
    year = _YEAR[catalogue.freq]
    then = waits[:, -1 - year :][:, 0] * selling[:, :-year].any(1)
    seasonal = (then >= 0.75 * since) & (since < year)
    shortest = 2 if catalogue.freq == "D" else 1
    return (since >= shortest) & (written_off | (chance**since < _BY_CHANCE)) & ~seasonal


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
