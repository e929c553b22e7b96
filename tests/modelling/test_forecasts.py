from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.members import CLASSICAL
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.forecast.settings import HORIZONS, ForecastSettings
from neuroevo.errors import UserError
from tests.modelling.catalogues import (
    ARRAYS,
    assert_same,
    assert_sound,
    catalogue,
    expected_sales,
    forecast,
    noisy,
    sales,
)

RECIPES = [{}, {"classical": False}, {"recipe": "gradients"}, {"recipe": "classic"}]


def miss(forecast, truth):
    return np.abs(forecast.point / truth - 1).mean()


@pytest.mark.parametrize(
    ("freq", "periods"), [("D", 300), ("W", 260), ("M", 72), ("Q", 40), ("Y", 30)]
)
def test_every_frequency_comes_closer_to_the_truth_than_the_noise(freq, periods):
    truth = expected_sales(6, periods + HORIZONS[freq], freq)
    result = forecast(catalogue(noisy(truth[:, :periods]), freq))
    assert_sound(result)
    assert set(result.method) == {"networks + classical"}
    assert miss(result, truth[:, periods:]) < 0.06  # the noise misses by 0.08


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_every_recipe_learns_the_season_on_every_backend(recipe, place):
    truth = expected_sales(3, 84)
    result = forecast(catalogue(noisy(truth[:, :72], 0.03)), **recipe, **place)
    assert_sound(result)
    assert miss(result, truth[:, 72:]) < (0.2 if "classic" in recipe.values() else 0.05)


def test_pooled_networks_learn_what_smoothing_cannot():
    """A cycle of five months is no season."""
    phase = np.arange(84) / 5 + np.random.default_rng(0).random((40, 1))
    truth = 100 + 40 * np.sin(2 * np.pi * phase)
    past = catalogue(noisy(truth[:, :72], 0.03))
    model = fit(past, ForecastSettings())
    assert sum(model.weights[name] for name in CLASSICAL) < 0.01
    assert miss(model.predict(past), truth[:, 72:]) < 0.1  # the level alone misses by 0.28


def test_intervals_and_stock_hold_what_they_promise():
    whole = sales(300, 72)
    result, actuals = forecast(whole.cut(12), service_level=0.9), whole.values[:, -12:]
    assert ((result.lo80 <= actuals) & (actuals <= result.hi80)).mean() == pytest.approx(
        0.8, abs=0.05
    )
    assert ((result.lo95 <= actuals) & (actuals <= result.hi95)).mean() == pytest.approx(
        0.95, abs=0.03
    )
    assert (actuals.sum(1) <= result.stock).mean() == pytest.approx(0.9, abs=0.05)


def test_a_first_rise_may_be_a_season_and_does_not_go_on():
    assert forecast(catalogue([100 + 10 * np.arange(9)])).point.max() < 220  # the line reaches 300


@pytest.mark.parametrize(("years", "noise", "off"), [(10, 0, 0.1), (6, 0, 0.1), (12, 2, 5)])
def test_a_plain_trend_goes_on(years, noise, off):
    line = 100 + 10 * np.arange(years + 3)
    past = line[:years] + np.random.default_rng(0).normal(0, noise, years)
    np.testing.assert_allclose(forecast(catalogue([past], "Y")).point[0], line[years:], atol=off)


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_odd_series_get_a_forecast_and_their_methods_name(recipe):
    odd = sales(8)
    odd.values[0], odd.values[1], odd.values[2] = 0, 7.3, np.nan
    odd.values[3, :-3], odd.values[3, -3:] = np.nan, (10, 12, 11)
    odd.values[4, :-14], odd.values[4, -14:] = np.nan, noisy(np.full(14, 50.0))
    result = forecast(odd, service_level=0.95, **recipe)
    assert_sound(result)
    short = "exponential smoothing (short history)"
    assert result.method[:4] == ("no sales", "constant", "no sales", short)
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(result, name)[:3].T, [[0, 7.3, 0]] * 12)
    np.testing.assert_allclose(result.point[3], 11, atol=1)
    assert (result.hi80[3] > 13).all()
    np.testing.assert_allclose(result.point[4], 50, rtol=0.2)  # no zeros before the launch


@given(
    st.sampled_from("DWMQY"),
    st.integers(1, 3),
    st.integers(1, 30),
    st.sampled_from([1e-6, 1, 1e12]),
    st.sampled_from([0, 0.3, 0.8]),
    st.sampled_from([0, 0.3, 0.8]),
)
def test_any_small_catalogue_gets_sound_forecasts(freq, series, periods, unit, zeros, gaps):
    size, zero, gap = np.random.default_rng(periods).random((3, series, periods))
    values = np.where(gap < gaps, np.nan, unit * size * (zero >= zeros))
    result = forecast(catalogue(values, freq), horizon=12, service_level=0.9)
    assert_sound(result)
    assert (result.stock >= 0).all()
    assert result.point.max() <= 20 * unit


def test_unknown_values_are_not_zeros():
    truth = expected_sales(6, 96)
    values = noisy(truth[:, :84], 0.03)
    values[np.random.default_rng(0).random(values.shape) < 0.15] = np.nan
    values[:, -2:] = np.nan
    assert miss(forecast(catalogue(values)), truth[:, 84:]) < 0.07


