"""report.html. The page draws each product's chart on demand, from compressed numbers."""

import zlib
from base64 import b64encode
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.forecast.results import OURS
from neuroevo.demand.output import sheets
from neuroevo.demand.output.exceptions import recent_sales
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.periods import NAMES
from neuroevo.demand.wording import counted, listed
from neuroevo.reports.pages import render

_SHOWN = {"D": 112, "W": 156, "M": 72, "Q": 40, "Y": 30}  # periods of history in a chart
_MOST_NUMBERS = 4_000_000
_MOST_PRODUCTS = 20_000
_MOST_LOSSES = 15


def report(outcome: Outcome) -> str:
    catalogue, tested = outcome.catalogue, outcome.tested
    recent = np.nansum(catalogue.values[:, -max(catalogue.season, outcome.horizon) :], axis=1)
    order = np.argsort(-recent, kind="stable")
    contest = _Contest(outcome) if tested else None
    data = _page_data(outcome, order, contest)
    return render(
        "forecast.html",
        outcome=outcome,
        counted=counted,
        unit=NAMES[catalogue.freq],
        span=counted(outcome.horizon, NAMES[catalogue.freq]),
        methods=Counter(outcome.forecast.method).most_common(),
        doubts=[
            *(each for each in catalogue.notes if isinstance(each, Doubt)),
            *outcome.forecast.doubts,
        ],
        reasons=Counter(outcome.exceptions["reason"]).items(),
        contest=contest,
        losses=contest.losses() if contest else [],
        data=data,
    )


class _Contest:
    """The forecast against each traditional method, overall and product by product."""

    def __init__(self, outcome: Outcome) -> None:
        assert outcome.tested
        self._outcome, rivals = outcome, outcome.rivals
        self.scores = outcome.tested.scores()
        self.coverage = outcome.tested.coverage()
        self._cuts = outcome.tested.cuts
        self.best = {
            key: min(abs(getattr(errors, key)) for errors in self.scores.values())
            for key in ("wape", "mase", "mape", "mse", "bias")
        }
        self.products = int(np.isfinite(outcome.misses[OURS]).sum())
        self.records = {r: (outcome.beats(r).sum(), outcome.beaten_by(r).sum()) for r in rivals}
        misses = np.array([outcome.misses[name] for name in rivals])
        self.rival = np.nan_to_num(misses, nan=np.inf).argmin(0)
        self.lost = np.any([outcome.beaten_by(name) for name in rivals], axis=0)
        self._regret = outcome.misses[OURS] - np.fmin.reduce(misses)
        by_product = outcome.tested.scores(per_product=True)
        self.wape = by_product[OURS].wape
        self.rival_wape = np.choose(self.rival, [by_product[name].wape for name in rivals])

    def origins(self) -> str:
        outcome = self._outcome
        if np.ptp(outcome.catalogue.ends):
            unit = NAMES[outcome.catalogue.freq]
            return (
                f"The tests held back each series' last {listed([*map(str, self._cuts)])} {unit}s."
            )
        return f"The tests saw the sales up to {listed([outcome.spelled(-c) for c in self._cuts])}."

    def losses(self) -> list[tuple[str, str, str, float, float]]:
        """The products in which a traditional method won by the most units."""
        rows = np.flatnonzero(self.lost)
        catalogue, rivals = self._outcome.catalogue, self._outcome.rivals
        return [
            (
                catalogue.ids[row],
                catalogue.names[row] if catalogue.names else "",
                rivals[self.rival[row]],
                self.wape[row],
                self.rival_wape[row],
            )
            for row in rows[np.argsort(-self._regret[rows], kind="stable")[:_MOST_LOSSES]]
        ]


