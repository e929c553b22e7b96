"""Sales with spikes, changes of level, late launches and yearly pauses."""

import numpy as np
import pytest

from neuroevo.demand.forecast.spikes import without_spikes
from tests.modelling.catalogues import assert_sound, catalogue, forecast

SETTINGS = {"horizon": 12, "service_level": 0.95}


def steady(series=9, periods=54):
    return np.random.default_rng(3).poisson(100, (series, periods)).astype(float)


@pytest.mark.parametrize("ago", [1, 2, 10])
def test_a_spike_is_named_and_moves_no_forecast_or_stock(ago):
    values = steady()
    values[0, -ago] = 10_000
    found = forecast(catalogue(values), **SETTINGS)
    np.testing.assert_allclose(found.point.sum(1), 1200, rtol=0.08)
    assert found.stock.max() < 1450
    (doubt,) = found.doubts
    assert "p0000 (" in doubt


@pytest.mark.parametrize("peaks", [[11, 23, 35], [11, 24], [30, 31]], ids=str)
def test_a_peak_that_repeats_or_lasts_is_no_spike(peaks):
    values = steady(1, 40)
    values[0, peaks] = 2_000
    assert not without_spikes(values, 12)[1].any()


def test_widely_varying_sales_seldom_have_spikes():
    random = np.random.default_rng(0)
    values = random.lognormal(0, 1.2, (1000, 60)) * (random.random((1000, 60)) < 0.5)
    assert without_spikes(values, 12)[0].sum() > 0.98 * values.sum()


@pytest.mark.parametrize("factor", [0.2, 3])
def test_a_new_level_is_followed_and_leaves_the_others_stock_alone(factor):
    values = steady()
    values[0, -8:] *= factor
    found = forecast(catalogue(values), **SETTINGS)
    np.testing.assert_allclose(found.point[0], 100 * factor, rtol=0.12)
    assert found.stock[1:].max() < 1450


def test_zeros_before_a_launch_are_no_sign_of_intermittence():
    values = steady(3, 30)
    values[0, :17] = 0
    found = forecast(catalogue(values), **SETTINGS)
    assert "intermittent" not in found.method[0]
    np.testing.assert_allclose(found.point[0], 100, rtol=0.1)


def test_a_daily_product_is_expected_in_its_part_of_the_year():
    days = np.arange("2021-01-01", "2024-12-01", dtype="M8[D]")
    month = days.astype("M8[M]").astype(int) % 12 + 1
    selling = [month > 0, month == 12, np.isin(month, (6, 7, 8))]
    values = np.random.default_rng(0).poisson(10, (3, len(days))) * selling
    found = forecast(catalogue(values, "D", days[-1].astype(int)), horizon=28, service_level=0.95)
    assert_sound(found)
    np.testing.assert_allclose(found.point.sum(1), [280, 280, 0], rtol=0.12)
    assert 295 < found.stock[1] < 400
    assert found.stock[2] == 0


def test_a_product_that_collapsed_is_forecast_and_stocked_near_its_recent_sales():
    values = steady(40, 120)
    values[0] *= np.r_[np.full(84, 400), np.geomspace(400, 1, 12), np.ones(24)]
    values[0, :96] *= np.random.default_rng(0).lognormal(0, 0.3, 96)
    found = forecast(catalogue(values), **SETTINGS)
    assert 1100 < found.point[0].sum() < 1400
    assert found.point[0].sum() < found.stock[0] < 1800
