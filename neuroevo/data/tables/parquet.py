"""Parquet files, with what pandas keeps in their metadata."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from neuroevo.data.tables.limits import require_shape
from neuroevo.data.tables.options import ReadOptions
from neuroevo.data.tables.table import Table
from neuroevo.data.tables.typed import to_arrow
from neuroevo.errors import UserError


def read_parquet(path: Path, options: ReadOptions) -> Table:
    with path.open("rb"):  # a file that cannot be opened is not damaged
        try:
            names, arrays = _columns(path)
        except UserError:
            raise
        except (pa.ArrowException, OSError, ValueError, KeyError):
            raise UserError(f"{path.name} is a damaged Parquet file. Export it again.") from None
    return Table.from_arrays(path.name, names, arrays, options)


def _columns(path: Path) -> tuple[list[str], list[pa.Array]]:
    file = pyarrow.parquet.ParquetFile(path, page_checksum_verification=True)
    require_shape(path.name, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read()
    table.validate(full=True)
    columns = []
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            evenly_spaced = index["start"] + index["step"] * np.arange(len(table))
            if index["start"] + index["step"] * len(table) >= index["stop"]:  # or rows were cut
                columns.append((str(index["name"]), pa.array(evenly_spaced)))
    for field, array in zip(table.schema, table.columns, strict=True):
        array = _periods_as_dates(field, array.combine_chunks())
        # pandas saves an unnamed index as a column; row numbers are no data, but dates are.
        if not (field.name.startswith("__index_level_") and array.type == pa.int64()):
            columns.append((field.name, array))
    return [name for name, _ in columns], [array for _, array in columns]


def _periods_as_dates(field: pa.Field, array: pa.Array) -> pa.Array:
    """Periods are stored as counts. Arrow knows their type only once pandas has registered it."""
    metadata = field.metadata or {}
    if getattr(field.type, "extension_name", None) == "pandas.period":
        freq, array = field.type.freq, array.storage
    elif metadata.get(b"ARROW:extension:name") == b"pandas.period":
        freq = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    else:
        return array
    counts = array.fill_null(pd.NaT.value).to_numpy()
    return to_arrow(pd.Series(pd.PeriodIndex.from_ordinals(counts, freq=freq)))
