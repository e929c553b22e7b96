"""A plan as a buyer reads it: the order list, the exceptions, and what the replay comes to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.ordering.learning import COVER, EVOLVED, NETWORK, TEXTBOOK, UNEVOLVED
from neuroevo.demand.ordering.planning import Plan
from neuroevo.demand.ordering.settings import OrderSettings
from neuroevo.demand.output.order_exceptions import order_exceptions, spelled_time
from neuroevo.demand.periods import NAMES
from neuroevo.demand.wording import counted, figure

_NAMED = 5  # exceptions in the summary


@dataclass(frozen=True)
class OrderOutcome:
    source: str
    plan: Plan
    settings: OrderSettings

    @cached_property
    def orders(self) -> pd.DataFrame:
        """Each product whose stock is known, with the figures that its order follows from."""
        plan, stock, reasons = self.plan, self.plan.stock, self.plan.reasons
        table = self._labels.assign(order=plan.orders.astype(np.int64))
        if (stock.pack_size[stock.counted] > 1).any():
            table["packs"] = (plan.orders / stock.pack_size).astype(np.int64)
            table["pack_size"] = stock.pack_size.astype(np.int64)
        if np.isfinite(stock.unit_cost).any():
            table["value"] = (plan.orders * stock.unit_cost).round(2)
        figures = {
            "on_hand": stock.on_hand,
            "due": stock.due,
            "demand_to_delivery": reasons.before,
            "stock_at_delivery": reasons.left,
            "demand_to_cover": reasons.demand,
            "safety_stock": reasons.target - reasons.demand,
        }
        table = table.assign(**{name: values.round(2) + 0.0 for name, values in figures.items()})
        return table[stock.counted].reset_index(drop=True)

    @cached_property
    def to_order(self) -> pd.DataFrame:
        """By supplier, and then with the largest first."""
        table = self.orders[self.orders["order"] > 0]
        table = table.sort_values(
            ["value" if "value" in table else "order"], ascending=False, kind="stable"
        )
        return table.sort_values("supplier", kind="stable") if "supplier" in table else table

    @cached_property
    def exceptions(self) -> pd.DataFrame:
        return order_exceptions(self.plan, self._labels.drop(columns="supplier", errors="ignore"))

    @cached_property
    def replay(self) -> pd.DataFrame:
        """Each rule's figures. It is empty if the history is too short."""
        if not (replay := self.plan.rule.replay):
            return pd.DataFrame()
        names = [UNEVOLVED, EVOLVED, NETWORK, COVER, TEXTBOOK]
        names.sort(key=lambda name: name != replay.chosen)
        table = pd.DataFrame([replay.scores[name] for name in names]).astype({"orders": int})
        table.insert(0, "rule", pd.Categorical(list(map(self.rule_name, names))))
        return table if self.settings.costs.holding else table.drop(columns="cost")

    @cached_property
    def notes(self) -> list[str]:
        return [
            *self.plan.stock.notes,
            *self.plan.catalogue.notes,
            *self.plan.doubts,
            *self._on_packs(),
        ]

    @property
    def doubts(self) -> list[str]:
        return [note for note in self.notes if isinstance(note, Doubt)]

    def rule_name(self, rule: str) -> str:
        best = self.plan.rule.replay.settings if self.plan.rule.replay else {}
        if rule == COVER:
            return f"{round(best[rule], 1):g} {NAMES[self.plan.catalogue.freq]}s of cover"
        return f"textbook safety stock, z = {best[rule]:g}" if rule in best else f"neuroevo, {rule}"

    def span(self, periods: float) -> str:
        return spelled_time(periods, self.plan.catalogue.freq)

    def headline(self) -> str:
        catalogue, table = self.plan.catalogue, self.to_order
        when = self.settings.today or catalogue.spelled(catalogue.ends.max() + 1)
        value = f", worth {table['value'].sum():,.2f}" if "value" in table else ""
        if value and (lacking := int(table["value"].isna().sum())):
            value += f" without {counted(lacking, 'product')} of unknown cost"
        return (
            f"For {when}, order {len(table):,} of {counted(len(self.orders), 'product')}: "
            f"{counted(table['order'].sum(), 'unit')}{value}."
        )

    def terms(self) -> str:
        """What the orders assume."""
        goal, stock, unit = self.plan.goal, self.plan.stock, NAMES[self.plan.catalogue.freq]
        leads = stock.lead_time[stock.counted]
        lead = " to ".join(map(self.span, np.unique([leads.min(), leads.max()])))
        aims = []
        if self.settings.costs.holding:
            costs = [f"holding {goal.holding:g} a unit and {unit}"]
            costs += [f"shortage {goal.shortage:g}"] * goal.priced
            costs += [f"waste {goal.waste:g}"] * bool(np.isfinite(stock.shelf_life).any())
            costs += [f"{goal.order:g} an order"] * bool(goal.order)
            aims.append(f"the least cost, at {', '.join(costs)}")
        if goal.service_level:
            default = " (the default; service_level or costs change it)" * (
                not self.settings.service_level
            )
            aims.append(f"no stock-out in {100 * goal.service_level:g}% of order cycles{default}")
        return (
            f"Deliveries take {lead}, and the next order is in {self.span(self.plan.review)}. "
            f"The aim is {', with '.join(aims)}."
        )

    def verdict(self) -> str:
        if not (replay := self.plan.rule.replay):
            return "The history is too short to evolve the rule on, or to replay. It is untested."
        ours, goal = replay.scores[replay.chosen], self.plan.goal
        rival = min((COVER, TEXTBOOK), key=lambda name: goal.loss(replay.scores[name]))
        theirs = replay.scores[rival]
        usual = f"best usual rule ({self.rule_name(rival)})"
        if goal.priced:
            saved = 1 - ours.cost / theirs.cost if theirs.cost else 0
            result = (
                f"cost {abs(saved):.1%} {'less' if saved >= 0 else 'more'} than the {usual}, and "
                f"met {ours.fill_rate:.1%} of the demand"
            )
        else:
            result = (
                f"had no stock-out in {ours.service_level:.1%} of order cycles, with "
                f"{figure(ours.mean_stock)} units in stock. The {usual} had "
                f"{theirs.service_level:.1%}, with {figure(theirs.mean_stock)}"
            )
        return f"Replayed on the last {self.span(replay.periods)}, this rule {result}."

    def summary(self) -> dict[str, Any]:
        """What `result.json` holds."""
        replay = self.plan.rule.replay
        return {
            "summary": f"{self.headline()} {self.terms()} {self.verdict()}",
            "exceptions": {
                "count": len(self.exceptions),
                "first": self.exceptions.head(_NAMED).to_dict("records"),
            },
            "products": len(self.orders),
            "units": int(self.orders["order"].sum()),
            "freq": self.plan.catalogue.freq,
            "loss": replay and replay.scores[replay.chosen].cost,
            "replay": self.replay.to_dict("records"),
            "genes": self.plan.rule.genes.tolist(),
            "notes": [note for note in self.notes if note not in self.doubts],
            "doubts": self.doubts,
        }

    def _on_packs(self) -> list[str]:
        """A pack size that counts the tablets in a box would multiply the whole order."""
        plan, stock = self.plan, self.plan.stock
        need = np.ceil(plan.reasons.target - plan.reasons.left)
        added = (plan.orders - need).clip(0, np.maximum(stock.pack_size, stock.minimum_order) - 1)
        total = plan.orders.sum()
        doubt = Doubt(
            f"Packs and minimums raise this order from {total - added.sum():,.0f} to {total:,.0f} "
            "units. Check that they count the units of the sales, and not the tablets in a box."
        )
        return [doubt] if 2 * added.sum() > total else []

    @cached_property
    def _labels(self) -> pd.DataFrame:
        catalogue = self.plan.catalogue
        labels = {"unique_id": catalogue.ids} | self.plan.stock.labels
        labels |= {"name": catalogue.names} if catalogue.names else {}
        order = [key for key in ("unique_id", "name", "supplier") if key in labels]
        return pd.DataFrame({key: pd.Categorical(labels[key]) for key in order})
