import doctest

import numpy as np
import pandas as pd
import pytest

from neuroevo import Forecaster, UserError
from neuroevo.demand import forecaster

BOUNDS = ["forecast", "lo-80", "hi-80", "lo-95", "hi-95"]


def frame(series, freq="MS", end="2024-12-31"):
    """A long table from each id's values, all of which end together."""
    dates = pd.date_range(end=end, periods=max(map(len, series.values())), freq=freq)
    parts = (
        pd.DataFrame({"unique_id": name, "ds": dates[-len(y) :], "y": np.array(y, float)})
        for name, y in series.items()
    )
    return pd.concat(parts, ignore_index=True)


def seasonal(count, periods=48):
    rng, wave = np.random.default_rng(0), 1 + 0.5 * np.sin(np.arange(periods) * np.pi / 6)
    return {f"s{n}": rng.poisson(rng.uniform(5, 200) * wave) for n in range(count)}


def test_the_docstrings_example():
    assert doctest.testmod(forecaster) == (0, 3)


@pytest.mark.parametrize("freq", "DWMQY")
def test_step_numbers_are_forecast_as_step_numbers(freq):
    sales = pd.DataFrame({"unique_id": "a", "ds": range(1, 31), "y": 5})
    with pytest.raises(UserError, match="Say what a step is"):
        Forecaster(2).fit(sales)
    fitted = Forecaster(2, freq=freq, windows=1).fit(sales)
    assert fitted.predict()[["ds", "forecast"]].to_numpy().tolist() == [[31, 5], [32, 5]]
    assert fitted.predict(sales.assign(ds=sales.ds + 4)).ds.tolist() == [35, 36]
    assert fitted.backtest(by="period")[["cutoff", "ds"]].to_numpy().tolist() == [
        [28, 29],
        [28, 30],
    ]


def test_awkward_series_among_2000():
    odd = {
        "three": [4, 6, 5],
        "late": [50] * 7 + [52, 48],
        "zeros": [0] * 48,
        "constant": [7] * 48,
        "rare": 3 * np.isin(np.arange(48), [2, 9, 13, 27, 31, 44]),
        "fading": np.linspace(470, 0, 48),
    }
    fitted = Forecaster(6).fit(frame(seasonal(2000) | odd))
    ahead, methods = (
        fitted.predict().set_index("unique_id"),
        fitted.products().set_index("unique_id"),
    )
    assert len(ahead) == 6 * 2006
    assert (np.isfinite(ahead[BOUNDS]) & (ahead[BOUNDS] >= 0)).all(axis=None)
    assert ahead.forecast["three"].between(3, 8).all()
    assert ahead.forecast["late"].between(30, 75).all()
    assert (ahead.forecast["zeros"] == 0).all()
    assert (ahead.forecast["constant"] == 7).all()
    assert ahead.forecast["rare"].between(0.1, 1).all()
    assert methods.method["three"] != methods.method["s0"]


def test_neither_the_rows_order_nor_the_months_label_changes_a_forecast():
    expected = Forecaster(3).fit(frame(seasonal(5))).predict()
    shuffled = frame(seasonal(5), "ME").sample(frac=1, random_state=0)
    found = Forecaster(3).fit(shuffled).predict()
    assert found[BOUNDS].equals(expected[BOUNDS])
    assert found.ds.dt.is_month_end.all()
    assert expected.ds.dt.is_month_start.all()


def test_a_backtest_never_sees_past_its_cutoff():
    sales = frame(seasonal(5))
    changed = sales.assign(y=sales.y.where(sales.ds < "2024-07", 3 * sales.y[::-1].to_numpy()))
    first, second = (Forecaster(6, windows=1).backtest(each, "period") for each in (sales, changed))
    assert (first.cutoff == "2024-06-01").all()
    assert first.y.tolist() == sales.y[sales.ds >= "2024-07"].tolist() != second.y.tolist()
    assert first.drop(columns="y").equals(second.drop(columns="y"))


def test_errors_with_zero_actuals():
    sales = frame({"a": [5, 6, 7] * 6 + [4, 0, 8]})
    last = Forecaster(2, windows=1).backtest(sales).loc["last value"]
    assert (last.mape, last.zeros_left_out, last.wape, last.mse) == (50, 1, 100, 16)
    assert np.isfinite(last.mase)


def test_a_closed_weekday_is_zero_and_missing_days_are_not():
    sales = frame({"a": np.random.default_rng(0).poisson(100, 140)}, "D")
    sales = sales[(sales.ds.dt.day_of_week < 6) & ~sales.ds.between("2024-12-16", "2024-12-27")]
    ahead = Forecaster(14).fit(sales).predict()
    sundays = ahead.ds.dt.day_of_week == 6
    assert (ahead[sundays][BOUNDS] == 0).all(axis=None)
    assert ahead.forecast[~sundays].between(85, 115).all()


def test_stock_outs_do_not_lower_the_forecast():
    sales = frame({"a": [*np.random.default_rng(0).poisson(100, 30), 3, 0, 0]})
    ahead = Forecaster(2).fit(sales.assign(stockout=sales.y < 10)).predict()
    assert ahead.ds.min() == pd.Timestamp("2025-01-01")
    assert ahead.forecast.between(80, 120).all()


