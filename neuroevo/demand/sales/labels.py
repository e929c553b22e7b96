"""Each product's name, and the groups that it is totalled in."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.tables.table import Table
from neuroevo.demand.sales.options import Columns
from neuroevo.demand.sales.products import plain
from neuroevo.demand.sales.roles import Codes, size
from neuroevo.demand.sales.vocabulary import Role, role, says_name
from neuroevo.errors import require

_MOSTLY = 0.75  # of the rows have their product's latest label


def read_labels(
    table: Table, given: Columns, keys: Sequence[str], series: Codes, when: NDArray[np.int64]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The names, and the groups, by column. A product that was renamed has its latest label."""
    free = [name for name in table.names if name not in given.named()]
    names, groups = given.name, given.group
    if names is None:
        wanted = (Role.PRODUCT, Role.LABEL, Role.DESCRIPTION)
        found = [name for name in free if name not in keys and role(name) in wanted]
        found = [name for name in found if role(name) is not Role.LABEL or says_name(name)]
        names = [name for name in found if keys and table.kind(name) == "text"][:1]
    if groups is None:
        found = [n for n in dict.fromkeys([*keys, *free]) if role(n) in (Role.PLACE, Role.GROUP)]
        groups = [name for name in found if size(table, name) > 1]
    labels = {}
    for name in (*names, *groups):
        texts, index = table.column(name).distinct()
        if name in groups:
            spelling = {plain(text): text for text in sorted(texts, reverse=True)}
            texts = [spelling[plain(text)] for text in texts]
        # Sorted, so that the rows' order settles no tie, and the empty label is number 0.
        known, rank = np.unique(np.array([*texts, ""], object), return_inverse=True)
        rank, filled = rank[index], (rank > 0)[index]
        latest = np.zeros(series.max() + 1, np.int64)
        np.maximum.at(latest, series[filled], (when * len(known) + rank)[filled])
        latest %= len(known)
        if name in names or np.mean((latest[series] == rank) | ~filled) >= _MOSTLY:
            labels[name] = known[latest].tolist()
        require(
            name in labels or given.group is None,
            f"A product has several values of {name}, so it cannot be totalled by it. Make it a "
            f"part of the id: 'columns.id=[{','.join([*keys, name])}]'.",
        )
    if given.group is None:  # a group of one product each adds nothing up
        groups = [n for n in groups if n in labels and len(set(labels[n])) < len(labels[n])]
    return {n: labels[n] for n in names}, {n: labels[n] for n in groups}
