"""A column's cells as they were typed, with where each came from."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Rows = NDArray[Any]  # row indices, or a mask

# What people and programs write in place of a number or a date. In a text column these are words.
NO_VALUE = (
    r"(?i)^(|n/?[ad]|n\.[ad]\.|s/d|nan|nat|null|none|missing|[-–—.?]|--+"
    r"|#[¡¿]?(n/[ad]|div/0!|[a-zú]+[!?]))$"
)
_PLAIN = r"^(-?(0|[1-9]\d*)(\.(\d\d?|\d{4,}))?)?$"  # not 007, nor 1.234
_PROBE = 50_000


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array  # trimmed text, or the numbers or categories of a typed source
    lines: NDArray[np.int64]
    unit: str = "line"  # what `lines` counts
    stored: NDArray[np.float64] | None = None  # cells stored as numbers; NaN for the others

    @cached_property
    def text(self) -> pa.Array:
        cells = self.cells
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        text = pc.cast(cells, pa.string())
        if pa.types.is_floating(cells.type):  # an id keeps its digits, and gets no exponent
            whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
            digits = pc.if_else(whole, cells, None).cast(pa.int64(), safe=False)
            text = pc.coalesce(digits.cast(pa.string()), text)
        return pc.fill_null(text, "")

    @property
    def is_typed_number(self) -> bool:
        return pa.types.is_integer(self.cells.type) or pa.types.is_floating(self.cells.type)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the cells are numbers as programs write them, or blank, and none is in doubt."""
        return bool(matches(self.text, _PLAIN).all()) and bool(pc.max(self.text).as_py())

    @cached_property
    def is_percent(self) -> bool:
        return not self.is_typed_number and bool(pc.any(pc.match_substring(self.text, "%")).as_py())

    def take(self, rows: Rows) -> "Column":
        cells = self.cells.filter(rows) if rows.dtype == bool else self.cells.take(rows)
        stored = None if self.stored is None else self.stored[rows]
        return Column(self.name, cells, self.lines[rows], self.unit, stored)

    def distinct(self) -> tuple[list[str], NDArray[np.int32]]:
        """The distinct texts in order of appearance, and each row's index into them."""
        return self._distinct

    @cached_property
    def _distinct(self) -> tuple[list[str], NDArray[np.int32]]:
        encoded = self.text.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def all_match(self, pattern: str) -> bool:
        """Whether every filled cell matches. The first few usually settle it."""
        parts = (self.take(np.arange(min(9, len(self.lines)))), self)
        return all(matches(part.text, f"{pattern}|{NO_VALUE}").all() for part in parts)

    def cite(self, row: int | np.integer) -> str:
        """A cell as messages name it."""
        value = self.text[int(row)].as_py()
        shown = value if len(value) <= 40 else value[:37] + "..."
        return f"{shown!r} on {self.unit} {self.lines[row]}, column {self.name}"


def matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    if repeats_much(text):
        encoded = text.dictionary_encode()
        return matches(encoded.dictionary, pattern)[encoded.indices.to_numpy()]
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def repeats_much(cells: pa.Array) -> bool:
    """Whether it pays to work on the distinct cells, which hashing finds faster than a pattern."""
    return len(cells) > 2 * _PROBE and pc.count_distinct(cells[:_PROBE]).as_py() < _PROBE / 2


def first_rows(index: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each number first occurs, given that they do so in order from 0."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(index), prepend=-1))


def tidy(word: str) -> str:
    """One spelling for texts that look the same: composed accents, single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", word).split())


def name_key(name: str) -> str:
    """Columns' names match whatever their case, and an underscore is a space."""
    return fold(name.replace("_", " "))


def fold(word: str) -> str:
    """A key under which texts that differ only in case, width or spacing are equal."""
    return tidy(unicodedata.normalize("NFKC", word).casefold())
