import numpy as np
import pytest
from scipy import stats

from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.distribution import KNOTS, Calibration, Distribution, Marginal
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.settings import ForecastSettings
from tests.modelling.catalogues import catalogue, forecast

WEIGHTS = np.array([1, 0.05**2, 2, 0.1**2, 1, 0.02**2])


@pytest.mark.parametrize("share", [0.1, 0.5, 0.95, 0.999])
@pytest.mark.parametrize(
    ("unit", "reference"),
    [(1, stats.nbinom(0.7, 0.3)), (0.01, stats.gamma(3, scale=2)), (np.nan, stats.norm(-4, 3))],
    ids=["counts", "amounts", "signed"],
)
def test_quantiles_agree_with_scipy(unit, reference, share):
    moments = (np.full((1, 1), each) for each in (reference.mean(), reference.var(), unit))
    found = Marginal(*moments, KNOTS).quantile(share)
    assert found.item() == pytest.approx(reference.ppf(share), abs=0.02)


def simulated(rows):
    """A distribution, and paths that are drawn from each of its sources of error."""
    random, shape = np.random.default_rng(0), (rows, 6)
    rate = np.tile(100.0 + 20 * np.arange(6), (rows, 1))
    noise, lasting = random.uniform(2, 20, (rows, 1)) * np.ones(6), np.full((rows, 1), 0.3)
    walks = np.pad(random.normal(size=(2, rows, 5)).cumsum(2), ((0, 0), (0, 0), (1, 0)))
    draws = [*random.normal(size=(2, *shape)), *random.normal(size=(2, rows, 1)), *walks]
    sizes = [noise, rate, noise * 0.3**0.5, rate, noise * 0.3, rate]
    paths = rate + sum(w**0.5 * s * d for w, s, d in zip(WEIGHTS, sizes, draws, strict=True))
    calibration = Calibration(WEIGHTS, np.array([KNOTS, KNOTS]))
    return Distribution(rate, np.ones(shape), noise, lasting, np.nan * lasting, calibration), paths


@pytest.mark.parametrize("first", [0, 2])
def test_totals_over_any_periods_agree_with_simulated_paths(first):
    ahead, paths = simulated(20_000)
    totals = ahead.totals(np.broadcast_to(np.arange(6) >= first, paths.shape))
    covered = paths[:, first:].cumsum(1) <= totals.quantile(0.9)[:, first:]
    np.testing.assert_allclose(covered.mean(0), 0.9, atol=0.008)


def test_calibration_finds_the_variance_of_simulated_paths():
    ahead, paths = simulated(5_000)
    found = Calibration.of(ahead, paths)
    sources = np.array(list(ahead.sources(np.ones(paths.shape, bool))))
    variances = (np.tensordot(each, sources, 1) for each in (found.weights, WEIGHTS))
    np.testing.assert_allclose(*variances, rtol=0.15)
    np.testing.assert_allclose(found.tails, [KNOTS, KNOTS], atol=0.08)


def test_stock_allows_for_a_year_in_which_all_products_move_together():
    random = np.random.default_rng(0)
    years = np.array([1, 1.15, 0.9, 1.1, 0.85, 1, 1, 1]).repeat(12)  # the last ones were calm
    ahead = forecast(catalogue(random.poisson(1000 * years, (40, 96))), service_level=0.95)
    assert (ahead.stock > 1.05 * ahead.point.sum(1)).all()  # the noise alone asks for 1.015


def test_a_model_gives_the_distribution_behind_its_forecast_from_a_past_origin_too():
    whole = catalogue(np.random.default_rng(0).poisson(40, (3, 30)))
    model = fit(whole, ForecastSettings(horizon=4, service_level=0.9))
    ahead = model.forecast(Demand.of(whole.cut(5), model.settings))[0]
    written = model.predict(whole.cut(5))
    np.testing.assert_array_equal(ahead.mean, written.point)
    np.testing.assert_array_equal(ahead.quantile(0.9), written.hi80)
    np.testing.assert_allclose(ahead.total_quantile(0.9)[:, -1], written.stock, atol=0.5)
