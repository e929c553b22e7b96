"""Replays of `neuroevo order` on public sales, and its speed. docs/ordering.md has the method."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import processes, reporting
from benchmarks.demand.forecasting import catalogue_of, load
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.ordering import history, learning
from neuroevo.demand.ordering.goal import Goal
from neuroevo.demand.ordering.outlook import MEMBERS, past_outlook
from neuroevo.demand.ordering.planning import FOREVER
from neuroevo.demand.ordering.settings import Costs, OrderSettings
from neuroevo.demand.ordering.simulator import RULE_GENES, Terms, simulate, simulate_up_to
from neuroevo.demand.periods import first_days


class Case(NamedTuple):
    periods: int
    lead_time: int
    costs: Costs
    pack: int = 1
    shelf_life: int = FOREVER


CASES = {
    "vn2": Case(39, 2, Costs(holding=0.2, shortage=1)),
    "pharmacy": Case(364, 2, Costs(holding=0.01, shortage=1, waste=1, order=0.5), 10, 21),
    "carparts": Case(12, 1, Costs(holding=0.05, shortage=1)),
}
LEVELS = (0.8, 0.9, 0.95, 0.99)


def sales_of(name: str, data: Path) -> Catalogue:
    if name == "vn2":
        return catalogue_of(pd.read_csv(data / "vn2" / "sales.csv", index_col=0), "W")
    if name == "carparts":
        table = pd.read_csv(data / "catalogues" / "carparts.csv", index_col=0)
        return catalogue_of(table.dropna(), "M")
    daily = load("pharmacy-daily", data, validation=False).catalogue
    return replace(daily, values=daily.values.round())


def organisers_forecast(catalogue: Catalogue, periods: int) -> np.ndarray:
    """`[products, periods, 4]`: the last 13 weeks' mean, with a factor per week of the year."""
    days = first_days(catalogue.ends[0] + np.arange(1 - catalogue.periods, 5), "W")
    weeks, forecasts = pd.DatetimeIndex(days).isocalendar().week.to_numpy(int), []
    for now in range(catalogue.periods - periods, catalogue.periods):
        sold = catalogue.values[:, :now]
        factors = pd.Series(known_mean(sold, 0)).groupby(weeks[:now]).mean().reindex(weeks).values
        level = np.nan_to_num(known_mean((sold / factors[:now])[:, -13:], 1))
        forecasts.append(level[:, None] * factors[now : now + 4])
    return np.stack(forecasts, 1)


def replay(name: str, catalogue: Catalogue) -> dict[str, dict[str, float]]:
    """Nothing is fitted on the replayed periods, but the usual rules are tuned on them."""
    case, count = CASES[name], len(catalogue.ids)
    each = case.lead_time, 1, case.shelf_life, float(case.pack), 0.0
    terms, settings = (
        Terms(*(np.full(count, term) for term in each)),
        OrderSettings(costs=case.costs),
    )
    past, horizon = catalogue.cut(case.periods), case.lead_time + 1
    model = fit(past, settings.for_forecast(horizon))
    outlook = past_outlook(model, catalogue, case.periods, horizon, step=1)
    record = learning.recorded(past, terms, settings)
    goal = Goal.of(settings, 1, catalogue.freq)
    rule = learning.learn(record, goal, settings.seed)
    scenario = history.past_scenario(catalogue, terms, outlook, rule.weights)
    unblended = history.past_scenario(catalogue, terms, outlook, np.eye(len(MEMBERS))[0])

    def ours(genes: np.ndarray, goal: Goal = goal, scenario=scenario):
        return goal.score(simulate(scenario, goal.aim(terms), genes).totals)

    def tuned(rule, recent: history.Recent) -> float:
        return min(score.cost for _, score in rule(scenario, recent, goal))

    unevolved = np.zeros(RULE_GENES)
    evolved = learning.evolve(record.scenario(), goal, unevolved, False, settings.seed)
    network = learning.evolve(record.scenario(), goal, evolved, True, settings.seed)
    costs = {
        "neuroevo": ours(rule.genes).cost,
        "unevolved, the forecaster alone": ours(unevolved, scenario=unblended).cost,
        "unevolved": ours(unevolved).cost,
        "evolved": ours(evolved).cost,
        "evolved, with a network": ours(network).cost,
    }
    usual = history.RECENT[catalogue.freq]
    averages = [history.recent_sales(catalogue, case.periods, n * usual // 2) for n in (1, 2, 4)]
    if name == "vn2":
        theirs = organisers_forecast(catalogue, case.periods)
        costs["organisers"] = goal.score(simulate_up_to(scenario, theirs.sum(2)).totals).cost
        averages.append(averages[1]._replace(mean=theirs[..., :horizon].mean(2)))
    blend = history.Recent(scenario.mean.mean(2), np.sqrt(scenario.variance.mean(2)))
    for label, rival in (("cover", history.cover_rule), ("textbook", history.textbook_rule)):
        costs[label] = min(tuned(rival, each) for each in averages)
        costs[f"{label}, on our forecast"] = tuned(rival, blend)

    service = {}
    for level in LEVELS:
        aim = Goal.of(OrderSettings(service_level=level), 1, catalogue.freq)
        service[str(level)] = ours(learning.learn(record, aim, 0).genes, aim).service_level
    return {"cost": costs, "service": service, "genes": {"count": len(rule.genes)}}


def speed(data: Path) -> dict[str, processes.Cost]:
    """Whole commands. The larger shops are VN2's and the pharmacy's series, redrawn with noise."""
    keys, random = (
        ("lead_time=2", "costs.holding=0.2", "costs.shortage=1"),
        np.random.default_rng(0),
    )

    def order(sales: Path, stock: Path) -> processes.Cost:
        return processes.python(*processes.NEUROEVO, "order", sales, f"stock={stock}", *keys)

    found = {"VN2": order(*(data.absolute() / "vn2" / f"{n}.csv" for n in ("sales", "stock")))}
    for name, periods in (("vn2", 157), ("pharmacy", 730)):
        catalogue = sales_of(name, data)
        rates = np.nan_to_num(random.choice(catalogue.values[:, -periods:], 10_000))
        days = first_days(catalogue.ends[0] + np.arange(1 - periods, 1), catalogue.freq)
        sales = pd.DataFrame(random.poisson(rates), columns=days.astype(str))
        sales = sales.rename("p{}".format).rename_axis("item")
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "sales.csv"), Path(folder, "stock.csv")
            sales.to_csv(files[0])
            sales.iloc[:, -2:].set_axis(["on_hand", "on_order"], axis=1).to_csv(files[1])
            found[f"10,000 products, {periods} × {catalogue.freq}"] = order(*files)
    return found


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("what", choices=[*CASES, "speed"])
    parser.add_argument("--data", type=Path, required=True)
    given = parser.parse_args()
    if given.what == "speed":
        results = {name: cost._asdict() for name, cost in speed(given.data).items()}
    else:
        results = replay(given.what, sales_of(given.what, given.data))
    for title, figures in results.items():
        reporting.show([title, ""], figures.items())
    reporting.save(given.out, f"ordering-{given.what}", results)


if __name__ == "__main__":
    main()
