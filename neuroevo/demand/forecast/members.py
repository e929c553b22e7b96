"""The forecasts that are combined, and the choice of their weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from neuroevo.demand.forecast import genetic, networks
from neuroevo.demand.forecast.arrays import ratio
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.windows import Windows

CLASSICAL = ("ETS", "Theta", "ARIMA")
NETWORKS_SHARE = 0.33  # of the forecast, where their held-out error equals the classical members'
SHARE_TOLERANCE = 0.025  # an error so much lower multiplies their odds by e
TOLERANCE = 0.06  # an error so far above its group's best halves a member's weight
FEW_ERRORS = 100  # with fewer held out, it takes more than that


class Members(NamedTuple):
    """Genomes by the member's name. Those of single series are in the order of `owners`."""

    genomes: dict[str, np.ndarray]
    owners: tuple[str, ...]
    classical: bool
    kinds: tuple[int, ...]  # of the series that the networks have learnt from

    def forecasts(self, demand: Demand, rows: Windows) -> dict[str, np.ndarray]:
        """`[rows, horizon]` by member, with NaN where it has no network for the series."""
        places = {name: place for place, name in enumerate(self.owners)}
        owner = np.array([places.get(name, -1) for name in demand.catalogue.ids])[rows.series]
        classical = zip(CLASSICAL, (rows.ets, rows.theta, rows.arima), strict=True)
        found = dict(classical) if self.classical else {}
        for name, genomes in self.genomes.items():
            if name == genetic.NAME:
                own = np.where(owner[:, None] >= 0, genomes[owner], np.nan)
                found[name] = genetic.forecast(own, demand, rows)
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
            found[name][~np.isin(rows.kind, self.kinds)] = np.nan
        return found


def combined(forecasts: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """The weighted mean of the members that have a forecast; NaN where none has."""
    total = sum(weight * np.nan_to_num(forecasts[name]) for name, weight in weights.items())
    present = sum(weight * ~np.isnan(forecasts[name]) for name, weight in weights.items())
    return ratio(np.asarray(total), np.asarray(present))


def choose_weights(
    forecasts: Mapping[str, np.ndarray], actuals: np.ndarray, importance: np.ndarray
) -> dict[str, float]:
    """By held-out RMSSE, within and then between the networks and the classical members.

    Within each, weights are nearly equal until an error is far behind: a small lead is one year's
    luck. `importance` weighs the squared errors.
    """
    mean = combined(forecasts, dict.fromkeys(forecasts, 1.0))
    doubt = np.sqrt(1 + FEW_ERRORS / max(1, np.isfinite(actuals).sum()))

    def error(weights: Mapping[str, float]) -> float:
        """Where these members have no forecast, the mean of all stands in."""
        forecast = combined(forecasts, weights)
        misses = np.where(np.isnan(forecast), mean, forecast) - actuals
        return float(np.log(np.sqrt(np.nansum(importance * misses**2, 1)).sum() + 1e-9))

    def within(names: list[str]) -> dict[str, float]:
        errors = np.array([error({name: 1}) for name in names])
        merit = 0.5 ** np.minimum((errors - errors.min()) / (TOLERANCE * doubt), 10) ** 2
        return dict(zip(names, (merit / merit.sum()).tolist(), strict=True))

    learnt = [name for name in forecasts if name not in CLASSICAL]
    if len(learnt) in (0, len(forecasts)):
        return within(list(forecasts))
    groups = within(list(CLASSICAL)), within(learnt)
    odds = logit(NETWORKS_SHARE) + (error(groups[0]) - error(groups[1])) / (SHARE_TOLERANCE * doubt)
    shares = zip(groups, expit(np.clip([-odds, odds], -20, 20)).tolist(), strict=True)
    return {name: share * each for group, share in shares for name, each in group.items()}
