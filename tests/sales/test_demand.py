"""What the rows of a shop's export say about demand: gaps, repeats, movements and returns."""

import numpy as np
import pandas as pd
import pytest

from neuroevo import UserError


def daily(days=120, items="AB", start="2024-01-01", freq="D", level=20):
    dates = pd.date_range(start, periods=days, freq=freq)
    table = pd.MultiIndex.from_product([dates, list(items)], names=["Date", "Item"]).to_frame(False)
    return table.assign(Qty=np.random.default_rng(0).poisson(level, len(table)))


def pivot(rows):
    months = pd.date_range("2021-01-01", periods=len(rows[0]), freq="MS").strftime("%b %Y")
    table = pd.DataFrame(rows, columns=months).astype("Int64")
    return table.rename(index="P{}".format).rename_axis("Part").reset_index()


def with_rows(table, *rows):
    more = pd.DataFrame(rows, columns=table.columns).astype({"Date": table.Date.dtype})
    return pd.concat([table, more])


@pytest.mark.parametrize(
    ("items", "rate", "pack"), [("ABC", 0.1, 1), ("A", 0.4, 12), ("A", 1.5, 1)]
)
def test_in_a_sparse_log_no_row_is_no_sale(read, items, rate, pack):
    table = daily(400, items, level=rate).eval(f"Qty = Qty * {pack}")
    log = table[table.Qty > 0]
    assert read(log).table.mean().mean() == pytest.approx(table.Qty.mean(), rel=0.06)
    assert read(log, missing="unknown").table.mean().mean() == pytest.approx(log.Qty.mean(), 0.02)


def test_among_steady_sales_a_date_with_no_row_is_unknown(read):
    table = daily(items="A").drop([10, 31, 52, 66, *range(70, 95)])
    assert read(table)["A"].count(None) == 29
    assert read(table, missing="zero")["A"].count(0) == 29


def test_common_blanks_are_zero_unless_the_file_writes_zeros(read):
    sold = 10.0 * np.random.default_rng(0).poisson(0.4, (8, 36))
    sold[:, -1], sold[:, 20] = 10, 0
    table = pivot(np.where(sold, sold, np.nan))
    assert read(table).table.mean().to_numpy() == pytest.approx(sold.mean(1))
    assert "No product has a value" not in read(table).notes
    assert read(table, missing="unknown").table.min().min() == 10
    table.iloc[0, -1] = 0
    with pytest.raises(UserError, match="missing=zero"):
        read(table)
    table.iloc[0, -20:] = 0
    assert read(table).table.P1.min() == 10
    assert read(table, missing="zero").table.P1.min() == 0


def test_among_many_steady_parts_a_dead_one_is_zero_and_a_stray_blank_is_unknown(read):
    sold = np.random.default_rng(0).integers(5, 30, (60, 24)).astype(float)
    sold[0, 6:] = sold[1, 9] = sold[2, :18] = np.nan
    found = read(pivot(sold))
    assert found["P0"][6:] == [0] * 18
    assert found["P1"][9] is None
    assert found["P2"][:18] == [None] * 18


def test_receipts_with_a_column_per_product(read):
    times = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    table = pd.DataFrame({"Date": times, "Bread": 1, "Cola": np.where(times.day % 5, np.nan, 1)})
    assert read(table).table.sum().to_dict() == {"Bread": 720, "Cola": 144}
    assert read(table)["Cola"].count(0) == 24


@pytest.mark.parametrize(
    ("heading", "sale", "other"),
    [("Type", "S", "P"), ("What", "Sale", "Purchase"), ("Vorgang", "Verkauf", "Einkauf")],
)
def test_other_movements_stop_the_reading_until_rows_are_chosen(read, heading, sale, other):
    sales = daily()
    table = pd.concat([sales.assign(**{heading: sale}), sales[::9].assign(**{heading: other})])
    with pytest.raises(UserError, match=f"where={heading}={sale}"):
        read(table)
    for where in (f"{heading}={sale.upper()}", f"{heading}!={other}", {heading: [sale]}):
        assert read(table, where=where).table.equals(read(sales).table)
    assert read(table, where=[], id="Item").table.sum().sum() == table.Qty.sum()
    with pytest.raises(UserError, match="No row has"):
        read(table, where=f"{heading}=Sold out")


