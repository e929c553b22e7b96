"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+([eE][+-]?\d+)?$)")


def as_text(cell: str) -> str:
    """With a leading apostrophe if it would be taken for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()
