"""From a table to the stock of each product, and the terms that it is bought on."""

from collections import Counter

import numpy as np

from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.ordering.settings import OrderSettings
from neuroevo.demand.sales.products import plain
from neuroevo.demand.stock import Stock
from neuroevo.demand.stock.file import StockFile
from neuroevo.demand.stock.lots import read_dues, read_lots
from neuroevo.demand.stock.times import read_delay, read_durations, read_times
from neuroevo.demand.wording import listed
from neuroevo.errors import UserError, require

MAX_STOCK_ROWS = 5_000_000


def read_stock(table: Table, catalogue: Catalogue, settings: OrderSettings) -> Stock:
    require(
        len(table) <= MAX_STOCK_ROWS,
        f"{table.source} has {len(table):,} rows of stock, over the limit of {MAX_STOCK_ROWS:,}. "
        "Choose a part with where, or add up each product's rows.",
    )
    try:
        return _stock(StockFile(table, catalogue, settings))
    except UserError as error:
        raise UserError(f"In the stock, {table.source}: {error}") from None


def _stock(file: StockFile) -> Stock:
    table, on_hand = file.table, file.numbers(file.columns["on_hand"], signed=True)
    if (negative := file.rows & (on_hand < 0)).any():
        file.doubt(f"Stock below zero is taken as none: {file.ids_of_rows(negative)}.")
    if unused := [n for n in file.free if n not in (*file.columns.values(), *file.places)]:
        kind = Doubt if {"number", "date"} & set(map(table.kind, unused)) else str
        file.notes.append(
            kind(f"Not used: {listed(unused)}. If one matters, name it with stock_columns.")
        )
    for place in file.places:
        if len(table.column(place).distinct()[0]) > 1:
            file.doubt(f"The stock of every {place} is added up. where={place}=… chooses one.")

    batches = read_lots(file, file.columns["on_hand"], on_hand, read_times(file, "expiry"), "batch")
    if (expired := batches.product[batches.time <= 0]).size:
        file.doubt(f"Stock that has expired is taken as none: {file.ids_of_products(expired)}.")
    known = np.bincount(file.products[file.rows], ~np.isnan(on_hand[file.rows]), file.count) > 0
    require(known.any(), f"{file.columns['on_hand']} is empty for every product of the sales.")
    lead_time = _term(file, "lead_time", np.nan)
    if (lacking := known & np.isnan(lead_time)).any():
        raise UserError(
            f"There is no lead time for {file.ids_of_products(np.flatnonzero(lacking))}. "
            "Add a column lead_time, or pass one for all, as in lead_time=2weeks."
        )
    labels = {key: file.texts(key) for key in ("name", "supplier") if key in file.columns}
    if "supplier" in labels:
        labels["supplier"] = _spelled_alike(labels["supplier"])
    names = labels.get("name", np.full(len(table), ""))
    return Stock(
        table.source,
        np.bincount(file.products[file.rows], minlength=file.count) > 0,
        known,
        batches,
        read_dues(file),
        lead_time,
        _term(file, "shelf_life", np.inf),
        _term(file, "pack_size", 1),
        _term(file, "minimum_order", 0),
        _term(file, "unit_cost", np.nan),
        {key: file.by_product(texts, texts != "", "") for key, texts in labels.items()},
        {file.ids[row]: names[row] for row in np.flatnonzero(~file.rows) if file.ids[row]},
        read_delay(file),
        [*file.notes, *(f"In {table.source}: {note}" for note in table.notes)],
    )


def _term(file: StockFile, key: str, otherwise: float) -> np.ndarray:
    """From its column, or where that is empty from its key."""
    if getattr(file.settings, key, None) is not None:
        otherwise = file.settings.in_periods(key, file.catalogue.freq)
    if not (name := file.columns.get(key)):
        return np.full(file.count, float(otherwise))
    values = read_durations(file, key) if key in ("lead_time", "shelf_life") else file.numbers(name)
    if key in ("pack_size", "shelf_life"):
        values[values == 0] = np.nan
    if key == "pack_size":
        file.refuse(file.rows & (values % 1 > 0), name, "is no whole number. Correct it")
    found = file.by_product(values, ~np.isnan(values), float(otherwise))
    if key != "unit_cost":  # which may differ from batch to batch
        differs = file.rows & (np.abs(values - found[file.products]) > 0)
        file.refuse(differs, name, "differs from a later line of that product. Correct one")
    return found


def _spelled_alike(names: np.ndarray) -> np.ndarray:
    """Acme, ACME and Acme. all get the commonest of those spellings."""
    spellings = [name for name, _ in Counter(names).most_common()]
    commonest = {plain(name): name for name in reversed(spellings)}
    chosen = {name: commonest[plain(name)] for name in spellings}
    return np.array([chosen[name] for name in names], object)
