"""Yearly patterns, recurring dates, holidays and closures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.periods import Anchor
from neuroevo.errors import UserError
from tests.modelling.catalogues import assert_sound, catalogue, forecast, noisy

EASTERS = pd.to_datetime(["2015-04-05", "2016-03-27", "2017-04-16", "2018-04-01", "2019-04-21"])


def daily(values, days, **more):
    """The last 28 of `days` are ahead."""
    return catalogue(values[:, :-28], "D", (days[-29] - pd.Timestamp(0)).days, **more)


def factors(past, **settings):
    return Demand.of(past, ForecastSettings(**settings)).factors[:, past.periods :]


def counts(rates):
    return np.random.default_rng(0).poisson(rates).astype(float)


@pytest.mark.parametrize("shut", [np.nan, 0])
def test_a_peak_and_closures_on_fixed_dates_come_back(shut):
    days = pd.date_range("2016-01-05", "2020-02-25")
    dates = days.strftime("%m-%d")
    closed = dates.isin(["02-02", "02-20"])
    truth = np.array([np.where(dates == "02-14", 400, 50), np.full(len(days), 80)]) * ~closed
    ahead = forecast(daily(np.where(closed, shut, counts(truth)), days))
    assert_sound(ahead)
    np.testing.assert_allclose(ahead.point, truth[:, -28:], rtol=0.1)
    assert not ahead.hi95[:, closed[-28:]].any()
    assert not ahead.doubts


def test_what_happened_on_a_date_once_does_not_come_back():
    days = pd.date_range("2016-01-05", "2020-02-25")
    values = counts(np.full((3, len(days)), 50))
    values[:, days == "2019-02-14"], values[:, days == "2019-02-20"] = 130, np.nan
    np.testing.assert_allclose(factors(daily(values, days)), 1, atol=0.05)


def test_a_season_is_expected_from_its_first_day():
    days = pd.date_range("2017-01-01", "2020-10-28")
    truth = np.array([np.where(days.month.isin([10, 11]), 60, 15), np.full(len(days), 20)])
    ahead = forecast(daily(counts(truth), days))
    np.testing.assert_allclose(ahead.point.sum(1), [1680, 560], rtol=0.07)


def test_a_young_product_borrows_the_year_of_its_look_alikes():
    days = pd.date_range("2017-01-01", "2020-05-15")
    wave = 0.8 * np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 200) / 365)
    truth = 50 * (1 + np.array([[1], [-1]] * 4) * wave)
    values = counts(truth)
    values[:2, :-180] = np.nan
    found = factors(daily(values, days))[:2]
    np.testing.assert_allclose(
        found[:, -1] / found[:, 0], truth[:2, -1] / truth[:2, -28], rtol=0.12
    )


def test_slow_sellers_get_no_pattern_from_noise():
    days = pd.date_range("2018-01-01", "2020-05-15")
    assert factors(daily(counts(np.full((40, len(days)), 0.3)), days)).std() < 0.1


def test_easter_is_followed_as_it_moves_from_week_to_week():
    mondays = pd.date_range("2015-01-05", "2019-05-27", freq="7D")
    lift = np.where(mondays.isin(EASTERS - pd.Timedelta(days=6)), 3, 1)
    truth = 200 * np.array([lift, np.ones_like(lift)])
    end = (mondays[-14] - pd.Timestamp("1969-12-29")).days // 7
    ahead = forecast(catalogue(counts(truth)[:, :-13], "W", end))
    np.testing.assert_allclose(ahead.point, truth[:, -13:], rtol=0.1)


@pytest.mark.parametrize(
    "special",
    [
        lambda days: days.isin(EASTERS - pd.Timedelta(days=1)),
        lambda days: (days.month == 4) & (days.weekday == 6) & (days.day <= 7),
        lambda days: days.day == 15,
    ],
    ids=["Easter Saturday", "a month's first Sunday", "payday"],
)
def test_days_that_recur_by_other_rules_are_learnt(special):
    days = pd.date_range("2015-01-01", "2019-04-28")
    truth = np.where(special(days), 2.0, 1)[None]
    found = factors(daily(counts(100 * truth), days))
    np.testing.assert_allclose(found, truth[:, -28:], rtol=0.12)


def test_a_countrys_holidays_count_before_each_has_been_seen():
    days = pd.date_range("2018-12-01", "2019-10-20")
    holidays = ["12-25", "12-26", "01-01", "04-19", "04-22", "05-01", "05-30", "06-10", "10-03"]
    truth = np.where(days.strftime("%m-%d").isin(holidays), 0.4, 1)[None]
    past = daily(counts(200 * truth), days)
    np.testing.assert_allclose(factors(past, country="DE"), truth[:, -28:], rtol=0.1)
    np.testing.assert_allclose(factors(past), 1, rtol=0.05)
    numbered = replace(past, anchor=Anchor(numbered=True))
    np.testing.assert_allclose(factors(numbered, country="DE"), 1, rtol=0.05)


@pytest.mark.parametrize(("country", "said"), [("Atlantis", "ISO code"), ("US-XX", "CA")])
def test_an_unknown_country_is_refused(country, said):
    with pytest.raises(UserError, match=f"^country={country} .*{said}"):
        ForecastSettings(country=country)
    ForecastSettings(country="us-ca")


@pytest.mark.parametrize("flag", ["open", "shut"])
def test_an_input_that_marks_closed_days_gives_zero_on_them(flag):
    days, random = pd.date_range("2020-01-01", periods=228), np.random.default_rng(0)
    is_open, promotion = random.random((2, 2, 228)) < np.array([0.85, 0.3])[:, None, None]
    truth = 300 * is_open * (1 + promotion / 2)
    known = {flag: 1.0 * (is_open == (flag == "open")), "promotion": 1.0 * promotion}
    ahead = forecast(daily(noisy(truth, 0.05), days, known=known))
    np.testing.assert_allclose(ahead.point, truth[:, -28:], rtol=0.06)
    assert not ahead.hi95[~is_open[:, -28:]].any()
