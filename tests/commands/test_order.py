"""`neuroevo order`, from its files to a browser."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from neuroevo import plan_orders
from tests.commands.running import contents, result, rows

STOCK = """\
product,description,supplier,on hand,on order,pack size,unit cost
pills,=1+1,<b>Acme</b>,120,100,12,0.5
syrup,Syrup,Zed,900,0,1,
plasters,Plasters,Zed,5,0,1,1
"""
KEYS = ("stock=my stock.csv", "lead_time=2", "costs.holding=0.2", "costs.shortage=1", "out=plan")


@pytest.fixture
def files(sales):
    pd.read_csv(sales).drop(columns="level").to_csv(sales, index=False)
    Path("my stock.csv").write_text(STOCK)
    return sales


def test_the_files_agree_with_each_other_and_with_python(neuroevo, files):
    said = neuroevo("order", files, *KEYS).out
    pills, syrup = rows("plan/orders.csv")
    assert (pills["unique_id"], pills["name"], syrup["order"]) == ("pills", "'=1+1", "0")
    order = int(pills["order"])
    assert (12 * int(pills["packs"]), float(pills["value"])) == (order, order / 2)
    need = float(pills["demand_to_cover"]) + float(pills["safety_stock"])
    assert abs(need - float(pills["stock_at_delivery"]) - order) < 12
    assert f"order 1 of 2 products: {order} units" in said
    book = CalamineWorkbook.from_path("plan/orders.xlsx")
    sheet = book.get_sheet_by_name("to order", load_merged_cells=False).to_python()[1:]
    assert [row[:4] for row in sheet] == [["pills", "=1+1", "<b>Acme</b>", order]]

    plan = plan_orders(
        files, pd.read_csv("my stock.csv"), lead_time=2, costs={"holding": 0.2, "shortage": 1}
    )
    assert plan.orders.order.tolist() == [order, 0]
    assert plan.replay.to_dict("records") == result("plan")["replay"]

    before = contents("plan")
    assert neuroevo("order", files, *KEYS).out == said
    assert "report.html" in neuroevo("report", "plan").out
    Path("my stock.csv").write_text(STOCK.replace("120", "20"))
    assert "other data" in neuroevo("order", files, *KEYS, status=2).err
    assert contents("plan") == before


@pytest.mark.parametrize(
    "mistake", ["stock=null", "stock=none.csv", "lead_time=-1", "lead_time=500", "costs.holdng=1"]
)
def test_a_mistake_writes_nothing(neuroevo, files, mistake):
    assert neuroevo("order", files, *KEYS, mistake, status=2).err.startswith("neuroevo: ")
    assert not contents("plan")


def test_the_report_shows_users_text_as_text(neuroevo, files):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium")
    neuroevo("order", files, *KEYS)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(Path("plan/report.html").absolute().as_uri())
        page.wait_for_selector("#order-list td")
        order = rows("plan/orders.csv")[0]["order"]
        cells = page.locator("#order-list td").all_inner_texts()
        assert cells[:4] == ["pills", "=1+1", "<b>Acme</b>", order]
        assert "plasters" in page.inner_text("#exception-list")
        assert page.locator("#curves polyline").count() == 3
