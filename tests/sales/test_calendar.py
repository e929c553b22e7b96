import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from neuroevo import UserError
from neuroevo.demand import periods


def sales(start="2022-01-01", periods=36, freq="MS", ids="abc"):
    dates = pd.date_range(start, periods=periods, freq=freq)
    table = pd.MultiIndex.from_product([list(ids), dates], names=["unique_id", "ds"]).to_frame(
        False
    )
    return table.assign(y=np.random.default_rng(0).integers(90, 110, len(table)).astype(float))


def test_no_row_is_zero_but_an_empty_cell_and_a_date_with_no_rows_are_unknown(read):
    found = read(
        "sku,ds,y\na,2024-01,1\na,2024-02,2\na,2024-03,\na,2024-05,5\na,2024-06,6\n"
        "b,2024-01,1\nb,2024-03,3\nb,2024-05,5\nlate,2024-05,9"
    )
    assert found["a"] == [1, 2, None, None, 5, 6]
    assert found["b"] == [1, 0, 3, None, 5, 0]
    assert found["late"] == [None, None, None, None, 9, 0]
    for said in ("zero sales (3 times)", "Empty cells (1)", "April 2024"):
        assert said in found.notes


def test_rows_of_one_period_and_returns_are_summed(read):
    found = read("sku,ds,y\na,2024-01,5\na,2024-01,2\na,2024-02,4\na,2024-02,-1")
    assert found["a"] == [7, 3]
    assert "added up" in found.notes
    assert "returns" in found.notes


@pytest.mark.parametrize(("name", "columns"), [("Out of stock", {}), ("q", {"stockout": "q"})])
def test_stock_outs_are_unknown(read, name, columns):
    text = f"sku,ds,y,{name}\na,2024-01,5,no\na,2024-02,0,Sí\na,2024-03,4,"
    assert read(text, **columns)["a"] == [5, None, 4]


@pytest.mark.parametrize("as_zeros", [False, True])
def test_a_weekday_that_is_always_closed(read, as_zeros):
    table = sales("2024-01-01", 62, "D")  # to a Saturday
    table.loc[table.ds.dt.day_of_week == 6, "y"] = 0
    table = table if as_zeros else table[table.y > 0]
    found = read(table)
    assert [periods.WEEKDAYS[day] for day in found.catalogue.closed] == ["Sunday"]
    assert found["a"][6::7] == [0] * 8
    assert read(table, freq="W").table.shape == (9, 3)


@pytest.mark.parametrize(
    "freq", ["D", "W-SUN", "W-MON", "W-WED", "MS", "ME", "QS", "QE", "QS-FEB", "YS", "YE-JUN"]
)
def test_dates_keep_their_day(read, freq):
    table, catalogue = sales(periods=9, freq=freq), read(sales(periods=8, freq=freq)).catalogue
    assert (catalogue.freq, catalogue.periods) == (freq[0], 8)
    assert periods.labels(catalogue.ends[0] + 1, freq[0], catalogue.anchor) == table.ds.max()


def test_first_and_last_days_give_the_same_numbers(read):
    first, last = (read(sales(freq=freq)).catalogue for freq in ("MS", "ME"))
    np.testing.assert_array_equal(first.values, last.values)
    np.testing.assert_array_equal(first.ends, last.ends)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dates(pd.Timestamp("1960").date(), pd.Timestamp("2030").date()), st.sampled_from("WMQY"))
def test_whole_periods_match_pandas(read, start, freq):
    table = sales(start, 800, "D", "a")
    groups = table.groupby(table.ds.dt.to_period(freq)).y
    days = [(period.end_time - period.start_time).days + 1 for period in groups.groups]
    expected = groups.sum()[groups.size() == days]
    found = read(table, freq=freq)
    assert found.table["a"].to_dict() == {str(p.start_time.date()): y for p, y in expected.items()}
    assert found.notes.count("only part of") == len(days) - len(expected)


def test_weeks_are_shared_between_months(read):
    found = read(sales("2024-01-07", 14, "W-SUN", "a").assign(y=7), freq="M")
    assert found["a"] == [31, 29, 31]


