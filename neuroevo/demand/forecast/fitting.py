"""Fitting: learn from the early periods, judge on the last ones, and then learn from all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast import classic, networks, uncertainty
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.evolving import Dataset
from neuroevo.demand.forecast.intermittent import pauses_yearly
from neuroevo.demand.forecast.members import Members, choose_weights, combined
from neuroevo.demand.forecast.model import ForecastModel, demand_for
from neuroevo.demand.forecast.networks import Plan
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.windows import (
    LAYOUTS,
    LEAST_SPREAD,
    REGULAR,
    SHORTEST,
    Windows,
    windows,
)

MOST_ROWS, MOST_TARGETS = 50_000, 1_000_000  # that networks learn from; the rest are left out
HELD_OUT_ROWS = 6_000
HELD_OUT_HORIZONS = 4  # at most, for a catalogue of few series
ENOUGH_SERIES = 100  # for one horizon to be enough
FEWEST_ROWS = 40  # with a whole horizon ahead, for a network to be trained
MOST_OWNERS = 32  # in a larger catalogue, no series gets a network of its own
HALF_LIFE = 2  # of a window's weight, in the spans that windows look back on


class Split(NamedTuple):
    """Windows of regular series, and what followed each. Periods from `cut` on are held out."""

    cut: int
    rows: Windows
    actuals: np.ndarray
    weights: np.ndarray  # [rows, 1]
    held_out: np.ndarray  # whether a row is one to judge on

    def lessons(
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
            networks.lesson(rows, chosen & among, view, targets, weights)
            for chosen, targets, weights in parts
        )
        return early, held_out, whole

    def periods_ahead(self) -> np.ndarray:
        return self.rows.seen[:, None] + np.arange(self.actuals.shape[1])

    def step_weights(self) -> np.ndarray:
        """Later origins have only their first steps known. With these, all steps count alike."""
        return 1 / np.maximum((~np.isnan(self.actuals[self.held_out])).sum(0), 1)

    def teaches(self, among: np.ndarray | bool = True) -> bool:
        known = ~np.isnan(self.actuals)
        complete = known.any(1) & (self.rows.seen + known.shape[1] <= self.cut)
        return (complete & among).sum() >= FEWEST_ROWS and known[self.held_out & among].any()


def fit(catalogue: Catalogue, settings: ForecastSettings) -> ForecastModel:
    demand = demand_for(catalogue, settings)
    split = _split(demand, settings.seed)
    train = _classic_members if settings.recipe == "classic" else _members
    validated, final = train(demand, split, settings)

    rows, actuals = split.rows.take(split.held_out), split.actuals[split.held_out]
    forecasts = validated.forecasts(demand, rows)
    weights = choose_weights(forecasts, actuals, split.step_weights() / rows.naive_error)
    point = combined(forecasts, weights)
    errors = actuals - np.where(np.isnan(point), rows.level, point)
    errors[rows.spread < 2 * LEAST_SPREAD * np.abs(rows.level)] = np.nan  # unlike any other's
    errors[uncertainty.are_wild(errors, rows.spread, rows.series)] = np.nan
    tilt = uncertainty.Tilt.of(errors, rows.spread, rows.level)
    spread = tilt.applied(rows.spread, rows.level)
    stock = uncertainty.stock_margins(errors, spread, settings.service_level or 0.5)
    margins = np.vstack([uncertainty.margins(errors, spread), stock])
    notes = _notes(
        demand, settings, final, weights, catalogue.periods - split.cut if len(actuals) else 0
    )
    return ForecastModel(settings, catalogue.freq, final, weights, margins, tilt, notes)


def _split(demand: Demand, seed: int) -> Split:
    (count, periods), horizon = demand.sold.shape, demand.horizon
    layout, random = LAYOUTS[demand.catalogue.freq], np.random.default_rng(seed)
    ages = (~np.isnan(demand.filled)).sum(1)
    horizons = min(HELD_OUT_HORIZONS, -(-ENOUGH_SERIES // count))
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
    usable = (rows.kind == REGULAR) & ~np.isnan(actuals).all(1) & ~pauses_yearly(demand)[series]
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

    def evolve(plan: Plan, lessons: Sequence[Sequence[Dataset]]) -> tuple[np.ndarray, np.ndarray]:
        early, held_out, whole = zip(*lessons, strict=True)
        return networks.evolve(plan, early, held_out, whole, settings)

    ids, owners = demand.catalogue.ids, []
    if split.teaches():
        views = networks.VIEWS if settings.classical else networks.VIEWS[:-1]
        before, after = evolve(networks.POOLED, [split.lessons(view) for view in range(len(views))])
        validated, final = (
            dict(zip(views, before, strict=True)),
            dict(zip(views, after, strict=True)),
        )
    if len(ids) <= MOST_OWNERS:
        owners = [each for each in range(len(ids)) if split.teaches(split.rows.series == each)]
    if owners:
        lessons = [split.lessons(networks.OWN_VIEW, split.rows.series == each) for each in owners]
        validated[networks.OWN], final[networks.OWN] = evolve(networks.PER_SERIES, lessons)
    names, classical = tuple(ids[each] for each in owners), settings.classical or not final
    return Members(validated, names, classical), Members(final, names, classical)


def _classic_members(
    demand: Demand, split: Split, settings: ForecastSettings
) -> tuple[Members, Members]:
    def until(periods: int) -> Members:
        genomes = {classic.CLASSIC: classic.evolve(demand, periods, settings)}
        return Members(genomes, demand.catalogue.ids, classical=False)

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
        notes.append("There is too little regular history to train networks for this horizon.")
    if members.classical:
        notes.append(
            "ETS, Theta and ARIMA are classical methods, here on seasonally adjusted sales."
        )
    if held_out:
        notes.append(
            f"Weights and intervals come from errors on the last {held_out} periods, "
            "which were held out at first and then learnt from too."
        )
    else:
        notes.append("No period could be held out, so the intervals are a rule of thumb.")
    if settings.recipe != "classic":
        inputs = [*demand.catalogue.known, *["working days"] * (demand.catalogue.freq == "M")]
        if inputs:
            notes.append(f"Where sales follow them, the forecast allows for: {', '.join(inputs)}.")
    return notes
