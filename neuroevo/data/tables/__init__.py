"""Reading tables from files as people save them. pandas and Arrow load on first use."""

from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo.data.tables.limits import MAX_FILE_BYTES
from neuroevo.data.tables.options import Reading, ReadOptions
from neuroevo.errors import UserError, require

if TYPE_CHECKING:
    from neuroevo.data.tables.table import Table

__all__ = ["ReadOptions", "Reading", "read_table"]


def read_table(
    path: Path | str, options: ReadOptions | None = None, earlier: Reading | None = None
) -> "Table":
    """The table in a delimited text file, a workbook or a Parquet file."""
    path = Path(path)
    try:
        require(path.exists(), f"There is no file {path}. Check the name and the folder.")
        require(path.is_file(), f"{path} is not a file. Name a CSV, xlsx or Parquet file.")
        size = path.stat().st_size
        require(size > 0, f"{path.name} is empty.")
        require(size <= MAX_FILE_BYTES, f"{path.name} is over the limit of 1 GB. Use fewer rows.")

        from neuroevo.data.tables.files import read_file

        return read_file(path, options or ReadOptions(), earlier or Reading())
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None