def test_unknown_days_never_lower_a_month(read):
    table = sales("2024-01-01", 121, "D", "a").assign(y=1.0)
    table.loc[[4, *range(35, 50)], "y"] = np.nan
    found = read(pd.concat([table, sales("2024-01-01", 121, "D", "b")]), freq="M")
    assert found["a"] == [31, None, 31, 30]
    assert read(table.drop(range(70, 85)), freq="M")["a"] == [31, None, None, 30]


def test_a_last_period_far_below_normal_is_partial_unless_until_says_otherwise(read):
    table = sales()
    table.loc[table.ds == "2024-12-01", "y"] = 30
    found = read(table)
    assert found.table.index[-1] == "2024-11-01"
    assert "December 2024" in found.notes
    assert read(table, until="2024-12")["a"][-1] == 30
    assert read(table, until="2024-06-30").table.index[-1] == "2024-06-01"


@pytest.mark.parametrize("low", ["ds.dt.month == 12", "ds == '2024-12-01' and unique_id == 'a'"])
def test_a_low_season_or_one_low_product_is_not_partial(read, low):
    table = sales()
    table.loc[table.unique_id == "a", "y"] *= 100
    table.loc[table.eval(low), "y"] /= 5
    assert read(table).table.index[-1] == "2024-12-01"


def test_until_completes_a_month(read):
    table = sales("2024-01-01", 58, "D", "a").assign(y=1)
    assert read(table, freq="M")["a"] == [31]
    assert read(table, freq="M", until="2024-02")["a"] == [31, 27]
    assert read(table.head(34), freq="M", until="2024-02")["a"] == [31, 3]


def test_unrelated_series_end_where_they_end(read):
    table = pd.concat(sales(f"199{n}", 20 + n, ids=name) for n, name in enumerate("abcdef"))
    found = read(table)
    assert "ends=common" in found.notes
    assert found.table.count().tolist() == [20, 21, 22, 23, 24, 25]
    assert not np.isnan(found.catalogue.values[:, -20:]).any()
    assert read(table, ends="common")["a"][-1] == 0
    assert read(table[table.unique_id < "c"], ends="own").table.count().tolist() == [20, 21]


def test_known_inputs_run_on_past_the_sales(read):
    text = "sku,ds,y,price,promo\na,2024-01,1,9,no\na,2024-02,2,8,yes\na,2024-03,,7,yes"
    catalogue = read(text, known=["price", "promo"]).catalogue
    assert catalogue.values.tolist() == [[1, 2]]
    assert catalogue.known["price"].tolist() == [[9, 8, 7]]
    assert catalogue.known["promo"].tolist() == [[0, 1, 1]]
    assert not read(text).catalogue.known


def test_shuffled_rows_give_the_same_bits(read):
    table = pd.concat(sales().assign(y=lambda t, n=n: t.y / n) for n in (3, 7, 11, 13))
    first, second = (read(table.sample(frac=1, random_state=n)).catalogue for n in (1, 2))
    assert (first.ids, first.values.tobytes()) == (second.ids, second.values.tobytes())


@pytest.mark.parametrize("typo", ["2204-01-09", "0224-01-09", "2025-01-09", "2014-01-09"])
def test_a_mistyped_year_is_named(read, typo):
    text = sales("2024-01-01", 90, "D").to_csv(index=False).replace("2024-01-09", typo, 1)
    with pytest.raises(UserError, match=f"'{typo}' on line 10"):
        read(text)


def test_limits(read):
    with pytest.raises(UserError, match="100 years"):
        read(pd.concat(sales(year, 20, "D") for year in ("1820", "2020")), freq="D")
    days = pd.date_range("1970", "2030")
    with pytest.raises(UserError, match="100,000,000 values"):
        read(pd.DataFrame({"sku": np.arange(len(days)), "ds": days, "y": 1}))
    with pytest.raises(UserError, match="every 2 weeks"):
        read(sales(freq="2W"))
