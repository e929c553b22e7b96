"""A fitted forecaster: it forecasts from any sales of its frequency, and can be stored."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuroevo import storage
from neuroevo.errors import require, require_integer
from neuroevo.forecast import uncertainty
from neuroevo.forecast.catalogue import Catalogue
from neuroevo.forecast.classic import CLASSIC
from neuroevo.forecast.demand import Demand
from neuroevo.forecast.members import Members, combined
from neuroevo.forecast.results import Forecast
from neuroevo.forecast.settings import ForecastSettings
from neuroevo.forecast.windows import (
    CONSTANT,
    INTERMITTENT,
    LAYOUTS,
    NO_SALES,
    REGULAR,
    SHORT,
    STOPPED,
    has_stopped,
    latest_windows,
)

KIND = "forecaster"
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
    margins: np.ndarray = field(repr=False)  # [levels, horizon], and then a row for the stock
    notes: list[str]
    reading: dict[str, Any] = field(default_factory=dict)  # how its file was read

    @property
    def horizon(self) -> int:
        return self.settings.horizon_for(self.freq)

    def predict(self, catalogue: Catalogue, horizon: int | None = None) -> Forecast:
        """From the end of `catalogue`, which may hold newer sales and new products."""
        steps = self._checked(catalogue, horizon)
        demand = demand_for(catalogue, self.settings)
        rows = latest_windows(demand)
        rows.kind[has_stopped(demand) & (rows.kind != NO_SALES)] = STOPPED
        point = combined(self.members.forecasts(demand, rows), self.weights)
        is_combined = (rows.kind == REGULAR) & ~np.isnan(point).any(-1)
        factors = demand.factors[:, catalogue.periods :]
        point = np.where(is_combined[:, None], point, rows.level) * factors
        fixed = np.isin(rows.kind, (NO_SALES, CONSTANT, STOPPED))[:, None]
        point = np.where(fixed, _last_known(demand.sold) * (factors > 0), point)[:, :steps]
        spread = (rows.spread * factors * ~fixed)[:, :steps]
        floor = np.where((demand.sold < 0).any(1, keepdims=True), -np.inf, 0)
        lumpy = rows.kind == INTERMITTENT
        floor[lumpy] = 0
        point = np.maximum(point, floor)

        service = self.settings.service_level
        ranges = uncertainty.ranges(point, spread, self.margins[:, :steps], floor)
        recent = demand.sold[lumpy, -LAYOUTS[self.freq].recent :]
        own = uncertainty.lumpy_ranges(point[lumpy], recent, service or 0.5)
        for every, some in zip(ranges, own, strict=True):
            every[lumpy] = some
        kinds = zip(is_combined, rows.kind, strict=True)
        methods = tuple(self._name() if used else METHODS[kind] for used, kind in kinds)
        return Forecast(point, *ranges[:4], ranges.stock if service else None, methods)

    def save(self, path: Path) -> None:
        facts = {key: getattr(self, key) for key in ("freq", "weights", "notes", "reading")}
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
            return "ETS + Theta"
        if CLASSIC in self.weights:
            return "classic network"
        return "networks + ETS + Theta" if self.members.classical else "networks"


def demand_for(catalogue: Catalogue, settings: ForecastSettings) -> Demand:
    horizon = settings.horizon_for(catalogue.freq)
    return Demand.of(catalogue, horizon, with_effects=settings.recipe != "classic")


def _last_known(sold: np.ndarray) -> np.ndarray:
    """`[series, 1]`, with 0 where nothing is known."""
    padded = np.pad(sold, ((0, 0), (1, 0)))[:, ::-1]
    return np.take_along_axis(padded, (~np.isnan(padded)).argmax(1, keepdims=True), 1)
