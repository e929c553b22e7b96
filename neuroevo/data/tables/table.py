"""A table whose cells stay text until they are asked for as numbers or dates."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables import numbers
from neuroevo.data.tables.column import NO_VALUE, Column, Rows, matches, name_key, tidy
from neuroevo.data.tables.dates import Dates, is_coded, is_date, is_date_name, parse_dates
from neuroevo.data.tables.options import DECIMALS, Reading, ReadOptions
from neuroevo.data.tables.typed import as_column, index_as_columns, to_arrow
from neuroevo.errors import UserError, require, suggest

Kind = Literal["number", "date", "text", "empty"]
_KIND_SAMPLE = 2000  # filled cells, spread over the column


@dataclass
class Table:
    """Named columns of equal length. Where a method takes `rows`, it checks only those rows."""

    source: str
    columns: list[Column]
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: list[str] = field(default_factory=list)  # grows as columns are converted
    comma_separated: bool = False
    found: Reading = field(default_factory=Reading)  # how it is being read
    earlier: Reading = field(default_factory=Reading)
    levels: int = 0  # how many of the first columns were a data frame's index
    _kinds: dict[str, Kind] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, options: ReadOptions | None = None) -> "Table":
        require(
            isinstance(frame, pd.DataFrame),
            f"Expected a pandas DataFrame, but got {type(frame).__name__}.",
        )
        flat = index_as_columns(frame)
        arrays = [to_arrow(values) for _, values in flat.items()]
        table = cls.from_arrays("the data", list(map(str, flat.columns)), arrays, options)
        return replace(table, levels=flat.shape[1] - frame.shape[1])

    @classmethod
    def from_arrays(
        cls,
        source: str,
        names: Sequence[str],
        arrays: Sequence[pa.Array],
        options: ReadOptions | None = None,
    ) -> "Table":
        require(arrays and len(arrays[0]), f"There are no rows in {source}.")
        lines = np.arange(1, len(arrays[0]) + 1)
        columns = [as_column(name, array, lines) for name, array in zip(names, arrays, strict=True)]
        return cls(source, columns, options or ReadOptions())

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def lines(self) -> NDArray[np.int64]:
        return self.columns[0].lines

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __contains__(self, name: object) -> bool:
        return name_key(str(name)) in self._by_key

    def column(self, name: str, rows: Rows | None = None) -> Column:
        """The column of that name; case and spacing count only if they tell two apart."""
        if name not in self:
            hint = " If that is several columns, pass separator=space." * (
                len(self.columns) == 1 and " " in self.names[0]
            )
            raise UserError(
                f"There is no column {name} in {self.source}. {suggest(name, self.names)}{hint}"
            )
        similar = self._by_key[name_key(name)]
        found = [column for column in similar if column.name == tidy(name)] or similar
        require(
            len(found) == 1,
            f"{len(found)} columns of {self.source} are called {name}. Rename all but one.",
        )
        return found[0] if rows is None else found[0].take(rows)

    def kind(self, name: str, rows: Rows | None = None) -> Kind:
        """What most filled cells hold. Codes such as 007 are text."""
        if rows is not None:
            return self._kind(self.column(name, rows))
        if name not in self._kinds:
            self._kinds[name] = self._kind(self.column(name))
        return self._kinds[name]

    def _kind(self, column: Column) -> Kind:
        if is_date_name(column.name) and is_coded(column) and len(_sample(column.text)):
            return "date"
        if column.is_typed_number:
            return "number" if pc.any(pc.invert(pc.is_nan(column.cells))).as_py() else "empty"
        if pa.types.is_dictionary(column.cells.type):
            return "text"
        if column.is_plain:
            return "number"
        sample = _sample(column.text)
        if len(sample) == 0:
            return "empty"
        numeric = numbers.is_number(sample)
        others = Counter(sample.filter(~numeric).to_pylist())
        if numeric.mean() >= 0.5:
            # A few stray words are mistakes; many different ones make a column of codes.
            mixed = len(others) > 20 and numeric.mean() < 0.9
            return "text" if mixed or _are_codes(sample) else "number"
        dates = sum(count for cell, count in others.items() if is_date(cell))
        return "date" if dates >= len(sample) / 2 else "text"

    def numbers(self, name: str, rows: Rows | None = None, remedy: str = "") -> NDArray[np.float64]:
        """The column as numbers, NaN where a cell is empty. `remedy` ends any message."""
        column = self.column(name, rows)
        how = ""
        if column.is_typed_number:
            values = column.cells.to_numpy(zero_copy_only=False).astype(np.float64)
            stray = np.zeros(len(values), bool)
        elif self.column(name).is_plain and self.options.decimal != "comma":
            filled = pc.if_else(pc.equal(column.text, ""), None, column.text)
            values = np.array(filled.cast(pa.float64()))
            stray = np.zeros(len(values), bool)
        else:
            decimal = self._decimal(self.column(name))
            values, stray = numbers.parse(numbers.typed_in(column), decimal)
            if column.stored is not None:
                values = np.where(np.isnan(column.stored), values, column.stored)
            if decimal == ",":
                self.note("Numbers have a decimal comma.")
            if stray.any() and numbers.is_number(column.text.filter(stray)[:1])[0]:
                how = f" with a decimal {'comma' if decimal == ',' else 'point'}"
        stray |= np.isinf(values)
        if stray.any():
            raise UserError(
                f"{column.cite(stray.argmax())}, is not a number{how}. "
                f"Correct or empty the cell{remedy}."
            )
        return values

    def dates(self, name: str, rows: Rows | None = None) -> Dates:
        """The column as dates, NaT where a cell is empty."""
        return self.dates_in(self.column(name, rows))

    def dates_in(self, column: Column) -> Dates:
        dates, order = self._parse_dates(column)
        if order:
            self.found = replace(self.found, date_order=order)
            first = {"d": "day", "m": "month", "y": "year"}[order[0]]
            self.note(f"Dates in {column.name} have the {first} first.")
        return dates

    def _parse_dates(self, column: Column) -> tuple[Dates, str | None]:
        if self.earlier.date_order and not self.options.date_order:
            with suppress(UserError):  # then this file shows another order
                return parse_dates(column, self.earlier.date_order)
        return parse_dates(column, self.options.date_order)

    def reading(self, needed: Sequence[str], numeric: Sequence[str]) -> Reading:
        """For a model that read the `numeric` columns, and will look for the `needed` ones."""
        columns = [self.column(name) for name in numeric]
        marked = (
            column
            for column in columns
            if not column.is_typed_number and matches(numbers.typed_in(column), "[.,]").any()
        )
        marks = {DECIMALS[self.options.decimal]} if self.options.decimal else set()
        marks = marks or set(map(self._decimal, marked))
        return replace(
            self.found,
            decimal=marks.pop() if len(marks) == 1 else None,
            columns=tuple(needed),
            percents=tuple(column.name for column in columns if column.is_percent),
        )

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(name_key(column.name), []).append(column)
        return groups

    @cached_property
    def _decimals_shown(self) -> set[str | None]:
        columns = self.columns
        if self._earlier_decimal:  # columns that the model never read cannot overrule it
            columns = [self.column(name) for name in self.earlier.columns if name in self]
        texts = map(numbers.typed_in, columns)
        numeric = (t for t in texts if 2 * numbers.is_number(s := _sample(t)).sum() > len(s))
        return set(map(numbers.decimal_shown, numeric)) - {None}

    @property
    def _earlier_decimal(self) -> str | None:
        """A file with another separator comes from another program, with its own habits."""
        separators = {self.found.separator, self.earlier.separator} - {None}
        return self.earlier.decimal if len(separators) <= 1 else None

    def _decimal(self, column: Column) -> str:
        """The mark that the user names, or the column shows, or the others, or the model's file."""
        if self.options.decimal:
            return DECIMALS[self.options.decimal]
        text = numbers.typed_in(column)
        if shown := numbers.decimal_shown(text):
            return shown
        text = numbers.bare(text)
        doubtful = matches(text, numbers.EITHER_WAY)
        if not doubtful.any():
            return "."
        if len(self._decimals_shown) == 1:
            return next(iter(self._decimals_shown)) or "."
        if self._earlier_decimal:
            return self._earlier_decimal
        # Three decimals throughout a comma-separated file. Money, or 987, suggests thousands.
        hints = matches(text, r",|^-?[1-9]\d*$") | matches(column.text, numbers.CURRENCY)
        if self.comma_separated and not hints.any() and self.earlier.decimal != ",":
            return "."
        raise UserError(
            f"{column.cite(doubtful.argmax())}, could hold a decimal mark or a thousands mark, "
            "and no other cell settles it. Pass decimal=point or decimal=comma."
        )


def _are_codes(cells: pa.Array) -> bool:
    """Whether zeros in front mark codes, as in 007 or a postcode. One 09 among ages does not."""
    padded = matches(cells, r"^0\d+$")
    if not padded.any() or matches(cells, "[.,]").any():
        return False
    widths = pc.unique(pc.utf8_length(cells.filter(matches(cells, r"^\d+$")))).to_pylist()
    is_common = padded.sum() > 1 and padded.mean() >= 0.05
    return bool(padded.mean() >= 0.25 or (len(widths) == 1 and (is_common or widths[0] >= 5)))


def _sample(text: pa.Array) -> pa.Array:
    """Filled cells from all over the column; a sparse column is searched whole."""
    spread = text.take(np.arange(0, len(text), len(text) // _KIND_SAMPLE + 1))
    filled = spread.filter(~matches(spread, NO_VALUE))
    return filled if len(filled) > 50 else text.filter(~matches(text, NO_VALUE))[:_KIND_SAMPLE]
