"""Which columns name the product and which hold its sales, where the user has not said."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo.data.problems.timeline import find_time_columns
from neuroevo.data.tables.dates import is_coded, time_part
from neuroevo.data.tables.table import Table
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.demand.wording import listed
from neuroevo.errors import UserError, require

Codes = NDArray[np.integer]

PRODUCTS = (Role.CODE, Role.PRODUCT, Role.LABEL, Role.DESCRIPTION)
QUANTITIES = (Role.UNITS, Role.SALES, Role.MONEY)


def find_time(table: Table, free: Sequence[str]) -> tuple[str, ...]:
    dates = [name for name in free if table.kind(name) == "date"]
    coded = (n for n in _having(free, Role.CALENDAR) if table.kind(n) == "number")
    dates = _having(dates, Role.DATE) or dates or [n for n in coded if is_coded(table.column(n))]
    if len(dates) > 1:  # such as a day and its month; not an order and its delivery
        dates = _independent(table, dates)
        require(
            len(dates) == 1,
            f"{listed(dates)} hold dates. Choose the date of the sale with columns.time=NAME.",
        )
    others = {name for name in table.names if name not in free or role(name) is None}
    steps = [name for name in free if time_part(name) not in (None, "clock") and name != "n"]
    time = (
        tuple(dates) or find_time_columns(table, others) or (_having(free, Role.DATE) + steps)[:1]
    )
    require(
        time,
        f"No column of {table.source} holds dates. Name one with columns.time=NAME. The columns "
        f"are {listed(table.names)}.",
    )
    return tuple(time)


def find_keys(table: Table, free: Sequence[str], times: Codes) -> tuple[str, ...]:
    """The product's column and the place's, or else whichever text tells the rows apart."""
    filled = [name for name in free if table.kind(name) != "empty"]
    named = [name for wanted in PRODUCTS for name in _having(filled, wanted)]
    if times.max() > 0:  # an id that differs on every row numbers the rows
        named = [n for n in named if role(n) is not Role.LABEL or size(table, n) < len(table)]
    places = _having(filled, Role.PLACE)
    if named:
        alike = _having(named, role(named[0]))
        keys = [*places, max(alike, key=lambda name: size(table, name))]
    else:
        places += _having(filled, Role.GROUP)
        texts = [name for name in _having(filled, None) if table.kind(name) == "text"]
        keys = places + texts
        if texts and not _repeats(table, places, times):
            keys = places + [name for name in texts if size(table, name) == 1][:1]
        elif len(texts := _independent(table, texts)) > 1:
            require(
                not _repeats(table, keys, times),
                f"The product could be in {listed(texts, 'or')}. Choose with columns.id=NAME, or "
                "several with columns.id=[A,B].",
            )
    return tuple(sorted(_independent(table, keys), key=table.names.index))


def find_values(
    table: Table, free: Sequence[str], keys: Sequence[str], times: Codes, keys_given: bool
) -> tuple[str, ...]:
    """One column of sales, or one per product, or none if each row is a sale."""
    filled = [name for name in free if table.kind(name) != "empty"]
    unnamed = [name for name in _having(filled, None) if table.kind(name) == "number"]
    named = next((found for wanted in QUANTITIES if (found := _having(filled, wanted))), [])
    if not keys and not keys_given and unnamed and len(named + unnamed) > 1:
        require(
            2 * (times.max() + 1) > len(times),
            f"The dates repeat, so {listed(unnamed, 'or')} may name the product. Say which with "
            "columns.id=NAME, or add up each date's rows with columns.id=[].",
        )
    totals = _having(filled, Role.TOTAL)
    if keys:
        values = named or unnamed + totals
    elif named and len(unnamed) > 1 and "ds" not in table:  # a product may be called Y
        values = named + unnamed
    else:
        values = named or unnamed or totals
    require(
        len(values) <= 1 or not (keys or named),
        f"The sales could be in {listed(values, 'or')}. Choose with columns.value=NAME, or "
        "forecast several with columns.value=[A,B].",
    )
    if keys and len(values) == 1 and values == unnamed:
        require(
            combined(table, keys, times).max() + 1 > 0.9 * len(table),
            f"The rows look like single sales. Pass columns.value={values[0]} if that is their "
            "quantity, or columns.value=[] to count each as one unit.",
        )
    if values:
        return tuple(values)
    empty = [name for name in free if role(name) in QUANTITIES]
    if empty or not (_repeats(table, keys, times) or (keys and not free)):
        raise UserError(
            f"No column of {table.source} holds sales. Name one with columns.value=NAME, or count "
            f"each row as one unit with columns.value=[]. The columns are {listed(table.names)}."
        )
    return ()


def combined(table: Table, names: Sequence[str], codes: Codes | None = None) -> Codes:
    """A number from 0 up for each combination of these columns' cells, and of `codes`."""
    for name in names:
        texts, index = table.column(name).distinct()
        codes = index if codes is None else pd.factorize(codes * np.int64(len(texts)) + index)[0]
    return np.zeros(len(table), np.int32) if codes is None else codes


def size(table: Table, *names: str) -> int:
    """How many combinations these columns' cells have."""
    return int(combined(table, names).max()) + 1


def _having(names: Sequence[str], wanted: Role | None) -> list[str]:
    return [name for name in names if role(name) is wanted]


def _repeats(table: Table, keys: Sequence[str], times: Codes) -> bool:
    return bool(combined(table, keys, times).max() + 1 < len(table))


def _independent(table: Table, names: Sequence[str]) -> list[str]:
    """Without those that follow from another, as a category does from a product."""
    kept: list[str] = []
    for name in sorted(names, key=lambda name: (-size(table, name), role(name) not in PRODUCTS)):
        is_product = role(name) in PRODUCTS
        if not kept or is_product or size(table, *kept, name) > size(table, *kept):
            kept.append(name)
    return kept
