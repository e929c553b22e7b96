from datetime import date

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.data.tables.dates import format_dates
from neuroevo.errors import UserError

SALES = [
    ["Sales report"],
    [],
    ["", "date", "id", 2024],
    ["", date(2024, 1, 2), "007", 1.234],
    ["", date(2024, 2, 1), 7, "2,5"],
    ["", date(2024, 3, 1), "NA", None],
    ["", "Total", "", 3.734],
]


def save(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for r, row in enumerate(rows):
                sheet.write_row(r, 0, row)
    return path


def test_a_workbook_keeps_stored_numbers_apart_from_typed_ones(tmp_path):
    table = read_table(save(tmp_path / "a.xlsx", Notes=[["Read me"]], Sales=SALES))
    assert table.names == ["date", "id", "2024"]
    assert table.lines.tolist() == [4, 5, 6]
    assert table.column("id").text.to_pylist() == ["007", "7", "NA"]
    np.testing.assert_array_equal(table.numbers("2024"), [1.234, 2.5, np.nan])
    assert format_dates(table.dates("date")) == ["2024-01-02", "2024-02-01", "2024-03-01"]


def test_two_tables_need_a_sheet(tmp_path):
    path = save(tmp_path / "a.xlsx", North=SALES, South=[["y"], [1], [2], [3]])
    with pytest.raises(UserError, match=r"North, South.*sheet="):
        read_table(path)
    for sheet in ("south", 2):
        assert read_table(path, ReadOptions(sheet=sheet)).names == ["y"]
    with pytest.raises(UserError, match="Did you mean South"):
        read_table(path, ReadOptions(sheet="Suoth"))


def test_an_empty_workbook_is_refused(tmp_path):
    with pytest.raises(UserError, match="no rows"):
        read_table(save(tmp_path / "a.xlsx", Empty=[]))


def test_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "day": pd.to_datetime(["2024-03-10", "2024-03-11"]).tz_localize("America/New_York"),
            "y": [1.234, None],
            "id": ["007", None],
            "flag": [True, False],
            "tags": [["a"], []],
        },
        index=[5, 3],
    )
    frame.to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert [table.kind(name) for name in table.names] == ["date", "number", "text", "text", "text"]
    np.testing.assert_array_equal(table.numbers("y"), [1.234, np.nan])
    assert format_dates(table.dates("day")) == ["2024-03-10", "2024-03-11"]
