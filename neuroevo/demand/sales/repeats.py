"""Rows of one product and time: sales to add up, different series, other movements, or copies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo.data.tables.column import first_rows
from neuroevo.data.tables.dates import heading_words
from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.sales.roles import PRODUCTS, Codes, combined, size
from neuroevo.demand.sales.stacking import file_numbers
from neuroevo.demand.sales.vocabulary import OTHER_MOVEMENTS, RETURNS, Role, role, says_sale
from neuroevo.demand.wording import counted, listed
from neuroevo.errors import UserError, require

Matrix = NDArray[np.float64]  # [columns of sales, rows]

_MOST_KINDS = 30  # of movement
_MOST = 0.8  # of the repeats
_FULL = 0.5  # of the series have a row at each time, in a table that is not a log
_MANY = 10


def require_only_sales(
    table: Table, free: Sequence[str], keys: Sequence[str], values: Matrix, keys_given: bool
) -> None:
    """Stops at a column that calls some rows purchases, say, or has a heading such as Type."""
    for name in free:
        is_type = role(name) is Role.MOVEMENT and not keys_given
        if not is_type and table.kind(name) != "text":
            continue
        texts, index = table.column(name).distinct()
        if not 1 < len(texts) <= _MOST_KINDS:
            continue
        adds = np.bincount(index, (values > 0).any(0)) > 0
        words = [set(heading_words(text)) for text in texts]
        kinds = [own for own, added in zip(words, adds, strict=True) if added or not own & RETURNS]
        is_mixed = (is_type and len(kinds) > 1) or any(
            own & (OTHER_MOVEMENTS | RETURNS) for own in kinds
        )
        if is_mixed and size(table, *keys, name) > size(table, *keys):
            sale = next(filter(says_sale, texts), texts[np.bincount(index).argmax()])
            raise UserError(
                f"Column {name} holds {listed([text or 'blanks' for text in texts])}, so some "
                f"rows may not be sales. Choose those that are, as in 'where={name}={sale}', or "
                "keep all with 'where=[]'."
            )


def telling_apart(
    table: Table, free: Sequence[str], keys: Sequence[str], times: Codes, is_log: bool
) -> list[str]:
    """The fewest further columns that leave one row for each series and time."""

    def repeats(more: Sequence[str]) -> int:
        return len(table) - int(combined(table, [*keys, *more], times).max()) - 1

    kinds = (None, Role.GROUP, Role.OTHER, *PRODUCTS)
    names = [n for n in free if role(n) in kinds and table.kind(n) in ("text", "number")]
    if not names or not (before := repeats([])):
        return []
    moments = int(times.max()) + 1
    most = len(table) // min(moments, 4)  # with more values, it numbers or measures the rows
    names = [n for n in names if 1 < size(table, n) <= most and _holds_labels(table, n)]
    if not names or (left := repeats(names)) > (1 - _MOST) * before:
        return []
    enough = left and (1 - _MOST) * before
    for name in sorted(names, key=lambda name: -size(table, *keys, name)):
        if repeats(rest := [other for other in names if other != name]) <= enough:
            names = rest
    if len(table) - left >= _FULL * size(table, *keys, *names) * moments:
        table.note(
            Doubt(
                f"{listed(names)} tells apart rows of one date, so it is part of the id. "
                f"columns.id=[{','.join(keys)}] adds those rows up."
            )
        )
        return names
    require(
        is_log or left or any(role(name) is Role.OTHER for name in names),
        f"{listed(names)} tells apart rows of one product and date. Forecast each with "
        f"'columns.id=[{','.join([*keys, *names])}]', or add them up with "
        f"'columns.id=[{','.join(keys)}]'.",
    )
    return []


def without_copies(
    table: Table,
    free: Sequence[str],
    series: Codes,
    times: Codes,
    values: Matrix,
    how: str,
    is_log: bool,
) -> Matrix:
    """Stops where repeats look like rows pasted or exported twice, unless `how` settles it."""
    moments = int(times.max()) + 1
    pairs = series * np.int64(moments) + times
    if how == "sum" or (np.diff(np.sort(pairs)) > 0).all():
        return values
    # Rows that a receipt's number or any word tells apart are no copies.
    labels = (Role.RECEIPT, Role.PLACE, Role.GROUP, Role.CODE, Role.PRODUCT)
    apart = [name for name in free if role(name) in labels or table.kind(name) == "text"]
    group = combined(table, apart, pd.factorize(pairs)[0])
    groups = int(group.max()) + 1
    column, row = np.nonzero(~np.isnan(values))
    amounts, file = values[column, row], file_numbers(table)[row]
    cell = pd.factorize(2 * (column * groups + group[row]) + (amounts < 0))[0]
    first = first_rows(cell)[cell]
    again = (first != np.arange(len(cell))) & (amounts != 0)
    if how == "last":
        turn = file if file.any() else row  # a later file replaces all of an earlier one's rows
        last = np.zeros(len(cell), turn.dtype)
        np.maximum.at(last, cell, turn)
        replaced, values = turn < last[cell], values.copy()
        values[column[replaced], row[replaced]] = np.nan
        table.note(f"repeats=last leaves out {counted(replaced.sum(), 'earlier value')}.")
        return values
    copied = again & (amounts == amounts[first])
    suspect = again & (file != file[first])
    if not suspect.any() and copied.sum() > _MOST * again.sum():
        # In a log, equal rows are single units, and come now twice and now three times.
        copies = np.bincount(cell[copied])
        alike = np.bincount(copies)[1:].max() > _MOST * np.count_nonzero(copies)
        single = np.median(amounts[copied]) == 1 and not (amounts == 0).any()
        is_full = groups >= _FULL * (int(series.max()) + 1) * moments
        if alike and not single and (is_full or (copied.sum() >= _MANY and not is_log)):
            suspect = copied
    if suspect.any():
        at, cite = suspect.argmax(), table.columns[0].cite
        raise UserError(
            f"{cite(row[at])}, repeats the product and date of {cite(row[first[at]])}, as do "
            f"{counted(suspect.sum(), 'value')} in all. Pass repeats=last if they were copied or "
            "exported twice, or repeats=sum if all are sales."
        )
    return values


def _holds_labels(table: Table, name: str) -> bool:
    return table.kind(name) == "text" or table.column(name).all_match(r"^\d+(\.0)?$")
