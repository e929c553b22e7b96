"""The stock that goes with a table of sales, read and checked before any work is done."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from neuroevo.data.tables import Reading, read_table
from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.ordering.settings import OrderSettings
from neuroevo.demand.sales import SalesOptions
from neuroevo.demand.sales.options import CONDITION
from neuroevo.demand.sales.sources import filtered, rows_with
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.demand.stock import Stock
from neuroevo.demand.stock.reading import read_stock
from neuroevo.errors import require


def open_stock(
    source: Any, sales: Table, catalogue: Catalogue, read: SalesOptions, settings: OrderSettings
) -> Stock:
    """From a data frame or a file, with the format and `where` that the sales were `read` by."""
    options = replace(sales.options, sheet=settings.stock_sheet)
    if isinstance(source, pd.DataFrame):
        table = Table.from_frame(source, options)
    else:
        table = read_table(source, options, Reading(date_order=sales.found.date_order))
    if conditions := _conditions_on(table, read.where or ()):
        table = filtered(table, conditions)
    return read_stock(table, catalogue, settings)


def _conditions_on(stock: Table, where: Sequence[str]) -> tuple[str, ...]:
    """Those on its columns. What it lacks needs no leaving out."""
    return tuple(
        f"{name}{sign}{value}"
        for name, sign, value in (CONDITION.findall(each)[0] for each in where)
        if name in stock and (sign == "=" or rows_with(stock, name, value).any())
    )


def require_units(given: SalesOptions, read: SalesOptions) -> None:
    for name in read.columns.value or () if given.columns.value is None else ():
        require(
            role(name) is not Role.MONEY,
            f"{name} looks like money, and orders need sales in units. Name those with "
            f"columns.value=NAME, or pass columns.value={name} if it does count units.",
        )
