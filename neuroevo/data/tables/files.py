"""Chooses the reader by a file's first bytes, since its extension often misleads."""

from dataclasses import replace
from pathlib import Path

from neuroevo.data.tables.delimited import read_delimited
from neuroevo.data.tables.options import Reading, ReadOptions
from neuroevo.data.tables.table import Table
from neuroevo.data.tables.workbook import read_workbook

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: Path, options: ReadOptions, earlier: Reading) -> Table:
    with path.open("rb") as file:
        mark = file.read(4)
    if mark == b"PAR1":
        from neuroevo.data.tables.parquet import read_parquet  # slow to import, and seldom needed

        table = read_parquet(path, options)
    else:
        reader = read_workbook if mark in _WORKBOOK_MARKS else read_delimited
        table = reader(path, options, earlier)
    return replace(table, earlier=earlier)
