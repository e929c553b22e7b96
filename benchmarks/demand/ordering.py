"""Replays of `neuroevo order` on public sales, and its speed. docs/ordering.md has the method."""

import tempfile
from dataclasses import replace
from itertools import pairwise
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
from neuroevo.demand.ordering.outlook import MEMBERS, RECENT, past_outlook
from neuroevo.demand.ordering.planning import FOREVER
from neuroevo.demand.ordering.settings import Costs, OrderSettings
from neuroevo.demand.ordering.simulator import RULE_GENES, Terms, simulate, simulate_up_to
from neuroevo.demand.periods import NAMES, first_days
from neuroevo.demand.wording import counted


class Case(NamedTuple):
    title: str
    periods: int
    lead_time: int
    costs: Costs
    pack: int = 1
    shelf_life: int = FOREVER


class Replayed(NamedTuple):
    costs: dict[str, float]
    service: dict[float, float]  # that each level gave
    keeps_network: bool


CASES = {
    "vn2": Case("VN2", 39, 2, Costs(holding=0.2, shortage=1)),
    "pharmacy": Case(
        "Pharmacy", 364, 2, Costs(holding=0.01, shortage=1, waste=1, order=0.5), 10, 21
    ),
    "carparts": Case("Car parts", 12, 1, Costs(holding=0.05, shortage=1)),
}
LEVELS = (0.8, 0.9, 0.95, 0.99)
OURS, ORGANISERS = "neuroevo", "The organisers' rule"
USUAL = {"Periods of cover": history.cover_rule, "Textbook safety stock": history.textbook_rule}
RIVALS = (ORGANISERS, *USUAL, *(f"{name}, on our forecast" for name in USUAL))
STEPS = ("The unevolved rule", "Blending the forecast", "Evolution", "The network")


def sales_of(name: str, data: Path, validation: bool = False) -> Catalogue:
    if name == "vn2":
        sales = catalogue_of(pd.read_csv(data / "vn2" / "sales.csv", index_col=0), "W")
    elif name == "carparts":
        table = pd.read_csv(data / "catalogues" / "carparts.csv", index_col=0)
        sales = catalogue_of(table.dropna(), "M")
    else:
        daily = load("pharmacy-daily", data, validation=False).catalogue
        sales = replace(daily, values=daily.values.round())
    return sales.cut(validation * CASES[name].periods)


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


def replay(name: str, catalogue: Catalogue) -> Replayed:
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
    steps = ours(unevolved, scenario=unblended), ours(unevolved), ours(evolved), ours(network)
    costs = {OURS: ours(rule.genes).cost}
    costs |= {step: score.cost for step, score in zip(STEPS, steps, strict=True)}
    usual = RECENT[catalogue.freq]
    averages = [history.recent_sales(catalogue, case.periods, n * usual // 2) for n in (1, 2, 4)]
    if name == "vn2":
        theirs = organisers_forecast(catalogue, case.periods)
        costs[ORGANISERS] = goal.score(simulate_up_to(scenario, theirs.sum(2)).totals).cost
        averages.append(averages[1]._replace(mean=theirs[..., :horizon].mean(2)))
    blend = history.Recent(scenario.mean.mean(2), np.sqrt(scenario.variance.mean(2)))
    for label, rival in USUAL.items():
        costs[label] = min(tuned(rival, each) for each in averages)
        costs[f"{label}, on our forecast"] = tuned(rival, blend)

    service = {}
    for level in LEVELS:
        aim = Goal.of(OrderSettings(service_level=level), 1, catalogue.freq)
        service[level] = ours(learning.learn(record, aim, 0).genes, aim).service_level
    return Replayed(costs, service, len(rule.genes) > RULE_GENES)


def speed(data: Path) -> dict[str, processes.Cost]:
    """Whole commands. The larger shops are VN2's and the pharmacy's series, redrawn with noise."""
    keys, random = (
        ("lead_time=2", "costs.holding=0.2", "costs.shortage=1"),
        np.random.default_rng(0),
    )

    def order(sales: Path, stock: Path) -> processes.Cost:
        return processes.python(*processes.NEUROEVO, "order", sales, f"stock={stock}", *keys)

    vn2 = [data.absolute() / "vn2" / f"{name}.csv" for name in ("sales", "stock")]
    order(*vn2)  # compiles the kernels
    found = {"VN2: 599 products, 157 weeks": order(*vn2)}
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
            found[f"10,000 products, {counted(periods, NAMES[catalogue.freq])}"] = order(*files)
    return found


def show_replays(results: dict[str, Replayed], named: bool) -> None:
    def show(name: str, corner: str, rows: list[list[object]]) -> None:
        header = [corner, *(CASES[case].title for case in results)]
        reporting.show(header, rows, name=f"ordering-{name}" * named)

    def saved(rule: str, over: str) -> list[str]:
        costs = [each.costs for each in results.values()]
        return [f"{1 - each[rule] / each[over]:.1%}" if over in each else "" for each in costs]

    def against(rival: str) -> list[str]:
        pairs = zip(results.values(), saved(OURS, rival), strict=True)
        return [share and f"{each.costs[rival]:,.0f} ({share})" for each, share in pairs]

    rows = [[OURS, *(each.costs[OURS] for each in results.values())]]
    rows += [[rival, *against(rival)] for rival in RIVALS]
    show("costs", "Cost (and the share of it that neuroevo saves)", rows)
    rows = [[step, *saved(step, before)] for before, step in pairwise(STEPS)]
    kept = ["yes" if each.keeps_network else "no" for each in results.values()]
    show("steps", "Saved by each step", [*rows, ["The network was kept", *kept]])
    rows = [
        [f"`service_level={level}`", *(f"{each.service[level]:.1%}" for each in results.values())]
        for level in LEVELS
    ]
    show("service", "Order cycles with no stock-out", rows)


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("what", choices=["replays", "speed"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--validation", action="store_true", help="replay the periods before")
    given = parser.parse_args()
    if given.what == "speed":
        results = speed(given.data)
        rows = [[name, *cost] for name, cost in results.items()]
        reporting.show(["The whole command", "Seconds", "Peak MB"], rows, name="ordering-speed")
    else:
        results = {
            name: replay(name, sales_of(name, given.data, given.validation)) for name in given.sets
        }
        show_replays(results, named=not given.validation)
    name = f"ordering-{given.what}" + "-validation" * given.validation
    reporting.save(given.out, name, {key: each._asdict() for key, each in results.items()})


if __name__ == "__main__":
    main()
