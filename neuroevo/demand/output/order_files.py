"""What an order leaves in its folder."""

from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.demand.ordering.goal import Score
from neuroevo.demand.ordering.learning import NETWORK, Replay
from neuroevo.demand.ordering.outlook import MEMBERS, RECENT
from neuroevo.demand.output.formats import to_csv, to_xlsx
from neuroevo.demand.output.order_exceptions import REASONS
from neuroevo.demand.output.orders import OrderOutcome
from neuroevo.reports.pages import render
from neuroevo.storage import write_atomically

ORDER_FILES = ("report.html", "orders.xlsx", "orders.csv", "exceptions.csv")
_MOST_LISTED = 20_000


def write_order_files(out: Path, outcome: OrderOutcome) -> list[str]:
    sheets = {"to order": outcome.to_order, "exceptions": outcome.exceptions}
    sheets["all products"] = outcome.orders
    contents = [_report(outcome).encode(), to_xlsx(sheets)]
    contents += map(to_csv, (outcome.orders, outcome.exceptions))
    for name, content in zip(ORDER_FILES, contents, strict=True):
        write_atomically(out / name, content)
    return list(ORDER_FILES)


def _report(outcome: OrderOutcome) -> str:
    rule, counts = outcome.plan.rule, outcome.exceptions["reason"].value_counts()
    lists = {"orders": outcome.to_order, "exceptions": outcome.exceptions}
    shown = {name: table.head(_MOST_LISTED).astype(object) for name, table in lists.items()}
    return render(
        "orders.html",
        outcome=outcome,
        data={name: t.where(t.notna(), None).to_dict("records") for name, t in shown.items()},
        is_cut=max(map(len, lists.values())) > _MOST_LISTED,
        reasons=[(reason, counts[reason]) for reason in REASONS if counts.get(reason)],
        replay=rule.replay,
        chart=rule.replay and _chart(rule.replay),
        has_network=rule.replay and rule.replay.chosen == NETWORK,
        recent=outcome.span(RECENT[outcome.plan.catalogue.freq]),
        weights=[pair for pair in zip(MEMBERS, rule.weights, strict=True) if pair[1] >= 0.005],
    )


def _chart(replay: Replay) -> dict[str, Any]:
    """Fill rate against stock, around our rule's curve. Places are shares of the axes."""
    ours, marked = replay.curves[replay.chosen], [replay.scores[name] for name in replay.curves]
    stocks = _ticks(0, max(score.mean_stock for score in ours + marked) or 1)
    rates = _ticks(min(0.99, *(score.fill_rate for score in ours + marked)), 1)

    def place(score: Score) -> tuple[float, float]:
        return score.mean_stock / stocks[-1], (score.fill_rate - rates[0]) / (1 - rates[0])

    curves = {
        name: (list(map(place, scores)), place(replay.scores[name]))
        for name, scores in replay.curves.items()
    }
    return {"stocks": stocks, "rates": rates, "curves": curves}


def _ticks(low: float, high: float) -> list[float]:
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 6))
    step = steps[(steps >= (high - low) / 6).argmax()]
    return list(np.arange(np.floor(low / step), np.ceil(high / step - 1e-9) + 1) * step)
