"""report.html. The page draws each product's chart on demand, from packed numbers."""

import zlib
from base64 import b64encode
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand import periods
from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.forecast.results import OURS, known_mean
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.output.sheets import rounded
from neuroevo.demand.periods import NAMES, counted
from neuroevo.demand.sales.grid import ENOUGH
from neuroevo.demand.sales.roles import listed
from neuroevo.reports.pages import render

_SHOWN = {"D": 112, "W": 156, "M": 72, "Q": 40, "Y": 30}  # periods of history in a chart
_MOST_NUMBERS = 4_000_000
_MOST_PRODUCTS = 20_000
_MOST_LOSSES = 15
_UNKNOWN = -(2**31)


def report(outcome: Outcome) -> str:
    catalogue, tested = outcome.catalogue, outcome.tested
    recent = np.nansum(catalogue.values[:, -max(catalogue.season, outcome.horizon) :], axis=1)
    order = np.argsort(-recent, kind="stable")
    contest = _Contest(outcome) if tested else None
    data = _page_data(outcome, order, contest)
    return render(
        "forecast.html",
        outcome=outcome,
        unit=NAMES[catalogue.freq],
        span=counted(outcome.horizon, NAMES[catalogue.freq]),
        methods=Counter(outcome.forecast.method).most_common(),
        doubts=[
            *(each for each in catalogue.notes if isinstance(each, Doubt)),
            *outcome.forecast.doubts,
        ],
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

    def losses(self) -> list[tuple[str, str, float, float]]:
        """The products in which a traditional method won by the most units."""
        rows = np.flatnonzero(self.lost)
        ids, rivals = self._outcome.catalogue.ids, self._outcome.rivals
        return [
            (ids[row], rivals[self.rival[row]], self.wape[row], self.rival_wape[row])
            for row in rows[np.argsort(-self._regret[rows], kind="stable")[:_MOST_LOSSES]]
        ]


def _page_data(outcome: Outcome, order: NDArray[np.intp], contest: _Contest | None) -> dict:
    catalogue, forecast, horizon = outcome.catalogue, outcome.forecast, outcome.horizon
    shown = min(catalogue.periods, max(_SHOWN[catalogue.freq], 2 * horizon))
    past = _past_forecasts(outcome, shown)
    ahead = (forecast.point, forecast.lo80, forecast.hi80, forecast.lo95, forecast.hi95)
    history = catalogue.values[:, -shown:]
    curves = np.hstack([history, past, *ahead])
    order = order[: min(_MOST_PRODUCTS, _MOST_NUMBERS // curves.shape[1])]
    # Bounds do not add up, so the total has none.
    total = np.where(np.isnan(curves).all(0), np.nan, np.nansum(curves, axis=0))
    total[-4 * horizon :] = np.nan
    first = catalogue.ends.min() - shown + 1
    days = np.arange(first, catalogue.ends.max() + horizon + 1)
    recent = catalogue.values[:, -horizon:]
    is_known = np.isfinite(recent).sum(1) >= ENOUGH * horizon
    columns = {
        "before": np.where(is_known, horizon * known_mean(recent, 1), np.nan),
        "forecast": forecast.point.sum(1),
        "stock": forecast.stock,
        "wape": contest and contest.wape,
        "rivalWape": contest and contest.rival_wape,
        "rival": contest and contest.rival,
        "lost": contest and contest.lost,
        "start": catalogue.ends - shown + 1 - first,
    }
    methods, method = np.unique(forecast.method, return_inverse=True)
    return {
        "ids": [catalogue.ids[row] for row in order],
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
        **_packed(curves[order]),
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
    if freq in "QY":
        return [periods.spelled(ordinal, freq, anchor) for ordinal in ordinals]
    style = "%b %Y" if freq == "M" else "%Y-%m-%d"
    return [day.strftime(style) for day in periods.labels(ordinals, freq, anchor).tolist()]


def _packed(curves: NDArray[np.float64]) -> dict[str, Any]:
    """Each row as whole multiples of a power of ten. Many rows get fewer digits."""
    digits = 6 if curves.size < _MOST_NUMBERS / 20 else 3
    largest = np.nan_to_num(np.abs(curves)).max(1)
    exponents = np.ceil(np.log10(np.where(largest > 0, largest, 1))) - digits
    counts = np.nan_to_num(np.round(curves / 10 ** exponents[:, None]), nan=_UNKNOWN).astype("<i4")
    planes = counts.reshape(-1, 1).view(np.uint8).T  # like bytes side by side compress better
    packed = b64encode(zlib.compress(planes.tobytes(), 4)).decode()
    return {"exponents": exponents.astype(int).tolist(), "curves": packed}


def _for_json(values: NDArray[Any]) -> list[float | None]:
    if values.dtype.kind != "f":
        return values.astype(int).tolist()
    return [None if np.isnan(value) else value for value in rounded(values, 4).tolist()]
