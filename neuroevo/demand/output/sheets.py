"""Sales, forecasts and errors as long tables. Ids and dates are categories, which is compact."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.results import Backtest, Forecast, Scores

ALL = "all"
_MOST_LONG_ROWS = 100_000
_FORECAST_DIGITS = 7
_HISTORY_DIGITS = 13  # all that was typed, without the noise of adding it up


def history(catalogue: Catalogue) -> pd.DataFrame:
    """Every period from each product's launch. An unknown value is NaN."""
    series, column = np.nonzero(np.maximum.accumulate(~np.isnan(catalogue.values), axis=1))
    table = _dated(catalogue, series, column + 1 - catalogue.periods)
    return table.assign(y=rounded(catalogue.values[series, column], _HISTORY_DIGITS))


def forecasts(catalogue: Catalogue, forecast: Forecast) -> pd.DataFrame:
    series, step = np.indices(forecast.point.shape).reshape(2, -1)
    columns = {"forecast": forecast.point, "lo-80": forecast.lo80, "hi-80": forecast.hi80}
    columns |= {"lo-95": forecast.lo95, "hi-95": forecast.hi95}
    return _dated(catalogue, series, step + 1).assign(**figures(columns))


def for_workbook(catalogue: Catalogue, forecast: Forecast) -> pd.DataFrame:
    """With names. Very many forecasts are slow to write and open, so they lose their ranges."""
    count, horizon = forecast.point.shape
    if count * horizon <= _MOST_LONG_ROWS:
        table = named(catalogue, np.arange(count).repeat(horizon))
        return table.join(forecasts(catalogue, forecast).drop(columns="unique_id"))
    steps = np.arange(1, horizon + 1)
    headings = [
        f"+{n}" if np.ptp(catalogue.ends) else catalogue.spelled(catalogue.ends[0] + n)
        for n in steps
    ]
    columns = pd.DataFrame(written(forecast.point), columns=headings)
    return named(catalogue, np.arange(count)).join(columns)


def products(catalogue: Catalogue, forecast: Forecast) -> pd.DataFrame:
    totals = {"forecast": forecast.point.sum(1)}
    if forecast.stock is not None:
        totals["stock"] = forecast.stock
    table = named(catalogue, np.arange(len(catalogue.ids)))
    table = table.assign(method=pd.Categorical(forecast.method), **figures(totals))
    for name, labels in catalogue.groups.items():
        table[f"{name} (group)" if name in table else name] = pd.Categorical(labels)
    return table


def totals(catalogue: Catalogue, forecast: Forecast) -> pd.DataFrame:
    """Sums of the products' forecasts as they are written: of all, and of each group's."""
    series, step = np.indices(forecast.point.shape).reshape(2, -1)
    each = _dated(catalogue, series, step + 1).assign(**figures({"forecast": forecast.point}))
    groups = {ALL: [ALL] * len(catalogue.ids)} | dict(catalogue.groups)
    sums = {
        by: each.assign(group=pd.Categorical(labels)[series])
        .groupby(["group", "ds"], observed=True)["forecast"]
        .sum()
        for by, labels in groups.items()
    }
    table = pd.concat(sums, names=["by"]).reset_index()
    table["forecast"] = rounded(table["forecast"].to_numpy(), _HISTORY_DIGITS)
    return table.astype({"by": "category", "group": "category"})


def named(catalogue: Catalogue, series: NDArray[np.integer]) -> pd.DataFrame:
    """These series' ids and, if they are codes, their names."""
    table = pd.DataFrame({"unique_id": _named(series, catalogue.ids)})
    return table.assign(name=pd.Categorical(catalogue.names)[series]) if catalogue.names else table


def scores(catalogue: Catalogue, backtest: Backtest) -> pd.DataFrame:
    rows = {name: np.array(errors) for name, errors in backtest.scores().items()}
    table = pd.DataFrame.from_dict(rows, "index", columns=Scores._fields)
    return table.astype({"zeros_left_out": int}).rename_axis("method")


def product_scores(catalogue: Catalogue, backtest: Backtest) -> pd.DataFrame:
    by_method = backtest.scores(per_product=True)
    series, method = np.indices((len(catalogue.ids), len(by_method))).reshape(2, -1)
    errors = np.array(list(by_method.values())).transpose(1, 2, 0)
    names = {"unique_id": _named(series, catalogue.ids), "method": _named(method, list(by_method))}
    return pd.DataFrame(names | figures(dict(zip(Scores._fields, errors, strict=True))))


def trials(catalogue: Catalogue, backtest: Backtest) -> pd.DataFrame:
    """Each tested value, the last date that its window saw, and each method's forecast."""
    tested = ~np.isnan(backtest.actuals)
    window, series, step = np.nonzero(tested)
    cut = np.array(backtest.cuts)[window]
    columns = dict(backtest.forecasts)
    for level, (low, high) in backtest.bounds.items():
        columns |= {f"lo-{level}": low, f"hi-{level}": high}
    return _dated(catalogue, series, step + 1 - cut).assign(
        cutoff=_dated(catalogue, series, -cut)["ds"],
        y=backtest.actuals[tested],
        **figures({name: values[tested] for name, values in columns.items()}),
    )


def rounded(values: NDArray[Any], digits: int) -> NDArray[np.float64]:
    """To so many significant digits, but never past the units."""
    values = values.astype(np.float64)
    size = np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros_like(values)))
    factor = 10.0 ** np.clip(digits - 1 - size, 0, 22)
    return np.round(values * factor) / factor + 0.0  # adding zero drops the sign of -0


def written(values: NDArray[Any]) -> NDArray[np.float64]:
    """Forecasts as the files hold them."""
    return rounded(values, _FORECAST_DIGITS)


def figures(columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[np.float64]]:
    return {name: written(values.ravel()) for name, values in columns.items()}


def _named(codes: NDArray[np.integer], names: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names))


def _dated(
    catalogue: Catalogue, series: NDArray[np.integer], after_end: NDArray[np.integer]
) -> pd.DataFrame:
    ordinals = catalogue.ends[series] + after_end
    ids, anchor = _named(series, catalogue.ids), catalogue.anchor
    if anchor.numbered:
        return pd.DataFrame({"unique_id": ids, "ds": ordinals})
    if catalogue.own_days is None:
        first = ordinals.min()
        days = periods.labels(np.arange(first, ordinals.max() + 1), catalogue.freq, anchor)
        codes = ordinals - first
    else:
        later, own = catalogue.own_days[series].T
        each = periods.labels(ordinals + later, catalogue.freq, replace(anchor, days=own))
        days, codes = np.unique(each, return_inverse=True)
    return pd.DataFrame({"unique_id": ids, "ds": _named(codes, days.astype("M8[us]"))})
