"""Today's orders: the rule that the history gave, applied to the stock as it stands."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.model import ForecastModel, spike_doubts
from neuroevo.demand.forecast.settings import MAX_HORIZON
from neuroevo.demand.forecast.stops import Wait
from neuroevo.demand.ordering.goal import Goal
from neuroevo.demand.ordering.learning import Rule, learn, recorded, sample
from neuroevo.demand.ordering.levels import NOTICED, Shifts
from neuroevo.demand.ordering.outlook import outlook
from neuroevo.demand.ordering.present import present_scenario
from neuroevo.demand.ordering.settings import DAYS, OrderSettings
from neuroevo.demand.ordering.simulator import Reasons, Terms, simulate
from neuroevo.demand.ordering.stockouts import Stockouts, shop_was_open
from neuroevo.demand.periods import NAMES
from neuroevo.demand.stock import Stock
from neuroevo.demand.wording import counted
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
    wait: Wait
    stockouts: Stockouts
    stopped: np.ndarray  # whether it has sold nothing for too long, and so gets no order
    shifts: Shifts
    doubts: tuple[str, ...]


def horizon(catalogue: Catalogue, stock: Stock, settings: OrderSettings) -> int:
    """The periods to forecast, from the end of the sales to the last delivery after next."""
    lead_time = stock.lead_time[stock.counted].max()
    review = settings.in_periods("review", catalogue.freq)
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
    periods = horizon(catalogue, stock, settings)
    review = settings.in_periods("review", catalogue.freq)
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

    # Today's stock was not known in the past, so the replay above is of the sales as they came.
    wait = Wait.of(catalogue)
    stockouts = Stockouts.of(catalogue, wait, stock)
    demanded = stockouts.marked(catalogue)
    some = demanded.take(sample(demanded, _MOST_CELLS // catalogue.periods))
    model = fit(some, settings.for_forecast(periods))
    mean, variance, signals, spikes, faded, *found = _ahead(model, demanded, rule, int(stock.delay))
    shifts = Shifts(*found)
    # The forecast allows for a return, but stock that is bought for one may never sell.
    fell_to_none = (shifts.periods > NOTICED) & (shifts.factor < 1) & wait.is_too_long()
    fell_to_none &= wait.periods >= shifts.periods - 1  # it may have ended within a period
    fell_to_none &= ~stockouts.going_on & (catalogue.values[:, -1] == 0)
    stopped = (faded > 0) | (fell_to_none & shop_was_open(catalogue, shifts.periods))
    mean[stopped] = variance[stopped] = 0
    goal = Goal.of(settings, review, catalogue.freq)
    today = present_scenario(
        stock, exact, DAYS[catalogue.freq], mean[:, 0], variance[:, 0], signals
    )
    aim, step = goal.aim(exact), float(review / today.terms.review[0])
    aim = aim._replace(order_cost=aim.order_cost / step, stocked_from=aim.stocked_from * step)
    orders, _, reasons = simulate(today, aim, rule.genes)
    return Plan(
        catalogue,
        stock,
        review,
        goal,
        rule,
        orders[:, 0] * stock.counted,
        reasons,
        mean[:, 0],
        wait,
        stockouts,
        stopped,
        shifts,
        spike_doubts(catalogue, spikes),
    )


def _ahead(
    model: ForecastModel, catalogue: Catalogue, rule: Rule, skipped: int
) -> list[np.ndarray]:
    """The blended outlook, spikes, stops and shifts. Blocks of products bound the memory."""

    def of(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        demand = Demand.of(catalogue.take(rows), model.settings)
        ahead = outlook(model, demand, model.horizon - skipped, [skipped])
        return *ahead.blended(rule.weights), demand.spikes, demand.stopped, *Shifts.of(demand)

    blocks = ceil_div(catalogue.values.size, _MOST_CELLS)
    parts = map(of, np.array_split(np.arange(len(catalogue.ids)), blocks))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