def test_a_promotion_known_in_advance():
    rng = np.random.default_rng(0)
    sales = frame(dict.fromkeys("abcd", np.zeros(104)), "W")
    sales["promo"] = (rng.random(len(sales)) < 0.2) | (sales.ds == sales.ds.max())
    sales.loc[sales.ds == "2024-12-22", "promo"] = False
    sales["y"] = rng.poisson(100 + 100 * sales.promo) * np.where(sales.ds < "2024-12-22", 1, np.nan)
    ahead = Forecaster(2, columns={"known": "promo"}).fit(sales).predict()
    assert ahead.forecast.to_numpy() == pytest.approx([100, 200] * 4, rel=0.2)


def test_ids_keep_their_type_and_a_saved_model_forecasts_alike(tmp_path):
    sales = frame({10: [1, 2, 3, 4], 9: [5, 5, 5, 5]})
    fitted = Forecaster(2).fit(sales)
    assert fitted.predict().unique_id.dtype == sales.unique_id.dtype
    fitted.save(tmp_path / "model")
    loaded = Forecaster.load(tmp_path / "model")
    assert loaded.predict(sales).equals(fitted.predict())
    with pytest.raises(UserError, match="Pass a data frame"):
        loaded.predict()
    with pytest.raises(UserError, match="fit"):
        Forecaster().predict(sales)


def test_a_promotion_marked_only_where_it_ran_counts_also_after_loading(tmp_path):
    random = np.random.default_rng(0)
    ran = np.r_[random.random(100) < 0.2, [False, True]]
    sales = frame(
        {"a": np.r_[(50 + 50 * ran + random.normal(0, 3, 102))[:100], np.nan, np.nan]}, "W"
    )
    marked = sales.assign(promo=np.where(ran, 1, np.nan))
    fitted = Forecaster(2, columns={"known": ["promo"]}, windows=1).fit(marked)
    np.testing.assert_allclose(fitted.predict()["forecast"], [50, 100], rtol=0.1)
    fitted.save(tmp_path / "model")
    assert Forecaster.load(tmp_path / "model").backtest(marked).equals(fitted.backtest(marked))
    with pytest.raises(UserError, match="0 or unknown"):
        fitted.fit(sales.assign(promo=np.where(ran, np.arange(1, 103), np.nan)))


def test_periods_are_dates_and_other_things_are_not_frames():
    sales = frame({"a": [5.0] * 12})
    as_periods = Forecaster(1).fit(sales.assign(ds=sales["ds"].dt.to_period("M")))
    assert as_periods.predict()["ds"].tolist() == [pd.Timestamp("2025-01-01")]
    with pytest.raises(UserError, match="DataFrame"):
        as_periods.predict(12)
    with pytest.raises(UserError, match="keyword=h"):
        Forecaster(h=3)


def test_a_shortage_is_named_first_and_a_return_is_no_negative_demand():
    sales = frame(
        dict(zip("abc", np.random.default_rng(0).poisson(10, (3, 150)), strict=True)), "D"
    )
    sales = sales[(sales.unique_id != "c") | (sales.ds < "2024-12-14")]
    fitted = Forecaster(country="DE").fit(pd.concat([sales, sales[149:150].assign(y=-250)]))
    first = fitted.exceptions().iloc[0]
    assert (first.unique_id, first.reason) == ("c", "stopped or out of stock")
    assert [first.usual, fitted.products().forecast[0]] == pytest.approx([280, 280], rel=0.1)
    assert fitted.totals().forecast.sum() == pytest.approx(fitted.predict().forecast.sum())
    with pytest.raises(UserError, match="country"):
        Forecaster(country="Atlantis").fit(sales)


def test_a_thousand_steps_from_a_file(tmp_path):
    pd.DataFrame({"item": "a", "step": range(1, 1001), "y": 5}).to_csv(
        tmp_path / "a.csv", index=False
    )
    ahead = Forecaster(2, freq="Y").fit(tmp_path / "a.csv").predict()
    assert ahead[["ds", "forecast"]].to_numpy().tolist() == [[1001, 5], [1002, 5]]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Pacific/Auckland"])
def test_dates_keep_their_zone(zone):
    months = pd.date_range("2023-01-01", periods=18, freq="MS", tz=zone)
    ahead = Forecaster(6).fit(pd.DataFrame({"ds": months[:12], "y": 5})).predict()
    assert (ahead.ds.tolist(), str(ahead.ds.dt.tz)) == (months[12:].tolist(), zone)


def test_newer_sales_are_filtered_alike_and_need_their_history(tmp_path):
    sales = frame({"a": [5] * 30, "b": [7] * 30}, "D").assign(kind="Sale")
    both = pd.concat([sales, sales[::7].assign(kind="Purchase")])
    Forecaster(1, where={"kind": "Sale"}).fit(both).save(tmp_path / "model")
    loaded = Forecaster.load(tmp_path / "model")
    assert loaded.predict(both).forecast.tolist() == [5, 7]
    with pytest.raises(UserError, match="history is missing"):
        loaded.predict(both[both.ds > "2024-12-24"])
    loaded.predict(both[both.unique_id == "a"])
    assert "fitted on 2 products" in " ".join(loaded.notes)


def test_a_column_that_may_be_a_product_is_not_left_out_quietly():
    days = pd.date_range("2024-01-01", periods=30, name="date")
    sales = pd.DataFrame({"Rice": 3, "Tea": 4, "Chicken stock": 5, "Price": 6}, days)
    notes = Forecaster(windows=0).fit(sales.reset_index()).notes
    assert any("Chicken stock. If it is a product" in note for note in notes)
