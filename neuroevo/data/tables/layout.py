"""Finding the table among a sheet's titles, blank rows, totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables.column import NO_VALUE, Column, fold, matches, name_key, tidy
from neuroevo.data.tables.dates import are_day_counts, is_date
from neuroevo.data.tables.numbers import CURRENCY
from neuroevo.data.tables.sums import FOOT_ROWS, TOTAL_WORD, summary_rows
from neuroevo.errors import require

HEAD_ROWS = 200  # the header is looked for in this many rows
_NUMBER = re.compile(rf"[-−+(]?({CURRENCY} ?)?-?[\d.,'\s]*\d([eE][-+]?\d+| ?[%€)-]| \D+)?")
TOTAL = rf"(?i)^{TOTAL_WORD}( (g[eé]n[eé]ral|geral))?:?$"


@dataclass(frozen=True)
class Header:
    names: list[str]  # empty if the table has none
    skipped: int  # rows above the data
    valued: frozenset[int]  # columns of numbers or dates
    notes: list[str]


def row_naming(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int | None:
    """The first row that has all of these names."""
    wanted = set(map(name_key, names))
    return next(
        (r for r, row in enumerate(rows) if wanted and wanted <= {*map(name_key, row)}), None
    )


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str] = ()) -> Header:
    """The row with the most words above the first numbers and dates, or the `expected` names."""
    cells = {
        r: filled
        for r, row in enumerate(rows)
        if (filled := {c: cell.strip() for c, cell in enumerate(row) if cell.strip()})
    }
    if not cells:
        return Header([], 0, frozenset(), [])
    values = {r: {c for c in row if _is_value(row[c])} for r, row in cells.items()}
    words = {
        r: {c for c in row.keys() - values[r] if not re.match(NO_VALUE, row[c])}
        for r, row in cells.items()
    }
    valued = frozenset(
        c
        for c in set().union(*values.values())
        if sum(c in row for row in values.values()) >= sum(c in row for row in words.values())
    )
    width = median_high(map(len, cells.values()))
    wide = [r for r in cells if 2 * len(cells[r]) > width]
    data = [r for r in wide if len(values[r] & valued) > len(words[r] & valued)]
    # A lone "Exported,2024-01-31" above the header is not yet the data.
    start = next((r for r in data if r == wide[-1] or wide[wide.index(r) + 1] in data), None)
    if start is None:
        start = data[0] if data else wide[min(1, len(wide) - 1)] + 1

    def rank(r: int) -> tuple[int, ...]:
        remark = re.match(r"# |.*:$", next(iter(cells[r].values()))) and len(words[r]) <= 2
        blanks_above = r - list(cells).index(r)
        return not remark, len(words[r]), len(cells[r]), blanks_above

    above = [r for r in cells if r < start and 2 * len(cells[r].keys() & valued) >= len(valued)]
    top = max(above, key=rank, default=None)
    if top is not None and data and above[-2:] == [top, top + 1] and rank(top) == rank(top + 1):
        top += 1  # the first of the two names groups of columns
    named = row_naming(rows, expected)
    if named is not None and (top is None or named >= start):  # names may look like data
        top = named
    elif top is None or (2 * len(cells[top]) <= width and 0 in cells[top]):
        numbers = [cells[start][c] for c in sorted(values[start])]
        if not words[start] & valued and not _counts_up(numbers):
            return Header([], start, valued, ["There is no header: columns are column1, column2…"])
        top = start
    notes = [f"The header is on line {top + 1}."] if top > min(cells) else []
    units = top + 1
    if units < start and units in cells and not values[units] and cells[units].keys() <= valued:
        notes.append(f"Line {units + 1}, which holds no data, is left out.")
        return Header(list(map(tidy, rows[top])), units + 1, valued, notes)
    return Header(list(map(tidy, rows[top])), top + 1, valued, notes)


def arrange(source: str, header: Header, body: list[Column]) -> tuple[list[Column], list[str]]:
    """Names the columns under the header, and drops the rows and columns that hold no data."""
    filled = np.array([pc.binary_length(column.text).to_numpy() > 0 for column in body])
    require(filled.any(), f"There are no rows of data in {source}.")
    names = header.names + [""] * len(body)
    used = [c for c in range(len(body)) if names[c] or filled[c].any()]
    columns = [replace(body[c], name=names[c] or f"column{c + 1}") for c in used]
    valued = [c in header.valued for c in used]
    keep = np.asarray(filled.any(axis=0))
    notes = list(header.notes)

    def leave_out(what: str, rows: NDArray[np.bool_]) -> None:
        if (dropped := columns[0].lines[rows & keep]).size:
            more = f" and {len(dropped) - 1} more" if len(dropped) > 1 else ""
            notes.append(f"{what} are left out: {columns[0].unit} {dropped[0]}{more}.")
            keep[rows] = False

    leave_out("Repeated headers", _repeated_headers(columns))
    leave_out("Totals", _totals(columns, valued, keep))
    leave_out("Footnotes", _footnotes(columns, valued, filled[used]))
    leave_out("Rows that sum up others", summary_rows(columns, valued, keep))
    require(keep.any(), f"There are no rows of data in {source}.")
    return (columns if keep.all() else [column.take(keep) for column in columns]), notes


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or is_date(cell)


def _counts_up(cells: list[str]) -> bool:
    """Whether these name columns by year, by date or as 0, 1, 2."""
    if are_day_counts(cells) or (len(cells) > 2 and all(map(is_date, cells))):
        return True
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) <= 4 for cell in cells):
        return False
    counts = sorted(map(int, cells))
    return (counts[0] == 0 or 1900 <= counts[0] <= 2100) and set(np.diff(counts)) == {1}


def _repeated_headers(columns: list[Column]) -> NDArray[np.bool_]:
    same = [pc.equal(c.text, c.name).to_numpy(zero_copy_only=False) for c in columns[:5]]
    return np.all(same, axis=0)


def _totals(columns: list[Column], valued: list[bool], keep: NDArray) -> NDArray[np.bool_]:
    """Rows labelled as totals. Among words, Total may be a name: it must close the table."""
    totals = np.zeros(len(keep), bool)
    foot = np.flatnonzero(keep)[-FOOT_ROWS:]
    for c, column in enumerate(columns):
        if c == 0 and valued[0]:
            totals |= matches(column.text, TOTAL)
        elif matches(column.text.take(foot), TOTAL).any():
            labelled = matches(column.text, TOTAL)
            if valued[c] or labelled.sum() == 1:
                totals |= labelled
    return totals


def _footnotes(columns: list[Column], valued: list[bool], filled: NDArray) -> NDArray[np.bool_]:
    """Closing rows with one remark: after a gap, marked as a comment, or where a value belongs."""
    notes = np.zeros(filled.shape[1], bool)
    rows = np.flatnonzero(filled.any(axis=0))[-FOOT_ROWS:]
    lines = columns[0].lines
    for before, row in zip(rows[-2::-1], rows[::-1], strict=False):
        c = filled[:, row].argmax()
        cell = fold(columns[c].text[int(row)].as_py())
        if filled[:, row].sum() > 1 or _is_value(cell) or re.match(NO_VALUE, cell):
            break
        apart = valued[c] or lines[row] > lines[before] + 1
        if cell.startswith(("# ", "```")) or (apart and len(columns) > 1):
            notes[row:] = True
    return notes
