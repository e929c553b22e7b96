"""Which ids are products: not totals, not empty, and once each however they are spelled."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.tables.column import fold, tidy
from neuroevo.data.tables.layout import TOTAL
from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.wording import listed
from neuroevo.errors import require

MAX_SERIES = 500_000
MAX_VALUE = 1e15


def number_series(entries: Entries, notes: list[str]) -> tuple[list[int], NDArray[np.int64]]:
    """The ids that are products with sales, in order, and each id's index into them, or -1."""
    require(
        len(entries.ids) <= MAX_SERIES,
        f"There are {len(entries.ids):,} products, over the limit of {MAX_SERIES:,}. Check "
        "columns.id, or split the file.",
    )
    valued = ~np.isnan(entries.values)
    require(valued.any(), "Every cell of sales is empty. Check columns.value.")
    series, values, size = entries.series[valued], entries.values[valued], len(entries.ids)
    require(
        np.abs(values).max() <= MAX_VALUE,
        f"A value of sales is beyond {MAX_VALUE:g}. Correct it, or check columns.value.",
    )
    counts, sums = np.bincount(series, minlength=size), np.bincount(series, values, size)
    names = _one_spelling_each(entries, counts, notes)
    kept = {name for name, count in zip(names, counts, strict=True) if count}
    if empty := sorted(set(names) - kept - {""}):
        notes.append(f"Left out for having only empty cells: {listed(empty)}.")
    for name, total in zip(names, sums, strict=True):
        if re.match(TOTAL, name) and total and np.isclose(2 * total, sums.sum(), rtol=0.01):
            notes.append(f"{name} is the sum of the others, and is left out.")
            kept.discard(name)
    position = {name: index for index, name in enumerate(sorted(kept))}
    index = {name: index for index, name in enumerate(entries.ids)}
    return [index[name] for name in position], np.array([position.get(n, -1) for n in names])


def plain(name: str) -> str:
    """Without case, or a full stop after any of its parts. In a short code both may matter."""
    return fold(name).replace(". / ", " / ").removesuffix(".") if name[2:] else name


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


def _one_spelling_each(entries: Entries, counts: NDArray[np.intp], notes: list[str]) -> list[str]:
    """Tea, TEA and Tea. are one product, unless each has its own row for the same date."""
    ids = entries.ids
    by_use = sorted(range(len(ids)), key=lambda index: (-counts[index], ids[index]))

    def commonest(keys: list[str]) -> NDArray[np.intp]:
        first: dict[str, int] = {}
        for index in by_use:
            first.setdefault(keys[index], index)
        return np.array([first[key] for key in keys])

    alike = commonest(list(map(tidy, ids)))
    similar = commonest(list(map(plain, ids)))
    if (differing := np.flatnonzero(similar != alike)).size:
        pair = listed(min((ids[similar[index]], ids[index]) for index in differing))
        rows = np.isin(similar, similar[differing])[entries.series] & ~np.isnan(entries.values)
        apart, joined = (
            len(np.unique(each[entries.series[rows]] * len(entries.days) + entries.day[rows]))
            for each in (alike, similar)
        )
        if joined < apart == rows.sum():
            notes.append(Doubt(f"Similar ids with rows for the same dates are kept apart: {pair}."))
        else:
            notes.append(f"Ids that differ only in case or a full stop are one, such as {pair}.")
            alike = similar
    return [ids[index] for index in alike]
