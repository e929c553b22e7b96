"""A fitted forecaster: it forecasts from any sales of its frequency, and can be stored."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuroevo import storage
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.forecast import genetic
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.distribution import KNOTS, PRIOR, Calibration, Distribution
from neuroevo.demand.forecast.members import Members, combined
from neuroevo.demand.forecast.results import Forecast
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.stops import chance_of_selling
from neuroevo.demand.forecast.windows import (
    CONSTANT,
    INTERMITTENT,
    NO_SALES,
    REGULAR,
    SHORT,
    STOPPED,
    latest_windows,
)
from neuroevo.demand.wording import listed
from neuroevo.errors import require, require_integer

KIND = "forecaster"
DUST = 1e-3  # of a unit, or of a product's smallest sale if that is less: it is written as zero
STANDING = "standing order"
METHODS = {  # of a series that the combination does not forecast
    REGULAR: "exponential smoothing",
    NO_SALES: "no sales",
    CONSTANT: "constant",
    SHORT: "exponential smoothing (short history)",
    INTERMITTENT: "smoothed rate (intermittent)",
    STOPPED: "stopped selling",
}


@dataclass(frozen=True)
class ForecastModel:
    settings: ForecastSettings
    freq: str
    members: Members = field(repr=False)
    weights: dict[str, float]
    calibration: Calibration = field(repr=False)
    notes: list[str]
    reading: dict[str, Any] = field(default_factory=dict)  # how its file was read

    @property
    def horizon(self) -> int:
        return self.settings.horizon_for(self.freq)

    def predict(self, catalogue: Catalogue, horizon: int | None = None) -> Forecast:
        """From the end of `catalogue`, which may hold newer sales and new products."""
        steps, service = self._checked(catalogue, horizon), self.settings.service_level
        demand = Demand.of(catalogue, self.settings)
        ahead, methods = self.forecast(demand)
        point = ahead.mean
        (lo80, hi80), (lo95, hi95) = ahead.interval(0.8), ahead.interval(0.95)
        lo95, hi95 = np.minimum(lo95, lo80), np.maximum(hi95, hi80)
        stock = None
        if service:
            stock = np.maximum(ahead.total_quantile(service)[:, steps - 1], 0)
            stock = np.where(demand.units == 1, stock.round(), stock)
        point, lo80, hi80, lo95, hi95 = (
            each[:, :steps] for each in (point, lo80, hi80, lo95, hi95)
        )
        return Forecast(
            point, lo80, hi80, lo95, hi95, stock, methods, spike_doubts(catalogue, demand.spikes)
        )

    def save(self, path: Path) -> None:
        facts = {key: getattr(self, key) for key in ("freq", "weights", "notes", "reading")}
        facts |= {key: getattr(self.members, key) for key in ("owners", "classical", "kinds")}
        arrays = self.members.genomes | self.calibration._asdict()
        storage.save_arrays(path, KIND, arrays, facts | {"settings": asdict(self.settings)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with storage.reading(path, KIND, "Run neuroevo forecast again."):
            arrays, facts = storage.load_arrays(path, KIND)
            if facts["version"] == 1:
                _migrate_from_1(arrays, facts)
            calibration = Calibration(*map(arrays.pop, Calibration._fields))
            return cls(
                ForecastSettings(**facts["settings"]),
                facts["freq"],
                Members(arrays, tuple(facts["owners"]), facts["classical"], tuple(facts["kinds"])),
                facts["weights"],
                calibration,
                facts["notes"],
                facts["reading"],
            )

    def forecast(self, demand: Demand) -> tuple[Distribution, tuple[str, ...]]:
        """The distribution, and the name of each product's method."""
        rows = latest_windows(demand)
        point = combined(self.members.forecasts(demand, rows), self.weights)
        is_combined = np.isin(rows.kind, (REGULAR, INTERMITTENT)) & ~np.isnan(point).any(-1)
        point = np.where(is_combined[:, None], point, rows.level)
        ahead = Distribution.of(demand, rows, point, self.calibration)
        fixed = np.isin(rows.kind, (NO_SALES, CONSTANT))[:, None]
        constant = np.where(rows.kind == CONSTANT, _last_known(demand.sold), 0)[:, None]
        rate = np.where(fixed, constant * (rows.ahead(demand.factors) > 0), ahead.rate)
        rate[np.abs(rate) < DUST * ahead.unit] = 0
        noise = np.where(fixed | (rate == 0), 0, ahead.noise)
        due = demand.standing.mean > 0
        rate[due], noise[due] = demand.standing.mean[due], demand.standing.deviation[due]
        methods = [
            METHODS[kind] if kind == STOPPED or not used else self._name(kind)
            for kind, used in zip(
                np.where(demand.stopped, STOPPED, rows.kind), is_combined, strict=True
            )
        ]
        for row in np.flatnonzero(demand.standing.goes_on & (demand.stopped == 0)):
            methods[row] = STANDING + f" + {methods[row]}" * int(rows.kind[row] != NO_SALES)
        selling = chance_of_selling(demand.stopped, demand.horizon, self.freq)
        return replace(ahead, rate=rate, noise=noise, selling=selling), tuple(methods)

    def _checked(self, catalogue: Catalogue, horizon: int | None) -> int:
        require(
            catalogue.freq == self.freq,
            f"The model forecasts by freq={self.freq}, and these sales are by "
            f"freq={catalogue.freq}. Give it sales by freq={self.freq}, or fit a new model.",
        )
        if horizon is None:
            return self.horizon
        require_integer("horizon", horizon, 1)
        require(
            horizon <= self.horizon,
            f"horizon={horizon} is beyond the {self.horizon} periods that the model was fitted "
            f"for. Fit a new one with horizon={horizon}.",
        )
        return horizon

    def _name(self, kind: int) -> str:
        name = "networks + classical" if self.members.classical else "networks"
        if genetic.NAME in self.weights:
            name = "classic network"
        elif not self.members.genomes or kind not in self.members.kinds:
            name = "classical"
        return f"{name} (intermittent)" if kind == INTERMITTENT else name


def _migrate_from_1(arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> None:
    """Version 1 had networks for regular series only, and ranges in mean absolute errors."""
    inner, outer = arrays.pop("margins")[:2].mean(1) * np.sqrt(2 / np.pi)
    tails = KNOTS * (1, 1, max(outer / inner * KNOTS[1] / KNOTS[2], 1))
    arrays |= Calibration(PRIOR * (inner / KNOTS[1]) ** 2, np.array([tails, tails]))._asdict()
    facts["kinds"] = [REGULAR]


def spike_doubts(catalogue: Catalogue, is_spike: np.ndarray) -> tuple[str, ...]:
    series, period = np.nonzero(is_spike)
    if not len(series):
        return ()
    ordinals = catalogue.ends[series] + period + 1 - catalogue.periods
    dates = {each: catalogue.spelled(each) for each in np.unique(ordinals)}
    latest_first = np.argsort(-ordinals, kind="stable")
    spikes = [f"{catalogue.ids[series[each]]} ({dates[ordinals[each]]})" for each in latest_first]
    return (
        Doubt(
            f"Check {listed(spikes)}: sales are far above the product's others. They are taken "
            "as one-offs, which the forecast and the stock do not allow for."
        ),
    )


def _last_known(sold: np.ndarray) -> np.ndarray:
    """With 0 where nothing is known."""
    padded = np.pad(sold, ((0, 0), (1, 0)))[:, ::-1]
    return np.take_along_axis(padded, (~np.isnan(padded)).argmax(1, keepdims=True), 1)[:, 0]
