import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from neuroevo.demand.forecast import seasonality, smoothing
from neuroevo.demand.forecast.shifts import LIKELY, levelled
from tests.modelling.catalogues import noisy

WALK = 100 + np.random.default_rng(0).normal(0.5, 2, 400).cumsum()


def smoothed(history, horizon):
    histories = np.r_[np.nan, np.nan, history][None]
    return smoothing.smooth(
        histories, smoothing.run_filters(histories), 1, horizon, np.zeros(1), np.zeros(1, bool)
    )


@pytest.mark.parametrize("rate", [0.12, 0.55, 1.0])
def test_simple_smoothing_agrees_with_pandas(rate):
    filters = smoothing.run_filters(WALK[None], np.array([[rate], [0], [0], [0]]))
    first = pd.Series(WALK[9::-1]).ewm(alpha=rate).mean().iloc[-1]
    levels = pd.Series([first, *WALK]).ewm(alpha=rate, adjust=False).mean().to_numpy()
    assert filters.level.item() == pytest.approx(levels[-1])
    assert filters.squares.item() == pytest.approx(((WALK - levels[:-1]) ** 2).sum())


def test_the_damped_trend_agrees_with_its_arima_form():
    alpha, beta, phi = 0.4, 0.08, 0.9
    filters = smoothing.run_filters(WALK[None, :-1], np.array([[alpha], [beta], [phi], [0]]))
    moving_average = [1, alpha + phi * beta - 1 - phi, (1 - alpha) * phi]
    errors = signal.lfilter([1, -1 - phi, phi], moving_average, WALK)
    assert (filters.level + phi * filters.trend).item() == pytest.approx(WALK[-1] - errors[-1])


def test_a_level_with_fading_deviations_agrees_with_its_arima_form():
    alpha, phi = 0.2, 0.6
    filters = smoothing.run_filters(WALK[None, :-1], np.array([[alpha], [0], [0], [phi]]))
    moving_average = [1, alpha - 1 - alpha * phi]
    errors = signal.lfilter([1, -1 - phi, phi], moving_average, WALK)
    assert (filters.level + phi * filters.deviation).item() == pytest.approx(WALK[-1] - errors[-1])


def test_arima_returns_to_the_mean_at_the_rate_of_an_autoregression():
    history = 100 + signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(0, 1, 500))
    history[-1] = 108
    wanted = 100 + 8 * 0.8 ** np.arange(1, 13)
    np.testing.assert_allclose(smoothed(history, 12).arima[0], wanted, atol=0.7)


def test_theta_is_the_mean_of_a_line_and_the_smoothed_doubled_rest():
    times = np.arange(406)
    history = 100 + 30 * np.sin(times[:400] / 40)  # so smooth that the rate is 1
    history += 5 * signal.square(times[:400] / 9)  # and with no trend beyond doubt
    fitted = stats.linregress(times[:400], history)
    line = fitted.intercept + fitted.slope * times
    wanted = (line[400:] + 2 * history[-1] - line[399]) / 2
    np.testing.assert_allclose(smoothed(history, 6).theta[0], wanted, rtol=1e-4)


def test_ets_follows_a_trend_only_where_there_is_one():
    noise = np.random.default_rng(0).normal(0, 1, 100)
    np.testing.assert_allclose(smoothed(50 + noise, 12).ets, 50, atol=0.5)
    rising = smoothed(2 * np.arange(100) + noise, 6).ets[0]
    np.testing.assert_allclose(rising, 2 * np.arange(100, 106), rtol=0.01)


@pytest.mark.parametrize("season", [4, 7, 12, 52])
def test_an_exact_season_is_found_and_removed(season):
    pattern = np.random.default_rng(0).random(season)
    pattern[0] = 0  # sells nothing
    pattern = pattern / pattern.mean() - 1
    history = np.r_[np.nan, 80 * (1 + np.tile(pattern, 4))[2:]][None]
    found = seasonality.patterns(history, season, np.zeros(1), np.zeros(1, bool))
    np.testing.assert_allclose(found[0], pattern, atol=1e-6)
    np.testing.assert_allclose(seasonality.without(history, found)[0, 1:], 80, atol=1e-4)


def test_look_alikes_sharpen_a_noisy_season_and_noise_gives_little():
    pattern = 0.1 * np.sin(np.arange(12) * np.pi / 6)
    histories = noisy(np.tile(100 * (1 + pattern), (200, 4)), 0.2)

    dense = np.zeros(200, bool)

    def miss(origins):
        return np.abs(seasonality.patterns(histories, 12, origins, dense) - pattern).mean()

    assert miss(np.zeros(200)) < 0.7 * miss(np.arange(200))
    flat = seasonality.patterns(noisy(np.full((200, 48), 100.0), 0.2), 12, np.arange(200), dense)
    assert flat.std() < 0.04  # the months' plain means would give 0.1


@pytest.mark.parametrize(("periods", "ago", "factor"), [(48, 5, 2), (36, 16, 0.5), (26, 5, 2)])
def test_a_change_of_level_is_told_from_a_season(periods, ago, factor):
    noise = np.random.default_rng(0).normal(1, 0.02, (1, periods))
    steady = 100 * noise * np.resize([1, 1, 1, 1, 1.5, 1.5, 1.5, 1.5, 1, 1, 1, 1], periods)
    shifted = steady * np.where(np.arange(periods) < periods - ago, 1, factor)
    np.testing.assert_allclose(levelled(shifted, "M", 12, LIKELY), factor * steady, rtol=0.05)
    spike = steady.copy()
    spike[0, -ago] *= 5
    for history in (steady, spike):
        assert (levelled(history, "M", 12, LIKELY) == history).all()
