"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from neuroevo.data.tables.column import Column, fold
from neuroevo.data.tables.layout import HEAD_ROWS, arrange, find_header
from neuroevo.data.tables.limits import MAX_SHEET_CELLS
from neuroevo.data.tables.options import Reading, ReadOptions
from neuroevo.data.tables.percents import percent_cells
from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError, require, suggest


class _Percent(float):
    """The number that a cell shows before its % sign, as a CSV file would have it."""


def read_workbook(path: Path, options: ReadOptions, earlier: Reading) -> Table:
    too_large = (
        f"A sheet of {path.name} spans more than {MAX_SHEET_CELLS:,} cells. Delete stray cells "
        "far from the table, or save it as CSV."
    )
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        usual = earlier.sheet if earlier.sheet in book.sheet_names else None
        name = _choose_sheet(book, path, usual if options.sheet is None else options.sheet)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        require("Cell limit" not in str(error), too_large)
        raise UserError(
            f"{path.name} cannot be opened as a workbook ({error}). Save it again as xlsx or "
            "CSV, without a password."
        ) from None
    require((sheet.total_height + 1) * (sheet.total_width + 1) <= MAX_SHEET_CELLS, too_large)
    rows = sheet.to_python(skip_empty_area=False)
    _show_percents(rows, path, name)
    header = find_header([list(map(_as_text, row)) for row in rows[:HEAD_ROWS]], earlier.columns)
    lines = np.arange(header.skipped, len(rows)) + 1
    body = [_column(cells, lines) for cells in zip(*rows[header.skipped :], strict=True)]
    columns, notes = arrange(path.name, header, body)
    chosen = [f"The table is on sheet {name}."] * (len(book.sheet_names) > 1)
    found = Reading(sheet=None if options.sheet is None else name)
    return Table(path.name, columns, options, chosen + notes, found=found)


def _show_percents(rows: list[list[Any]], path: Path, sheet: str) -> None:
    try:
        cells = list(percent_cells(path, sheet))
    except Exception as error:  # the parsers of ZIP, XML and styles have no error in common
        raise UserError(
            f"The number formats of {path.name} cannot be read ({error}). Save it again as xlsx "
            "or CSV."
        ) from None
    for r, c in cells:
        if r < len(rows) and c < len(rows[r]) and type(value := rows[r][c]) in (int, float):
            rows[r][c] = _Percent(f"{100 * value:.15g}")


def _choose_sheet(book: CalamineWorkbook, path: Path, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        named = [name for name in names if fold(name) == fold(str(wanted))]
        if not named and isinstance(wanted, int) and 1 <= wanted <= len(names):
            return names[wanted - 1]
        require(named, f"There is no sheet {wanted} in {path.name}. {suggest(wanted, names)}")
        return named[0]
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    tables = visible if len(visible) == 1 else [n for n in visible if _holds_table(book, n)]
    require(
        len(tables) == 1,
        f"{path.name} has the sheets {', '.join(tables or names)}. Choose one by name or number, "
        f"as in sheet={names.index((tables or names)[0]) + 1}.",
    )
    return tables[0]


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    """A sheet of notes has no numbers, or only a line or two with them."""
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
    texts = [list(map(_as_text, row)) for row in rows]
    header = find_header(texts)
    return len(rows) == HEAD_ROWS or (bool(header.valued) and len(rows) - header.skipped > 2)


def _as_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell).strip()
    return str(int(cell) if cell.is_integer() else cell) + "%" * (type(cell) is _Percent)


def _column(cells: tuple[Any, ...], lines: np.ndarray) -> Column:
    stored = np.array(
        [cell if type(cell) in (int, float, _Percent) else np.nan for cell in cells], float
    )
    return Column("", pa.array(list(map(_as_text, cells)), pa.string()), lines, "row", stored)
