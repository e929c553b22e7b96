"""The ordering rule, and the shelf on which it is evolved, replayed and applied today.

Stock is counted in running totals: the units that have `arrived` by the start of each period, and
those of them that have `expired` by its end. The earliest expiry is sold first, so the only other
state is how many units are `gone`, whether sold or thrown away.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from neuroevo.backends.kernel_cache import cached_jit

# The rule's genes, which are all 0 before evolution. A network's weights may follow them.
RULE_GENES = 8
SAFETY, SAFETY_BY_SIZE, SAFETY_BY_EXPIRY, DOUBT, CREDIT, LOT, PATIENCE, SCATTER = range(RULE_GENES)
HIDDEN = 3
FEW = 3.0  # units
TINY = 1e-9

# None allocates, and counting references to the arrays would take most of their time.
kernel = partial(cached_jit, _nrt=False, forceinline=True)


class Terms(NamedTuple):
    """Of each product, in whole periods and units."""

    lead_time: np.ndarray
    review: np.ndarray  # between orders
    shelf_life: np.ndarray  # from arrival
    pack: np.ndarray
    minimum: np.ndarray

    @property
    def reach(self) -> np.ndarray:
        """The periods that an order must look ahead."""
        return np.asarray(self.lead_time + self.review)

    def take(self, rows: np.ndarray) -> "Terms":
        return Terms(*(each[rows] for each in self))


class Aim(NamedTuple):
    """Where the rule starts from."""

    safety: np.ndarray  # [products]: the normal score of the chance that stock is enough
    order_cost: float  # over the cost of holding a unit for a period
    waits: bool  # whether a shortfall may be too small to be worth a pack or an order
    stocked_from: float = math.inf  # the demand in a period from which one unit is always kept


class Scenario(NamedTuple):
    """Products over a run of periods, with what was forecast at the start of each."""

    terms: Terms
    arrived: np.ndarray  # [products, periods + horizon]: without any new order
    expired: np.ndarray
    demand: np.ndarray  # [products, periods]: NaN where unknown
    mean: np.ndarray  # [products, periods, horizon]
    variance: np.ndarray  # likewise: what each period adds to that of the running total
    signals: np.ndarray  # [products, periods, inputs]: see `Outlook.blended`
    first_scored: int = 0


class Totals(NamedTuple):
    """Of each product, over the periods with known demand from its first delivery on."""

    periods: np.ndarray
    held: np.ndarray
    sold: np.ndarray
    lost: np.ndarray
    wasted: np.ndarray
    orders: np.ndarray
    cycles: np.ndarray
    short_cycles: np.ndarray


class Reasons(NamedTuple):
    """For each product's last order."""

    before: np.ndarray  # the demand that is expected before the delivery
    spread: np.ndarray  # its standard deviation
    unmet: np.ndarray  # the part of it that is expected to be lost
    left: np.ndarray  # the stock that is expected to be of use after it
    demand: np.ndarray  # from the delivery to the next one
    target: np.ndarray


class Run(NamedTuple):
    orders: np.ndarray  # [products, periods]
    totals: Totals
    reasons: Reasons


def network_genes(inputs: int) -> int:
    return HIDDEN * (inputs + 2)


def simulate(scenario: Scenario, aim: Aim, genes: np.ndarray) -> Run:
    """Under the rule that `genes` make."""
    return _run(scenario, aim, np.asarray(genes, float), np.empty((0, 0)))


def simulate_up_to(scenario: Scenario, levels: np.ndarray) -> Run:
    """Under the rule that tops up the stock on hand and on order to `[products, periods]`."""
    return _run(scenario, Aim(np.empty(0), 0.0, False), np.empty(0), np.ascontiguousarray(levels))


