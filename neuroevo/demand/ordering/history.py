"""The past as a scenario, and the traditional rules that it is also replayed under."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean
from neuroevo.demand.ordering.goal import Goal, Score
from neuroevo.demand.ordering.outlook import RECENT, Outlook
from neuroevo.demand.ordering.simulator import Scenario, Terms, simulate_up_to

COVERS = np.geomspace(0.5, 8, 41)  # times the lead time and the review
SAFETY_FACTORS = np.arange(-10, 61) / 10


class Recent(NamedTuple):
    """`[products, periods]`: of the sales before each period."""

    mean: np.ndarray
    deviation: np.ndarray


def recent_sales(catalogue: Catalogue, periods: int, window: int | None = None) -> Recent:
    """Before each of the last `periods`."""
    sold, window = np.maximum(catalogue.values, 0), window or RECENT[catalogue.freq]
    ends = range(catalogue.periods - periods, catalogue.periods)
    windows = [sold[:, max(end - window, 0) : end] for end in ends]
    mean, square = (
        np.nan_to_num(np.stack([known_mean(each**power, 1) for each in windows], 1))
        for power in (1, 2)
    )
    return Recent(mean, np.sqrt(np.maximum(square - mean**2, 0)))


def past_scenario(
    catalogue: Catalogue, terms: Terms, outlook: Outlook, weights: np.ndarray
) -> Scenario:
    """It starts with a period's sales on hand, and as much due in each period of the lead time."""
    periods, horizon = outlook.variance.shape[1:]
    steps = np.arange(periods + horizon)
    usual = recent_sales(catalogue, periods).mean[:, :1].round()

    def arrived(by: np.ndarray) -> np.ndarray:
        return np.asarray(usual * (1 + np.minimum(by + 1, terms.lead_time[:, None])) * (by >= 0))

    demand = np.maximum(catalogue.values[:, -periods:], 0)
    expired = arrived(steps + 1 - terms.shelf_life[:, None])
    return Scenario(terms, arrived(steps), expired, demand, *outlook.blended(weights))


def cover_rule(scenario: Scenario, recent: Recent, goal: Goal) -> Iterator[tuple[float, Score]]:
    """Top up to so many periods of mean sales, or in proportion where lead times differ."""
    reach = (scenario.terms.lead_time + scenario.terms.review)[:, None]
    for cover in COVERS:
        run = simulate_up_to(scenario, cover * reach * recent.mean)
        yield float(cover * np.median(reach)), goal.score(run.totals)


def textbook_rule(scenario: Scenario, recent: Recent, goal: Goal) -> Iterator[tuple[float, Score]]:
    """Top up to the mean demand and z standard deviations, by the economic quantity at least."""
    terms, rate = scenario.terms, recent.mean[:, 0]
    reach = (terms.lead_time + terms.review)[:, None]
    economic = np.minimum(
        np.sqrt(2 * rate * goal.order / goal.holding), rate * terms.shelf_life / 2
    )
    scenario = scenario._replace(terms=terms._replace(minimum=np.fmax(terms.minimum, economic)))
    for z in SAFETY_FACTORS:
        run = simulate_up_to(scenario, reach * recent.mean + z * np.sqrt(reach) * recent.deviation)
        yield float(z), goal.score(run.totals)
