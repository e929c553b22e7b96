"""What a planner reads, given a forecast that is known."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.results import OURS, Backtest, Forecast
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.output import sheets, write_files
from neuroevo.demand.output.exceptions import exceptions
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.output.terminal import describe_forecast

COUNT = 1300


def forecast(rates, horizon):
    point = np.array(rates, float)[:, None].repeat(horizon, 1)
    bounds = (point * factor for factor in (0.9, 1.1, 0.8, 1.2))
    return Forecast(point, *bounds, 1.3 * point.sum(1), ("a method",) * len(point))


@pytest.fixture(scope="module")
def outcome():
    values = np.random.default_rng(0).poisson(38, (COUNT, 72)).astype(float)
    values[0, -20], values[0, -1], values[1, -3:] = 12_000, 1_314, 0
    rates = [536.47, 0] + [38.123] * (COUNT - 2)
    catalogue = Catalogue(
        tuple(f"P{n:04}" for n in range(COUNT)),
        "M",
        values,
        np.full(COUNT, 659),
        names=("Gauze", "Iodine", "Paracetamol 500 mg tablets", *["Syrup"] * (COUNT - 3)),
        groups={"Store": ("North", "South") * (COUNT // 2)},
    )
    actuals = values[None, :, -12:].copy()
    actuals[0, 1, -2:] = np.nan
    trials = {OURS: actuals + 1, "exponential_smoothing": actuals + 2}
    bounds = dict.fromkeys((80, 95), (actuals, actuals))
    backtest = Backtest((12,), actuals, trials, bounds, np.ones((1, COUNT)))
    settings = ForecastSettings(service_level=0.95)
    return Outcome("sales.csv", catalogue, forecast(rates, 12), backtest, settings, [])


@pytest.fixture(scope="module")
def folder(outcome, tmp_path_factory):
    out = tmp_path_factory.mktemp("plan")
    write_files(out, outcome)
    return out


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, folder):
    with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector("#steps tr", state="attached")
        yield page
    assert not errors


def test_exceptions_come_by_reason_and_leave_out_what_is_usual():
    random, days = np.random.default_rng(0), np.arange(800)
    steady = random.poisson(10, 800).astype(float)
    series = {
        "thin": (np.where(days == 30, 1, 0), 0),
        "new": (np.where(days < 790, np.nan, steady), 10),
        "far": (steady, 20),
        "unknown": (np.where(days < 780, steady / 2, np.nan), 5),
        "short": (np.where(days < 784, steady, 0), 0),
        "steady": (steady, 10),
        "slow": (np.where(days % 45 == 0, 1, 0), 0.02),
        "out of season": (np.where((800 - days) % 364 > 60, steady, 0) * (days > 80), 0),
    }
    values, rates = zip(*series.values(), strict=True)
    catalogue = Catalogue(tuple(series), "D", np.array(values, float), np.full(8, 20_000))
    found = exceptions(catalogue, forecast(rates, 28)).astype({"unique_id": str})
    reasons = dict(zip(found.unique_id, found.reason, strict=True))
    assert list(reasons.items()) == [
        ("short", "stopped or out of stock"),
        ("unknown", "stopped or out of stock"),
        ("far", "far from recent sales"),
        ("new", "new"),
        ("thin", "thin history"),
    ]
    assert found.usual[0] == pytest.approx(28 * steady[420:784].mean())
    assert "No sale for 16 days" in found.detail[0]


def test_one_empty_month_is_an_exception_only_for_a_large_seller():
    values = np.array([[300.0] * 23 + [0], [2.0] * 23 + [0]])
    catalogue = Catalogue(("large", "small"), "M", values, np.full(2, 659))
    assert exceptions(catalogue, forecast([300, 2], 3)).unique_id.tolist() == ["large"]


def test_exceptions_come_first_with_names_and_totals_add_up(outcome, folder):
    book = CalamineWorkbook.from_path(folder / "forecast.xlsx")
    assert book.sheet_names == ["exceptions", "forecast", "products", "totals"]
    first = book.get_sheet_by_name("exceptions", load_merged_cells=False).to_python()[1]
    assert first[:3] == ["P0001", "Iodine", "stopped or out of stock"]
    sheet = book.get_sheet_by_name("forecast", load_merged_cells=False).to_python()
    assert (sheet[1][:2], sheet[13][:2]) == (["P0000", "Gauze"], ["P0001", "Iodine"])
    each, products, totals = (
        pd.read_csv(folder / f"{name}.csv") for name in ("forecast", "products", "totals")
    )
    each = each.merge(products[["unique_id", "Store"]])
    for by, expected in (("all", each.groupby("ds")), ("Store", each.groupby(["Store", "ds"]))):
        found = totals.forecast[totals.by == by].tolist()
        assert found == pytest.approx(expected.forecast.sum().tolist(), rel=1e-12)
    text = describe_forecast(outcome.summary() | {"files": []}, folder)
    assert "P0001 Iodine: stopped or out of stock" in text
    assert "1 actual value of zero" in text


def test_very_many_forecasts_take_a_row_per_product_in_the_workbook(outcome):
    table = sheets.for_workbook(outcome.catalogue, forecast(range(COUNT), 100))
    assert table.shape == (COUNT, 102)
    assert table["January 2025"].tolist() == list(range(COUNT))


def test_the_page_shows_exact_values_and_works_by_keyboard(page):
    assert page.inner_text("h2").startswith("Exceptions")
    assert page.text_content("#steps td:nth-child(2)") == "536.47"
    page.focus("#chart svg")
    page.keyboard.press("ArrowLeft")
    assert "Sales 1,314" in page.inner_text("#chart figcaption")
    assert "leaves out 1 value of zero" in page.inner_text("body")
    assert "Past error is" in page.inner_text("body")

    page.fill("#list [type=search]", "paracetamol tablets")
    assert page.inner_text("#name") == "P0002 Paracetamol 500 mg tablets"
    page.fill("#list [type=search]", "")
    for key in ["Tab"] * 4 + ["Enter", "Enter"]:  # past the checkbox and two arrows, to Product
        page.keyboard.press(key)
    page.focus("#list tbody tr")
    for key in ("ArrowDown", "Enter", "ArrowDown", "Space"):
        page.keyboard.press(key)
    assert page.inner_text("#name") == f"P{COUNT - 3} Syrup"


def test_a_narrow_window_holds_the_legend(page):
    page.set_viewport_size({"width": 480, "height": 900})
    page.focus("#chart svg")
    page.keyboard.press("ArrowRight")
    assert page.evaluate("document.documentElement.scrollWidth") <= 480


def test_a_printout_from_a_wide_window_has_everything(page):
    pdf = pytest.importorskip("pypdf").PdfReader(io.BytesIO(page.pdf(format="A4")))
    text = " ".join(" ".join(sheet.extract_text() for sheet in pdf.pages).split())
    assert all(f"P{n:04}" in text for n in range(COUNT))
    assert text.count("exponential smoothing") > COUNT  # the last column
    assert text.count("Jan 2025") >= 3  # where the forecast starts in both charts, and its table
    assert page.locator("#list tbody tr").count() == 12
