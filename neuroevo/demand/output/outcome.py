"""A forecast with the evidence for it, and what that evidence comes to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean
from neuroevo.demand.forecast.results import OURS, Backtest, Forecast
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.output.exceptions import exceptions
from neuroevo.demand.periods import NAMES
from neuroevo.demand.wording import counted

_NAMED = 5  # exceptions in the summary
_FEW = 12  # tested values
_TIE = 0.01  # errors that differ by a smaller share are level
_SHOWN = 0.05  # and so are those that print alike, in points of WAPE


@dataclass(frozen=True)
class Outcome:
    source: str
    catalogue: Catalogue
    forecast: Forecast
    backtest: Backtest | None
    settings: ForecastSettings
    model_notes: list[str]

    @property
    def horizon(self) -> int:
        return self.forecast.point.shape[1]

    @cached_property
    def tested(self) -> Backtest | None:
        """The backtest, if it had anything to test on."""
        return self.backtest if self.backtest and np.isfinite(self.backtest.actuals).any() else None

    @cached_property
    def exceptions(self) -> pd.DataFrame:
        return exceptions(self.catalogue, self.forecast)

    @cached_property
    def rivals(self) -> list[str]:
        return [name for name in self.tested.forecasts if name != OURS] if self.tested else []

    @cached_property
    def misses(self) -> dict[str, NDArray[np.float64]]:
        """By method, each product's mean absolute error, which ranks methods as its WAPE does."""
        if not self.tested:
            return {}
        actuals, forecasts = self.tested.actuals, self.tested.forecasts
        return {name: known_mean(np.abs(f - actuals), (0, 2)) for name, f in forecasts.items()}

    def beaten_by(self, rival: str) -> NDArray[np.bool_]:
        return self.misses[rival] < (1 - _TIE) * self.misses[OURS] - 1e-9

    def beats(self, rival: str) -> NDArray[np.bool_]:
        return self.misses[OURS] < (1 - _TIE) * self.misses[rival] - 1e-9

    def spelled(self, after_end: int) -> str:
        return self.catalogue.spelled(self.catalogue.ends.max() + after_end)

    def headline(self) -> str:
        catalogue, span = self.catalogue, counted(self.horizon, NAMES[self.catalogue.freq])
        dates = f"from {self.spelled(1)} to {self.spelled(self.horizon)}"
        when = "each from its own last date" if np.ptp(catalogue.ends) else dates
        return f"{counted(len(catalogue.ids), 'product')}, {span} ahead, {when}."

    def verdict(self) -> str:
        """Judged by WAPE, which weighs products by their sales."""
        if not self.tested:
            if self.backtest is None:
                return "These forecasts are from a saved model. Its own report has the backtest."
            cause = "the sales are too short for it" if self.settings.windows else "windows is 0"
            return f"There is no backtest: {cause}. These forecasts are untested."
        wape = {name: float(errors.wape) for name, errors in self.tested.scores().items()}
        if np.isnan(wape[OURS]):
            return "Nothing was sold in the periods of the backtest."
        best = min(self.rivals, key=wape.__getitem__)
        gap = wape[OURS] - wape[best]
        relation = "did better" if gap > 0 else "did worse"
        tests = np.isfinite(self.tested.actuals).sum()
        is_level = abs(gap) <= max(_TIE * wape[best], _SHOWN)
        caution = f" That rests on {counted(tests, 'value')} only." * int(tests < _FEW)
        return (
            f"On past sales that it had not seen, the forecast missed by {wape[OURS]:.1f}% of "
            f"sales. The best traditional method, {best.replace('_', ' ')}, "
            f"{'was level' if is_level else relation}, at {wape[best]:.1f}%."
            f"{caution}"
        )

    def summary(self) -> dict[str, Any]:
        """What `result.json` holds."""
        catalogue, tested = self.catalogue, self.tested
        scores = {
            name: {key: _plain(value) for key, value in errors._asdict().items()}
            for name, errors in (tested.scores() if tested else {}).items()
        }
        first = self.exceptions.head(_NAMED).astype(object)
        return {
            "exceptions": {
                "count": len(self.exceptions),
                "first": first.where(first.notna(), None).to_dict("records"),
            },
            "summary": f"{self.headline()} {self.verdict()}",
            "products": len(catalogue.ids),
            "freq": catalogue.freq,
            "horizon": self.horizon,
            "service_level": self.settings.service_level,
            "loss": scores.get(OURS, {}).get("mase"),
            "windows": len(tested.cuts) if tested else 0,
            "metrics": {"test": scores.pop(OURS)} if tested else {},
            "baselines": {name: {"test": errors} for name, errors in scores.items()},
            "coverage": {str(k): v for k, v in tested.coverage().items()} if tested else {},
            "notes": catalogue.notes,
            "doubts": list(self.forecast.doubts),
            "model": self.model_notes,
        }


def _plain(value: Any) -> float | None:
    return np.asarray(value).item() if np.isfinite(value) else None
