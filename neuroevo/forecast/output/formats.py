"""Long tables as CSV and as a workbook, in both of which an id is never a formula."""

import io
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from neuroevo.reports import spreadsheet

_ROWS_AT_ONCE = 1_000_000
_SHEET_ROWS = 1_048_575  # under the header
_CREATED = datetime(2000, 1, 1)  # the same forecast gives the same bytes
_FIRST_DATE, _FIRST_SERIAL = pd.Timestamp("1900-03-01"), 61  # that spreadsheets count rightly


def to_csv(table: pd.DataFrame) -> bytes:
    """Arrow joins the cells, since its own writer would quote every text."""
    columns = [_for_csv(column) for _, column in table.items()]
    parts = [spreadsheet.to_csv([table.columns]).encode()]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        cells = [c[start : start + _ROWS_AT_ONCE].cast(pa.string()).fill_null("") for c in columns]
        lines = pc.binary_join_element_wise(*cells, ",")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
        parts += [text[0].as_buffer(), b"\n"]
    return b"".join(parts)


def to_xlsx(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet per table, or several for one that is too long."""
    buffer = io.BytesIO()

    with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        for name, table in tables.items():
            for part, start in enumerate(range(0, len(table), _SHEET_ROWS), 1):
                title = name if part == 1 else f"{name} {part}"
                _add_sheet(book, title, table.iloc[start : start + _SHEET_ROWS])
    return buffer.getvalue()


def _for_csv(column: pd.Series) -> pa.Array:
    if column.dtype != "category":
        return pa.array(column.to_numpy(), from_pandas=True)
    names = column.cat.categories
    if isinstance(names, pd.DatetimeIndex):
        cells = names.to_numpy("M8[D]").astype(str).tolist()
    else:
        cells = [spreadsheet.to_csv([[spreadsheet.as_text(name)]])[:-1] for name in names]
    return pa.DictionaryArray.from_arrays(column.cat.codes.to_numpy(), pa.array(cells))


def _add_sheet(book: Any, title: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(title)
    sheet.write_row(0, 0, table.columns, book.add_format({"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)

    def write_text(row: int, column: int, text: str) -> None:
        if text.startswith("<r>"):  # which the library would take for its own markup
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)

    writers, columns = [], []
    for index, (_, column) in enumerate(table.items()):
        write, width, cells = sheet.write_number, 10, column.to_numpy()
        style = book.add_format({"num_format": "#,##0.00"})
        if cells.dtype.kind == "M" and cells.min() >= _FIRST_DATE:
            cells = (cells - _FIRST_DATE.to_datetime64()).astype("m8[D]").astype(
                int
            ) + _FIRST_SERIAL
            style = book.add_format({"num_format": "yyyy-mm-dd"})
        elif cells.dtype.kind != "f":
            cells = cells.astype("M8[D]").astype(str) if cells.dtype.kind == "M" else cells
            write, width = write_text, min(60, max(width, *map(len, cells)))
            style = book.add_format({"num_format": "@"})
        sheet.set_column(index, index, width + 4, style)
        writers.append(write)
        columns.append(cells.tolist())
    for row, cells in enumerate(zip(*columns, strict=True), 1):
        for index, write in enumerate(writers):
            write(row, index, cells[index])
