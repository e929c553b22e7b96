"""Products that sell on few days: standing orders, and factors that are near zero on the others."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.distribution import UNCALIBRATED
from neuroevo.demand.forecast.members import CLASSICAL, Members
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.output.exceptions import exceptions
from tests.modelling.catalogues import assert_sound, catalogue, forecast

DAYS = pd.date_range("2024-07-01", "2027-12-31")
OPEN = DAYS.day_of_week < 6
SHOP = np.random.default_rng(0).poisson(np.array([[9], [6], [4], [3], [2], [1]]) * OPEN)


def monthly(among, which=0):
    places = pd.Series(np.arange(len(DAYS)), DAYS)[among]
    return np.isin(np.arange(len(DAYS)), places.groupby(places.index.to_period("M")).nth(which))


FIFTH = monthly(OPEN & (DAYS.day >= 5))
ORDERS = {
    "the 5th, or the next open day": 30 * FIFTH,
    "the last working day": 30 * monthly(DAYS.day_of_week < 5, -1),
    "the first Tuesday": 30 * monthly(DAYS.day_of_week == 1),
    "each quarter": 90 * FIFTH * (DAYS.month % 3 == 1),
    "every four weeks": 30 * (np.arange(len(DAYS)) % 28 == 3),
    "twice a month": 30 * FIFTH + 50 * monthly(OPEN & (DAYS.day >= 20)),
    "since May": 30 * FIFTH * (DAYS >= "2026-05"),
    "until October": 30 * FIFTH * (DAYS < "2026-11"),
}
LATE = np.flatnonzero(DAYS.day == 3) + np.random.default_rng(0).integers(0, 4, 42)
OTHERS = {
    "Tuesdays": 7 * (DAYS.day_of_week == 1),
    "a week in the year": 20 * OPEN * (DAYS.month == 1) * (DAYS.day // 7 == 2),
    "early in the month": 30 * np.isin(np.arange(len(DAYS)), LATE) * OPEN,
    "a giant with a payday": 5000 * OPEN * (1 + (DAYS.day == 5)),
}


def until(end, *products, **more):
    sold = np.vstack(products)[:, end >= DAYS]
    return catalogue(sold, "D", (pd.Timestamp(end) - pd.Timestamp(0)).days, closed=(3,), **more)


def classical(past, horizon=28):
    members, weights = Members({}, (), True, ()), dict.fromkeys(CLASSICAL, 1.0)
    settings = ForecastSettings(horizon=horizon)
    return ForecastModel(settings, past.freq, members, weights, UNCALIBRATED, []).predict(past)


@pytest.mark.parametrize("end", ["2027-01-02", "2027-08-31"])  # 5 September is a Sunday
@pytest.mark.parametrize("name", ORDERS)
def test_a_standing_order_is_forecast_on_its_day(name, end):
    truth = ORDERS[name][end < DAYS][:28]
    alone, among = (classical(until(end, ORDERS[name], *shop)) for shop in ([], SHOP))
    np.testing.assert_allclose([alone.point[0], among.point[0]], [truth, truth], atol=0.01)
    np.testing.assert_allclose(among.point[1:], classical(until(end, SHOP)).point, rtol=0.03)


def test_a_standing_order_that_varies_beside_counter_sales():
    sold = np.random.default_rng(0).poisson(30 * FIFTH + OPEN)
    ahead = forecast(until("2027-01-02", sold, SHOP[:2]))
    assert_sound(ahead)
    assert ahead.method[0].startswith("standing order + ")
    assert ahead.lo95[0, 2] < 25 < ahead.point[0, 2] < 37 < ahead.hi95[0, 2] < 60
    assert np.delete(ahead.point[0], 2).sum() == pytest.approx(23, rel=0.25)
    assert not ahead.doubts


def test_a_standing_order_that_is_not_due_has_not_stopped():
    past = until("2027-02-20", ORDERS["each quarter"], SHOP)
    assert classical(past).method[0] == "standing order"
    assert exceptions(past, classical(past)).empty


def test_chance_makes_no_standing_order():
    random = np.random.default_rng(0)
    often = np.geomspace(0.005, 0.3, 300)[:, None] * (1 + 4 * (DAYS.day_of_week == 1)) * OPEN
    sold = random.poisson(often) * random.integers(1, 30, often.shape)
    assert not Demand.of(until("2027-01-02", sold), ForecastSettings()).standing.goes_on.any()


@pytest.mark.parametrize("name", OTHERS)
def test_other_lumps_keep_their_total_and_spare_the_shop(name):
    end = "2027-01-02"
    truth = OTHERS[name][end < DAYS][:28].sum()
    alone, among = (classical(until(end, OTHERS[name], *shop)) for shop in ([], SHOP))
    np.testing.assert_allclose([alone.point.sum(), among.point[0].sum()], truth, rtol=0.4)
    np.testing.assert_allclose(among.point[1:], classical(until(end, SHOP)).point, rtol=0.06)


def test_a_product_that_sells_only_on_promotion():
    random, end = np.random.default_rng(0), "2027-01-02"
    promoted = OPEN & ((random.random(len(DAYS)) < 0.06) | DAYS.isin(["2027-01-08", "2027-01-20"]))
    past = until(end, random.poisson(20 * promoted), SHOP)
    past = replace(past, known={"promotion": np.tile(1.0 * promoted, (7, 1))})
    among, truth = classical(past), 20 * promoted[end < DAYS][:28]
    assert among.point[0].sum() == pytest.approx(truth.sum(), rel=0.25)
    assert among.point[0, truth > 0].min() > 12
    np.testing.assert_allclose(
        among.point[1:], classical(past.take(np.arange(1, 7))).point, rtol=0.05
    )


@pytest.mark.parametrize(("freq", "rule", "horizon"), [("W", "W", 13), ("M", "MS", 12)])
@pytest.mark.parametrize("name", ["the 5th, or the next open day", "each quarter"])
def test_standing_orders_keep_their_total_in_longer_periods(name, freq, rule, horizon):
    sold = pd.DataFrame(np.vstack([ORDERS[name], SHOP]).T, DAYS).resample(rule).sum().T
    past, truth = sold.loc[:, :"2026-12-31"], sold.loc[0, "2027":][:horizon].sum()
    end = {"W": 2973, "M": 683}[freq]
    among, without = (classical(catalogue(past[first:], freq, end), horizon) for first in (0, 1))
    assert among.point[0].sum() == pytest.approx(truth, rel=0.2)
    np.testing.assert_allclose(among.point[1:], without.point, rtol=0.05)
