import numpy as np
import pytest

from neuroevo.data.tables.dates import format_dates
from neuroevo.errors import UserError


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "1e3", ".5", "+2"], [1234.5, 1234, 1000, 0.5, 2]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "1\u202f000", "2'000"], [1234.5, 1000, 2000]),
        (["−1", "(2.5)", "3-"], [-1, -2.5, -3]),
        (["R$ 1.200,50", "-R$ 3,00"], [1200.5, -3]),
        (["USD 1,200.50", "₹1,23,456"], [1200.5, 123456]),
        (["12.5%", "7%"], [12.5, 7]),
        (["12 kg", "7.5 kg"], [12, 7.5]),
        (["1", "", "NA", "n/a", "#DIV/0!", "?", "NaN"], [1] + [np.nan] * 6),
    ],
)
def test_numbers(one_column, cells, expected):
    table = one_column(cells)
    assert table.kind("x") == "number"
    np.testing.assert_array_equal(table.numbers("x"), expected)


@pytest.mark.parametrize("mark", ".,")
def test_a_doubtful_mark_needs_the_key(one_column, mark):
    cells = ["987", f"1{mark}234"]
    with pytest.raises(UserError, match=r"'1.234' on line 3.*decimal=comma"):
        one_column(cells).numbers("x")
    point, comma = (one_column(cells, decimal=d).numbers("x")[1] for d in ("point", "comma"))
    assert (point, comma) == ((1.234, 1234) if mark == "." else (1234, 1.234))


def test_money_with_three_digits_after_a_point_needs_the_key(read):
    with pytest.raises(UserError, match="decimal=comma"):
        read("a,b\n$1.340,1\n$2.463,2\n").numbers("a")


def test_other_cells_settle_a_doubtful_mark(read, one_column):
    assert read("a;b\n1.234;0,5\n987;2\n").numbers("a")[0] == 1234
    assert read("a,b\n1.234,1\n2.500,2\n").numbers("a")[0] == 1.234
    assert one_column(["1.234"] * 3000 + ["2,5"]).numbers("x")[0] == 1234


@pytest.mark.parametrize("stray", ["about 3", "inf", "1e999", "2,5", "1,23,4", "3 g"])
def test_a_stray_cell_is_named(one_column, stray):
    with pytest.raises(UserError, match=f"'{stray}' on line 4, column x, is not a number"):
        one_column(["1.5", "2.5", stray, "4"]).numbers("x")


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-03-01", "2024-03-02"], "2024-03-01"),
        (["2024/3/1", "2024.03.02"], "2024-03-01"),
        (["01/03/2024", "13/03/2024"], "2024-03-01"),
        (["3/1/24", "3/13/24"], "2024-03-01"),
        (["01.03.99", "31.03.99"], "1999-03-01"),
        (["01/01/2023", "01/01/2024"], "2023-01-01"),
        (["Friday, March 1st, 2024", "2 Mar 2024"], "2024-03-01"),
        (["1 de março de 2024", "02-fev-24"], "2024-03-01"),
        (["mar, 2 ene. 2024", "3 de diciembre del 2024"], "2024-01-02"),
        (["ago-24", "Sept 2024"], "2024-08-01"),
        (["03/2024", "2024-04"], "2024-03-01"),
        (["2024Q2", "T3 2024"], "2024-04-01"),
        (["2024-W02", "2024-W03"], "2024-01-08"),
        (["20240301", "20240302"], "2024-03-01"),
        (["45352", "45353"], "2024-03-01"),
        (["13/03/2024 1:30 p. m.", "14/03/2024 12:00 AM"], "2024-03-13T13:30"),
        (["2024-03-01T10:00:00Z", "2024-03-01T11:00:00Z"], "2024-03-01T10:00"),
        (["2024-03-10 00:00-05:00", "2024-03-11 00:00-04:00"], "2024-03-10"),
        (["2024-11-03 01:00-04:00", "2024-11-03 01:00-05:00", "2024-11-03 02:00-05:00"],
         "2024-11-03T05:00"),
    ],
)  # fmt: skip
def test_dates(one_column, cells, first):
    assert format_dates(one_column(cells).dates("x"))[0] == first


def test_an_unsettled_order_needs_the_key(one_column):
    cells = ["01/01/2024", "01/02/2024", "01/03/2024"]
    with pytest.raises(UserError, match=r"'01/02/2024' on line 3.*date_order=dmy"):
        one_column(cells).dates("x")
    assert format_dates(one_column(cells, date_order="dmy").dates("x"))[2] == "2024-03-01"
    assert format_dates(one_column(cells, date_order="mdy").dates("x"))[2] == "2024-01-03"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/01/2024", "01/13/2024"], "line 2.*day first.*line 3.*month first"),
        (["2024-02-28", "2024-02-30"], "line 3, column x, is not a date"),
        (["2024-02-28", "20244-02-29"], "line 3, column x, is not a date"),
        (["13/01/2024 10:00", "13/01/2024 25:00"], "line 3.*time of day"),
        ([f"Jan {day}" for day in range(1, 32)], "has no year"),
    ],
)
def test_bad_dates_are_named(one_column, cells, message):
    with pytest.raises(UserError, match=message):
        one_column(cells).dates("x")


def test_day_counts_are_dates_only_under_a_date_heading(read):
    table = read("SaleDate,income,sales_to_date\n45352,45352,45352\n45353,45353,45353\n")
    assert [table.kind(name) for name in table.names] == ["date", "number", "number"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["09", *map(str, [*range(10, 90)] * 4)], "number"),
        (["09", "07", *map(str, [*range(5, 105)] * 3)], "number"),
        (["095", *map(str, range(100, 250))], "number"),
        (["09", *map(str, range(20, 35))], "number"),
        ([f"{code:02}" for code in range(1, 96)], "text"),
        (["02134", *map(str, range(10001, 10300))], "text"),
        (["007", "7", "012", "12"], "text"),
    ],
)
def test_a_stray_zero_in_front_makes_no_codes(one_column, cells, kind):
    assert one_column(cells).kind("x") == kind
