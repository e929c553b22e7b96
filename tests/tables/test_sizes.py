import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from neuroevo.data.tables import limits, read_table
from neuroevo.errors import UserError


@pytest.mark.parametrize(("limit", "count"), [("ROWS", 4), ("COLUMNS", 2), ("CELLS", 8)])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_table_just_past_a_limit_is_refused(tmp_path, monkeypatch, limit, count, name):
    table = pa.table({"x": [1, 2, 3, 4], "y": [5, 6, 7, 9]})
    table.to_pandas().to_csv(tmp_path / "a.csv", index=False)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    monkeypatch.setattr(limits, f"MAX_{limit}", count)
    assert len(read_table(tmp_path / name)) == 4
    monkeypatch.setattr(limits, f"MAX_{limit}", count - 1)
    with pytest.raises(UserError, match=f"{count} {limit.lower()}, over the limit"):
        read_table(tmp_path / name)


def test_a_stray_cell_in_a_sheets_far_corner_is_named_as_the_cause(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["y", 1, 2])
        sheet.write("XFD1048576", "x")
    with pytest.raises(UserError, match="stray cells"):
        read_table(tmp_path / "a.xlsx")
