import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.data.tables.dates import format_dates
from neuroevo.data.tables.table import Table
from neuroevo.data.tables.typed import index_as_columns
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


def test_a_cell_that_shows_a_percentage_reads_as_in_a_csv_file(tmp_path):
    formats = {9: 13, "0.0%": 13, "0.00%;[Red]-0.00%": 13, '0.00"%"': 0.13, "0.00\\%": 0.13}
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for c, code in enumerate(formats, 2):
            sheet.write(3, c, f"rate{c}")
            sheet.write_column(4, c, [0.13, 0.13], book.add_format({"num_format": code}))
    table = read_table(tmp_path / "a.xlsx")
    assert [table.numbers(name)[1] for name in table.names] == list(formats.values())


def test_percentages_in_opendocument(tmp_path):
    cell = '<table:table-cell office:value-type="{}" office:value="{}" {}/>'.format
    twice = 'table:number-columns-repeated="2"'
    row = cell("float", 0.5, twice) + cell("percentage", 0.07, twice) + cell("float", 0.25, "")
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="S">'
            f'<table:table-row table:number-rows-repeated="2">{row}</table:table-row>'
            "</table:table></office:document-content>",
        )
    table = read_table(tmp_path / "a.ods")
    assert [table.numbers(name)[1] for name in table.names] == [0.5, 0.5, 7, 7, 0.25]


LONG_IDS = ["123456789012345678", "123456789012345679"]


@pytest.mark.parametrize(
    ("array", "texts"),
    [
        (pa.array([8412345678901.0, 1e16, 2.5, None]), ["8412345678901", f"{10**16}", "2.5", ""]),
        (pa.array([8412345678901.0]).dictionary_encode(), ["8412345678901"]),
        (pa.array(map(Decimal, LONG_IDS), pa.decimal128(18)), LONG_IDS),
        (pa.array(map(Decimal, LONG_IDS), pa.decimal128(38, 9)), LONG_IDS),
        (pa.array([Decimal("1.234"), Decimal("100.000"), None]), ["1.234", "100", ""]),
    ],
)
def test_ids_keep_their_digits(tmp_path, array, texts):
    pq.write_table(pa.table({"id": array}), tmp_path / "a.parquet")
    frame = pd.DataFrame({"id": array.to_pandas()})
    for table in (read_table(tmp_path / "a.parquet"), Table.from_frame(frame)):
        assert table.column("id").text.to_pylist() == texts
        np.testing.assert_allclose(table.numbers("id"), [float(text or "nan") for text in texts])


def test_whole_numbers_of_any_size_are_ids():
    table = Table.from_frame(pd.DataFrame({"id": [10**20, 10**20 + 1]}))
    assert table.column("id").text.to_pylist() == [str(10**20), str(10**20 + 1)]


@pytest.mark.parametrize("freq", ["D", "W", "M", "Q", "Y"])
def test_periods_are_their_first_days(tmp_path, freq):
    periods = pd.period_range("2024-01-01", periods=3, freq=freq)
    frame = pd.DataFrame({"ds": periods, "y": 1.0}, periods)
    frame.to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    read = [table.dates("ds"), table.dates("__index_level_0__")]
    read += [Table.from_frame(frame.astype({"ds": t})).dates("ds") for t in (object, "category")]
    for dates in read:
        np.testing.assert_array_equal(dates, periods.start_time)


def test_periods_are_known_to_a_process_that_never_wrote_any(tmp_path):
    pd.DataFrame({"ds": pd.PeriodIndex(["2024-03", None], freq="M")}).to_parquet(tmp_path / "a")
    code = (
        "from neuroevo.data.tables import *; import sys; print(read_table(sys.argv[1]).dates('ds'))"
    )
    shown = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a"], text=True)
    assert "2024-03-01" in shown
    assert "NaT" in shown


def test_damaged_parquet_gives_a_table_or_a_message(tmp_path):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"id": ["gauze", "tea"] * 20, "y": range(40)}).to_parquet(path, compression=None)
    whole, messages = path.read_bytes(), set()
    for at in range(4, len(whole) - 8, 17):
        path.write_bytes(whole[:at] + b"\xff" * 4 + whole[at + 4 :])
        try:
            table = read_table(path)
            assert all(len(column.text.to_pylist()) == len(table) for column in table.columns)
        except UserError as error:
            messages.add(str(error))
    assert "a.parquet is a damaged Parquet file. Export it again." in messages


def test_index_levels_are_columns(tmp_path):
    days = pd.date_range("2024-01-01", periods=3)
    frame = pd.DataFrame({"id": [7, 8, 9], "ds": days, "y": 1.0})
    for indexed in (
        frame.set_index(["id", "ds"]),
        frame.set_index("id", drop=False),
        frame.set_axis([5, 3, 4]),
    ):
        pd.testing.assert_frame_equal(index_as_columns(indexed).reset_index(drop=True), frame)
    assert index_as_columns(frame[["y"]].set_axis(days)).iloc[:, 0].tolist() == days.tolist()
    frame[["y"]].set_axis(pd.RangeIndex(2020, 2023, name="year")).to_parquet(tmp_path / "a")
    assert read_table(tmp_path / "a").numbers("year").tolist() == [2020, 2021, 2022]
