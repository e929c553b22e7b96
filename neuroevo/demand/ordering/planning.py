"""Today's orders: the rule that the history gave, applied to the stock as it stands."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import grouped
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.model import ForecastModel, spike_doubts
from neuroevo.demand.forecast.settings import MAX_HORIZON
from neuroevo.demand.ordering.goal import Goal
from neuroevo.demand.ordering.learning import Rule, learn, recorded, sample
from neuroevo.demand.ordering.outlook import outlook
from neuroevo.demand.ordering.settings import DAYS, OrderSettings
from neuroevo.demand.ordering.simulator import Reasons, Scenario, Terms, simulate
from neuroevo.demand.ordering.stock import Lots, Stock
from neuroevo.demand.periods import NAMES, counted
from neuroevo.errors import require
from neuroevo.state import ceil_div

FOREVER = 10**6  # periods
_MOST_CELLS = 1_500_000  # of sales, to fit on or to forecast from at once
_SPARE = 7  # periods by which a replay's forecasts may look further


@dataclass(frozen=True)
class Plan:
    """Arrays are by product of the sales. Only those that the stock counts have an order."""

    catalogue: Catalogue
    stock: Stock
    review: float
    goal: Goal
    rule: Rule
    orders: np.ndarray
    reasons: Reasons
    expected: np.ndarray  # [products, periods]: the demand from today on
    stopped: np.ndarray  # for how many periods a steady seller has sold nothing
    doubts: tuple[str, ...]


def horizon(catalogue: Catalogue, stock: Stock, settings: OrderSettings) -> int:
    """The periods to forecast, from the end of the sales to the last delivery after next."""
    lead_time, review = (
        stock.lead_time[stock.counted].max(),
        settings.in_periods("review", catalogue.freq),
    )
    require(
        review * DAYS[catalogue.freq] > 0.99,
        f"review={settings.review} is less than a day, which is the least between two orders.",
    )
    periods = math.ceil(stock.delay) + math.ceil(lead_time) + math.ceil(review)
    require(
        periods <= MAX_HORIZON - _SPARE,
        f"The lead time, the review and any wait since the sales ended come to "
        f"{counted(periods, NAMES[catalogue.freq])}, over the limit of {MAX_HORIZON - _SPARE}. "
        "Check their units, or use a longer freq.",
    )
    return periods


def plan(catalogue: Catalogue, stock: Stock, settings: OrderSettings) -> Plan:
    periods, review = (
        horizon(catalogue, stock, settings),
        settings.in_periods("review", catalogue.freq),
    )
    exact = Terms(
        np.where(stock.counted, stock.lead_time, 0),
        np.full(len(catalogue.ids), float(review)),
        stock.shelf_life.clip(max=FOREVER),
        stock.pack_size,
        stock.minimum_order,
    )
    whole = exact._replace(
        lead_time=np.ceil(exact.lead_time).astype(int),
        review=np.ceil(exact.review).astype(int),
        shelf_life=exact.shelf_life.clip(min=1).astype(int),
    )
    rows = np.flatnonzero(stock.counted)
    record = recorded(catalogue.take(rows), whole.take(rows), settings)
    rule = learn(record, Goal.of(settings, math.ceil(review), catalogue.freq), settings.seed)

    some = catalogue.take(sample(catalogue, _MOST_CELLS // catalogue.periods))
    model = fit(some, settings.for_forecast(periods))
    mean, variance, signals, stopped, spikes = _ahead(model, catalogue, rule, int(stock.delay))
    edges = _edges(exact, whole)
    arrived, expired = _supply(stock, exact, edges)
    times, unknown = edges + stock.delay % 1, np.full((len(edges), 1), np.nan)
    steps, spreads = (_between(each[:, 0], times)[:, None] for each in (mean, variance))
    scenario = Scenario(whole, arrived, expired, unknown, steps, spreads, signals)
    goal = Goal.of(settings, review, catalogue.freq)
    orders, _, reasons = simulate(scenario, goal.aim(exact), rule.genes)
    return Plan(
        catalogue,
        stock,
        review,
        goal,
        rule,
        orders[:, 0] * stock.counted,
        reasons,
        mean[:, 0],
        stopped,
        spike_doubts(catalogue, spikes),
    )


def _ahead(
    model: ForecastModel, catalogue: Catalogue, rule: Rule, skipped: int
) -> list[np.ndarray]:
    """The blended outlook, the stops and the spikes. Blocks of products bound the memory."""

    def of(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        demand = Demand.of(catalogue.take(rows), model.settings)
        ahead = outlook(model, demand, model.horizon - skipped, [skipped])
        return *ahead.blended(rule.weights), demand.stopped, demand.spikes

    blocks = ceil_div(catalogue.values.size, _MOST_CELLS)
    parts = map(of, np.array_split(np.arange(len(catalogue.ids)), blocks))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _edges(exact: Terms, whole: Terms) -> np.ndarray:
    """`[products, steps + 1]`: in periods from today. A short step ends at each delivery."""
    steps = np.arange(whole.reach.max() + 1)
    after = (steps - whole.lead_time[:, None]).clip(0, exact.review[:, None])
    return np.asarray(np.minimum(steps, exact.lead_time[:, None]) + after)


def _between(amounts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each period's amount, spread evenly over it, and added up from edge to edge."""
    period = edges.astype(int).clip(max=amounts.shape[1] - 1)
    total, own = (np.take_along_axis(each, period, 1) for each in (amounts.cumsum(1), amounts))
    return np.ascontiguousarray(np.diff(total - own * (period + 1 - edges)).clip(min=0))


def _supply(stock: Stock, terms: Terms, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The running totals that have arrived by the start of each step, and expired by its end."""
    steps, middles = edges.shape[1], (edges[:, 1:] + edges[:, :-1]) / 2
    batches, dues = stock.batches, _dated(stock.dues, terms)
    product, units = np.r_[batches.product, dues.product], np.r_[batches.units, dues.units]
    arrival = np.r_[np.zeros(len(batches.units)), dues.time]
    expiry = np.r_[batches.time, np.full(len(dues.units), np.nan)]
    expiry = np.where(np.isnan(expiry), arrival + terms.shelf_life[product], expiry)
    # A delivery counts from the start of its step, and a batch until the edge nearest its expiry.
    first = (edges[product, 1:] <= arrival[:, None] + 1e-9).sum(1)
    last = np.maximum((middles[product] < expiry[:, None]).sum(1) - 1, -1)
    last = np.where(expiry > edges[product, -1], steps - 1, last)

    def running(step: np.ndarray) -> np.ndarray:
        cells = (product * steps + step.clip(min=0))[None]
        sums = grouped((units * (last >= first))[None], cells, len(edges) * steps)
        return np.asarray(sums.reshape(-1, steps).cumsum(1), float)

    return running(first), running(last)


def _dated(dues: Lots, terms: Terms) -> Lots:
    """What has no date is shared between the earlier orders that can still be on their way."""
    lead_time, review = terms.lead_time[dues.product], terms.review[dues.product]
    count = np.where(np.isnan(dues.time), np.maximum(lead_time // review, 1), 1).astype(int)
    lot = np.arange(len(count)).repeat(count)
    earlier = np.arange(len(lot)) - (count.cumsum() - count)[lot] + 1
    time = np.maximum(lead_time[lot] - earlier * review[lot], 0)
    time = np.where(np.isnan(dues.time[lot]), time, dues.time[lot])
    return Lots(dues.product[lot], (dues.units / count)[lot], time)
