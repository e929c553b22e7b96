"""Columns of a sales table as ids and marks. Each distinct cell is read once."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables.column import NO_VALUE, first_rows, fold, matches
from neuroevo.data.tables.table import Table
from neuroevo.demand.sales.roles import Codes, combined
from neuroevo.demand.sales.stacking import StackedColumn
from neuroevo.demand.wording import listed
from neuroevo.errors import UserError, require

_YES = r"(?i)^(1(\.0*)?|x|y|yes|t|true|s|s[ií]|sim|v|verdadero|verdadeiro|j|ja|wahr|oui|vrai)$"
_NO = rf"(?i)^(0(\.0*)?|n|no|n[aã]o|f|false|falso|nein|falsch|non|faux)$|{NO_VALUE}"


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
        row, column = lacking.argmax(), table.columns[0]
        file = f" of {column.file(row)}" if isinstance(column, StackedColumn) else ""
        raise UserError(
            f"{column.unit.title()} {column.lines[row]}{file} has sales but no "
            f"{listed(names, 'or')}. Fill that in, or delete the row if it is a total."
        )
