import pandas as pd
import pytest

from neuroevo import UserError

MONTHS = pd.date_range("2023-01-01", periods=24, freq="MS")
SALES = pd.DataFrame({"date": MONTHS.repeat(2), "item": ["a", "b"] * 24, "qty": range(10, 58)})


def test_files_of_any_format_and_order_of_columns_are_read_as_one(read, tmp_path):
    SALES[:10].to_csv(tmp_path / "part 1.csv", index=False, sep=";")
    SALES[10:30][["qty", "item", "date"]].to_excel(tmp_path / "part 2.xlsx", index=False)
    SALES[30:].rename(columns=str.upper).to_parquet(tmp_path / "part 3.parquet")
    (tmp_path / "~$part 2.xlsx").write_text("a lock")
    assert read(tmp_path / "*part*").table.equals(read(SALES).table)
    assert read([tmp_path / "part 1.csv", tmp_path / "part*"]).table.equals(read(SALES).table)
    with pytest.raises(UserError, match="No file matches"):
        read(tmp_path / "other*")


def test_a_pivot_table_for_each_year(read):
    wide = SALES.pivot(index="item", columns="date", values="qty")
    years = [wide.iloc[:, :12].reset_index(), wide.iloc[:, 12:].reset_index()]
    assert read(years).table.equals(read(SALES).table)


def test_a_file_for_each_store(read):
    found = read([SALES.assign(store="N"), SALES.assign(store="S")])
    assert found.catalogue.ids == ("a / N", "a / S", "b / N", "b / S")


def test_files_that_overlap_need_a_choice(read):
    early = SALES[:30].assign(qty=SALES.qty.where(SALES.index < 28, 1))
    with pytest.raises(UserError, match="repeats=last"):
        read([early, SALES[28:]])
    assert read([early, SALES[28:]], repeats="last").table.equals(read(SALES).table)


def test_messages_name_the_file(read, tmp_path):
    SALES[:10].to_csv(tmp_path / "a.csv", index=False)
    SALES[10:].astype({"qty": str}).replace("22", "oops").to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(UserError, match=r"'oops' on line 4, column qty of b\.csv"):
        read(tmp_path / "?.csv")
    with pytest.raises(UserError, match=r"a\.csv has a column qty"):
        read([tmp_path / "a.csv", SALES[10:].rename(columns={"qty": "units"})])
