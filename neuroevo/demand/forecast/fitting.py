"""Fitting: learn from the early periods, judge on the last ones, and then learn from all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast import genetic, networks
from neuroevo.demand.forecast.arrays import ratio
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.distribution import (
    PRIOR_ROWS,
    UNCALIBRATED,
    WILDEST,
    Calibration,
    Distribution,
)
from neuroevo.demand.forecast.effects import has_working_days
from neuroevo.demand.forecast.evolving import Dataset
from neuroevo.demand.forecast.members import Members, choose_weights, combined
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.forecast.networks import Design
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.windows import (
    INTERMITTENT,
    LAYOUTS,
    REGULAR,
    SHORTEST,
    Windows,
    windows,
)
from neuroevo.state import ceil_div

MOST_ROWS, MOST_TARGETS = 50_000, 1_000_000  # that networks learn from; the rest are left out
HELD_OUT_ROWS = 6_000
CALIBRATION_TARGETS = 50_000
ERRORS_HALF_LIFE = {"D": 550, "W": 78, "M": 18, "Q": 8, "Y": 6}  # periods, for the calibration
HELD_OUT_HORIZONS = 4  # at most, for a catalogue of few series
ENOUGH_SERIES = 100  # for one horizon to be enough
FEWEST_ROWS = 40  # with a whole horizon ahead, for a network to be trained
MOST_OWNERS = 32  # in a larger catalogue, no series gets a network of its own
WILD = 3.0  # times the errors of the median series
HALF_LIFE = 2  # of a window's weight, in the spans that windows look back on


class Split(NamedTuple):
    """Windows of varying sales, and what followed each. Periods from `cut` on are held out."""

    cut: int
    rows: Windows
    actuals: np.ndarray
    weights: np.ndarray  # [rows, 1]
    held_out: np.ndarray  # whether a row is one to judge on

    def datasets(
        self, view: int, among: np.ndarray | bool = True
    ) -> tuple[Dataset, Dataset, Dataset]:
        """The early rows with the held-out periods hidden, the held-out rows, and all rows."""
        rows, actuals = self.rows, self.actuals
        hidden = np.where(self.periods_ahead() < self.cut, actuals, np.nan)
        parts = (
            (rows.seen < self.cut, hidden, self.weights),
            (self.held_out, actuals, self.step_weights()),
            (np.ones_like(self.held_out), actuals, self.weights),
        )
        early, held_out, whole = (
            networks.dataset(rows, chosen & among, view, targets, weights)
            for chosen, targets, weights in parts
        )
        return early, held_out, whole

    def periods_ahead(self) -> np.ndarray:
        return self.rows.seen[:, None] + np.arange(self.actuals.shape[1])

    def step_weights(self) -> np.ndarray:
        """Later origins have only their first steps known. With these, all steps count alike."""
        return 1 / np.maximum((~np.isnan(self.actuals[self.held_out])).sum(0), 1)

    def suffices(self, among: np.ndarray | bool = True) -> bool:
        known = ~np.isnan(self.actuals)
        complete = known.any(1) & (self.rows.seen + known.shape[1] <= self.cut)
        return (complete & among).sum() >= FEWEST_ROWS and known[self.held_out & among].any()


def fit(catalogue: Catalogue, settings: ForecastSettings) -> ForecastModel:
    demand = Demand.of(catalogue, settings)
    split = _split(demand, settings.seed)
    train = _genetic_members if settings.recipe == "classic" else _members
    validated, final = train(demand, split, settings)

    rows, actuals = split.rows.take(split.held_out), split.actuals[split.held_out]
    forecasts = validated.forecasts(demand, rows)
    weights = choose_weights(forecasts, actuals, split.step_weights() / rows.naive_error**2)
    calibration = _calibration(demand, split, combined(forecasts, weights), settings.seed)
    notes = _notes(
        demand, settings, final, weights, catalogue.periods - split.cut if len(actuals) else 0
    )
    return ForecastModel(settings, catalogue.freq, final, weights, calibration, notes)


def _calibration(demand: Demand, split: Split, held_out: np.ndarray, seed: int) -> Calibration:
    """From the errors of all years, since one year's are too alike.

    The networks have learnt from the early ones. So these are the classical members' errors,
    scaled by how the combination compared with those members on the held-out periods.
    """

    def around(chosen: np.ndarray, point: np.ndarray | float) -> tuple[Distribution, np.ndarray]:
        rows = split.rows.take(chosen)
        point = np.where(np.isnan(point), (rows.ets + rows.theta + rows.arima) / 3, point)
        forecast = Distribution.of(demand, rows, point, UNCALIBRATED)
        return forecast, split.actuals[chosen] * rows.ahead(demand.factors)

    def squares(point: np.ndarray | float) -> float:
        forecast, actuals = around(split.held_out, point)
        scaled = ratio(actuals - forecast.rate, around(split.held_out, np.nan)[0].noise)
        return np.nansum(np.minimum(scaled**2, WILDEST**2)) + PRIOR_ROWS * demand.horizon

    ago = demand.catalogue.periods - split.rows.seen
    weights = split.weights[:, 0] * 0.5 ** (ago / ERRORS_HALF_LIFE[demand.catalogue.freq])
    # A window from before its season had repeated missed by more than its series will now.
    ages = (~np.isnan(demand.filled)).sum(1)[split.rows.series] - 2 * demand.catalogue.season
    weights = np.where((ages >= 0) & (ages < ago), weights / 20, weights)
    most = CALIBRATION_TARGETS / demand.horizon
    chance = weights / max(weights.max(initial=1e-9), weights.sum() / most)
    drawn = np.random.default_rng(seed).random(len(chance)) < chance
    forecast, actuals = around(drawn, np.nan)
    errors = ratio(actuals - forecast.rate, forecast.noise)
    actuals[_are_wild(errors, split.rows.series[drawn])] = np.nan
    found = Calibration.of(forecast, actuals)
    return found._replace(weights=found.weights * squares(held_out) / squares(np.nan))


def _are_wild(errors: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Rows of one of a few series that missed by far more than the others, and would set theirs."""
    sums, counts = (
        np.bincount(series, each.sum(1)) for each in (np.nan_to_num(abs(errors)), ~np.isnan(errors))
    )
    if not 0 < np.count_nonzero(counts) <= MOST_OWNERS:
        return np.zeros(len(series), bool)
    missed = ratio(sums, counts)
    return missed[series] > WILD * np.nanmedian(missed)