def test_a_products_type_and_returns_that_are_negative_need_no_choice(read):
    sales = daily()
    assert len(read(sales.assign(Type=sales.Item + "x")).catalogue.ids) == 2
    table = with_rows(sales.assign(Type="Sale"), ("2024-02-01", "A", -2, "Return"))
    assert read(table).table.sum().sum() == sales.Qty.sum() - 2
    with pytest.raises(UserError, match="where="):
        read(table.assign(Qty=table.Qty.abs()))
    with pytest.raises(UserError, match="where="):
        read(table.replace({"Sale": "In", "Return": "Out"}))


@pytest.mark.parametrize("heading", ["brand", "size", "Customer"])
@pytest.mark.parametrize("kinds", [(1, 2, 3), ("S", "M", "L")])
def test_rows_that_another_column_tells_apart_are_other_series(read, heading, kinds):
    table = pd.concat(daily(30).assign(**{heading: kind}) for kind in kinds)
    table = table.rename(columns={"Item": "store"}).assign(visits=np.arange(180) % 41)
    assert read(table).catalogue.ids == tuple(sorted(f"{s} / {k}" for s in "AB" for k in kinds))
    assert read(table, id="store", repeats="sum").table.sum().sum() == table.Qty.sum()


def test_a_sparse_table_that_a_column_tells_apart_is_asked_about_but_receipts_are_not(read):
    table = pd.concat(
        daily(200, level=0.2 + n / 100).assign(Colour=c) for n, c in enumerate("rgby")
    ).query("Qty > 0")
    with pytest.raises(UserError, match=r"columns.id=\[Item,Colour\]"):
        read(table)
    assert read(table.assign(Receipt=range(len(table)))).table.sum().sum() == table.Qty.sum()


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("copied", [1, 6, 48])
def test_rows_that_were_pasted_twice_stop_the_reading(read, copied, wide):
    table = daily(24, freq="MS", level=100)
    if wide:
        table = table.pivot(index="Item", columns="Date", values="Qty").reset_index()
    twice = pd.concat([table, table.tail(copied)])
    with pytest.raises(UserError, match="repeats=last"):
        read(twice)
    assert read(twice, repeats="last").table.equals(read(table).table)
    assert read(twice, repeats="sum").table.sum().sum() > read(table).table.sum().sum()


@pytest.mark.parametrize("each", [1, 2.5])
def test_a_logs_equal_rows_are_all_sales(read, each):
    table = daily(level=2)
    log = table.loc[table.index.repeat(table.Qty)].assign(Qty=each)
    assert read(log).table.sum().sum() == each * len(log)


@pytest.mark.parametrize(
    "rows",
    [
        [("2024-04-29", "A", -300)],
        [("2024-04-20", "A", 900), ("2024-04-24", "A", -900)],
        [("2024-01-09", "A", 900), ("2024-04-29", "A", -900)],
    ],
)
def test_a_return_cancels_an_earlier_sale_and_is_no_negative_demand(read, rows):
    found = read(with_rows(daily(), *rows))
    assert found.table.equals(read(daily()).table)
    assert "exceed" in found.notes


def test_a_net_figure_below_zero_hides_its_sales_and_frequent_ones_stay(read):
    assert read(pivot([[50, 40, 950, -900, 45, 50]]))["P0"] == [50, 40, 50, None, 45, 50]
    signed = [5, -3, 8, -6, 2, 7, -1, 4]
    assert read(pivot([signed]))["P0"] == signed


@pytest.mark.parametrize("style", ["stamp", "am", "hours", "clock"])
def test_a_day_that_the_hours_cover_in_part_is_left_out(read, style):
    times = pd.date_range("2024-01-12 13:00", "2024-02-14 11:00", freq="h")
    columns = {
        "stamp": {"Date": times},
        "am": {"Date": times.strftime("%m/%d/%Y %I:%M %p")},
        "hours": {"Date": times.date, "Hour": times.hour},
        "clock": {"Date": times.date, "Time": times.strftime("%H:%M")},
    }[style]
    table = pd.DataFrame(columns | {"Qty": 2})
    assert read(table)["Qty"] == [48] * 32
    assert read(table, until="2024-02-14")["Qty"][-1] == 24


def test_a_short_saturday_is_a_whole_day(read):
    times = pd.date_range("2024-01-01", "2024-02-03 13:00", freq="h")
    times = times[(times.hour >= 9) & (times.hour <= np.where(times.day_of_week == 5, 12, 18))]
    assert read(pd.DataFrame({"Date": times, "Qty": 1}))["Qty"][-1] == 4


