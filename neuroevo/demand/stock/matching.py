"""Which product of the sales each row of a stock file is."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.sales.cells import joined
from neuroevo.demand.sales.products import plain
from neuroevo.demand.sales.roles import PRODUCTS
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.demand.wording import listed
from neuroevo.errors import require


class Match(NamedTuple):
    columns: tuple[str, ...]
    ids: list[str]  # of each row, as it has them
    products: np.ndarray  # of each row, or -1


def match(
    table: Table, free: Sequence[str], given: Sequence[str] | None, catalogue: Catalogue
) -> Match:
    """By the columns that are `given`, or else by those of the `free` ones that fit best."""
    parts = Counter(each.count(" / ") + 1 for each in catalogue.ids).most_common(1)[0][0]
    keys = [name for name in free if role(name) in (*PRODUCTS, Role.PLACE, Role.GROUP)]
    # A column of row numbers could pass for codes, so one that is headed as a product comes first.
    labels = [name for name in free if role(name) in PRODUCTS] or list(free)
    tried = [(name,) for name in labels] + list(permutations(keys[:6], parts)) * (parts > 1)
    matches = []
    for columns in [tuple(given)] if given else tried:
        cells = zip(*(table.column(name).text.to_pylist() for name in columns), strict=True)
        ids = [joined(*each) for each in cells]
        for known in filter(None, (catalogue.ids, catalogue.names)):
            matches.append(Match(columns, ids, places(ids, known)))
    require(matches, "No column names the product. Add one, or pass stock_columns.id=NAME.")
    best = max(matches, key=lambda each: len(set(each.products.tolist()) - {-1}))
    some = list(filter(None, dict.fromkeys(best.ids)))[:3] or ["nothing"]
    require(
        (best.products >= 0).any(),
        f"No product is also in the sales. It has {listed(some)} under "
        f"{listed(best.columns)}, and the sales have {listed(catalogue.ids[:3])}. Name its "
        "product's column with stock_columns.id=NAME.",
    )
    return best


def places(ids: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Each id's in `known`, or -1: exactly, or but for case, or but for zeros that were dropped."""
    found: dict[str, int] = {}
    keys: tuple[Callable[[str], str], ...] = (str, _caseless, _unpadded)
    for key in keys:
        spelled = list(map(key, known))
        counts, taken = Counter(spelled), set(found.values()) if key is _unpadded else set()
        unique = {text: place for place, text in enumerate(spelled) if counts[text] == 1}
        for each in set(ids) - found.keys() - {""}:
            if (place := unique.get(key(each))) is not None and place not in taken:
                found[each] = place
    return np.array([found.get(each, -1) for each in ids])


def _caseless(text: str) -> str:
    return plain(text.removeprefix("'")).casefold()


def _unpadded(text: str) -> str:
    return " / ".join(re.sub(r"^0*(\d+)(\.0+)?$", r"\1", p) for p in _caseless(text).split(" / "))