def _split(demand: Demand, seed: int) -> Split:
    (count, periods), horizon = demand.sold.shape, demand.horizon
    layout, random = LAYOUTS[demand.catalogue.freq], np.random.default_rng(seed)
    ages = (~np.isnan(demand.filled)).sum(1)
    horizons = min(HELD_OUT_HORIZONS, ceil_div(ENOUGH_SERIES, count))
    longest = int(ages.max(initial=0))
    cut = periods - min(max(horizons * horizon, layout.block // 2), longest // 3)
    # Windows with little behind them are unlike those that are forecast from.
    youngest = max(SHORTEST, min(3 * layout.lags // 4, longest // 3))
    origins = np.arange(periods)
    recency = 0.5 ** ((periods - origins) / (HALF_LIFE * layout.span))
    is_window = origins[:, None] >= periods - ages + youngest
    counts = is_window.sum(1)
    chance = _chances(recency, counts, min(MOST_ROWS, MOST_TARGETS // horizon))
    is_window[is_window] = random.random(counts.sum()) < chance.repeat(counts)
    seen, series = np.nonzero(is_window)
    rows = windows(demand, series, seen)
    actuals = rows.ahead(demand.observed)
    usable = np.isin(rows.kind, (REGULAR, INTERMITTENT)) & ~np.isnan(actuals).all(1)
    rows, actuals = rows.take(usable), actuals[usable]
    # Rows with more of the horizon known say more.
    worth = (origins >= cut) * np.minimum(periods - origins, horizon)
    judged = _chances(worth, np.bincount(rows.seen, minlength=periods), HELD_OUT_ROWS)
    weights = (recency[rows.seen] / chance[rows.seen])[:, None]
    return Split(cut, rows, actuals, weights, random.random(len(actuals)) < judged[rows.seen])


def _chances(weights: np.ndarray, counts: np.ndarray, wanted: int) -> np.ndarray:
    """By origin: in proportion to `weights` but at most 1, to draw about `wanted` of its rows."""
    if counts[weights > 0].sum() <= wanted:
        return 1.0 * (weights > 0)
    factor = wanted / (counts * weights).sum()
    for _ in range(8):
        factor *= wanted / (counts * np.minimum(factor * weights, 1)).sum()
    return np.minimum(factor * weights, 1)


def _members(demand: Demand, split: Split, settings: ForecastSettings) -> tuple[Members, Members]:
    """As they were before the held-out periods, and after learning from those too."""
    validated: dict[str, np.ndarray] = {}
    final: dict[str, np.ndarray] = {}

    def evolve(
        design: Design, datasets: Sequence[Sequence[Dataset]]
    ) -> tuple[np.ndarray, np.ndarray]:
        early, held_out, whole = zip(*datasets, strict=True)
        return networks.evolve(design, early, held_out, whole, settings)

    ids, owners = demand.catalogue.ids, []
    if split.suffices():
        views = networks.VIEWS if settings.classical else networks.VIEWS[:-1]
        before, after = evolve(
            networks.POOLED, [split.datasets(view) for view in range(len(views))]
        )
        validated.update(zip(views, before, strict=True))
        final.update(zip(views, after, strict=True))
    if len(ids) <= MOST_OWNERS:
        owners = [each for each in range(len(ids)) if split.suffices(split.rows.series == each)]
    if owners:
        datasets = [split.datasets(networks.OWN_VIEW, split.rows.series == each) for each in owners]
        validated[networks.OWN], final[networks.OWN] = evolve(networks.PER_SERIES, datasets)
    names, classical = tuple(ids[each] for each in owners), settings.classical or not final
    kinds = tuple(np.flatnonzero(np.bincount(split.rows.kind) >= FEWEST_ROWS / 2).tolist())
    return Members(validated, names, classical, kinds), Members(final, names, classical, kinds)


def _genetic_members(
    demand: Demand, split: Split, settings: ForecastSettings
) -> tuple[Members, Members]:
    def until(periods: int) -> Members:
        genomes = {genetic.NAME: genetic.evolve(demand, periods, settings)}
        return Members(genomes, demand.catalogue.ids, False, (REGULAR,))

    return until(split.cut), until(demand.catalogue.periods)


def _notes(
    demand: Demand,
    settings: ForecastSettings,
    members: Members,
    weights: dict[str, float],
    held_out: int,
) -> list[str]:
    shares = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
    notes = [f"The forecast combines: {shares}."]
    if settings.recipe == "classic":
        notes = ["The forecast follows the classic recipe: one evolved network for each product."]
    elif not members.genomes:
        notes.append("There is too little history to train networks for this horizon.")
    if members.classical:
        notes.append(
            "ETS, Theta and ARIMA are classical methods, here on seasonally adjusted sales."
        )
    if held_out:
        notes.append(
            f"Weights come from errors on the last {held_out} periods, "
            "which were held out at first and then learnt from too."
        )
    else:
        notes.append("No period could be held out, so the intervals are a rule of thumb.")
    if settings.recipe != "classic":
        inputs = [*demand.catalogue.known, *["working days"] * has_working_days(demand.catalogue)]
        if demand.catalogue.freq in ("D", "W") and not demand.catalogue.anchor.numbered:
            inputs.append("recurring dates")
        if settings.country and inputs[len(demand.catalogue.known) :]:
            inputs.append(f"the public holidays of {settings.country}")
        elif settings.country:
            notes.append("country has no effect: it needs dated sales by day, week or month.")
        if inputs:
            notes.append(f"Where sales follow them, the forecast allows for: {', '.join(inputs)}.")
    return notes
