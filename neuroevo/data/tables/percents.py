"""Which cells of a sheet show as percentages. The workbook reader gives values, but no formats."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

Cells = Iterator[tuple[int, int]]  # rows and columns, from 0

_STYLES = "xl/styles.xml"
_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # a % in these scales nothing
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_TABLE, _OFFICE = _ODF % "table", _ODF % "office"


def percent_cells(path: Path, sheet: str) -> Cells:
    """In xlsx and ods. A workbook is read again only if it has such a format."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = archive.namelist()
        if _STYLES in parts and _PERCENT_STYLE.search(archive.read(_STYLES)):
            yield from _in_xlsx(path, sheet)
        elif "content.xml" in parts and b'"percentage"' in (content := archive.read("content.xml")):
            yield from _in_ods(content, sheet)


def _in_xlsx(path: Path, name: str) -> Cells:
    import openpyxl  # slow to import, and seldom needed

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        for row in sheet.iter_rows():
            for cell in row:
                if cell.value is not None and "%" in _LITERAL.sub("", cell.number_format):
                    yield cell.row - 1, cell.column - 1


def _in_ods(content: bytes, name: str) -> Cells:
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    sheet = next(table for table in tables if table.get(f"{_TABLE}name") == name)
    for rows, row in _spans(sheet.iter(f"{_TABLE}table-row"), "rows"):
        for columns, cell in _spans(iter(row), "columns"):
            if cell.get(f"{_OFFICE}value-type") == "percentage":
                yield from ((r, c) for r in rows for c in columns)


def _spans(
    elements: Iterator[ElementTree.Element], axis: str
) -> Iterator[tuple[range, ElementTree.Element]]:
    """An element stands for a run of equal rows or cells."""
    end = 0
    for element in elements:
        start, end = end, end + int(element.get(f"{_TABLE}number-{axis}-repeated", 1))
        yield range(start, end), element
