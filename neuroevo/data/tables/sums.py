"""Rows that only their arithmetic shows to be totals: North Total is one, Total Care a product."""

from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables import numbers
from neuroevo.data.tables.column import Column, matches
from neuroevo.data.tables.dates import is_date

Mask = NDArray[np.bool_]
Amounts = NDArray[np.float64]  # [rows, columns], with NaN where there is no number

FOOT_ROWS = 20
TOTAL_WORDS = (
    "total totals totales totais totaux subtotal sum suma soma "
    "summe gesamt insgesamt gesamtsumme zwischensumme gesamtergebnis"
)
TOTAL_WORD = rf"((grand?|sub|sous)[- ]?)?({TOTAL_WORDS.replace(' ', '|')})"
_SUM = rf"(?i)\b({TOTAL_WORD}|somme|ergebnis)\b"  # the last two are also a place and an outcome
_AVERAGE = r"(?i)^(average|mean|promedio|m[eé]dia|durchschnitt|mittelwert|moyenne):?$"
_FEWEST_ADDENDS = 5  # fewer add up to the next row by chance
_FEWEST_SUMS = 3  # in a row that has a name like any other
_ROUNDING = 1e-3


def summary_rows(columns: list[Column], valued: list[bool], keep: Mask) -> Mask:
    """Among the rows to `keep`: averages, subtotals, and a last row of sums."""
    found = np.zeros(len(keep), bool)
    labels, averaged = _labels(columns, keep, _SUM), _labels(columns, keep, _AVERAGE) > 0
    plain = keep & (labels == 0) & ~averaged
    if plain.sum() < _FEWEST_ADDENDS:
        return found
    if averaged.sum() == 1 and not plain[averaged.argmax() :].any():
        found = averaged & _ends_in_mean(_amounts(columns, plain | averaged, averaged))
    if labels.any():
        rows = keep & ~found
        values, own = _amounts(columns, rows, labels > 0), labels[rows]
        below, above = _subtotals(values, own), _subtotals(values[::-1], own[::-1])[::-1]
        found[rows] = max(below, above, key=np.count_nonzero)
    rest = keep & ~found
    last = np.flatnonzero(rest)[-1]
    found[last] = _ends_in_sums(columns, valued, rest, last)
    return found


def _labels(columns: list[Column], keep: Mask, pattern: str) -> NDArray[np.int64]:
    """A number for each wording of the label, or 0. A row with a date is data in any case."""
    kept, labels = np.flatnonzero(keep), np.zeros(len(keep), np.int64)
    ends = np.union1d(kept[:FOOT_ROWS], kept[-FOOT_ROWS:])
    for column in columns:
        if matches(column.text.take(ends), pattern).any():
            rows = matches(column.text, pattern) & keep
            wordings = pc.dictionary_encode(column.text.filter(rows)).indices.to_numpy()
            labels[rows] = labels.max() + 1 + wordings
    plain = np.flatnonzero(keep & (labels == 0))
    for column in columns if labels.any() and len(plain) else []:
        if is_date(column.text[plain[0]].as_py()):
            labels[~matches(column.text, f"^$|{pattern}")] = 0
    return labels


def _ends_in_mean(values: Amounts) -> bool:
    others, last = np.nan_to_num(values[:-1]), values[-1]
    spread = others.std(0)
    return bool(spread.any() and _agree(abs(others.mean(0) - last) < 0.01 * spread, spread > 0))


def _subtotals(values: Amounts, labels: NDArray[np.int64]) -> Mask:
    """Labelled rows that close a group. One that does not shows its wording to be a name."""
    while True:
        addends = _addends(values, labels > 0)
        names = np.unique(labels[(labels > 0) & (addends == 0)])
        if not len(names):
            return (labels > 0) & (2 * (addends > 1).sum() >= (labels > 0).sum())
        labels = np.where(np.isin(labels, names), 0, labels)


def _addends(values: Amounts, labelled: Mask) -> NDArray[np.int64]:
    """Of how many rows above it each labelled row is the sum, or 0. Groups may be nested."""
    amounts, addends = np.nan_to_num(values), np.zeros(len(values), np.int64)
    tallies = np.column_stack([amounts, amounts.any(1)])  # the last column counts rows
    running = tallies.cumsum(0) - tallies
    starts, totals = [np.zeros(tallies.shape[1])], np.zeros(tallies.shape[1])
    for row in np.flatnonzero(labelled):
        so_far, own = running[row] - totals, values[row]
        for depth in (len(starts) - 1, 0):  # its own group first, which is quick
            groups = so_far - np.array(starts[depth:])
            same = abs(groups[:, :-1] - own) <= _ROUNDING * abs(own) + 1e-6
            telling = ~np.isnan(own) & ((own != 0) | ~same)
            if (fits := _agree(same, telling) & ~np.isnan(own).all()).any():
                closed = np.flatnonzero(fits)[-1]
                addends[row] = max(1, round(groups[closed, -1]))
                starts[depth + closed + 1 :] = [so_far]
                totals += tallies[row]
                break
    return addends


def _agree(same: Mask, telling: Mask) -> Mask:
    """Whether most columns bear a total out. A few may hold prices or shares."""
    agreeing, count = (same & telling).sum(-1), telling.sum(-1)
    return (2 * agreeing >= count) & (agreeing + 1 >= 0.75 * count)


def _ends_in_sums(columns: list[Column], valued: list[bool], keep: Mask, last: int) -> bool:
    """Whatever its label. One that stands among names, not among dates or numbers, needs more."""
    cells = [column.text[last].as_py() for column in columns]
    numeric = numbers.is_number(pa.array(cells, pa.string()))
    labels = [c for c, cell in enumerate(cells) if cell and not numeric[c]]
    return bool(
        numeric.sum() >= (1 if all(valued[c] for c in labels) else _FEWEST_SUMS)
        and not any(is_date(cells[c]) for c in labels)
        and all(_ends_in_sum(column, keep) for column in compress(columns, numeric))
    )


def _ends_in_sum(column: Column, keep: Mask) -> bool:
    values = np.nan_to_num(_parsed(column, keep))
    is_sum = np.isclose(values.cumsum() - values, values, rtol=1e-4, atol=0) & (values != 0)
    doubles = is_sum[-2:].all()
    return bool(is_sum[-1] and not doubles and np.count_nonzero(values) > _FEWEST_ADDENDS)


def _amounts(columns: list[Column], rows: Mask, labelled: Mask) -> Amounts:
    """The columns in which a labelled row has a number."""
    used = (each for each in columns if numbers.is_number(each.text.filter(labelled)).any())
    return np.array([_parsed(column, rows) for column in used]).reshape(-1, rows.sum()).T


def _parsed(column: Column, rows: Mask) -> NDArray[np.float64]:
    text = column.text.filter(rows)
    return numbers.parse(text, numbers.decimal_shown(text) or ".")[0]
