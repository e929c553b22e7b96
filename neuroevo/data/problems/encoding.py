"""Turns a table's columns into features. All that is learnt comes from the rows given to `fit`.

For a pandas data frame, pass `Table.from_frame(frame)`.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.dataset import InputColumn, require_size
from neuroevo.data.problems.splitting import names_splits
from neuroevo.data.tables.column import NO_VALUE, Column, Rows, fold, matches, tidy
from neuroevo.data.tables.dates import is_coded, is_date_name
from neuroevo.data.tables.table import Table
from neuroevo.errors import require

MAX_CATEGORIES = 1000
_FEW_CATEGORIES = 20
_ID_NAME = re.compile(
    r"(?i:^(column1|unnamed: 0|index|row|#|no\.?|id)$|[ _]id$|^id[ _])|[a-z]I[dD]$"
)
_PERIOD_NAME = re.compile(r"(?i)day|week|month|period|timestamp|d[ií]a|semana|m[eê]s")
_DAY_COUNTS = (3_000, 75_000)  # a spreadsheet's 1908 to 2105; smaller numbers may be years
_TRUTH = dict.fromkeys(("true", "verdadero", "verdadeiro"), "1") | {"false": "0", "falso": "0"}
_OR_LEAVE_OUT = ", or leave the column out with problem.inputs=[a,b]"


def fit_inputs(
    table: Table, names: Sequence[str], rows: Rows | None = None, chosen: bool = False
) -> tuple[InputColumn, ...]:
    """How to encode each column. One that is of no use is left out, unless it was `chosen`."""
    fitted, index = [], table.names[: table.levels]
    for name in names:
        if not chosen and name in index:
            continue  # a data frame's index labels its rows, as scikit-learn has it
        result = _fit(table, name, rows, chosen)
        if isinstance(result, InputColumn):
            fitted.append(result)
        else:
            require(not chosen, f"Column {name} cannot be an input: {result}. Leave it out.")
            table.note(f"Column {name} is left out: {result}.")
    require(fitted, f"No column of {table.source} can be an input. {' '.join(table.notes)}".strip())
    return tuple(fitted)


def feature_names(columns: Sequence[InputColumn]) -> tuple[str, ...]:
    return tuple(
        name
        for column in columns
        for name in [f"{column.name}={value}" for value in column.categories] or [column.name]
    )


def encode_inputs(
    table: Table, columns: Sequence[InputColumn], rows: Rows | None = None
) -> NDArray[np.float64]:
    """The [rows, features] matrix. An empty or unknown category sets none of its features."""
    size = len(table.lines if rows is None else table.lines[rows])
    width = len(feature_names(columns))
    require_size(size, width, "choose columns with problem.inputs=[a,b]")
    matrix = np.zeros((size, width))
    at = 0
    for column in columns:
        if column.categories:
            index = category_indices(table, column.name, column.categories, rows)
            known = np.flatnonzero(index >= 0)
            matrix[known, at + index[known]] = 1
        else:
            values = table.numbers(column.name, rows, _OR_LEAVE_OUT)
            if empty := np.isnan(values).sum():
                table.note(
                    f"Empty cells of {column.name} ({empty:,}) are filled with the training "
                    f"median, {column.fill:g}."
                )
            matrix[:, at] = np.nan_to_num(values, nan=column.fill)
            if column.constant and (other := np.count_nonzero(matrix[:, at] != column.fill)):
                table.note(
                    f"{column.name} was {column.fill:g} in every training row, so its other values "
                    f"({other:,}) have no effect."
                )
        at += len(column.categories) or 1
    return matrix


def find_categories(column: Column) -> tuple[str, ...]:
    """The distinct values, each in its commonest spelling, in an order that ignores the rows'."""
    words, index = column.distinct()
    rarest_first = sorted(zip(np.bincount(index).tolist(), words, strict=True))
    spelling = {_key(word): tidy(word) for _, word in rarest_first if word}
    return tuple(spelling[key] for key in sorted(spelling, key=_numbers_first))


def category_indices(
    table: Table, name: str, categories: Sequence[str], rows: Rows | None = None
) -> NDArray[np.intp]:
    """Each row's index into `categories`; -1 if it is empty or not among them."""
    column = table.column(name, rows)
    words, index = column.distinct()
    known = {_key(category): i for i, category in enumerate(categories)}
    found = np.array([known.get(_key(word), -1) for word in words])[index]
    if column.is_typed_number or column.stored is not None:  # where 007 is stored as 7
        unpadded = {word.lstrip("0") or "0": i for word, i in known.items() if word.isdecimal()}
        found = np.where(found < 0, np.array([unpadded.get(w, -1) for w in words])[index], found)
    unseen = (found < 0) & ~matches(column.text, NO_VALUE)
    if unseen.any():
        table.note(
            f"Values of {name} that no training row has count as empty ({unseen.sum():,}); the "
            f"first is {column.cite(unseen.argmax())}."
        )
    return found


def _fit(table: Table, name: str, rows: Rows | None, chosen: bool) -> InputColumn | str:
    """The column's encoding, or the reason why it has none."""
    kind = table.kind(name, rows)
    if kind in ("empty", "date"):
        return "it is empty" if kind == "empty" else "it holds dates"
    if kind == "number":
        values = table.numbers(name, rows, _OR_LEAVE_OUT)
        whole = _ID_NAME.search(name) and (values % 1 == 0).all()
        if whole and not chosen and len(np.unique(values)) == len(values):
            return "it numbers the rows"
        low, high = np.nanmin(values), np.nanmax(values)
        is_dated = is_date_name(name) or (
            _PERIOD_NAME.fullmatch(name) and is_coded(table.column(name, rows))
        )
        if is_dated and _DAY_COUNTS[0] <= low and high <= _DAY_COUNTS[1]:
            return "it holds dates"
        return InputColumn(name, fill=float(np.nanmedian(values)), constant=bool(low == high))
    column = table.column(name, rows)
    size, distinct = len(column.lines), len(column.text.unique())
    if distinct > MAX_CATEGORIES:
        return f"it has over {MAX_CATEGORIES:,} different texts"
    if not chosen and (distinct == size > 4 or distinct > max(size / 2, _FEW_CATEGORIES)):
        return "its texts look like names or ids"
    categories = find_categories(column)
    if not categories or (distinct == 1 and not chosen):
        return "it has the same text throughout"
    if not chosen and names_splits(categories):
        return "it names splits; problem.split_column uses them"
    return InputColumn(name, categories)


def _key(word: str) -> str:
    """One key for Yes, YES and yes., or for 1, 1.0 and TRUE. In codes such as Aa, case counts."""
    folded = fold(word).removesuffix(".")
    if len(word) <= 2 and folded not in ("no", "si", "sí"):
        return word
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", _TRUTH.get(folded, folded))


def _numbers_first(key: str) -> tuple[float, str]:
    return float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else np.inf, key