def _page_data(outcome: Outcome, order: NDArray[np.intp], contest: _Contest | None) -> dict:
    catalogue, forecast, horizon = outcome.catalogue, outcome.forecast, outcome.horizon
    shown = min(catalogue.periods, max(_SHOWN[catalogue.freq], 2 * horizon))
    past = _past_forecasts(outcome, shown)
    bounds = (forecast.lo80, forecast.hi80, forecast.lo95, forecast.hi95)
    ahead = [sheets.written(each) for each in (forecast.point, *bounds)]
    history = catalogue.values[:, -shown:]
    curves = np.hstack([history, past, *ahead])
    order = order[: _MOST_NUMBERS // curves.shape[1]][:_MOST_PRODUCTS]
    # Bounds do not add up, so the total has none.
    total = np.where(np.isnan(curves).all(0), np.nan, np.nansum(curves, axis=0))
    total[-4 * horizon :] = np.nan
    first = catalogue.ends.min() - shown + 1
    days = np.arange(first, catalogue.ends.max() + horizon + 1)
    columns = {
        "before": recent_sales(catalogue, horizon),
        "forecast": sheets.written(forecast.point.sum(1)),
        "stock": None if forecast.stock is None else sheets.written(forecast.stock),
        "wape": contest and contest.wape,
        "rivalWape": contest and contest.rival_wape,
        "rival": contest and contest.rival,
        "lost": contest and contest.lost,
        "start": catalogue.ends - shown + 1 - first,
    }
    methods, method = np.unique(forecast.method, return_inverse=True)
    return {
        "ids": [catalogue.ids[row] for row in order],
        "names": [catalogue.names[row] for row in order] if catalogue.names else None,
        "groups": {by: [labels[row] for row in order] for by, labels in catalogue.groups.items()},
        "totals": _totals(catalogue, columns["before"], columns["forecast"]),
        "exceptions": _records(outcome.exceptions.head(_MOST_PRODUCTS)),
        "columns": {
            name: _for_json(values[order])
            for name, values in (columns | {"method": method}).items()
            if values is not None
        },
        "methods": methods.tolist(),
        "rivals": [name.replace("_", " ") for name in outcome.rivals],
        "dates": _dates(outcome, days),
        "shown": shown,
        "tested": past.shape[1],
        "horizon": horizon,
        "total": None if np.ptp(catalogue.ends) or len(curves) == 1 else _for_json(total),
        "curves": _compressed(curves[order]),
    }


def _past_forecasts(outcome: Outcome, shown: int) -> NDArray[np.float64]:
    """The backtest's forecasts for the last periods; where windows overlap, the later one's."""
    tested = outcome.tested
    if not tested:
        return np.empty((len(outcome.catalogue.ids), 0))
    reach = max(tested.cuts)
    past = np.full((len(outcome.catalogue.ids), reach + outcome.horizon), np.nan)
    for cut, values, actuals in zip(
        tested.cuts, tested.forecasts[OURS], tested.actuals, strict=True
    ):
        past[:, reach - cut :][:, : values.shape[1]] = np.where(np.isnan(actuals), np.nan, values)
    return past[:, :reach][:, -shown:]


def _dates(outcome: Outcome, ordinals: NDArray[np.int64]) -> list[str]:
    freq, anchor = outcome.catalogue.freq, outcome.catalogue.anchor
    if freq in "QY" or anchor.numbered:
        return [periods.spelled(ordinal, freq, anchor) for ordinal in ordinals]
    style = "%b %Y" if freq == "M" else "%Y-%m-%d"
    return [day.strftime(style) for day in periods.labels(ordinals, freq, anchor).tolist()]


def _totals(catalogue: Catalogue, before: Any, ahead: Any) -> list[dict[str, Any]]:
    """Over the whole horizon, by group, the largest first."""
    each = pd.DataFrame({"products": 1, "before": before, "forecast": ahead})
    found = []
    for by, labels in catalogue.groups.items():
        groups = each.groupby(pd.Series(labels, name="group"))
        sums = groups.sum(min_count=1).sort_values("forecast", ascending=False).reset_index()
        found += _records(sums.head(_MOST_PRODUCTS).assign(by=by))
    return found


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    figures = {name: _for_json(table[name].to_numpy()) for name in table.select_dtypes("number")}
    columns = {name: figures.get(name) or table[name].tolist() for name in table}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _compressed(curves: NDArray[np.float64]) -> str:
    """A line of numbers for each row, deflated. An unknown one is empty."""
    cells = pa.array(_shown(curves).ravel(), from_pandas=True).cast(pa.string()).fill_null("")
    lines = pc.binary_join(
        pa.ListArray.from_arrays(np.arange(len(curves) + 1) * curves.shape[1], cells), ","
    )
    return b64encode(zlib.compress("\n".join(lines.to_pylist()).encode(), 4)).decode()


def _shown(values: NDArray[Any]) -> NDArray[np.float64]:
    """The CSV files' values to the hundredth, and to two digits at least."""
    exact = values.astype(np.float64)
    return np.where(np.abs(exact) < 0.1, sheets.rounded(exact, 2), exact.round(2))


def _for_json(values: NDArray[Any]) -> list[float | None]:
    if values.dtype.kind != "f":
        return values.astype(int).tolist()
    return [value if np.isfinite(value) else None for value in _shown(values).tolist()]