def test_a_series_with_negative_values_may_be_forecast_below_zero():
    values = np.random.default_rng(0).normal(-50, 2, (1, 60))
    np.testing.assert_allclose(forecast(catalogue(values)).point, -50, atol=4)


def test_a_closed_weekday_is_zero_and_takes_nothing_from_the_others():
    ordinals = np.arange(601 - 200, 601 + 28)
    truth = np.tile(100.0 * (ordinals % 7 != 3), (2, 1))
    result = forecast(catalogue(noisy(truth[:, :200], 0.05), "D", closed=(3,)))
    np.testing.assert_allclose(result.point, truth[:, 200:], rtol=0.05)
    assert not result.hi95[truth[:, 200:] == 0].any()


def test_promotions_and_prices_act_where_they_are_planned():
    random = np.random.default_rng(0)
    promotion = 1.0 * (random.random((10, 133)) < 0.15)
    promotion[0, :120], promotion[0, 125] = 0, 1  # its first
    price = 10 * random.choice([0.8, 1, 1.2], (10, 133))
    truth = 100 * (1 + promotion) * (price / 10) ** -1.5
    past = catalogue(noisy(truth[:, :120], 0.05), "W", known={"promo": promotion, "price": price})
    model = fit(past, ForecastSettings())
    np.testing.assert_allclose(model.predict(past).point, truth[:, 120:], rtol=0.12)
    unplanned = replace(past, known={"promo": promotion[:, :120], "price": price})
    usual = truth / (1 + promotion)
    np.testing.assert_allclose(model.predict(unplanned).point, usual[:, 120:], rtol=0.12)


def test_networks_learn_the_dip_after_a_promotion_from_those_planned():
    promotion = 1.0 * (np.random.default_rng(0).random((40, 94)) < 0.2)
    after = (np.roll(promotion, 1, 1) > 0) & (promotion == 0)
    truth = 100 * (1 + promotion) * np.where(after, 0.6, 1)
    past = catalogue(noisy(truth[:, :90], 0.03), "W", known={"promotion": promotion})
    point = forecast(past, horizon=4).point
    assert point[after[:, 90:]].mean() == pytest.approx(60, abs=8)


def test_months_with_more_working_days_sell_more():
    days = np.arange(541, 614).astype("M8[M]").astype("M8[D]")
    truth = np.tile(10.0 * np.busday_count(days[:-1], days[1:]), (5, 1))
    assert miss(forecast(catalogue(noisy(truth[:, :60], 0.01))), truth[:, 60:]) < 0.015


def test_a_seed_gives_the_same_forecasts_at_any_thread_count():
    past, threads, results = sales(120, 60), torch.get_num_threads(), []
    try:
        for count, seed in ((1, 0), (3, 0), (1, 1)):
            torch.set_num_threads(count)
            results.append(forecast(past, seed=seed, service_level=0.9, device="cpu"))
    finally:
        torch.set_num_threads(threads)
    assert_same(*results[:2])
    assert (results[0].point != results[2].point).any()


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_a_stored_model_forecasts_newer_sales_and_new_products(recipe, tmp_path):
    truth = expected_sales(4, 102)
    newer = catalogue(noisy(truth[:, :90], 0.03))
    older = catalogue(newer.values[:3, :84], end=594)
    model = fit(older, ForecastSettings(service_level=0.9, **recipe))
    model.reading["decimal"] = ","
    model.save(tmp_path / "model")
    loaded = ForecastModel.load(tmp_path / "model")
    assert (loaded.reading, loaded.notes) == ({"decimal": ","}, model.notes)
    result = loaded.predict(newer)
    assert_same(result, model.predict(newer))
    assert miss(result, truth[:, 90:]) < 0.2
    shorter = loaded.predict(newer, 3)
    np.testing.assert_array_equal(shorter.hi80, result.hi80[:, :3])
    assert (shorter.stock < result.stock / 2).all()


def test_a_model_refuses_what_it_was_not_fitted_for(tmp_path):
    past = sales(2, 20)
    model = fit(past, ForecastSettings(horizon=3))
    with pytest.raises(UserError, match="Fit a new one with horizon=4"):
        model.predict(past, 4)
    with pytest.raises(UserError, match="freq=M"):
        model.predict(replace(past, freq="W"))
    (tmp_path / "model").write_text("sales")
    with pytest.raises(UserError, match="is damaged"):
        ForecastModel.load(tmp_path / "model")


@pytest.mark.parametrize(
    "wrong",
    [{"horizon": 0}, {"service_level": 95}, {"windows": -1}, {"recipe": "ga"}, {"device": "tpu"}],
    ids=str,
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(UserError, match=f"^{next(iter(wrong))}="):
        ForecastSettings(**wrong)


def test_a_perfectly_regular_series_has_sane_intervals():
    ahead = forecast(catalogue([[10, 20, 30, 80] * 4], "Q"))
    assert_sound(ahead)
    assert (ahead.hi95 < 1.5 * ahead.point).all()
