"""Evolving the rule on a shop's own history, and judging it on the last third of that."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neuroevo.algorithms import CMAES
from neuroevo.api.search import minimize
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.ordering import history
from neuroevo.demand.ordering.goal import Goal, Score
from neuroevo.demand.ordering.outlook import MEMBERS, Outlook, past_outlook, tempered
from neuroevo.demand.ordering.settings import OrderSettings
from neuroevo.demand.ordering.simulator import (
    RULE_GENES,
    SAFETY,
    Scenario,
    Terms,
    network_genes,
    simulate,
)
from neuroevo.settings import Settings, Stop
from neuroevo.state import ceil_div
from neuroevo.threads import shared_map

UNEVOLVED, EVOLVED, NETWORK = "unevolved", "evolved", "evolved, with a network"
COVER, TEXTBOOK = "cover", "textbook"
REPLAYED = {"D": 364, "W": 52, "M": 24, "Q": 12, "Y": 9}  # periods, or half of the history
MOST_SALES, MOST_STEPS = 130_000, 1_500_000  # cells of history, and forecasts, in a sample
MOST_ORIGINS = 52  # of forecasts; between them, the last one serves on
POPULATION, GENERATIONS = 16, 25
PENALTY, PENALTY_STOCKOUTS = 0.003, 2.0  # on squared genes, as shares of the cost
SERVICE_MARGIN = 0.1  # of the stock-outs that are allowed, since the future is less well fitted
NETWORK_LEAD = 0.005  # of the held-out loss, that a network must save
LUCK = 0.2  # or this over the root of the stock-outs there, since few can be missed by chance
SAFETY_SHIFTS = np.arange(-6, 7) / 4


@dataclass(frozen=True)
class Replay:
    """Of the held-out periods, which nothing was fitted on."""

    products: int
    periods: int
    learnt_from: int  # periods before those
    chosen: str
    scores: dict[str, Score]  # of our rule's three forms, and of the rivals at their best
    settings: dict[str, float]  # the rivals' best
    curves: dict[str, list[Score]]  # of our rule and the rivals, from little stock to much


class Rule(NamedTuple):
    weights: np.ndarray  # of the outlook's members
    genes: np.ndarray
    replay: Replay | None  # None if the history is too short to learn from


class Record(NamedTuple):
    """A sample of the products over their last periods, and the forecasts from before each."""

    catalogue: Catalogue
    terms: Terms
    outlook: Outlook
    demand: np.ndarray
    early: int  # the periods that are not held out

    def scenario(self, periods: int | None = None) -> Scenario:
        """Over the first `periods`, with the blend of forecasts that suits those."""
        demand = self.demand[:, :periods].copy()
        weights = self.outlook.weights(demand)
        whole = history.past_scenario(self.catalogue, self.terms, self.outlook, weights)
        return whole._replace(demand=demand)


def recorded(catalogue: Catalogue, terms: Terms, settings: OrderSettings) -> Record | None:
    """None if the history is too short to learn from."""
    periods = min(REPLAYED[catalogue.freq], catalogue.periods // 2)
    early, horizon = periods - periods // 3, int(terms.reach.max())
    if periods < 6 or early < np.median(terms.reach) + 2:
        return None
    most = min(MOST_SALES // catalogue.periods, MOST_STEPS // (periods * horizon))
    rows = sample(catalogue, most)
    catalogue, terms = catalogue.take(rows), terms.take(rows)
    # No rule could have stocked a product before its launch.
    launched = (~np.isnan(catalogue.values)).cumsum(1)[:, -periods:] > terms.reach[:, None]
    demand = np.where(launched, np.maximum(catalogue.values[:, -periods:], 0), np.nan)
    if not ((demand[:, :early] > 0).any() and (demand[:, early:] > 0).any()):
        return None
    step = ceil_div(periods, MOST_ORIGINS)
    model = fit(catalogue.cut(periods), settings.for_forecast(horizon + step - 1))
    outlook = past_outlook(model, catalogue, periods, horizon, step)
    return Record(catalogue, terms, outlook, demand, early)


def learn(record: Record | None, goal: Goal, seed: int) -> Rule:
    """From the early periods, to choose and to report on the others, and then from all."""
    genes = {UNEVOLVED: np.zeros(RULE_GENES)}
    if record is None:
        return Rule(np.eye(len(MEMBERS))[0], genes[UNEVOLVED], None)
    early = record.scenario(record.early)
    genes[EVOLVED] = evolve(early, goal, genes[UNEVOLVED], False, seed)
    genes[NETWORK] = evolve(early, goal, genes[EVOLVED], True, seed)
    held_out = early._replace(demand=record.demand, first_scored=record.early)
    recent = history.recent_sales(record.catalogue, record.demand.shape[1])
    replay = _replay(held_out, recent, goal, genes)
    final = evolve(record.scenario(), goal, genes[replay.chosen], replay.chosen == NETWORK, seed)
    return Rule(record.outlook.weights(record.demand), final, replay)


def evolve(
    scenario: Scenario, goal: Goal, start: np.ndarray, network: bool, seed: int
) -> np.ndarray:
    """Genes are drawn towards 0, and more so the fewer stock-outs there are to judge them by."""
    aim, count = goal.aim(scenario.terms), RULE_GENES
    count += network * network_genes(scenario.signals.shape[2])
    start = np.pad(start, (0, count - len(start)))
    totals = simulate(scenario, aim, np.zeros(RULE_GENES)).totals
    weights = tempered(goal.costs(totals))
    usual = goal.score(totals, weights).cost or 1.0
    if level := goal.service_level:
        goal = replace(goal, service_level=level + SERVICE_MARGIN * (1 - level))
    penalty = PENALTY + PENALTY_STOCKOUTS / (totals.short_cycles.sum() + 1)

    def loss(genes: np.ndarray) -> float:
        score = goal.score(simulate(scenario, aim, genes).totals, weights)
        return goal.loss(score) / usual + penalty * float(genes @ genes)

    algorithm = CMAES(population=POPULATION, step=0.06 if network else 0.2, mean=start.tolist())
    stop = Stop(generations=GENERATIONS)
    settings = Settings(algorithm=algorithm, stop=stop, seed=seed, device="cpu")
    result = minimize(lambda all_: shared_map(loss, list(all_.double().numpy())), count, settings)
    return np.asarray(result.mean, float)


def sample(catalogue: Catalogue, most: int) -> np.ndarray:
    """Products at even steps from the best seller to the worst, of those that have ever sold."""
    sales = np.nansum(np.maximum(catalogue.values, 0), 1)
    ranked = np.argsort(-sales, kind="stable")[: max(np.count_nonzero(sales), 1)]
    count = min(max(most, 1), len(ranked))
    return np.sort(ranked[((np.arange(count) + 0.5) * len(ranked) / count).astype(int)])


def _replay(
    scenario: Scenario, recent: history.Recent, goal: Goal, genes: dict[str, np.ndarray]
) -> Replay:
    aim = goal.aim(scenario.terms)

    def score(genes: np.ndarray) -> Score:
        return goal.score(simulate(scenario, aim, genes).totals)

    scores = {name: score(each) for name, each in genes.items()}
    stockouts = simulate(scenario, aim, genes[EVOLVED]).totals.short_cycles.sum()
    lead = max(NETWORK_LEAD, LUCK / np.sqrt(stockouts + 1))
    wins = goal.loss(scores[NETWORK]) < (1 - lead) * goal.loss(scores[EVOLVED])
    chosen = NETWORK if wins else EVOLVED
    safer = np.eye(len(genes[chosen]))[SAFETY]
    curves = {chosen: [score(genes[chosen] + shift * safer) for shift in SAFETY_SHIFTS]}
    best = {}
    for name, rule in ((COVER, history.cover_rule), (TEXTBOOK, history.textbook_rule)):
        tried = dict(rule(scenario, recent, goal))
        best[name], scores[name] = min(tried.items(), key=lambda pair: goal.loss(pair[1]))
        curves[name] = list(tried.values())
    (products, periods), early = scenario.demand.shape, scenario.first_scored
    return Replay(products, periods - early, early, chosen, scores, best, curves)
