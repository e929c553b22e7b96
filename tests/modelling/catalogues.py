"""Generated sales whose truth is known."""

import numpy as np

from neuroevo.demand.catalogue import SEASONS, Catalogue
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.settings import ForecastSettings

ARRAYS = ("point", "lo80", "hi80", "lo95", "hi95")


def catalogue(values, freq="M", end=600, **more):
    values = np.array(values, dtype=float)
    ids = tuple(f"p{index:04}" for index in range(len(values)))
    return Catalogue(ids, freq, values, np.full(len(values), end), **more)


def expected_sales(series, periods, freq="M"):
    """Levels from 20 to 2,000, each with a season of its own phase."""
    random = np.random.default_rng(1)
    phase = np.arange(periods) / SEASONS[freq] + random.random((series, 1))
    return 20 * 100 ** random.random((series, 1)) * (1 + 0.4 * np.sin(2 * np.pi * phase))


def noisy(values, share=0.1):
    return values * np.random.default_rng(2).normal(1, share, values.shape)


def sales(series=6, periods=72, freq="M"):
    return catalogue(noisy(expected_sales(series, periods, freq)), freq)


def forecast(catalogue, **settings):
    return fit(catalogue, ForecastSettings(**settings)).predict(catalogue)


def assert_same(one, other):
    for name in (*ARRAYS, "stock", "method"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


def assert_sound(forecast):
    """Finite, not negative, and in order."""
    ladder = np.array([forecast.lo95, forecast.lo80, forecast.point, forecast.hi80, forecast.hi95])
    assert np.isfinite(ladder).all()
    assert (np.diff(ladder, axis=0, prepend=0) >= 0).all()
