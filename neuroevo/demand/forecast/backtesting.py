"""The rolling-origin backtest. Each window is a whole fit on the catalogue as it then stood."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.baselines import METHODS, baseline_forecasts, naive_error
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.forecast.results import OURS, Backtest
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.windows import SHORTEST

_KEPT_FIT = "fit-{}.safetensors"


def backtest(catalogue: Catalogue, settings: ForecastSettings) -> Backtest:
    return _backtest(catalogue, settings, lambda cut: fit(catalogue.cut(cut), settings))


def fit_and_backtest(
    catalogue: Catalogue,
    settings: ForecastSettings,
    *,
    keep: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[ForecastModel, Backtest]:
    """Each fit is stored in the folder `keep`, and a later call takes it from there.

    `progress` is told how many fits are done, and of how many.
    """
    cuts = [*_cuts(catalogue, settings), 0]

    def fitted(cut: int) -> ForecastModel:
        if progress:
            progress(cuts.index(cut), len(cuts))
        path = keep and keep / _KEPT_FIT.format(cut)
        if path and path.exists():
            return ForecastModel.load(path)
        model = fit(catalogue.cut(cut), settings)
        if path:
            model.save(path)
        return model

    evidence, model = _backtest(catalogue, settings, fitted), fitted(0)
    if progress:
        progress(len(cuts), len(cuts))
    return model, evidence


def forget_fits(keep: Path) -> None:
    """Remove what `fit_and_backtest` kept."""
    for file in keep.glob(_KEPT_FIT.format("*")):
        file.unlink()
    with suppress(OSError):  # the user has put something there
        keep.rmdir()


def _cuts(catalogue: Catalogue, settings: ForecastSettings) -> tuple[int, ...]:
    """Whole horizons back from the end, as long as a horizon of history is left before them."""
    horizon = settings.horizon_for(catalogue.freq)
    windows = min(settings.windows, (catalogue.periods - max(SHORTEST, horizon)) // horizon)
    return tuple(range(windows * horizon, 0, -horizon))


def _backtest(
    catalogue: Catalogue, settings: ForecastSettings, fitted: Callable[[int], ForecastModel]
) -> Backtest:
    cuts, horizon = _cuts(catalogue, settings), settings.horizon_for(catalogue.freq)
    shape = (len(cuts), len(catalogue.ids), horizon)
    actuals, scale, bounds = np.empty(shape), np.empty(shape[:2]), np.empty((4, *shape))
    forecasts = {name: np.empty(shape) for name in (OURS, *METHODS)}
    for window, cut in enumerate(cuts):
        past = catalogue.cut(cut)
        ours = fitted(cut).predict(past)
        for name, each in ({OURS: ours.point} | baseline_forecasts(past, horizon)).items():
            forecasts[name][window] = each
        bounds[:, window] = ours.lo80, ours.hi80, ours.lo95, ours.hi95
        actuals[window] = catalogue.values[:, past.periods : past.periods + horizon]
        actuals[window, np.isnan(forecasts[METHODS[0]][window])] = np.nan  # not yet launched
        scale[window] = naive_error(past)
    levels = {80: (bounds[0], bounds[1]), 95: (bounds[2], bounds[3])}
    return Backtest(cuts, actuals, forecasts, levels, scale)
