"""What is learnt from a history, and that it is learnt from the past alone."""

from dataclasses import replace

import numpy as np
import pytest

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.ordering import history, learning
from neuroevo.demand.ordering.goal import Goal
from neuroevo.demand.ordering.outlook import Outlook, past_outlook
from neuroevo.demand.ordering.settings import Costs, OrderSettings
from neuroevo.demand.ordering.simulator import RULE_GENES, SCATTER, Terms, network_genes, simulate
from tests.ordering.test_simulator import scenario

COSTS = OrderSettings(costs=Costs(holding=0.05, shortage=1, order=2))


def shop(freq="W", count=40, periods=140):
    random = np.random.default_rng(0)
    season = 1 + 0.6 * np.sin(np.arange(periods) * 2 * np.pi / 52)
    values = random.poisson(random.lognormal(1.5, 1, (count, 1)) * season).astype(float)
    values[random.random(values.shape) < 0.02] = np.nan
    terms = Terms(*(np.full(count, each) for each in (2, 1, 30, 6.0, 0.0)))
    return Catalogue(tuple(map(str, range(count))), freq, values, np.full(count, 2800)), terms


@pytest.mark.parametrize(("freq", "periods", "horizon"), [("W", 12, 3), ("D", 60, 4)])
def test_no_later_sale_changes_an_earlier_order(freq, periods, horizon):
    catalogue, terms = shop(freq)
    model, goal = fit(catalogue.cut(periods), COSTS.for_forecast(horizon)), Goal.of(COSTS, 1, "W")
    genes = np.random.default_rng(0).normal(0, 0.2, RULE_GENES + network_genes(6))

    def orders(values):
        sales = replace(catalogue, values=values)
        outlook = past_outlook(model, sales, periods, 3, horizon - 2)
        past = history.past_scenario(sales, terms, outlook, np.full(4, 0.25))
        return simulate(past, goal.aim(terms), genes).orders

    changed = catalogue.values.copy()
    changed[:, -6:] = 3 * changed[::-1, -6:]
    before, after = orders(catalogue.values), orders(changed)
    assert np.array_equal(before[:, :-5], after[:, :-5])
    assert not np.array_equal(before, after)


def test_the_rule_beats_the_usual_ones_on_held_out_periods():
    replay = learning.learn(learning.recorded(*shop(), COSTS), Goal.of(COSTS, 1, "W"), 0).replay
    costs = {name: score.cost for name, score in replay.scores.items()}
    assert costs[replay.chosen] < min(costs[learning.COVER], costs[learning.TEXTBOOK])
    assert replay.chosen == learning.EVOLVED or (
        costs[learning.NETWORK] < 0.995 * costs[learning.EVOLVED]
    )


def test_evolution_heeds_recent_scatter_where_the_forecast_misjudges_it():
    random, count, periods = np.random.default_rng(0), 60, 100
    dispersion = np.resize([1.5, 24.0], (count, 1)).repeat(periods, 1)
    sales = random.negative_binomial(20 / (dispersion - 1), 1 / dispersion).astype(float)
    catalogue = Catalogue(tuple(map(str, range(count))), "W", sales, np.full(count, 2800))
    terms = Terms(*(np.full(count, each) for each in (0, 1, 1000, 1.0, 0.0)))
    means, variance = np.full((count, periods, 1, 4), 20.0), np.full((count, periods, 1), 120.0)
    outlook = Outlook(means, variance, dispersion)
    past = history.past_scenario(catalogue, terms, outlook, np.eye(4)[0])
    goal = Goal.of(OrderSettings(costs=Costs(holding=0.1, shortage=1)), 1, "W")
    genes = learning.evolve(past, goal, np.zeros(RULE_GENES), False, 0)
    assert 0.5 + genes[SCATTER] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_evolution_restores_the_service_that_a_poor_forecast_loses(level):
    goal = Goal.of(OrderSettings(service_level=level), 1, "W")
    past, future = (
        scenario(np.random.default_rng(seed).poisson(24, 3000), lead=1, mean=20, variance=20)
        for seed in (0, 1)
    )

    def service(genes):
        return goal.score(simulate(future, goal.aim(future.terms), genes).totals).service_level

    unevolved = np.zeros(RULE_GENES)
    assert service(unevolved) < level - 0.1
    assert level - 0.02 < service(learning.evolve(past, goal, unevolved, False, 0)) < level + 0.06


def test_the_blend_finds_the_member_that_is_right():
    random = np.random.default_rng(0)
    means = random.uniform(5, 15, (200, 50, 1, 4))
    sales = random.poisson(0.75 * means[..., 0, 2] + 0.25 * means[..., 0, 0]).astype(float)
    weights = Outlook(means, np.ones((200, 50, 1)), np.ones((200, 50))).weights(sales)
    assert weights == pytest.approx([0.25, 0, 0.75, 0], abs=0.05)


def test_a_giant_does_not_choose_the_blend_for_all():
    random = np.random.default_rng(0)
    means = random.uniform(5, 15, (200, 50, 1, 4))
    means[0] *= 1e4
    sales = random.poisson(np.r_[means[:1, :, 0, 3], means[1:, :, 0, 2]]).astype(float)
    weights = Outlook(means, means[..., 0], np.ones((200, 50))).weights(sales)
    assert weights[2] > 0.85


def test_a_giant_does_not_choose_the_rule_for_all():
    count, periods = 30, 100
    rates = np.r_[1e6, np.full(count - 1, 20.0)][:, None].repeat(periods, 1)
    sales = np.random.default_rng(0).poisson(rates).astype(float)
    sales[0] *= 1.005  # five deviations above its forecast
    goal = Goal.of(OrderSettings(costs=Costs(holding=0.1, shortage=1)), 1, "W")

    def shop_from(first):
        rows = np.arange(first, count)
        catalogue = Catalogue(tuple(map(str, rows)), "W", sales[rows], np.full(len(rows), 2800))
        terms = Terms(*(np.full(len(rows), each) for each in (0, 1, 1000, 1.0, 0.0)))
        variance = rates[rows, :, None]
        outlook = Outlook(variance[..., None].repeat(4, 3), variance, np.ones((len(rows), periods)))
        return history.past_scenario(catalogue, terms, outlook, np.eye(4)[0])

    def cost_of_the_others(first):
        genes, others = (
            learning.evolve(shop_from(first), goal, np.zeros(RULE_GENES), False, 0),
            shop_from(1),
        )
        return goal.score(simulate(others, goal.aim(others.terms), genes).totals).cost

    assert cost_of_the_others(0) < 1.05 * cost_of_the_others(1)
