from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from neuroevo.demand.forecast import backtesting
from neuroevo.demand.forecast.backtesting import backtest, fit_and_backtest
from neuroevo.demand.forecast.baselines import baseline_forecasts, naive_error
from neuroevo.demand.forecast.results import OURS, Backtest
from neuroevo.demand.forecast.settings import ForecastSettings
from tests.modelling.catalogues import assert_same, catalogue, forecast, sales

NAN = np.nan


@pytest.mark.parametrize(("recipe", "series"), [("hybrid", 5), ("hybrid", 40), ("classic", 3)])
def test_nothing_after_a_cutoff_reaches_its_window(recipe, series):
    price = np.random.default_rng(0).uniform(5, 6, (series, 72))
    whole = replace(sales(series, 72), known={"price": price})
    changed = replace(whole, values=whole.values.copy())
    changed.values[:, -12:] *= -30
    changed.values[0, -12:] = NAN
    settings = ForecastSettings(horizon=6, windows=2, recipe=recipe)
    one, other = backtest(whole, settings), backtest(changed, settings)
    assert one.cuts == (12, 6)
    for method, forecasts in one.forecasts.items():
        np.testing.assert_array_equal(forecasts[0], other.forecasts[method][0])
        assert (forecasts[1] != other.forecasts[method][1]).any() or method == "seasonal naive"
    for level, bounds in one.bounds.items():
        np.testing.assert_array_equal(np.array(bounds)[:, 0], np.array(other.bounds[level])[:, 0])
    np.testing.assert_array_equal(one.scale[0], other.scale[0])


def test_a_window_is_what_a_user_would_have_got_then():
    whole = sales()
    whole.values[0, :-5] = NAN
    result = backtest(whole, ForecastSettings(windows=1))
    np.testing.assert_array_equal(result.forecasts[OURS][0], forecast(whole.cut(12)).point)
    np.testing.assert_array_equal(result.actuals[0, 1:], whole.values[1:, -12:])
    assert np.isnan(result.actuals[0, 0]).all()  # launched after the cutoff
    assert min(scores := result.scores(), key=lambda method: scores[method].mase) == OURS


@pytest.mark.parametrize(("periods", "cuts"), [(3, ()), (23, ()), (24, (12,)), (40, (24, 12))])
def test_a_short_history_gets_fewer_windows(periods, cuts):
    result = backtest(sales(2, periods), ForecastSettings())
    assert result.cuts == cuts
    assert np.isfinite([result.scores()[OURS].mase, result.coverage()[80]]).all() == bool(cuts)


def test_an_interrupted_call_goes_on_from_its_finished_fits(tmp_path, monkeypatch):
    whole, settings, fits = sales(), ForecastSettings(windows=2), []
    model, result = fit_and_backtest(whole, settings)

    def interrupt(done, total):
        if (done, total) == (2, 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_and_backtest(whole, settings, keep=tmp_path, progress=interrupt)
    fit = backtesting.fit
    monkeypatch.setattr(backtesting, "fit", lambda *given: fits.append(given) or fit(*given))
    resumed_model, resumed = fit_and_backtest(whole, settings, keep=tmp_path)
    assert len(fits) == 1
    assert_same(resumed_model.predict(whole), model.predict(whole))
    np.testing.assert_array_equal(resumed.forecasts[OURS], result.forecasts[OURS])


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    actuals, forecasts = random.integers(0, 5, (2, 2, 3, 8)).astype(float)
    actuals[0, 1, :3] = NAN
    result = Backtest((16, 8), actuals, {OURS: forecasts}, {}, np.full((2, 3), 2.0))
    each = result.scores(per_product=True)[OURS]
    for product in (0, 1, 2, slice(None)):
        known = ~np.isnan(actuals[:, product])
        y, f = actuals[:, product][known], forecasts[:, product][known]
        mae = metrics.mean_absolute_error(y, f)
        mape = 100 * metrics.mean_absolute_percentage_error(y[y != 0], f[y != 0])
        mase, scores = each.mase.mean(), result.scores()[OURS]
        if isinstance(product, int):
            mase, scores = mae / 2, [column[product] for column in each]
        shares = 100 * mae / y.mean(), 100 * (f.sum() / y.sum() - 1)
        wanted = (metrics.mean_squared_error(y, f), mape, (y == 0).sum(), mase, *shares)
        np.testing.assert_allclose(scores, wanted, atol=1e-12)


def test_a_product_with_no_scale_is_left_out_of_mase_and_unknowns_out_of_coverage():
    actuals = np.array([[[0, 0], [4, NAN]]])
    ones = np.ones_like(actuals)
    result = Backtest((2,), actuals, {OURS: ones}, {80: (0 * ones, ones)}, np.array([[0, 2.0]]))
    assert result.scores()[OURS].mase == 1.5
    assert result.coverage() == {80: pytest.approx(200 / 3)}


def test_baselines_by_hand():
    past = catalogue([[1, 2, 3, 4, 5, NAN, 7, 8, NAN], [NAN] * 7 + [6, 6]], "Q")
    found = baseline_forecasts(past, 5)
    assert found["last value"].tolist() == [[8] * 5, [6] * 5]
    assert found["seasonal naive"].tolist() == [[2, 7, 8, 5, 2], [6] * 5]
    assert found["moving average"].tolist() == [[6] * 5, [6] * 5]
    np.testing.assert_allclose(found["exponential smoothing"], [[8] * 5, [6] * 5])
    assert naive_error(past).tolist() == [4, 0]
