"""Numbers as people write them: decimal commas, thousands marks, currencies and units."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables.column import NO_VALUE, Column, matches

CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹]|S/\.?|\b(?:USD|EUR|GBP|CHF|BRL|MXN) )"
_UNIT = re.compile(r"[-+(]?[\d., ]*\d( ?%| (?:[^\W\d]|°)[^\s\d]*\d?)\)?")
_SPACERS = " '\u2019"  # thousands marks that are never decimal ones
# Either mark could be the decimal one: 1.234 and 1,234.
EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}{_SPACERS}]\d{{3}})+"
    if decimal == ".":
        whole += r"|[1-9]\d?(,\d\d)+,\d{3}"  # lakhs
    return rf"^[-+]?(({whole})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$"


_WRITTEN_WITH = {decimal: _pattern(decimal) for decimal in ".,"}


def bare(text: pa.Array) -> pa.Array:
    """The cells with a plain leading sign, and without a currency or the column's unit."""
    if not matches(text, r"[^-+\d.,eE]|\d-$").any():
        return text
    text = pc.utf8_normalize(text, "NFKC")
    first = next((cell for cell in text[:100].to_pylist() if re.search(r"\d", cell)), "")
    if unit := _UNIT.fullmatch(first):
        text = pc.replace_substring(text, unit[1], "")
    for pattern, replacement in (
        (rf" *{CURRENCY} *", ""),
        (r"^[−–]", "-"),
        (r"^\((.*\d)\)$|^(.*\d)-$", r"-\1\2"),
    ):
        if matches(text, pattern).any():
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def typed_in(column: Column) -> pa.Array:
    """The cells whose notation is open to doubt; numbers stored as numbers are blank."""
    if column.is_typed_number:
        return pa.repeat("", len(column.cells))
    if column.stored is None:
        return column.text
    return pc.if_else(np.isnan(column.stored), column.text, "")


def is_number(text: pa.Array) -> NDArray[np.bool_]:
    """Which cells are numbers under one decimal mark or the other."""
    return matches(bare(text), "|".join(_WRITTEN_WITH.values()))


def decimal_shown(text: pa.Array) -> str | None:
    """The decimal mark of most of the cells that can be read in one way only."""
    for part in (text[:1000], text[1000:]):
        part = bare(part.filter(matches(part, "[.,]")))
        point, comma = (matches(part, _WRITTEN_WITH[mark]) for mark in ".,")
        if (point != comma).any():
            return "." if point.sum() >= comma.sum() else ","
    return None


def parse(text: pa.Array, decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The numbers, NaN where there is none, and which cells hold something else."""
    plain = bare(text)
    valid = matches(plain, _WRITTEN_WITH[decimal])
    digits = plain.filter(valid)
    marks = ("," if decimal == "." else ".") + _SPACERS
    if matches(digits, f"[{marks}]").any():
        for mark in marks:
            digits = pc.replace_substring(digits, mark, "")
    if decimal == ",":
        digits = pc.replace_substring(digits, ",", ".")
    values = np.full(len(text), np.nan)
    values[valid] = pc.cast(digits, pa.float64()).to_numpy()
    stray = ~valid
    stray[~valid] = ~matches(plain.filter(~valid), NO_VALUE)
    return values, stray
