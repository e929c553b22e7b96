"""The lines of a stock file as lots, with no figure counted twice."""

import numpy as np
import pandas as pd

from neuroevo.data.tables.column import matches
from neuroevo.data.tables.sums import TOTAL_WORD
from neuroevo.demand.ordering.settings import in_periods
from neuroevo.demand.stock import Lots
from neuroevo.demand.stock.file import StockFile
from neuroevo.demand.stock.headings import unit_of
from neuroevo.demand.stock.times import read_times
from neuroevo.demand.wording import listed
from neuroevo.errors import require


def read_dues(file: StockFile) -> Lots:
    def lots(name: str, time: np.ndarray) -> Lots:
        return read_lots(file, name, file.numbers(name), time, "purchase")

    parts = [Lots(np.zeros(0, int), np.zeros(0), np.zeros(0))]
    for name, number in file.numbered.items():
        time = in_periods(max(number - 1, 0), unit_of(name), file.catalogue.freq)
        parts.append(lots(name, np.full(len(file.table), float(time))))
    if name := file.columns.get("on_order", ""):
        times = read_times(file, "due")
        if (late := file.rows & (times < 0) & (file.numbers(name) > 0)).any():
            file.doubt(f"Overdue orders are taken to come at once: {file.ids_of_rows(late)}.")
        total = lots(name, np.maximum(times, 0))
        sums = [each.totals(file.count) for each in (total, *parts)]
        require(
            not file.numbered or np.allclose(sums[0], sum(sums[1:])),
            f"{name} is not the sum of {listed(list(file.numbered))}. Correct it, or leave it "
            "out with 'stock_columns.on_order=[]'.",
        )
        parts += [total] * (not file.numbered)
    elif not file.numbered:
        file.doubt(f"{file.table.source} has no on_order, so nothing is taken to be due.")
    return Lots(*map(np.concatenate, zip(*parts, strict=True)))


def read_lots(file: StockFile, name: str, units: np.ndarray, time: np.ndarray, label: str) -> Lots:
    """Rows of a product add up if a date, a `label` or a place tells them apart.

    A product's stock may also stand again beside each of its orders, or the other way round.
    """
    nameless = np.array([not each for each in file.ids]) & (units > 0)
    file.refuse(nameless, name, "is of no product. Name it on that line")
    marks = {key: file.texts(key) for key in ("batch", "expiry", "purchase", "due")}
    places = {n: file.table.column(n).distinct()[1] for n in file.places}
    rows = pd.DataFrame(marks | places).assign(product=file.products, units=units, time=time)
    rows = rows[file.rows & (units > 0)]
    if file.settings.stock_repeats != "sum":
        own = ["product", "time", label, *places]
        copies = rows.duplicated([*own, "units"]) & ~rows.duplicated([*own, *marks])
        rows = rows[~copies]
        if (totals := _are_totals(file, rows, label)).any():
            named = file.ids_of_products(rows["product"][totals].to_numpy())
            file.doubt(f"A line that totals a product's {name} is left out: {named}.")
            rows = rows[~totals]
        file.refuse(
            np.isin(np.arange(len(units)), rows.index[rows.duplicated(own)]),
            name,
            "is of a product that an earlier line has too, with no batch or date to tell "
            "them apart. Remove one, or add them up with stock_repeats=sum",
        )
        if copies.any():
            file.doubt(f"Where a product's {name} is the same on its lines, it counts once.")
    return Lots(*(rows[key].to_numpy() for key in ("product", "units", "time")))


def _are_totals(file: StockFile, rows: pd.DataFrame, label: str) -> np.ndarray:
    """Lines that are called a product's total, or only sum its labelled and dated ones."""
    labels = [file.columns[key] for key in ("batch", "purchase") if key in file.columns]
    called = np.zeros(len(rows), bool)
    for name in (*labels, *file.places):
        called |= matches(file.table.column(name).text, rf"(?i)^{TOTAL_WORD}:?$")[rows.index]
    bare = (rows[label] == "") & rows["time"].isna()
    parts = rows["units"].where(~bare & ~called, 0)
    groups = [rows[key] for key in ("product", *file.places)]
    sums = bare & np.isclose(rows["units"], parts.groupby(groups).transform("sum"))
    return np.asarray(sums | (called & rows.duplicated("product", keep=False)))
