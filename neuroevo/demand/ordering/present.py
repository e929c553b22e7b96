"""The stock as it stands, as a scenario of one order."""

import math
from typing import NamedTuple

import numpy as np

from neuroevo.demand.forecast.arrays import grouped
from neuroevo.demand.ordering.simulator import TINY, Scenario, Terms
from neuroevo.demand.stock import Lots, Stock

_MOST_STEPS = 92  # into which the days from one delivery to the next are divided


class _Supply(NamedTuple):
    """The lots on hand and on order. Times are in periods from today."""

    product: np.ndarray
    units: np.ndarray
    arrival: np.ndarray
    expiry: np.ndarray


def present_scenario(
    stock: Stock,
    exact: Terms,
    days: float,
    mean: np.ndarray,
    variance: np.ndarray,
    signals: np.ndarray,
) -> Scenario:
    """In steps that heed the day of each arrival and expiry. A period has `days`."""
    review, lots = exact.review[0], _lots(stock, exact)
    cover = max(math.ceil(review), min(math.ceil(review * days - TINY), _MOST_STEPS))
    edges, lead = _edges(exact, lots, cover)
    life = (exact.shelf_life * cover / review + TINY).clip(min=1).astype(int)
    terms = exact._replace(lead_time=lead, review=np.full(len(lead), cover), shelf_life=life)
    steps, spreads = (_between(each, edges + stock.delay % 1) for each in (mean, variance))
    # What arrives after this order is of use only to the demand that is still to come then.
    supply = _supply(lots, edges)
    to_come = np.pad(steps, ((0, 0), (0, 1)))[:, ::-1].cumsum(1)[:, ::-1]
    is_covered = np.arange(steps.shape[1]) >= lead[:, None]
    most = np.where(is_covered, supply[0][:, :-1] + to_come[:, 1:], np.inf).min(1, keepdims=True)
    arrived, expired = (np.minimum(each, most) for each in supply)
    unknown = np.full((len(lead), 1), np.nan)
    return Scenario(terms, arrived, expired, unknown, steps[:, None], spreads[:, None], signals)


def _edges(exact: Terms, lots: _Supply, cover: int) -> tuple[np.ndarray, np.ndarray]:
    """`[products, steps + 1]`, in periods from today, and the steps before each delivery.

    Those end with each period, arrival and expiry. The `cover` steps after them are even.
    """
    lead_time = exact.lead_time[:, None]
    product, time = np.tile(lots.product, 2), np.r_[lots.arrival, lots.expiry].round(9)
    inside = (time > 0) & (time < exact.lead_time[product] - TINY) & (time != time.round())
    owners, time = np.unique(np.c_[product, time][inside], axis=0).T
    product = owners.astype(int)
    counts = np.bincount(product, minlength=len(lead_time))
    events = np.full((len(lead_time), counts.max()), np.inf)
    events[product, np.arange(len(product)) - (counts.cumsum() - counts)[product]] = time
    periods = np.arange(math.ceil(lead_time.max()))
    after = lead_time + np.linspace(0, exact.review[0], cover + 1)
    edges = np.sort(np.hstack([np.where(periods < lead_time, periods, np.inf), events, after]))
    return np.minimum(edges, after[:, -1:]), np.ceil(exact.lead_time).astype(int) + counts


def _between(amounts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each period's amount, spread evenly over it, and added up from edge to edge."""
    period = edges.astype(int).clip(max=amounts.shape[1] - 1)
    total, own = (np.take_along_axis(each, period, 1) for each in (amounts.cumsum(1), amounts))
    return np.ascontiguousarray(np.diff(total - own * (period + 1 - edges)).clip(min=0))


def _lots(stock: Stock, terms: Terms) -> _Supply:
    batches, dues = stock.batches, _dated(stock.dues, terms)
    product, units = np.r_[batches.product, dues.product], np.r_[batches.units, dues.units]
    arrival = np.r_[np.zeros(len(batches.units)), dues.time]
    expiry = np.r_[batches.time, np.full(len(dues.units), np.nan)]
    expiry = np.where(np.isnan(expiry), arrival + terms.shelf_life[product], expiry)
    return _Supply(product, units, arrival, expiry)


def _supply(lots: _Supply, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The running totals that have arrived by the start of each step, and expired by its end."""
    steps, middles = edges.shape[1], (edges[:, 1:] + edges[:, :-1]) / 2
    product, units, arrival, expiry = lots
    # A delivery counts from the start of its step, and a batch until the edge nearest its expiry.
    first = (edges[product, 1:] <= arrival[:, None] + TINY).sum(1)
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