def _run(scenario: Scenario, aim: Aim, genes: np.ndarray, levels: np.ndarray) -> Run:
    count, orders = len(scenario.demand), np.zeros(scenario.demand.shape)
    totals, reasons = (np.zeros((len(kind._fields), count)) for kind in (Totals, Reasons))
    run = Run(orders, Totals(*totals), Reasons(*reasons))
    _simulate(scenario, aim, genes, levels, run, *np.empty((2, scenario.arrived.shape[1])))
    return run


@kernel
def _simulate(
    scenario: Scenario,
    aim: Aim,
    genes: np.ndarray,
    levels: np.ndarray,
    run: Run,
    arrived: np.ndarray,
    expired: np.ndarray,
) -> None:
    terms, totals = scenario.terms, run.totals
    for product in range(len(scenario.demand)):
        given, given_expired = scenario.arrived[product], scenario.expired[product]
        for t in range(len(arrived)):
            arrived[t], expired[t] = given[t], given_expired[t]
        lead, review = terms.lead_time[product], terms.review[product]
        life, pack = terms.shelf_life[product], terms.pack[product]
        ordered, gone, counted, short = 0.0, 0.0, -1, -1
        for t in range(scenario.demand.shape[1]):
            order = 0.0
            if t % review == 0:
                if len(levels):
                    order = np.floor(levels[product, t] - (given[-1] + ordered - gone) + 0.5)
                else:
                    order = _rule(scenario, aim, genes, product, t, arrived, expired, gone, run)
                order = pack * np.ceil(max(order, terms.minimum[product]) / pack) * (order > 0)
                run.orders[product, t], ordered = order, ordered + order
                # As far as the next order looks.
                for later in range(t + lead, min(t + lead + 2 * review, len(arrived))):
                    arrived[later] = given[later] + ordered
                    born = later + 1 - life
                    if born >= 0:
                        expired[later] = given_expired[later] + arrived[born] - given[born]

            demand = scenario.demand[product, t]
            sold = 0.0 if np.isnan(demand) else min(demand, arrived[t] - gone)
            wasted = max(expired[t] - gone - sold, 0.0)
            gone += sold + wasted
            if t >= max(lead, scenario.first_scored) and not np.isnan(demand):
                totals.periods[product] += 1
                totals.held[product] += arrived[t] - gone
                totals.sold[product] += sold
                totals.lost[product] += demand - sold
                totals.wasted[product] += wasted
                totals.orders[product] += order > 0
                cycle = (t - lead) // review
                totals.cycles[product] += cycle != counted
                counted = cycle
                if demand - sold > TINY * demand and cycle != short:
                    totals.short_cycles[product] += 1
                    short = cycle


