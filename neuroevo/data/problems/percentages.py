"""13% is 13, but a model may have learnt that column as 0.13. Its training values tell which."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError

_LARGEST_FRACTION = 1.5
_FAR, _VERY_FAR = 4, 25  # times the size of the training values


def match_percentages(table: Table, sizes: Mapping[str, float]) -> Table:
    """The table in the model's units. `sizes` has the usual size of columns' training values."""
    columns = list(table.columns)
    for name, size in sizes.items():
        if name not in table or table.column(name).is_percent == (name in table.earlier.percents):
            continue
        column, values = table.column(name), table.numbers(name)
        known = np.abs(values[~np.isnan(values)])
        if not known.any():
            continue
        ratio = np.sqrt(np.mean(known**2)) / size
        if column.is_percent and ratio > (_FAR if size < _LARGEST_FRACTION else _VERY_FAR):
            table.note(f"The model learnt {name} as fractions, so 13% is read as 0.13.")
            at = next(c for c, each in enumerate(columns) if each is column)
            columns[at] = replace(column, stored=values / 100)
        elif not column.is_percent and known.max() < 1 and ratio < 1 / _VERY_FAR:
            raise UserError(
                f"{column.cite(np.nanargmax(np.abs(values)))}, could be a fraction, but the model "
                "learnt percentages. Write the column with %, as in 13%."
            )
    return replace(table, columns=columns)
