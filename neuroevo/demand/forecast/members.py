"""The forecasts that are combined, and the choice of their weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neuroevo.demand.forecast import classic, networks
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.results import ratio
from neuroevo.demand.forecast.windows import Windows

CLASSICAL = ("ETS", "Theta", "ARIMA")
TOLERANCE = 0.1  # an error so far above the best member's halves a member's weight
FEW_ERRORS = 100  # with fewer held out, it takes more than that


class Members(NamedTuple):
    """Genomes by the member's name. Those of single series are in the order of `owners`."""

    genomes: dict[str, np.ndarray]
    owners: tuple[str, ...]
    classical: bool

    def forecasts(self, demand: Demand, rows: Windows) -> dict[str, np.ndarray]:
        """`[rows, horizon]` by member, with NaN where it has no network for the series."""
        places = {name: place for place, name in enumerate(self.owners)}
        owner = np.array([places.get(name, -1) for name in demand.catalogue.ids])[rows.series]
        classical = zip(CLASSICAL, (rows.ets, rows.theta, rows.arima), strict=True)
        found = dict(classical) if self.classical else {}
        for name, genomes in self.genomes.items():
            if name == classic.CLASSIC:
                own = np.where(owner[:, None] >= 0, genomes[owner], np.nan)
                found[name] = classic.forecast(own, demand, rows)
            elif name == networks.OWN:
                found[name] = np.full_like(rows.level, np.nan)
                for place in np.unique(owner[owner >= 0]):
                    some = rows.take(owner == place)
                    found[name][owner == place] = networks.forecast(
                        networks.PER_SERIES, genomes[place], some, networks.OWN_VIEW
                    )
            else:
                view = networks.VIEWS.index(name)
                found[name] = networks.forecast(networks.POOLED, genomes, rows, view)
        return found


def combined(forecasts: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """The weighted mean of the members that have a forecast; NaN where none has."""
    total = sum(weight * np.nan_to_num(forecasts[name]) for name, weight in weights.items())
    present = sum(weight * ~np.isnan(forecasts[name]) for name, weight in weights.items())
    return ratio(np.asarray(total), np.asarray(present))


def choose_weights(
    forecasts: Mapping[str, np.ndarray], actuals: np.ndarray, importance: np.ndarray
) -> dict[str, float]:
    """Nearly equal, until a held-out error is far behind: a small lead is one year's luck.

    A member that covers only some series is judged against the members' mean on those.
    """
    mean = combined(forecasts, dict.fromkeys(forecasts, 1.0))
    usual, errors = importance * np.abs(mean - actuals), []
    for forecast in forecasts.values():
        own = importance * np.abs(forecast - actuals)
        judged = ~np.isnan(own)
        errors.append((own[judged].sum() + 1e-9) / (usual[judged].sum() + 1e-9))
    tolerance = TOLERANCE * np.sqrt(1 + FEW_ERRORS / max(1, np.isfinite(usual).sum()))
    merit = 0.5 ** np.minimum((np.array(errors) / min(errors) - 1) / tolerance, 10) ** 2
    return dict(zip(forecasts, (merit / merit.sum()).tolist(), strict=True))
