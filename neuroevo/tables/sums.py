"""Rows that only their arithmetic shows to be totals: North Total is one, Total Care a product."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neuroevo.tables import numbers
from neuroevo.tables.column import Column, matches
from neuroevo.tables.dates import is_date

Mask = NDArray[np.bool_]

FOOT_ROWS = 20
TOTAL_WORD = r"((grand?|sub)[- ]?)?(total(s|es)?|totais|sum|suma|soma)"
_SUM = rf"(?i)\b{TOTAL_WORD}\b"
_AVERAGE = r"(?i)^(average|mean|promedio|m[eé]dia):?$"
_FEWEST_ADDENDS = 5  # fewer add up to the next row by chance


def summary_rows(columns: list[Column], keep: Mask) -> Mask:
    """Among the rows to `keep`: averages, subtotals, and a last row of sums with no label."""
    found = np.zeros(len(keep), bool)
    summed, averaged = _labelled(columns, keep, _SUM), _labelled(columns, keep, _AVERAGE)
    if (keep & ~summed & ~averaged).sum() < _FEWEST_ADDENDS:
        return found
    if averaged.sum() == 1 and _shown(columns, keep & ~summed, averaged, _is_mean):
        found |= averaged
    if summed.any() and _shown(columns, keep & ~found, summed, _are_sums):
        found |= summed
    rest = keep & ~found
    last = np.flatnonzero(rest)[-1]
    filled = (column for column in columns if column.text[last].as_py())
    found[last] = all(_ends_in_sum(column, rest, last) for column in filled)
    return found


def _labelled(columns: list[Column], keep: Mask, pattern: str) -> Mask:
    foot = np.flatnonzero(keep)[-FOOT_ROWS:]
    labelled = np.zeros(len(keep), bool)
    for column in columns:
        if matches(column.text.take(foot), pattern).any():
            labelled |= matches(column.text, pattern)
    return labelled & keep


def _shown(
    columns: list[Column], keep: Mask, labelled: Mask, test: Callable[[NDArray, Mask], bool]
) -> bool:
    """Whether some column passes the `test`. A row with a date is data, whatever it holds."""
    last = np.flatnonzero(labelled)[-1]
    if any(is_date(column.text[last].as_py()) for column in columns):
        return False
    amounts = (_amounts(column, keep) for column in columns if _has_number(column, last))
    return any(test(values, labelled[keep]) for values in amounts)


def _is_mean(values: NDArray, labelled: Mask) -> bool:
    others = values[~labelled]
    return bool(labelled[-1] and abs(others.mean() - values[-1]) < 0.01 * others.std())


def _are_sums(values: NDArray, labelled: Mask) -> bool:
    """Each is the sum of its group or of all above, and half are sums of several numbers."""
    addends = np.where(labelled, 0, values)
    running = np.cumsum([addends, addends != 0], axis=1)[:, labelled]
    sums, counts = np.stack([running, np.diff(running, prepend=0)], axis=1)
    fits = np.isclose(sums, values[labelled], rtol=1e-3, atol=0)  # they may be rounded
    return bool(fits.any(axis=0).all() and (fits & (counts > 1)).any(axis=0).mean() >= 0.5)


def _ends_in_sum(column: Column, keep: Mask, last: int) -> bool:
    if not _has_number(column, last):
        return False
    values = _amounts(column, keep)
    is_sum = np.isclose(values[:-1].sum(), values[-1], rtol=1e-4, atol=0)
    return bool(is_sum and values[-1] and np.count_nonzero(values) > _FEWEST_ADDENDS)


def _has_number(column: Column, row: int) -> bool:
    return bool(numbers.is_number(column.text[row : row + 1])[0])


def _amounts(column: Column, rows: Mask) -> NDArray[np.float64]:
    text = column.text.filter(rows)
    return np.nan_to_num(numbers.parse(text, numbers.decimal_shown(text) or ".")[0])
