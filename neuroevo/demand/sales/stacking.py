"""Several tables as one, whose messages still name the file that a cell came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuroevo.data.tables.column import Column, Rows
from neuroevo.data.tables.limits import require_shape
from neuroevo.data.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class StackedColumn(Column):
    sources: list[str]
    source: NDArray[np.int32]  # each row's index into them

    def take(self, rows: Rows) -> Column:
        part = super().take(rows)
        return replace(
            self, cells=part.cells, lines=part.lines, stored=part.stored, source=self.source[rows]
        )

    def cite(self, row: int | np.integer) -> str:
        return f"{super().cite(row)} of {self.file(row)}"

    def file(self, row: int | np.integer) -> str:
        return str(self.sources[self.source[row]])


def stacked(tables: Sequence[Table]) -> Table:
    """Columns are matched by name, and are empty in a table that lacks them."""
    names: list[str] = []
    for number, table in enumerate(tables):
        names += [n for n in table.names if not any(n in t for t in tables[:number])]
    sources = [table.source for table in tables]
    title = f"{sources[0]} and {len(tables) - 1} more"
    require_shape(title, sum(map(len, tables)), len(names))
    lines = np.concatenate([table.lines for table in tables])
    source = np.arange(len(tables), dtype=np.int32).repeat(list(map(len, tables)))
    columns: list[Column] = []
    for name in names:
        parts = [table.column(name) if name in table else _empty(table) for table in tables]
        text = pa.concat_arrays([part.text for part in parts])
        numbers = np.concatenate([_stored(part) for part in parts])
        stored = None if np.isnan(numbers).all() else numbers
        unit = parts[0].unit
        columns.append(
            StackedColumn(name, text, lines, unit, stored, sources=sources, source=source)
        )
    notes = [f"{table.source}: {note}" for table in tables for note in table.notes]
    commas = all(table.comma_separated for table in tables)
    return Table(title, columns, tables[0].options, notes, commas)


def file_numbers(table: Table) -> NDArray[np.int32]:
    """Which of the stacked tables each row is from."""
    column = table.columns[0]
    return column.source if isinstance(column, StackedColumn) else np.zeros(len(table), np.int32)


def _empty(table: Table) -> Column:
    return replace(table.columns[0], cells=pa.repeat("", len(table)), stored=None)


def _stored(column: Column) -> NDArray[np.float64]:
    if column.is_typed_number:
        return column.cells.to_numpy(zero_copy_only=False).astype(np.float64)
    return np.full(len(column.lines), np.nan) if column.stored is None else column.stored
