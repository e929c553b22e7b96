"""Orders for products whose sales have lately jumped, fallen or stopped."""

import numpy as np
import pandas as pd
import pytest

from neuroevo import plan_orders
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.ordering import planning
from neuroevo.demand.ordering.levels import Shifts

AGO = np.arange(120)[::-1]  # weeks
SEASON = "its season may be starting"


def lately(weeks, rate, before=40):
    return np.where(weeks > AGO, rate, before)


# The weekly rate, on hand, on order; the demand to expect, or None for any; and the exception.
SHOP = {
    "steady": (lately(0, 0), 150, 0, 40, None),
    "jumped": (lately(5, 120), 400, 0, 120, "sales have jumped"),
    "jumped long ago": (lately(18, 120), 400, 0, 120, None),
    "just jumped": (lately(2, 120), 400, 0, None, "sales have jumped"),
    "fell": (lately(5, 16, 60), 60, 0, 16, "sales have fallen"),
    "collapsed": (lately(5, 20, 200), 70, 0, 20, "sales have fallen"),
    "sold out": (lately(3, 0), 0, 0, 40, "out of stock"),
    "long awaited": (lately(20, 0), 0, 10, 40, "out of stock"),
    "marked": (lately(8, np.nan), 150, 0, 40, None),
    "back": (lately(2, 40, lately(7, 0)), 150, 0, 40, "was out of stock"),
    "discontinued": (lately(20, 0), 0, 0, 0, "stopped selling"),
    "unwanted": (lately(3, 0), 13, 0, 0, "stopped selling"),
    "ended midweek": (lately(2, 0, lately(3, 8)), 13, 0, 0, "stopped selling"),
    "slow": (lately(5, 0, 0.15), 0, 0, None, None),
    "season seen once": (np.where((AGO < 52) & (AGO > 47), 60, 0), 0, 0, None, SEASON),
    "new": (lately(4, 60, 0), 0, 0, None, "new"),
    "out of season": (np.where(AGO % 52 < 4, 0, 40), 0, 200, None, None),
}


@pytest.fixture(scope="module", params=[7, 1], ids=["weekly", "daily"])
def plan(request):
    days, random = request.param, np.random.default_rng(0)
    rates = np.array([each[0] for each in SHOP.values()], float).repeat(7 // days, 1) * days / 7
    sold = np.where(np.isnan(rates), np.nan, random.poisson(np.nan_to_num(rates)))
    dates = pd.date_range("2023-01-02", periods=sold.shape[1], freq=f"{days}D", name="date")
    sales = pd.DataFrame(sold.T, dates, list(SHOP)).reset_index()
    rows = [(name, *each[1:3]) for name, each in SHOP.items()]
    stock = pd.DataFrame(rows, columns=["item", "on_hand", "on_order"])
    with pytest.MonkeyPatch.context() as patch:  # the replay is slow, and is tested elsewhere
        patch.setattr(planning, "recorded", lambda *_: None)
        return plan_orders(sales, stock, lead_time="2 weeks", review="1 week")


@pytest.mark.parametrize("name", SHOP)
def test_the_order_and_the_exception_fit_what_happened(plan, name):
    *_, demand, reason = SHOP[name]
    line = plan.orders.set_index("unique_id").loc[name]
    if demand is not None:
        assert line.demand_to_cover == pytest.approx(demand, rel=0.2)
    if demand == 0:
        assert line.order == 0
    if reason == "out of stock":
        assert line.order + line.due > demand
    reasons = set(plan.exceptions.reason[plan.exceptions.unique_id == name])
    if name == "out of season" and line.demand_to_cover < 15:  # its return is not foreseen
        reason = SEASON
    assert reasons - {"overstocked", "will run out before the delivery"} == {reason} - {None}


def shifts(rates):
    sold = np.random.default_rng(0).poisson(rates, (200, len(AGO))).astype(float)
    catalogue = Catalogue(tuple(map(str, range(200))), "W", sold, np.full(200, 2800))
    return Shifts.of(Demand.of(catalogue, ForecastSettings(horizon=3)))


@pytest.mark.parametrize(
    "rates",
    [0.1, 1, 40, np.where(AGO % 52 < 5, 120, 40), 2000 * 0.95**AGO, lately(2, 40, lately(8, 120))],
    ids=["slowest", "slow", "steady", "season", "trend", "over"],
)
def test_only_a_new_level_is_followed(rates):
    assert shifts(rates).is_followed.mean() < 0.02


def test_a_rise_like_one_that_passed_is_named_but_not_followed():
    found = shifts(np.where(AGO % 30 < 5, 120, 40))
    assert (found.periods == 5).mean() > 0.95
    assert not found.is_followed.any()


def test_a_holiday_of_the_whole_shop_stops_no_product():
    dates = pd.date_range("2024-01-01", periods=20, freq="7D", name="date")
    sales = pd.DataFrame({"a": [70] * 17 + [0] * 3, "b": [50] * 17 + [0] * 3}, dates)
    stock = pd.DataFrame({"item": ["a", "b"], "on_hand": 1})
    plan = plan_orders(sales.reset_index(), stock, lead_time=1, until="2024-05-19")
    assert (plan.orders.order > 0).all()
