"""Columns of a sales table as days, ids and marks. Each distinct cell is read once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.problems.timeline import time_column
from neuroevo.data.tables.column import NO_VALUE, Column, first_rows, fold, matches
from neuroevo.data.tables.dates import is_coded, without_clock
from neuroevo.data.tables.table import Table
from neuroevo.demand.periods import Days
from neuroevo.demand.sales.roles import Codes, combined, listed
from neuroevo.errors import UserError, require

YEAR = r"^(1[89]|2[01])\d\d(\.0)?$"
_YES = r"(?i)^(1(\.0*)?|x|y|yes|t|true|s|s[ií]|sim|v|verdadero|verdadeiro)$"
_NO = rf"(?i)^(0(\.0*)?|n|no|n[aã]o|f|false|falso)$|{NO_VALUE}"


def read_days(table: Table, names: Sequence[str]) -> tuple[Days, Codes, Callable[[int], str]]:
    """The day of each distinct time, each row's index into them, and where each is written."""
    index = combined(table, names)
    column = time_column(table, names, first_rows(index))
    return parse_days(table, column), index, lambda day: f"{column.cite(day)},"


def parse_days(table: Table, column: Column) -> Days:
    """Years are their first days, and times are their local days."""
    if column.all_match(r"^\d{4}(\.0)?$"):
        column = replace(
            column, cells=pc.replace_substring_regex(column.text, r"^(\d+).*", r"\1-01")
        )
    require(
        is_coded(column) or not column.all_match(r"^\d{1,3}$"),
        f"Column {column.name} holds numbers, not dates. Give dates, such as 2024-01-31 or "
        "2024-01, or name another column with columns.time=NAME.",
    )
    return table.dates_in(without_clock(column)).astype("M8[D]")


def holds_years(column: Column) -> bool:
    return column.all_match(YEAR) and bool(matches(column.text, YEAR).any())


def read_ids(
    table: Table, keys: Sequence[str], needed: NDArray[np.bool_]
) -> tuple[list[str], Codes]:
    """The distinct ids, and each row's index into them. The `needed` rows must have one."""
    index = combined(table, keys)
    parts = [table.column(key, first_rows(index)).text.to_pylist() for key in keys]
    for key, part in zip(keys, parts, strict=True):
        if "" in part:
            require_filled(table, [key], (np.array(part, object) == "")[index] & needed)
    ids = [joined(*names) for names in zip(*parts, strict=True)] or [""]
    return ids, index


def joined(*names: str) -> str:
    """One id for several keys. A slash inside a key is doubled, so that no two ids are alike."""
    parts = [name for name in names if name]
    return " / ".join(p.replace(" / ", " // ") for p in parts) if len(parts) > 1 else "".join(parts)


def read_marks(table: Table, name: str) -> NDArray[np.bool_]:
    column = table.column(name)
    yes = matches(column.text, _YES) | matches(pc.utf8_lower(column.text), rf"^\Q{fold(name)}\E$")
    if (unclear := ~yes & ~matches(column.text, _NO)).any():
        raise UserError(f"{column.cite(unclear.argmax())}, is neither yes nor no. Write 1 or 0.")
    return yes


def read_input(table: Table, name: str) -> NDArray[np.float64]:
    if table.kind(name) == "text":
        return read_marks(table, name).astype(np.float64)
    values = table.numbers(name)
    given = values[~np.isnan(values)]
    if 2 * len(given) >= len(values) or (given == 0).any():
        return values
    # Mostly empty and never 0: a mark on some periods, or else a figure that is seldom noted.
    require(
        len(np.unique(given)) <= 1,
        f"Column {name} is mostly empty, so its empty cells could mean 0 or unknown. "
        "Write 0 where there was none, or fill in the value that held.",
    )
    table.note(f"An empty {name} counts as 0.")
    return np.nan_to_num(values)


def require_filled(table: Table, names: Sequence[str], lacking: NDArray[np.bool_]) -> None:
    if lacking.any():
        raise UserError(
            f"{table.columns[0].unit.title()} {table.lines[lacking.argmax()]} has sales but no "
            f"{listed(names, 'or')}. Fill that in, or delete the row if it is a total."
        )
