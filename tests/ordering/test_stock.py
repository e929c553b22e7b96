"""Stock files as people keep them, and the orders that follow where the demand is certain."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from neuroevo import UserError, plan_orders
from neuroevo.demand.ordering import planning

WEEKS = pd.date_range("2024-01-01", periods=10, freq="7D")  # the next starts on 11 March


def steady(ids=("a",), dates=WEEKS, rate=70):
    return pd.concat(pd.DataFrame({"unique_id": each, "ds": dates, "y": rate}) for each in ids)


@pytest.fixture
def plan(tmp_path):
    def plan(stock, sales=None, **keys):
        (tmp_path / "stock.csv").write_text(stock.replace("|", "\n"), encoding="utf-8")
        sales = steady() if sales is None else sales
        return plan_orders(sales, tmp_path / "stock.csv", **{"lead_time": 2} | keys)

    return plan


def orders(plan):
    return dict(zip(plan.orders.unique_id, plan.orders.order, strict=True))


@pytest.mark.parametrize(
    ("stock", "keys", "order"),
    [
        ("item,on_hand|a,150", {}, 60),
        ("item,on_hand|a,0", {}, 70),  # what is lost until then is not made up for
        ("item,on_hand|a,-5", {}, 70),
        ("item,on_hand|a,500", {}, 0),
        ("item,on_hand|a,150", {"review": 3}, 200),
        ("item,on_hand|a,20", {"lead_time": 0}, 50),
        ("item,on_hand,due_1,due_2|a,0,0,100", {}, 40),
        ("item,on_hand,due_1,due_2,due_3,due_4|a,0,0,0,30,500", {}, 40),
        ("item,on_hand,on_order,due_1,due_2|a,0,100,0,100", {}, 40),
        ("Product,End Inventory,In Transit W+1,In Transit W+2|a,0,0,100", {}, 40),
        ("item,on_hand,on_order|a,50,120", {}, 40),
        ("item,on_hand,due|a,50,120", {}, 40),
        ("item,on_hand,on_order,ETA|a,0,100,2024-03-18", {}, 40),
        ("item,on_hand,on_order,ETA|a,0,100,2024-05-01", {}, 70),
        ("item,on_hand,on_order,ETA|a,0,160,2024-02-01", {}, 50),
        (
            "Código;Existencias;Pedido pendiente;Stock mínimo|a;50;120;999",
            {"stock_columns": {"on_order": "Pedido pendiente"}},
            40,
        ),
        ("Artikel;Bestand;Bestellt;VPE|a;50,0;120;25", {}, 50),
        ("Artikel;Bestand;Packungsgröße;VE|a;150;100;25", {}, 75),
        ("SKU,Qty,Minimum stock|a,150,3", {}, 60),
        ("SKU,Qty,Days on hand,Stock (EUR)|a,150,15,900", {}, 60),
        ("SKU,Stock,Weeks of stock,Order qty,Delivery days|a,150,2,500,20", {}, 60),
        # Dates within a period
        ("item,on_hand,on_order,ETA|a,0,500,2024-03-30", {}, 50),
        ("item,on_hand,on_order,ETA|a,0,20,2024-03-30", {}, 50),
        ("item,on_hand,on_order,ETA|a,0,10,2024-03-30", {}, 60),
        ("item,on_hand,on_order,ETA|a,0,900,2024-04-08", {"review": 3}, 140),
        ("item,on_hand,on_order,ETA|a,0,60,2024-03-23", {}, 30),
        ("item,on_hand,expiry|a,500,2024-03-28", {}, 30),
        ("item,on_hand,expiry|a,500,2024-03-20|a,60,", {}, 50),
        ("item,on_hand|a,0", {"shelf_life": "10 days", "review": 2}, 100),
        # Times
        ("item,on_hand|a,80", {"lead_time": "3 days"}, 20),
        ("item,on_hand|a,0", {"review": "3days"}, 30),
        ("item,on_hand,Lead time (days)|a,120,10", {}, 50),
        ("item,on_hand,Lead time|a,120,10 days", {}, 50),
        ("item,on_hand,Lead time|a,120,10", {"time_unit": "days"}, 50),
        ("item,on_hand,lead_time|a,120,1", {}, 20),
        ("item,on_hand,Lead time (weeks)|a,120,1.428571", {}, 50),
        ("item;on_hand;Shelf life (days);cost|a;150;1.095;0,80", {}, 60),
        ("item,on_hand,lead_time|a,150,", {}, 60),
        # Packs and minimums
        ("item,on_hand|a,209", {"pack_size": 12}, 12),
        ("item,on_hand,pack size,MOQ|a,200,12,30", {}, 36),
        ("item,on_hand,pack size,MOQ|a,210,0,30", {}, 0),
        # Batches
        ("item,batch,on_hand|a,x,75|a,y,75", {}, 60),
        ("item,on_hand|a,75|A,75", {"stock_repeats": "sum"}, 60),
        ("item,expiry,on_hand|a,2024-03-17,500|a,2025-01-31,100", {}, 40),
        ("item,expiry,on_hand|a,2024-03-01,500|a,2025-01-31,150", {}, 60),
        ("item,expiry,on_hand|a,03/2024,500", {}, 0),
        *(
            (f"item;expiry;on_hand|a;{month};500", {}, 0)
            for month in ("03/24", "3.2024", "Mar-24", "März 2024", "202403", "2024-03")
        ),
        ("item,expiry,on_hand|a,1900-01-01,150", {}, 60),
        ("item,batch,on_hand|a,x,100|a,y,50|a,Total,150", {}, 60),
        ("item,batch,on_hand|a,,150|a,x,100|a,y,50", {}, 60),
        ("item,batch,on_hand|a,,50|a,x,100", {}, 60),
        ("item,store,on_hand|a,North,75|a,South,75|a,Total,150", {}, 60),
        ("item,store,batch,on_hand|a,North,,75|a,South,x,75", {}, 60),
        ("item,on_hand|a,500", {"shelf_life": "14 days"}, 70),
        ("item,on_hand|a,0", {"shelf_life": 1, "review": 3}, 70),
        ("item,batch,on_hand,on_order|a,x,25,120|a,y,25,120", {}, 40),
        ("item,on_hand,on_order,ETA|a,50,60,2024-03-12|a,50,60,2024-03-19", {}, 40),
    ],
)
def test_the_order_meets_a_certain_demand(plan, stock, keys, order):
    assert orders(plan(stock, **keys)) == {"a": order}


@pytest.mark.parametrize(
    ("stock", "keys", "message"),
    [
        ("item,on_hand|a,1", {"lead_time": None}, "lead_time=2weeks"),
        ("item,on_hand|a,1", {"lead_time": "soon"}, "lead_time=10days"),
        ("item,on_hand|a,1", {"lead_time": 900}, "over the limit"),
        ("item,on_hand|a,1", {"review": 0}, "review=0"),
        ("item,on_hand|a,1", {"review": 1e-9}, "less than a day"),
        ("item,on_hand|a,1", {"pack_size": 10**13}, "pack_size"),
        ("item,on_hand|a,1", {"costs": {"shortage": 1}}, "Give costs.holding"),
        ("item,on_hand|a,1", {"today": "2023-01-01"}, "does not follow the sales"),
        ("item,on_hand,Lead time|a,1,3", {}, "time_unit=days"),
        ("item,on_hand,lead_time|a,1,14", {}, "time_unit=days"),
        ("item,on_hand|a,75|a,75", {}, "line 3.*stock_repeats=sum"),
        ("item,batch,on_hand|a,x,75|a,x,75", {}, "stock_repeats=sum"),
        ("item,batch,on_hand,pack|a,x,5,6|a,y,5,12", {}, "differs from a later line"),
        ("item,batch,on_hand|a,x,5|,y,5|b,z,1", {}, "is of no product"),
        ("item,on_hand,on_order|a,5,20|,,100|b,1,1", {}, "on_order, is of no product"),
        ("item,on_hand,pack|a,5,2.5", {}, "no whole number"),
        ("item,on_hand,on_order|a,5,-2", {}, "is negative"),
        ("item,on_hand,on_order,due_1|a,5,9,2", {}, "not the sum"),
        ("item,on_hand|b,3|c,4|a,lots", {}, "stock.csv.*line 4.*not a number"),
        ("item,stock,available|a,5,4", {}, "stock_columns.on_hand"),
        ("Artikel;Lager;Menge|a;1;150", {}, "Menge and Lager could each be"),
        ("item,On hand (packs)|a,5", {}, "stock_columns.on_hand"),
        ("item,on_hand|b,5", {}, "No product is also in the sales"),
        ("item,on_hand,pack|,5,1|,6,1", {}, "It has nothing under item"),
        (f"item,on_hand,expiry|a,5,{date.today().year + 1}-01-31|a,5,", {"lead_time": 1}, "today="),
    ],
)
def test_what_only_the_user_knows_is_asked(plan, stock, keys, message):
    with pytest.raises(UserError, match=message):
        plan(stock, **keys)


def test_too_many_rows_are_refused(plan, monkeypatch):
    monkeypatch.setattr("neuroevo.demand.stock.reading.MAX_STOCK_ROWS", 1)
    with pytest.raises(UserError, match="2 rows of stock, over the limit of 1"):
        plan("item,on_hand|a,1|b,2")


def test_codes_match_without_their_case_or_zeros_unless_that_is_ambiguous(plan):
    sales = steady(["0042", "007", "7", "Tea", "05", "005", "x9"])
    found = plan("code,on_hand|42,150|007,160|7,170|TEA,180|5,0|x9,|new,3", sales)
    assert orders(found) == {"0042": 60, "007": 50, "7": 40, "Tea": 30}
    reasons = found.exceptions.groupby("reason").unique_id.agg(set).to_dict()
    assert reasons == {"stock unknown": {"05", "005", "x9"}, "not in the sales": {"5", "new"}}


def test_stores_are_matched_in_any_order_of_columns_and_chosen_by_where(plan):
    sales = pd.concat(steady().assign(store=store) for store in ("North", "South"))
    stock = "on_hand,Shop,Item|150,North,a|180,South,a"
    assert sorted(orders(plan(stock, sales)).values()) == [30, 60]
    found = plan(stock.replace("Shop", "Store"), sales, where={"store": "South"})
    assert list(orders(found).values()) == [30]


@pytest.mark.parametrize("stock", ["sku,on_hand|7,0|42,150", "sku,on_hand|42,150"])
@pytest.mark.parametrize("where", ["sku!=007", "sku!=7", "sku=042", "sku=42"])
def test_where_takes_a_code_as_either_file_spells_it(plan, stock, where):
    found = plan(stock, steady(["007", "042"]).rename(columns={"unique_id": "sku"}), where=where)
    assert orders(found) == {"042": 60}
    assert found.exceptions.empty


def test_a_slash_in_a_name_matches_beside_a_store(plan):
    sales = pd.concat(steady(["a / b"]).assign(store=store) for store in ("North", "South"))
    found = plan("store,item,on_hand|North,a / b,150|South,a / b,180", sales)
    assert sorted(orders(found).values()) == [30, 60]


def test_a_mistyped_key_of_columns_is_named(plan):
    with pytest.raises(UserError, match=r"no setting columns\.vaule"):
        plan("item,on_hand|a,1", columns={"vaule": "y"})


def test_a_supplier_has_one_spelling(plan):
    found = plan("item,on_hand,vendor|a,0,ACME|b,0,Acme|c,0,Acme.|d,0,Acme", steady("abcd"))
    assert set(found.orders.supplier) == {"Acme"}


def test_exceptions_come_in_order(plan):
    stock = "item,on_hand,expiry|a,9000,|b,400,2024-03-24|c,100,|d,200,"
    found = plan(stock, steady("abcde")).exceptions
    assert list(zip(found.unique_id, found.detail, strict=True)) == [
        ("c", "About 40 short of a demand of 140 in 2 weeks."),
        ("b", "About 260 of the 400 on hand."),
        ("a", "9,000 on hand or due will last for 129 weeks."),
        ("e", "Nothing is ordered, as it is not in stock.csv. It sells 70 a week."),
    ]


def test_a_pack_that_would_not_sell_in_time_is_an_exception(plan):
    stock = "item,on_hand,pack,MOQ,Shelf life (weeks)|a,140,7000,,|b,140,,700,4|c,140,700,,"
    found = plan(stock, steady("abc")).exceptions
    assert list(zip(found.unique_id, found.detail, strict=True)) == [
        ("a", "7,000 are ordered for a need of 70, and will last for 100 weeks."),
        ("b", "700 are ordered for a need of 70, and will last for 10 weeks."),
    ]
    assert any("from 210 to 8,400 units" in note for note in plan(stock, steady("abc")).notes)


def test_a_total_cost_is_no_unit_cost(plan):
    assert plan("item,on_hand,Total cost,Cost (EUR)|a,150,300,2").orders.value[0] == 120


def test_the_economic_order_does_not_depend_on_the_period_of_the_sales(plan):
    keys = {"lead_time": 0, "review": "1day"}
    costs = {"holding": 0.07, "shortage": 5, "order": 20}
    weekly = plan("item,on_hand|a,0", costs=costs, **keys)
    days = steady(dates=pd.date_range("2024-01-01", periods=10), rate=10)
    daily = plan("item,on_hand|a,0", days, costs=costs | {"holding": 0.01}, **keys)
    assert orders(weekly) == orders(daily)
    assert orders(daily)["a"] == pytest.approx((2 * 10 * 20 / 0.01) ** 0.5, rel=0.05)


def test_today_moves_the_days_that_are_covered(plan):
    days = pd.date_range("2024-01-01", periods=11)  # to a Thursday
    sales = steady(dates=days, rate=10)
    stock = "item,on_hand,expiry|a,500,2024-01-20"
    assert orders(plan(stock, sales)) == {"a": 0}
    assert orders(plan(stock, sales, today="2024-01-19")) == {"a": 10}


def test_old_sales_and_the_default_aim_are_named(plan):
    found = plan("item,on_hand|a,150")
    assert "95% of order cycles (the default" in found.summary
    assert any(f"today={date.today()}" in note for note in found.notes)


def test_expired_stock_is_named(plan):
    found = plan("item,expiry,on_hand|a,2024-03-10,5|b,2024-03-11,5", steady("ab"))
    assert "Stock that has expired is taken as none: a." in found.notes
    assert list(found.exceptions.query("reason == 'has expired'").unique_id) == ["a"]


def test_the_day_that_dates_count_from_is_named_once_it_has_passed(plan):
    weeks = pd.date_range(
        end=pd.Timestamp(date.today()) - pd.Timedelta(days=13), periods=10, freq="7D"
    )
    stock = f"item,on_hand,on_order,ETA|a,5,5,{date.today()}"
    for today in (None, date.today()):
        notes = plan(stock, steady(dates=weeks), today=today).notes
        assert any("ETA are counted from" in note for note in notes) == (today is None)


def test_a_product_whose_rows_ended_long_ago_is_not_ordered(plan):
    weeks = pd.date_range("2022-01-03", periods=100, freq="7D")
    sales = pd.concat(steady(name, weeks[: 100 - 12 * n]) for n, name in enumerate("abcdefg"))
    sales["y"] = np.random.default_rng(0).poisson(70, len(sales))
    found = orders(plan("item,on_hand|a,0|g,0", sales))
    assert found["a"] > 70
    assert found["g"] == 0


def test_a_large_catalogue_is_forecast_in_blocks(plan, monkeypatch):
    monkeypatch.setattr(planning, "_MOST_CELLS", 20)
    rates = dict(zip("abcde", (30, 10, 50, 20, 40), strict=True))
    sales = pd.concat(steady(name, rate=rate) for name, rate in rates.items())
    assert orders(plan("item,on_hand|e,0|d,0|c,0|b,0|a,0", sales)) == rates


def test_takings_are_not_taken_for_units(plan):
    with pytest.raises(UserError, match="looks like money"):
        plan("item,on_hand|a,1", steady().rename(columns={"y": "revenue"}))


def test_a_slow_seller_is_kept_in_stock_though_most_days_would_not_miss_it(plan):
    days = pd.date_range("2024-01-01", periods=200)
    sales = pd.concat(
        [steady("a", days, np.random.default_rng(0).poisson(0.03, 200)), steady("b", days)]
    )
    assert orders(plan("item,on_hand|a,0", sales)) == {"a": 1}
    assert orders(plan("item,on_hand|a,1", sales)) == {"a": 0}


@pytest.mark.parametrize("review", [3, 7, 18])
def test_the_order_is_what_a_shelf_would_lack_day_by_day(review):
    random, today = np.random.default_rng(review), WEEKS[-1] + pd.Timedelta(days=7)
    rows, lacking = [], {}
    for name in (f"p{number}" for number in range(60)):
        lead, days = random.integers(0, 20), random.choice(40, 4, replace=False)
        units = random.integers(1, 150, 4)
        batches, dues = (dict(zip(days[at], units[at], strict=True)) for at in ([0, 1], [2, 3]))
        for lots, count, when in ((batches, "on_hand", "expiry"), (dues, "on_order", "ETA")):
            terms = {"item": name, "lead_time": f"{lead} days"}
            rows += [
                terms | {count: n, when: today + pd.Timedelta(days=d)} for d, n in lots.items()
            ]
        lacking[name], fresh = 0, 0
        for day in range(lead + review):
            wanted, fresh = 10, fresh + dues.get(day, 0)
            for expiry in sorted(each for each in batches if each >= day):
                sold = min(wanted, batches[expiry])
                wanted, batches[expiry] = wanted - sold, batches[expiry] - sold
            lacking[name] += max(wanted - fresh, 0) * (day >= lead)
            fresh = max(fresh - wanted, 0)
    found = plan_orders(steady(lacking), pd.DataFrame(rows), review=f"{review} days")
    assert orders(found) == lacking


@pytest.mark.parametrize(("size", "doubted"), [(25, False), (200, True)])
def test_packs_that_more_than_double_the_order_are_doubted(plan, size, doubted):
    notes = plan(f"item,on_hand,Pack size|a,150,{size}").notes
    assert any(f"raise this order from 60 to {size}" in note for note in notes) == doubted
