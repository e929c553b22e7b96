"""Products that sell seldom, for a short season, or no longer."""

import numpy as np
import pytest
from scipy import stats

from tests.modelling.catalogues import ARRAYS, assert_sound, catalogue, forecast, sales

SIZES = {
    "counted": lambda random, shape: random.integers(1, 10, shape),
    "weighed": lambda random, shape: random.gamma(2, 2.5, shape),
}


@pytest.mark.parametrize("sizes", SIZES)
def test_intermittent_demand_gets_its_rate_and_ranges_that_hold(sizes):
    random, shape = np.random.default_rng(0), (1000, 72)
    whole = catalogue((random.random(shape) < 0.2) * SIZES[sizes](random, shape))
    result, actuals = forecast(whole.cut(12), service_level=0.9), whole.values[:, -12:]
    assert_sound(result)
    assert sum("intermittent" in each for each in result.method) > 980
    assert result.point.mean() == pytest.approx(1, abs=0.1)
    assert 0.89 < (actuals.sum(1) <= result.stock).mean() < 0.95
    assert (actuals <= result.hi95).mean() == pytest.approx(0.952, abs=0.01)


@pytest.mark.parametrize(
    ("freq", "periods", "season", "selling"), [("M", 66, 12, 2), ("W", 190, 52, 8), ("D", 90, 7, 2)]
)
def test_a_short_season_is_stocked_for_that_season_only(freq, periods, season, selling):
    truth = 100 * (np.arange(periods + season) % season >= season - selling)
    past = sales(4, periods, freq)
    past.values[0] = np.random.default_rng(0).poisson(truth[:periods])
    ahead = forecast(past, horizon=season, service_level=0.95)
    np.testing.assert_allclose(ahead.point[0], truth[periods:], rtol=0.2)
    np.testing.assert_array_equal(ahead.lo95[0] > 40, truth[periods:] > 0)
    np.testing.assert_array_equal(ahead.hi95[0] > 0, truth[periods:] > 0)
    assert 1 <= ahead.stock[0] / stats.poisson.ppf(0.95, 100 * selling) < 1.25


@pytest.mark.parametrize(
    ("years", "december"),
    [
        ([[0] * 10 + [100, 100]] * 2, 100),
        ([[0] * 11 + [100]] * 2, 100),
        ([[0] * 10 + [each, each] for each in (100, 130, 170, 220, 290)], 290),
        ([[int(month == year) for month in range(10)] + [50, 300] for year in range(5)], 300),
    ],
    ids=["two seasons", "one month", "growing", "stray units"],
)
def test_a_short_season_is_found_early_and_followed(years, december):
    ahead = forecast(catalogue([np.ravel(years)]), service_level=0.95)
    assert ahead.point[0, :10].sum() < 2
    assert ahead.point[0, 11] == pytest.approx(december, rel=0.1)
    assert len(years) == 2 or 1 < ahead.stock[0] / sum(years[-1]) < 2


def test_a_product_out_of_season_has_not_stopped():
    values = np.random.default_rng(0).poisson(100, (2, 58))
    values[1, np.arange(58) % 12 < 10] = 0
    ahead = forecast(catalogue(values), horizon=4, service_level=0.95)
    assert "stopped selling" not in ahead.method
    assert ahead.stock[1] > 150


def test_a_product_that_stopped_may_come_back_but_less_so_with_time():
    values = np.random.default_rng(0).poisson(20, (4, 400))
    for product, days in enumerate((17, 60, 250)):
        values[product, -days:] = 0
    ahead = forecast(catalogue(values, "D"), service_level=0.95)
    assert_sound(ahead)
    assert ahead.method[:3] == ("stopped selling",) * 3
    means = ahead.point.sum(1) / 560
    assert 0.5 > means[0] > means[1] > 0.1
    assert 0.8 < ahead.stock[0] / 560 < 1.1
    assert means[2] == ahead.stock[2] == ahead.hi95[2].max() == 0


def test_the_forecast_of_slow_sellers_is_their_mean():
    """Their median is 0 or 1, and about as many count as regular as count as intermittent."""
    ahead = forecast(catalogue(np.random.default_rng(0).poisson(0.7, (200, 54))))
    sparse = np.array(["intermittent" in each for each in ahead.method])
    assert ahead.point.mean() == pytest.approx(0.7, rel=0.05)
    for some in (sparse, ~sparse):
        assert ahead.point[some].mean() == pytest.approx(0.7, rel=0.15)


def test_two_first_sales_are_no_launch():
    ahead = forecast(catalogue([[0] * 30 + [1, 1]]))
    assert "intermittent" in ahead.method[0]
    assert ahead.point.mean() < 0.8 < ahead.hi95.min()


@pytest.mark.parametrize("months", [3, 14])
def test_the_zeros_of_discontinued_products_do_not_reach_the_others(months):
    stopped, unknown = sales(), sales()
    stopped.values[:2, -months:], unknown.values[:2, -months:] = 0, np.nan
    one, other = (forecast(each, service_level=0.95) for each in (stopped, unknown))
    for name in (*ARRAYS, "stock"):
        np.testing.assert_array_equal(getattr(one, name)[2:], getattr(other, name)[2:])


def test_no_forecast_is_dust_though_sales_may_be_tiny():
    values = np.zeros((2, 60))
    values[0, :12] = np.arange(12) % 2 * np.arange(12, 0, -1) ** 3  # a rate that fades away
    values[1] = 1e-9
    ahead = forecast(catalogue(values), service_level=0.9)
    written = np.r_[*(getattr(ahead, name)[0] for name in ARRAYS), ahead.stock[0]]
    assert ((written == 0) | (written >= 1e-3)).all()
    np.testing.assert_array_equal(ahead.point[1], 1e-9)
