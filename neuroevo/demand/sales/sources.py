"""One table from a user's files or data frames, and the rows of it that count."""

import glob
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.data.tables.column import fold
from neuroevo.data.tables.limits import MAX_FILE_BYTES
from neuroevo.data.tables.table import Table
from neuroevo.demand.sales.options import CONDITION
from neuroevo.demand.sales.products import places
from neuroevo.demand.sales.roles import PRODUCTS, QUANTITIES
from neuroevo.demand.sales.stacking import stacked
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.demand.wording import counted, listed
from neuroevo.errors import UserError, require, suggest


def open_sales(source: Any, options: ReadOptions) -> Table:
    """From a data frame, a file, a pattern such as sales-*.csv, or a list of these."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    require(
        parts and all(isinstance(part, pd.DataFrame | str | PathLike) for part in parts),
        f"Expected a pandas DataFrame or a file's name, but got {type(source).__name__}.",
    )
    frames = [part for part in parts if isinstance(part, pd.DataFrame)]
    found = (path for part in parts if not isinstance(part, pd.DataFrame) for path in _files(part))
    files = list({path.resolve(): path for path in found}.values())
    require(
        len(files) < 2 or sum(f.stat().st_size for f in files if f.is_file()) <= MAX_FILE_BYTES,
        "Together the files are over the limit of 1 GB. Use fewer.",
    )
    tables = [read_table(file, options) for file in files]
    if len({file.name for file in files}) < len(files):
        tables = [replace(t, source=str(file)) for t, file in zip(tables, files, strict=True)]
    tables += [Table.from_frame(frame, options) for frame in frames]
    if len(tables) == 1:
        return tables[0]
    needed = (*PRODUCTS, *QUANTITIES, Role.PLACE, Role.DATE)
    for name, owner in {n: t for t in tables for n in t.names if role(n) in needed}.items():
        for table in tables:
            require(
                name in table,
                f"{owner.source} has a column {name}, and {table.source} has none. Give the "
                "files the same headings.",
            )
    table = stacked(tables)
    table.note(f"{len(tables)} files are read as one: {listed([t.source for t in tables])}.")
    return table


def filtered(table: Table, conditions: tuple[str, ...]) -> Table:
    """The rows that have one of the values given for each column, and none that != rules out."""
    tests: dict[tuple[str, str], list[str]] = {}
    for condition in conditions:
        name, sign, value = CONDITION.findall(condition)[0]
        tests.setdefault((table.column(name).name, sign), []).append(value)
    keep = np.ones(len(table), bool)
    for (name, sign), values in tests.items():
        found = [rows_with(table, name, value) for value in values]
        for value, rows in zip(values, found, strict=True):
            if not rows.any():
                hint = suggest(value, table.column(name).distinct()[0])
                raise UserError(f"No row has {name}={value} in {table.source}. {hint}")
        keep &= np.any(found, 0) == (sign == "=")
    require(keep.any(), f"No row has {listed(conditions)}. Change where.")
    table.note(f"where={listed(conditions)} leaves out {counted((~keep).sum(), 'row')}.")
    return replace(table, columns=[column.take(keep) for column in table.columns])


def rows_with(table: Table, name: str, value: str) -> np.ndarray:
    """In any case of letters. Failing that, a code may have lost or kept its leading zeros."""
    texts, index = table.column(name).distinct()
    cells = [fold(text) for text in texts]
    if fold(value) not in cells and (place := places([value], texts)[0]) >= 0:
        value = texts[place]
    return np.asarray(np.isin(cells, [fold(value)])[index])


def _files(name: str | PathLike[str]) -> list[Path]:
    path = Path(name).expanduser()
    if path.exists() or glob.escape(str(path)) == str(path):
        return [path]
    # A workbook that is open in Excel has a lock file beside it.
    found = [Path(each) for each in sorted(glob.glob(str(path)))]  # noqa: PTH207
    found = [each for each in found if each.is_file() and not each.name.startswith("~$")]
    require(found, f"No file matches {name}. Check the name and the folder.")
    return found