@pytest.mark.parametrize(
    ("freq", "starts"),
    [
        ("7D", ("2024-01-01", "2024-01-05")),
        ("7D", ("2024-01-08", "2024-01-05")),
        (pd.DateOffset(months=1), ("2023-01-03", "2023-01-17")),
    ],
)
def test_series_may_each_keep_their_own_day(read, freq, starts):
    parts = [daily(20, item, start, freq) for item, start in zip("AB", starts, strict=True)]
    found = read(pd.concat(parts))
    assert found.catalogue.periods == 20
    for item, part in zip("AB", parts, strict=True):
        assert found.table[item].dropna().to_dict() == dict(
            zip(part.Date.astype(str), part.Qty, strict=True)
        )


@pytest.mark.parametrize(
    ("start", "freq"), [("2019-01", "2MS"), ("2019-02", "2ME"), ("2019-01", "6MS")]
)
def test_periods_of_several_months_add_up_into_years(read, start, freq):
    table = daily(60 // int(freq[0]), "A", start, freq)
    expected = table.groupby(table.Date.dt.year).Qty.sum().tolist()
    assert read(table, freq="Y")["A"] == pytest.approx(expected)
    with pytest.raises(UserError, match="freq=Y"):
        read(table)


def test_times_in_utc_need_the_shops_zone_where_the_day_depends_on_it(read):
    table = daily(14, "A", freq="MS")
    utc = table.assign(Date=table.Date.dt.tz_localize("Europe/Berlin").dt.tz_convert("UTC"))
    with pytest.raises(UserError, match="timezone=Europe/Berlin"):
        read(utc)
    assert read(utc, timezone="Europe/Berlin").table.equals(read(table).table)
    assert read(table.assign(Date=table.Date.dt.tz_localize("UTC"))).table.equals(read(table).table)


@pytest.mark.parametrize(
    ("headings", "months"),
    [
        ("Belegdatum;Art.-Nr.;Artikelbezeichnung;Verkaufsmenge;Umsatz", ("Mär 2024", "Mai 2024")),
        ("Monat;Artikelnummer;Bezeichnung;Stück;Erlös", ("März 2024", "Mai 2024")),
        (
            "Date de vente;Référence;Libellé;Qté vendue;Chiffre d'affaires",
            ("mars 2024", "mai 2024"),
        ),
    ],
)
def test_german_and_french_headings(read, headings, months):
    rows = [f"{month};{row};3;7,50" for month in months for row in ("007;Watte", "008;Binde")]
    found = read("\n".join([headings, *rows]))
    assert found.table["007"].dropna().to_dict() == {"2024-03-01": 3, "2024-05-01": 3}
    assert found.catalogue.names == ("Watte", "Binde")


def test_names_and_groups_are_each_products_latest(read):
    table = pd.concat(daily(20).assign(Store=store) for store in "NS")
    table = table.rename(columns={"Item": "SKU"}).assign(Description="Old", Category="Pills")
    table.loc[table.Date > "2024-01-02", "Description"] = "New"
    table.loc[(table.Date > "2024-01-02") & (table.SKU == "B"), "Category"] = "OTC"
    table.loc[(table.Date > "2024-01-09") & (table.Store == "S"), "Category"] += "."
    catalogue = read(table.sample(frac=1, random_state=0)).catalogue
    assert catalogue.ids == ("A / N", "A / S", "B / N", "B / S")
    assert catalogue.names == ("New",) * 4
    assert catalogue.groups == {
        "Store": tuple("NSNS"),
        "Category": ("Pills", "Pills", "OTC", "OTC"),
    }
    with pytest.raises(UserError, match=r"columns.id=\[SKU,Store\]"):
        read(table, id="SKU", group="Store")


def test_one_return_cancels_several_large_sales(read):
    found = read(pivot([[50, 48, 52, 450, 451, 49, -800, 50, 51, 47, 50, 50]]))["P0"]
    assert max(filter(None, found)) <= 52


def test_a_slow_seller_with_several_returns_is_not_signed(read):
    assert -1 not in read(pivot([[0, 2, -1, 0, 1, 0, -1, 3, 0, -1, 0, 1]]))["P0"]
