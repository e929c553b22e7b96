"""Which product of the sales each row of a stock file is."""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.sales.cells import joined
from neuroevo.demand.sales.products import places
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
