"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from neuroevo.data.tables.column import Column
from neuroevo.data.tables.decoding import decode
from neuroevo.data.tables.layout import HEAD_ROWS, arrange, find_header, row_naming
from neuroevo.data.tables.limits import require_shape
from neuroevo.data.tables.options import SEPARATORS, Reading, ReadOptions
from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError, require

_HEAD_CHARACTERS = 2**20
_ONE_COLUMN = "\x1f"  # a separator that never occurs
_COMMA_NUMBER = r"[-+]?[\d. ]*\d,\d+"

Body = tuple[list[pa.Array], NDArray[np.int64]]  # columns, and each row's line


def read_delimited(path: Path, options: ReadOptions, earlier: Reading) -> Table:
    text, encoding = decode(path.read_bytes(), path.name, options.encoding, earlier.encoding)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    notes = [] if encoding == "utf-8" else [f"The text is read as {encoding}."]
    head = text[:_HEAD_CHARACTERS]
    if declared := re.match(r'"?sep=(.)"?\n', head):  # Excel's hint
        text, head = text[declared.end() - 1 :], head[declared.end() - 1 :]
    separator = (
        SEPARATORS[options.separator]
        if options.separator
        else (declared[1] if declared else _find_separator(head, earlier))
    )
    require(
        separator != '"',
        f"The first line of {path.name} makes the quotation mark its separator. Delete that line.",
    )
    is_csv = separator in (",", _ONE_COLUMN)
    if not is_csv:
        name = next((n for n, mark in SEPARATORS.items() if mark == separator), separator)
        notes.append(f"Columns are separated by {name}s.")

    rows, ends = _head_rows(head, separator)
    header = find_header(rows, earlier.columns)
    skipped = ends[header.skipped - 1] if header.skipped else 0
    data = "".join(text.split("\n", skipped)[skipped:]).rstrip("\n")
    del text  # a large file's copies add up
    width = max(1, len(header.names), *map(len, rows[header.skipped :]))
    require_shape(path.name, data.count("\n") + 1, width)
    arrays, lines = _split_regular(data, separator, width) or _split_ragged(
        data, separator, width, skipped
    )
    body = [Column("", pc.utf8_trim(a, " \t\n\0\xa0\u3000"), lines + skipped) for a in arrays]
    _require_no_overflow(body, len(header.names) or width)
    columns, layout_notes = arrange(path.name, header, body)
    found = Reading(
        encoding=encoding if options.encoding or encoding == "cp1252" else None,
        separator=None if separator == _ONE_COLUMN else separator,
    )
    return Table(path.name, columns, options, notes + layout_notes, is_csv, found)


def _head_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # splitting the body reports it, with its line
    return rows, ends


def _find_separator(head: str, earlier: Reading) -> str:
    """The mark that splits the most rows alike. Commas lose ties: they may be decimal ones."""
    if earlier.separator:
        rows = _head_rows(head, earlier.separator)[0]
        if (header := row_naming(rows, earlier.columns)) is not None and len(rows[header]) > 1:
            return earlier.separator
    best, best_share = _ONE_COLUMN, 0.0
    for separator in dict.fromkeys("\t;|," + (earlier.separator or "")):
        rows = [row for row in _head_rows(head, separator)[0] if "".join(row).strip()]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if 2 * widths.total() < len(rows) or not widths:
            continue
        if separator == "," and len(rows[0]) == 1:
            split = (",".join(row) for row in rows if len(row) > 1)
            if all(re.fullmatch(_COMMA_NUMBER, line) for line in split):
                continue
        if (share := max(widths.values()) / len(rows)) > best_share:
            best, best_share = separator, share
    return best


def _split_regular(data: str, separator: str, width: int) -> Body | None:
    """Arrow's fast parser, for data in which each line is one full row."""
    if separator == " " or not separator.isascii() or f'{separator} "' in data:
        return None
    names = [str(c) for c in range(width)]
    # A copy in Arrow's memory: its threads abort the process if they free Python's during exit.
    buffer = pa.scalar(data + "\n", pa.large_string()).as_buffer()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(buffer),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != data.count("\n") + 1:
        return None
    return [column.combine_chunks() for column in table.columns], np.arange(1, len(table) + 1)


def _split_ragged(data: str, separator: str, width: int, skipped: int) -> Body:
    """Rows of any length, and cells of several lines. Strict, so a stray quote eats no rows."""
    if separator != " " and '" ' in data:  # the csv module refuses spaces after a quoted cell
        data = re.sub(rf'(?<![^{re.escape(separator)}\n]) *+("(?:[^"]++|"")*+") *', r"\1", data)
    reader = csv.reader(io.StringIO(data), delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []
    sizes, ends = [], [0]
    try:
        for row in reader:
            if len(row) > width:  # one more column takes all the excess
                row[width:] = ["".join(row[width:])]
            cells += row
            sizes.append(len(row))
            ends.append(reader.line_num)
    except csv.Error:
        raise UserError(
            f"A quotation mark on line {skipped + ends[-1] + 1} is not closed where its cell "
            'ends. Close it, and write a quotation mark inside a cell as "".'
        ) from None
    flat, size = pa.array([*cells, ""], pa.string()), np.array(sizes, np.int64)
    first = np.cumsum(size) - size
    arrays = [flat.take(np.where(c < size, first + c, len(cells))) for c in range(width + 1)]
    return arrays, np.array(ends[:-1], np.int64) + 1


def _require_no_overflow(body: list[Column], width: int) -> None:
    for column in body[width:]:
        if (row := pc.index(pc.not_equal(column.text, ""), True).as_py()) >= 0:
            raise UserError(
                f"Line {column.lines[row]} has more cells than the table's {width} columns. Put "
                "quotation marks around a cell that holds the separator, or name it, as in "
                "separator=semicolon."
            )
