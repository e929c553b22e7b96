"""The shelf against a plain one with a list of batches, and the rule against known answers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from neuroevo.demand.ordering.simulator import (
    RULE_GENES,
    Aim,
    Scenario,
    Terms,
    Totals,
    network_genes,
    simulate,
    simulate_up_to,
)

NEVER = 10**6


def scenario(
    demand, lead=0, review=1, life=NEVER, pack=1, minimum=0, batches=(), mean=5, variance=5
):
    """A batch is its units, the period of its arrival and the last one in which it can be sold."""
    steps, shape = np.arange(len(demand) + lead + review), (1, len(demand), lead + review)
    arrived, expired = (
        sum((batch[0] * (steps >= batch[key]) for batch in batches), 0.0 * steps)[None]
        for key in (1, 2)
    )
    terms = Terms(*(np.array([each]) for each in (lead, review, life, 1.0 * pack, 1.0 * minimum)))
    forecasts = (np.full(shape, 1.0 * each) for each in (mean, variance))
    signals = np.ones((*shape[:2], 2)) * (0, 1)
    return Scenario(terms, arrived, expired, np.array([demand], float), *forecasts, signals)


def plain_shelf(decide, demand, lead, review, life, pack, minimum, batches):
    batches, orders, cycles = [list(batch) for batch in batches], [], {}
    totals = dict.fromkeys(Totals._fields, 0)
    for t, wanted in enumerate(demand):
        order = decide(t, sum(batch[0] for batch in batches)) if t % review == 0 else 0
        order = pack * math.ceil(max(order, minimum) / pack) if order > 0 else 0
        orders.append(order)
        batches.append([order, t + lead, t + lead + life - 1])
        shelf = sorted((b for b in batches if b[1] <= t), key=lambda batch: batch[2])
        lost = 0 if math.isnan(wanted) else wanted
        for batch in shelf:
            taken = min(batch[0], lost)
            batch[0], lost = batch[0] - taken, lost - taken
        wasted = sum(batch[0] for batch in shelf if batch[2] == t)
        held = sum(batch[0] for batch in shelf) - wasted
        batches = [batch for batch in batches if batch[2] > t]
        if t >= lead and not math.isnan(wanted):
            period = {"held": held, "sold": wanted - lost, "lost": lost, "wasted": wasted}
            for key, value in (period | {"periods": 1, "orders": order > 0}).items():
                totals[key] += value
            cycles.setdefault((t - lead) // review, []).append(lost > 0)
    return orders, totals | {"cycles": len(cycles), "short_cycles": sum(map(any, cycles.values()))}


@st.composite
def cases(draw):
    lead, life = draw(st.integers(0, 4)), draw(st.sampled_from([1, 2, 3, 6, NEVER]))
    sales = st.integers(0, 12) | st.just(math.nan)
    on_hand = st.tuples(st.integers(0, 15), st.just(0), st.integers(0, life - 1))
    due = [(draw(st.integers(0, 9)), t, t + life - 1) for t in range(lead)]
    return {
        "demand": draw(st.lists(sales, min_size=8, max_size=30)),
        "lead": lead,
        "review": draw(st.integers(1, 4)),
        "life": life,
        "pack": draw(st.sampled_from([1, 3, 10])),
        "minimum": draw(st.sampled_from([0, 7])),
        "batches": draw(st.lists(on_hand, max_size=3)) + due,
    }


def totals_of(run):
    return {key: values[0] for key, values in run.totals._asdict().items()}


@settings(max_examples=200)
@given(cases(), st.integers(0, 2**16))
def test_topping_up_agrees_with_a_plain_shelf(case, seed):
    levels = np.random.default_rng(seed).integers(0, 50, len(case["demand"])).astype(float)
    run = simulate_up_to(scenario(**case), levels[None])
    orders, totals = plain_shelf(lambda t, position: levels[t] - position, **case)
    assert (run.orders[0].tolist(), totals_of(run)) == (orders, totals)


@settings(max_examples=200)
@given(cases(), st.integers(0, 2**16), st.integers(0, 7))
def test_any_rule_orders_whole_packs_and_never_sees_later_sales(case, seed, now):
    random = np.random.default_rng(seed)
    genes, aim = random.normal(0, 0.5, RULE_GENES + network_genes(2)), Aim(np.ones(1), 3.0, True)
    run = simulate(scenario(**case), aim, genes)
    orders, totals = plain_shelf(lambda t, _: run.orders[0, t], **case)
    assert (run.orders[0].tolist(), totals_of(run)) == (orders, totals)

    case["demand"][now:] = random.integers(0, 40, len(case["demand"]) - now).tolist()
    assert simulate(scenario(**case), aim, genes).orders[0, : now + 1].tolist() == orders[: now + 1]


def test_a_glut_does_not_swell_the_safety_stock():
    genes, aim = np.full(RULE_GENES, 0.3), Aim(np.ones(1), 0.0, True)
    ample, glut = (
        simulate(scenario([5], lead=2, batches=[(units, 0, NEVER)]), aim, genes).reasons.target
        for units in (50, 5000)
    )
    assert ample == glut


@pytest.mark.parametrize(("lead", "shortage", "least"), [(1, 4, 4.04), (2, 9, 6.09), (4, 19, 8.89)])
def test_the_unevolved_rule_is_near_the_optimum_for_lost_sales(lead, shortage, least):
    """The optima are Zipkin's (2008), for Poisson demand of mean 5."""
    demand = np.random.default_rng(0).poisson(5, 50_000)
    aim = Aim(stats.norm.ppf([shortage / (shortage + 1)]), 0.0, True)
    totals = totals_of(simulate(scenario(demand, lead), aim, np.zeros(RULE_GENES)))
    cost = (totals["held"] + shortage * totals["lost"]) / totals["periods"]
    assert cost == pytest.approx(least, rel=0.025)
