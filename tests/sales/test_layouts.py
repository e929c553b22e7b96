import pandas as pd
import pytest

from neuroevo import UserError

SAME_SALES = {
    "long": "unique_id,ds,y\na,2024-01-01,1\na,2024-02-01,2\nb,2024-02-01,1\nb,2024-01-01,3",
    "spanish": "Fecha;Categoría;Código;Descripción;Precio unitario;Cantidad vendida;Importe\n"
    "ene-24;x;a;Gasa;1,5;1;1,5\nfeb-24;x;a;Gasa.;1,5;2;3\nene-24;x;b;Yodo;2;3;6\nfeb-24;x;b;Yodo;2;1;2",
    "portuguese": "Ano\tMês\tProduto\tQtde\n"
    "2024\tjaneiro\ta\t1\n2024\tfevereiro\ta\t2\n2024\tjaneiro\tb\t3\n2024\tfevereiro\tb\t1",
    "unknown names": "when,kind,what,n\n2024-01,x,a,1\n2024-02,x,a,2\n2024-01,x,b,3\n2024-02,x,b,1",
    "row numbers": "id,date,it,sales\n0,2024-01,a,1\n1,2024-02,a,2\n2,2024-01,b,3\n3,2024-02,b,1",
    "expiry dates": "sku,expires,date,qty\n"
    "a,2026-03-04,2024-01,1\na,2026-05-09,2024-02,2\nb,2027-01-01,2024-01,3\nb,2028-01-01,2024-02,1",
    "a column per product": "month,b,a,Total\n2024-01,3,1,4\n2024-02,1,2,3\nTotal,4,3,7",
    "a column per month": "Item,Price,Jan 2024,Feb 2024,Total\na,9,1,2,3\nb,9,3,1,4\nTotal,,4,3,7",
    "a row per year": "year,sku,JAN,FEV,MAR,TOTAL\n2024,a,1,2,,3\n2024,b,3,1,,4",
    "a row per sale": "Ticket,Item,Date\n1,a,2024-01\n1,b,2024-01\n2,b,2024-01\n2,b,2024-01\n"
    "3,a,2024-02\n4,a,2024-02\n4,b,2024-02",
    "a total per month": "item,ds,y\na,2024-01,1\nb,2024-01,3\nTotal,2024-01,4\n"
    "a,2024-02,2\nb,2024-02,1\nTotal,2024-02,3",
}


@pytest.mark.parametrize("layout", SAME_SALES)
def test_every_layout_gives_the_same_sales(read, layout):
    assert read(SAME_SALES[layout]).table.to_dict() == {
        "a": {"2024-01-01": 1, "2024-02-01": 2},
        "b": {"2024-01-01": 3, "2024-02-01": 1},
    }


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_typed_files(read, tmp_path, kind):
    sales = pd.DataFrame({"sku": [7, 7, 12], "day": pd.date_range("2024-01-01", periods=3)})
    path, sales["units"] = tmp_path / f"sales.{kind}", [1.5, 2, 3]
    (sales.to_excel if kind == "xlsx" else sales.to_parquet)(path, index=False)
    found = read(path)
    assert (found["7"], found["12"]) == ([1.5, 2, 0], [None, None, 3])


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_day_counts_as_headings_are_dates_unless_a_column_holds_those(read, tmp_path, kind):
    path = tmp_path / f"sales.{kind}"

    def saved(first):
        sales = pd.DataFrame(first | {45292: [1, 4], 45323: [2, 5], 45352: [3, 6]})
        (sales.to_excel if kind == "xlsx" else sales.to_csv)(path, index=False)
        return read(path)

    found = saved({"Item": ["a", "b"]})
    assert found.table["b"].to_dict() == {"2024-01-01": 4, "2024-02-01": 5, "2024-03-01": 6}
    assert saved({"Month": ["2020-01", "2020-02"]})["45323"] == [2, 5]


def test_ids_stay_as_typed(read):
    ids = ["007", "7", "NA", "1e3", "=1+1", "<b>x</b>"]
    rows = [f"{name},2024-0{m},{n}" for n, name in enumerate(ids) for m in (1, 2)]
    assert read("\n".join(["unique_id,ds,y", *rows])).table.iloc[0].to_dict() == dict(
        zip(ids, range(6), strict=True)
    )


def test_spellings_are_one_product_unless_they_share_a_date(read):
    text = "item,ds,y\nTea,2024-01,1\nTEA,2024-02,2\nTea.,2024-03,3\nTea,2024-04,4"
    assert read(text).table.to_dict("list") == {"Tea": [1, 2, 3, 4]}
    assert read(f"{text}\nTEA,2024-01,5").catalogue.ids == ("TEA", "Tea", "Tea.")
    stores = "shop,sku,ds,y\nEast,a,2024-01,1\nEast.,a,2024-02,2\nWest,a,2024-01,3"
    assert read(stores)["East / a"] == [1, 2]