@kernel
def _rule(
    scenario: Scenario,
    aim: Aim,
    genes: np.ndarray,
    product: int,
    t: int,
    arrived: np.ndarray,
    expired: np.ndarray,
    gone: float,
    run: Run,
) -> float:
    """Units to order: a quantile of the demand that the delivery must meet, less the stock then."""
    terms, means, variances = scenario.terms, scenario.mean, scenario.variance
    lead, life = terms.lead_time[product], terms.shelf_life[product]
    cover = min(terms.review[product], life)
    # The first signal is the log of how much more recent sales scattered than the forecast expects.
    widening = math.exp((0.5 + genes[SCATTER]) * scenario.signals[product, t, 0])

    # Project the stock, with its variance. A sale that is lost on the way needs no replacing.
    before = squares = unmet = doubt = 0.0
    for step in range(lead):
        stock, mean = arrived[t + step] - gone, means[product, t, step]
        added = widening * variances[product, t, step]
        left, doubt = _positive_part(stock - mean, doubt + added)
        squares += added
        if left > stock:  # lumpy demand on an empty shelf
            left, doubt = stock, 0.0
        before, unmet, gone = before + mean, unmet + mean - stock + left, gone + stock - left
        if expired[t + step] > 0:
            wasted, spread = _positive_part(expired[t + step] - gone, doubt)
            gone, doubt = gone + wasted, (math.sqrt(doubt) - math.sqrt(spread)) ** 2
    demand = variance = 0.0
    for step in range(lead, lead + cover):
        if step > lead:  # what expires unsold within the cover is of no use to it
            gone = max(gone, expired[t + step - 1] - demand)
        demand += means[product, t, step]
        variance += widening * variances[product, t, step]
    left = max(arrived[t + lead + cover - 1] - gone, 0.0)

    target = order = 0.0
    if demand > 0:
        rate, spread, pack = demand / cover, math.sqrt(variance), terms.pack[product]
        # The stock then is uncertain too, though it cannot be less than none.
        wider = math.sqrt(variance + doubt * max(0.5 + genes[DOUBT], 0.0))
        economic = min(math.sqrt(2 * aim.order_cost * rate) * (1 + genes[LOT]), rate * life / 2)
        lot = max(pack, terms.minimum[product], economic)
        size, expiry = demand / (demand + 3) - 0.5, min((demand + spread + lot) / (rate * life), 2)
        safety = aim.safety[product]
        if aim.waits and lot > 1:  # a day's wait saves holding the whole lot, and risks one day
            saved = math.log1p((lot - 1) / (wider + TINY)) / (max(safety, 0.0) + 0.8)
            safety -= saved * (1 + genes[PATIENCE])
        safety += genes[SAFETY] + genes[SAFETY_BY_SIZE] * size + genes[SAFETY_BY_EXPIRY] * expiry
        if len(genes) > RULE_GENES:
            safety += _network(genes, scenario.signals, product, t)
        target = _quantile(demand, variance, safety) + min(safety * (wider - spread), left)
        target += genes[CREDIT] * 0.3 * min(left, target)
        if rate >= max(aim.stocked_from, 1 / life):
            target = max(target, 1.0)
        if target - left > 0.5:
            order = target - left - 0.5 + max(economic - (demand + pack) / 2, 0.0)
    reasons = run.reasons
    reasons.before[product], reasons.unmet[product], reasons.left[product] = before, unmet, left
    reasons.demand[product], reasons.target[product] = demand, target
    reasons.spread[product] = math.sqrt(squares)
    return order


@kernel
def _positive_part(mean: float, variance: float) -> tuple[float, float]:
    """The mean and variance of max(x, 0), for a uniform x. A normal one does no better."""
    reach = math.sqrt(3 * variance)
    if abs(mean) >= reach:
        return (mean, variance) if mean > 0 else (0.0, 0.0)
    top = mean + reach
    first = top**2 / (4 * reach)
    return first, first * (2 * top / 3 - first)


@kernel
def _quantile(mean: float, variance: float, score: float) -> float:
    """At a normal `score`. For a small mean, it rounds to that of a negative binomial count."""
    if mean > FEW or variance < mean / 2:  # gamma, after Wilson and Hilferty (1931)
        spread = math.sqrt(variance) / (3 * mean)
        return mean * max(1 - spread**2 + score * spread, 0.0) ** 3
    share, chance = math.erfc(-min(score, 4.0) / math.sqrt(2)) / 2, min(mean / variance, 0.999)
    size, count = mean * chance / (1 - chance), 0
    mass = chance**size
    while share > mass and count < 1000:
        share, mass = share - mass, mass * (size + count) * (1 - chance) / (count + 1)
        count += 1
    return max(count - 0.5 + min(share / mass, 1.0), 0.0)


@kernel
def _network(genes: np.ndarray, signals: np.ndarray, product: int, t: int) -> float:
    inputs, output = signals.shape[2], 0.0
    for unit in range(HIDDEN):
        first = RULE_GENES + unit * (inputs + 2)
        total = genes[first + inputs]
        for each in range(inputs):
            total += genes[first + each] * signals[product, t, each]
        output += (0.5 + genes[first + inputs + 1]) * total / (1 + abs(total))
    return output
