"""Orders from Python, on data frames or files."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from neuroevo.demand.forecaster import Sales, SalesFrame, split_keywords
from neuroevo.demand.ordering.inputs import open_stock, require_units
from neuroevo.demand.ordering.planning import plan
from neuroevo.demand.ordering.settings import Costs, OrderSettings, StockColumns
from neuroevo.demand.output.orders import OrderOutcome
from neuroevo.demand.sales import read_sales
from neuroevo.demand.sales.sources import open_sales
from neuroevo.jobs.job import section
from neuroevo.storage import AnyPath


@dataclass(frozen=True)
class OrderPlan:
    orders: pd.DataFrame  # as orders.csv
    exceptions: pd.DataFrame
    replay: pd.DataFrame  # each rule on the held-out periods; empty if the history is too short
    summary: str
    notes: list[str]


def plan_orders(sales: Sales, stock: pd.DataFrame | AnyPath, **keys: Any) -> OrderPlan:
    """What to order now. The keywords are the keys of `neuroevo order`.

    >>> weeks = pd.date_range("2024-01-01", periods=10, freq="7D")
    >>> sales = pd.DataFrame({"unique_id": "gauze", "ds": weeks, "y": 40})
    >>> stock = pd.DataFrame({"unique_id": ["gauze"], "on_hand": [70], "on_order": [25]})
    >>> plan_orders(sales, stock, lead_time=2, pack_size=10).orders[["unique_id", "order"]]
      unique_id  order
    0     gauze     30
    """
    own, options, file = split_keywords(OrderSettings, {"ends": "common"} | keys)
    own["costs"] = section(Costs, "costs", own)
    own["stock_columns"] = section(StockColumns, "stock_columns", own)
    settings, table = OrderSettings(**own), open_sales(sales, file)
    read = SalesFrame(sales, table, *read_sales(table, options))
    require_units(options, read.options)
    counted = open_stock(stock, table, read.catalogue, read.options, settings)
    outcome = OrderOutcome(table.source, plan(read.catalogue, counted, settings), settings)
    orders, exceptions, replay = (
        read.frame(each.copy()) for each in (outcome.orders, outcome.exceptions, outcome.replay)
    )
    return OrderPlan(orders, exceptions, replay, outcome.summary()["summary"], outcome.notes)
