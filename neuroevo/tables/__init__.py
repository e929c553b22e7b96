"""Reading tables from files as people save them. pandas and Arrow load on first use."""

from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo.tables.options import ReadOptions

if TYPE_CHECKING:
    from neuroevo.tables.table import Table

__all__ = ["ReadOptions", "read_table"]


def read_table(path: Path | str, options: ReadOptions | None = None) -> "Table":
    """The table in a delimited text file, a workbook or a Parquet file."""
    from neuroevo.tables.files import read_file

    return read_file(Path(path), options or ReadOptions())