@pytest.mark.parametrize("style", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_firsts_of_many_months_settle_their_order(read, style):
    months = pd.date_range("2023-01-01", periods=14, freq="MS")
    found = read(pd.DataFrame({"fecha": months.strftime(style), "ventas": 1}))
    assert list(found.table.index) == list(months.strftime("%Y-%m-%d"))


def test_several_keys(read):
    text = "store,item,date,units\n1,5,2024-01,1\n2,5,2024-01,2\n1,6,2024-01,4\n1,5,2024-02,8"
    assert read(text).table.iloc[0].to_dict() == {"1 / 5": 1, "1 / 6": 4, "2 / 5": 2}
    assert read(text, id="ITEM").table.iloc[0].to_dict() == {"5": 3, "6": 4}
    assert read(text, id=[])["units"] == [7, 8]


def test_a_key_beside_a_column_per_product(read):
    text = "shop,date,tea,jam\nN,2024-01,1,2\nS,2024-01,3,4\nN,2024-02,5,6\nS,2024-02,7,8"
    with pytest.raises(UserError, match=r"tea or jam.*columns.value"):
        read(text)
    assert read(text, value=["tea", "jam"])["S / jam"] == [4, 8]


def test_products_may_have_names_like_those_of_columns(read):
    text = "date,Item 1,Product B,Sales C,Sunday roast\n2024-01,1,2,3,4\n2024-02,1,2,3,4"
    assert len(read(text).catalogue.ids) == 4


@pytest.mark.parametrize(
    ("header", "times", "dates"),
    [
        ("year", ["2022", "2023"], ["2022-01-01", "2023-01-01"]),
        ("year", ["2022.0", "2023.0"], ["2022-01-01", "2023-01-01"]),
        ("month", ["45292", "45323"], ["2024-01-01", "2024-02-01"]),
        ("year,quarter", ["2023,4", "2024,1"], ["2023-10-01", "2024-01-01"]),
        ("año,semana", ["2020,53", "2021,1"], ["2020-12-28", "2021-01-04"]),
        ("ds", ["2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"], ["2024-03-31", "2024-04-01"]),
    ],
)
def test_ways_to_give_the_time(read, header, times, dates):
    found = read(f"{header},units\n{times[0]},1\n{times[1]},2")
    assert found.table["units"].to_dict() == dict(zip(dates, [1, 2], strict=True))


def test_day_and_month_are_settled_by_other_rows_or_by_a_key(read):
    text = "date,y\n03/01/2020,1\n04/01/2020,2"
    assert read(f"{text}\n13/01/2020,3").table.index[0] == "2020-01-03"
    with pytest.raises(UserError, match="date_order=dmy"):
        read(text)
    assert list(read(text, date_order="mdy").table.index) == ["2020-03-01", "2020-04-01"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\nx,1\ny,2", {}, "columns.time"),
        ("ds,y\n1,5\n2,6", {}, "numbers, not dates"),
        (
            "sent,paid,y\n2024-01,2024-03,1\n2024-01,2024-04,1\n2024-02,2024-04,1",
            {},
            "columns.time",
        ),
        ("ds,sku,price\n2024-01,a,1\n2024-02,a,1", {}, "columns.value"),
        ("ds,sku,y\n2024-01,a,\n2024-02,a,", {}, "holds sales"),
        (
            "ds,x,y\n2024-01,1,1\n2024-01,2,1\n2024-02,1,1\n2024-02,2,1",
            {},
            "x may name the product",
        ),
        ("ds,sku,y\n2024-01,a,1\n2024-02,,2\n2024-03,a,2", {}, "Line 3 has sales but no sku"),
        ("ds,sku,y\n2024-01,a,1\n,a,2\n2024-03,a,2", {}, "Line 3 has sales but no ds"),
        ("ds,y\n2024-01,1\n2024-02,two\n2024-03,3", {}, "'two' on line 3"),
        ("ds,y\n2024-01,1\n2024-02,1e300", {}, "beyond"),
        ("ds,y\n2024-01,1\n2024-02,2", {"value": "why"}, "no column why"),
        ("ds,y\n2024-01,1\n2024-02,2", {"value": "y", "known": "y"}, "named twice"),
        ("ds,y\n2024-01,1\n2024-02,2", {"freq": "W"}, "cannot be split"),
        ("ds,y\n2024-01,1\n2024-02,2", {"freq": "Y"}, "no whole year"),
        ("ds,y\n2024-01,1\n2024-02,2", {"until": 2020}, "before the first sales"),
        ("ds,y\n2024-01,1\n2024-02,2", {"until": "1/2/24"}, "2024-01-31"),
        ("ds,y\n2024-01-05,1", {}, "freq=D"),
        ("sku,jan,feb,mar,apr,may,jun\na,1,2,3,4,5,6\nb,1,2,3,4,5,6", {}, "have no year"),
    ],
)
def test_what_is_unclear_names_its_remedy(read, text, options, message):
    with pytest.raises(UserError, match=message):
        read(text, **options)
