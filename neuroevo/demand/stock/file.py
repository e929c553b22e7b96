"""A stock file's columns and rows, matched to the sales, and the notes that reading it gives."""

from datetime import date

import numpy as np

from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.ordering.settings import DAYS, MAX_UNITS, OrderSettings
from neuroevo.demand.periods import first_days
from neuroevo.demand.sales.roles import PRODUCTS
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.demand.stock.headings import find_columns, is_own_name
from neuroevo.demand.stock.matching import match
from neuroevo.demand.wording import listed
from neuroevo.errors import UserError

STALE_DAYS = 14  # and a period, after the end of the sales


class StockFile:
    """`products` is each row's place in the catalogue, and `rows` marks those that have one."""

    def __init__(self, table: Table, catalogue: Catalogue, settings: OrderSettings) -> None:
        self.table, self.catalogue, self.settings = table, catalogue, settings
        self.columns, self.numbered = find_columns(table, settings.stock_columns)
        free = [n for n in table.names if n not in (*self.columns.values(), *self.numbered)]
        keys, self.ids, self.products = match(table, free, settings.stock_columns.id, catalogue)
        self.free = [name for name in free if name not in [table.column(k).name for k in keys]]
        self.rows, self.notes = self.products >= 0, list[str]()
        self.start = first_days(catalogue.ends.max() + 1, catalogue.freq)
        self.today = np.datetime64(settings.today) if settings.today else self.start
        self.is_stale = not (settings.today or catalogue.anchor.numbered) and (
            self.days_until(np.datetime64(date.today())) > STALE_DAYS + DAYS[catalogue.freq]
        )
        texts = [n for n in self.free if role(n) in PRODUCTS and table.kind(n) == "text"]
        if texts:
            self.columns["name"] = texts[-1]
        self.places = [name for name in self.free if role(name) is Role.PLACE]
        renamed = [pair for pair in self.columns.items() if not is_own_name(*pair)]
        found = [f"{name} is read as {key}" for key, name in renamed]
        self.notes.append(f"{table.source} is matched to the sales by its column {listed(keys)}.")
        self.notes += [f"{listed(found)}."] * bool(found)

    @property
    def count(self) -> int:
        return len(self.catalogue.ids)

    def days_until(self, days: object) -> np.ndarray:
        return np.asarray((np.asarray(days, "M8[D]") - self.today) / np.timedelta64(1, "D"))

    def texts(self, key: str) -> np.ndarray:
        if key not in self.columns:
            return np.full(len(self.table), "", object)
        return np.array(self.table.column(self.columns[key]).text.to_pylist(), object)

    def numbers(self, name: str, signed: bool = False) -> np.ndarray:
        values = self.table.numbers(name)
        self.refuse(np.abs(values) > MAX_UNITS, name, "is too large to be true. Correct it")
        self.refuse(self.rows & (values < 0) & (not signed), name, "is negative. Correct it")
        return values

    def by_product(self, values: np.ndarray, filled: np.ndarray, otherwise: object) -> np.ndarray:
        """Each product's last."""
        found = np.full(self.count, otherwise, values.dtype)
        found[self.products[self.rows & filled]] = values[self.rows & filled]
        return found

    def ids_of_rows(self, rows: np.ndarray) -> str:
        return listed(list(dict.fromkeys(self.ids[row] for row in np.flatnonzero(rows))))

    def ids_of_products(self, products: np.ndarray) -> str:
        return listed([self.catalogue.ids[each] for each in np.unique(products)])

    def refuse(self, rows: np.ndarray, name: str, complaint: str) -> None:
        if rows.any():
            raise UserError(f"{self.table.column(name).cite(rows.argmax())}, {complaint}.")

    def doubt(self, note: str) -> None:
        self.notes.append(Doubt(note))
