"""Long tables as CSV and as a workbook, in both of which an id is never a formula."""

import io
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from neuroevo.reports import spreadsheet

_ROWS_AT_ONCE = 200_000
_SHEET_ROWS = 1_048_575  # under the header
_CREATED = datetime(2000, 1, 1)  # the same forecast gives the same bytes
_FIRST_DATE, _FIRST_SERIAL = pd.Timestamp("1900-03-01"), 61  # that spreadsheets count rightly
_STYLES: dict[str, dict[str, Any]] = {
    "header": {"bold": True, "bottom": 1},
    "number": {"num_format": "#,##0.00"},
    "count": {"num_format": "0"},
    "date": {"num_format": "yyyy-mm-dd"},
    "text": {"num_format": "@"},
}
_LONGEST_TEXT = 32_767  # that a cell holds
_WIDEST = 70


def to_csv(table: pd.DataFrame) -> bytes:
    """Arrow joins the cells, since its own writer would quote every text."""
    header = spreadsheet.to_csv([map(spreadsheet.as_text, table.columns)])
    columns = [_csv_cells(column) for _, column in table.items()]
    return b"".join([header.encode(), *_lines(columns)])


def to_xlsx(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet per table, or several for one that is too long."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        styles = {kind: book.add_format(style) for kind, style in _STYLES.items()}
        for name, table in tables.items():
            for part, start in enumerate(range(0, len(table) or 1, _SHEET_ROWS), 1):
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                _fill(sheet, table.iloc[start : start + _SHEET_ROWS], styles)
    return file.getvalue()


def _fill(sheet: Any, table: pd.DataFrame, styles: dict[str, Any]) -> None:
    def write_text(row: int, column: int, text: str, *style: Any) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
        else:
            sheet.write_string(row, column, text, *style)

    writers: list[Callable[..., object]] = []
    columns = []
    for index, (name, column) in enumerate(table.items()):
        kind, cells, width = _sheet_cells(column)
        sheet.set_column(index, index, min(_WIDEST, max(width, len(str(name)))) + 4, styles[kind])
        write_text(0, index, str(name)[:_LONGEST_TEXT], styles["header"])
        writers.append(write_text if kind == "text" else sheet.write_number)
        columns.append(cells)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), len(columns) - 1)
    for row, cells in enumerate(zip(*columns, strict=True), 1):
        for index, cell in enumerate(cells):
            if cell is not None:
                writers[index](row, index, cell)


def _sheet_cells(column: pd.Series) -> tuple[str, Any, int]:
    """Their style, their values and their width. What no cell can hold is empty, or cut short."""
    if column.dtype != "category":
        kind = "number" if column.dtype.kind == "f" else "count"
        return kind, np.where(np.isfinite(column), column, None), 10
    names, codes = column.cat.categories, column.cat.codes.to_numpy()
    if isinstance(names, pd.DatetimeIndex) and names.min() >= _FIRST_DATE:
        return "date", ((names - _FIRST_DATE).days + _FIRST_SERIAL).to_numpy(object)[codes], 10
    texts = [t if len(t) <= _LONGEST_TEXT else t[: _LONGEST_TEXT - 1] + "…" for t in _texts(names)]
    return "text", np.array(texts, object)[codes], max(map(len, texts), default=0)


def _csv_cells(column: pd.Series) -> pa.Array:
    if column.dtype != "category":
        return pa.array(column.to_numpy(), from_pandas=True)
    texts = _texts(column.cat.categories)
    cells = [text and spreadsheet.to_csv([[spreadsheet.as_text(text)]])[:-1] for text in texts]
    return pa.DictionaryArray.from_arrays(column.cat.codes.to_numpy(), pa.array(cells, pa.string()))


def _texts(names: pd.Index) -> list[str]:
    is_date = isinstance(names, pd.DatetimeIndex)
    return list(map(str, names.to_numpy("M8[D]") if is_date else names))


def _lines(columns: list[pa.Array]) -> Iterator[pa.Buffer]:
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        cells = [c[start : start + _ROWS_AT_ONCE].cast(pa.string()).fill_null("") for c in columns]
        lines = pc.binary_join_element_wise(*cells, ",")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
        yield pa.py_buffer(b"\n")
