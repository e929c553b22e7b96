"""Chooses the reader by a file's first bytes, since its extension often misleads."""

from pathlib import Path

import pyarrow as pa

from neuroevo.data.tables.delimited import read_delimited
from neuroevo.data.tables.limits import require_shape
from neuroevo.data.tables.options import ReadOptions
from neuroevo.data.tables.table import Table
from neuroevo.data.tables.workbook import read_workbook
from neuroevo.errors import UserError

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: Path, options: ReadOptions) -> Table:
    with path.open("rb") as file:
        mark = file.read(4)
    if mark in _WORKBOOK_MARKS:
        return read_workbook(path, options)
    return _read_parquet(path, options) if mark == b"PAR1" else read_delimited(path, options)


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    import pyarrow.parquet  # slow to import, and seldom needed

    try:
        file = pyarrow.parquet.ParquetFile(path)
        require_shape(path.name, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except pa.ArrowException:
        raise UserError(f"{path.name} is a damaged Parquet file. Export it again.") from None
    # pandas saves an unnamed index as a column; row numbers are no data, but dates are.
    table = table.drop_columns(
        [f.name for f in table.schema if f.name == "__index_level_0__" and f.type == pa.int64()]
    )
    return Table.from_arrays(path.name, table.column_names, table.columns, options)
