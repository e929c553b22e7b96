"""A fitted forecaster: it forecasts from any sales of its frequency, and can be stored."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuroevo import storage
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.forecast import intermittent, uncertainty
from neuroevo.demand.forecast.classic import CLASSIC
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.members import Members, combined
from neuroevo.demand.forecast.results import Forecast
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.windows import (
    CONSTANT,
    INTERMITTENT,
    NO_SALES,
    REGULAR,
    SHORT,
    SHORT_SEASON,
    STOPPED,
    latest_windows,
)
from neuroevo.demand.periods import spelled
from neuroevo.demand.sales.roles import listed
from neuroevo.errors import require, require_integer

KIND = "forecaster"
DUST = 1e-3  # of a unit, or of a product's smallest sale if that is less: it is written as zero
METHODS = {  # of a series that the combination does not forecast
    REGULAR: "exponential smoothing",
    NO_SALES: "no sales",
    CONSTANT: "constant",
    SHORT: "exponential smoothing (short history)",
    INTERMITTENT: "smoothed rate (intermittent)",
    SHORT_SEASON: "seasonal rate (short season)",
    STOPPED: "stopped selling",
}


@dataclass(frozen=True)
class ForecastModel:
    settings: ForecastSettings
    freq: str
    members: Members = field(repr=False)
    weights: dict[str, float]
    margins: np.ndarray = field(repr=False)  # [levels, horizon], and then a row for the stock
    tilt: uncertainty.Tilt
    notes: list[str]
    reading: dict[str, Any] = field(default_factory=dict)  # how its file was read

    @property
    def horizon(self) -> int:
        return self.settings.horizon_for(self.freq)

    def predict(self, catalogue: Catalogue, horizon: int | None = None) -> Forecast:
        """From the end of `catalogue`, which may hold newer sales and new products."""
        steps, service = self._checked(catalogue, horizon), self.settings.service_level
        demand = demand_for(catalogue, self.settings)
        rows = latest_windows(demand)
        kind = np.where(demand.stopped, STOPPED, rows.kind)
        point = combined(self.members.forecasts(demand, rows), self.weights)
        is_combined = (kind == REGULAR) & ~np.isnan(point).any(-1)
        factors = demand.factors[:, catalogue.periods :][:, :steps]
        point = np.where(is_combined[:, None], point, rows.level)[:, :steps] * factors
        fixed = np.isin(kind, (NO_SALES, CONSTANT, STOPPED))[:, None]
        constant = np.where(kind == CONSTANT, _last_known(demand.sold), 0)[:, None]
        floor = np.where((demand.sold < 0).any(1, keepdims=True), -np.inf, 0)
        point = np.maximum(np.where(fixed, constant * (factors > 0), point), floor)
        spread = self.tilt.applied(rows.spread, rows.level)[:, :steps] * factors * ~fixed
        ranges = uncertainty.ranges(point, spread, self.margins[:, :steps], floor)

        smoothed = rows.level[:, :steps]
        for lumpy, lumps in intermittent.lumpy_series(demand, kind == INTERMITTENT, smoothed):
            kind[lumpy[lumps.seasonal[:, 0]]], is_combined[lumpy] = SHORT_SEASON, False
            point[lumpy] = lumps.rate * factors[lumpy]
            counted = ~(demand.sold[lumpy] % 1 > 0).any(1)
            own = lumps.ranges(factors[lumpy], counted, service or 0.5)
            for every, some in zip(ranges, own, strict=True):
                every[lumpy] = some

        kinds = zip(is_combined, kind, strict=True)
        methods = tuple(self._name() if used else METHODS[each] for used, each in kinds)
        point, lo80, hi80, lo95, hi95, stock = _without_dust((point, *ranges), demand.sold)
        wanted = stock if service else None
        return Forecast(point, lo80, hi80, lo95, hi95, wanted, methods, _doubts(demand))

    def save(self, path: Path) -> None:
        facts = {key: getattr(self, key) for key in ("freq", "weights", "tilt", "notes", "reading")}
        facts |= {"settings": asdict(self.settings), "owners": self.members.owners}
        facts["classical"] = self.members.classical
        storage.save_arrays(path, KIND, self.members.genomes | {"margins": self.margins}, facts)

    @classmethod
    def load(cls, path: Path) -> Self:
        with storage.reading(path, KIND, "Run neuroevo forecast again."):
            arrays, facts = storage.load_arrays(path, KIND)
            margins = arrays.pop("margins")
            return cls(
                ForecastSettings(**facts["settings"]),
                facts["freq"],
                Members(arrays, tuple(facts["owners"]), facts["classical"]),
                facts["weights"],
                margins,
                uncertainty.Tilt(*facts["tilt"]),
                facts["notes"],
                facts["reading"],
            )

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

    def _name(self) -> str:
        if not self.members.genomes:
            return "classical"
        if CLASSIC in self.weights:
            return "classic network"
        return "networks + classical" if self.members.classical else "networks"


def demand_for(catalogue: Catalogue, settings: ForecastSettings) -> Demand:
    horizon = settings.horizon_for(catalogue.freq)
    return Demand.of(catalogue, horizon, with_effects=settings.recipe != "classic")


def _doubts(demand: Demand) -> tuple[str, ...]:
    catalogue = demand.catalogue
    series, period = np.nonzero(demand.spikes)
    if not len(series):
        return ()
    ordinals = catalogue.ends[series] + period + 1 - catalogue.periods
    dates = {each: spelled(each, catalogue.freq, catalogue.habit) for each in np.unique(ordinals)}
    latest_first = np.argsort(-ordinals, kind="stable")
    spikes = [f"{catalogue.ids[series[each]]} ({dates[ordinals[each]]})" for each in latest_first]
    return (
        Doubt(
            f"Check {listed(spikes)}: sales are far above the product's others. They are taken "
            "as one-offs, which the forecast and the stock do not allow for."
        ),
    )


def _without_dust(forecasts: Sequence[np.ndarray], sold: np.ndarray) -> list[np.ndarray]:
    least = DUST * np.where(np.abs(sold) > 0, np.abs(sold), 1).min(1, initial=1)
    return [np.where(np.abs(each.T) < least, 0, each.T).T for each in forecasts]


def _last_known(sold: np.ndarray) -> np.ndarray:
    """With 0 where nothing is known."""
    padded = np.pad(sold, ((0, 0), (1, 0)))[:, ::-1]
    return np.take_along_axis(padded, (~np.isnan(padded)).argmax(1, keepdims=True), 1)[:, 0]
