"""Long tables as CSV and as a workbook, in both of which an id is never a formula."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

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
    "date": {"num_format": "yyyy-mm-dd"},
    "text": {"num_format": "@"},
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def to_csv(table: pd.DataFrame) -> bytes:
    """Arrow joins the cells, since its own writer would quote every text."""

    def field(name: str) -> str:
        return spreadsheet.to_csv([[spreadsheet.as_text(name)]])[:-1]

    columns = [_cells(column, field) for _, column in table.items()]
    lines = _rows(columns, [""] + [","] * (len(columns) - 1) + ["\n"])
    return b"".join([spreadsheet.to_csv([table.columns]).encode(), *lines])


def to_xlsx(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet per table, or several for one that is too long.

    XlsxWriter makes all but the rows. Arrow joins those, some ten times faster than cell by cell.
    """
    empty, full = io.BytesIO(), io.BytesIO()
    rows: dict[str, Iterator[pa.Buffer]] = {}
    with xlsxwriter.Workbook(empty, {"in_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        styles = {kind: book.add_format(style) for kind, style in _STYLES.items()}
        for name, table in tables.items():
            for part, start in enumerate(range(0, len(table), _SHEET_ROWS), 1):
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                path = f"xl/worksheets/sheet{len(rows) + 1}.xml"
                rows[path] = _lay_out(sheet, table.iloc[start : start + _SHEET_ROWS], styles)
    with ZipFile(empty) as source, ZipFile(full, "w", ZIP_DEFLATED, compresslevel=1) as target:
        for path in source.namelist():
            head, end, tail = source.read(path).partition(b"</sheetData>")
            with target.open(path, "w") as file:
                file.write(re.sub(rb"<dimension .*?>", b"", head))  # which spans the header only
                file.writelines(rows.get(path, ()))
                file.write(end + tail)
    return full.getvalue()


def _lay_out(sheet: Any, table: pd.DataFrame, styles: dict[str, Any]) -> Iterator[pa.Buffer]:
    """Returns the rows' XML, to be read once closing the book has numbered its styles."""
    sheet.write_row(0, 0, table.columns, styles["header"])
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    columns, kinds = [], []
    for index, (_, column) in enumerate(table.items()):
        kind, width = "number", 10
        if column.dtype == "category":
            names = column.cat.categories
            if isinstance(names, pd.DatetimeIndex) and names.min() >= _FIRST_DATE:
                kind, days = "date", (names - _FIRST_DATE).days + _FIRST_SERIAL
                column = pd.Series(days[column.cat.codes])
            else:
                kind, width = "text", min(60, max(width, names.astype(str).str.len().max()))
        columns.append(_cells(column, _xml))
        kinds.append(kind)
        sheet.set_column(index, index, width + 4, styles[kind])

    def rows() -> Iterator[pa.Buffer]:
        around = ["<row>"]
        for kind in kinds:
            content = ' t="inlineStr"><is><t xml:space="preserve">' if kind == "text" else "><v>"
            around[-1] += f'<c s="{styles[kind].xf_index:d}"{content}'
            around.append("</t></is></c>" if kind == "text" else "</v></c>")
        around[-1] += "</row>"
        yield from _rows(columns, around)

    return rows()


def _cells(column: pd.Series, spell: Callable[[str], str]) -> pa.Array:
    """Numbers as they are, dates in ISO 8601, and each distinct text as `spell` has it."""
    if column.dtype != "category":
        return pa.array(column.to_numpy(), from_pandas=True)
    names = column.cat.categories
    if isinstance(names, pd.DatetimeIndex):
        cells = names.to_numpy("M8[D]").astype(str).tolist()
    else:
        cells = list(map(spell, names))
    return pa.DictionaryArray.from_arrays(column.cat.codes.to_numpy(), pa.array(cells))


def _rows(columns: list[pa.Array], around: list[str]) -> Iterator[pa.Buffer]:
    """In pieces. `around` is the text before each cell of a row, and after its last."""
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        cells = [c[start : start + _ROWS_AT_ONCE].cast(pa.string()).fill_null("") for c in columns]
        parts = [part for pair in zip(around, [*cells, ""], strict=True) for part in pair]
        lines = pc.binary_join_element_wise(*parts, "")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _xml(text: str) -> str:
    return escape(_NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
