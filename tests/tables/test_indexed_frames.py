"""A frame's index names products and dates for the forecaster, and is no input to an estimator."""

import numpy as np
import pandas as pd
import pytest

from neuroevo import Forecaster
from neuroevo.api.estimators import EvoRegressor

MONTHS = pd.date_range("2023-01-01", periods=12, freq="MS")
SALES = pd.DataFrame(
    {"unique_id": np.repeat([7, 8], 12), "ds": np.tile(MONTHS, 2), "y": np.repeat([40.0, 5.0], 12)}
)


@pytest.mark.parametrize("levels", [["unique_id"], ["ds"], ["ds", "unique_id"]])
def test_products_stay_apart(levels):
    ahead = Forecaster(horizon=1).fit(SALES.set_index(levels)).predict()
    assert ahead["unique_id"].tolist() == [7, 8]
    assert ahead["forecast"].tolist() == pytest.approx([40, 5])


def test_an_estimator_ignores_the_index():
    x = pd.DataFrame({"x": np.arange(24.0)}, pd.Index(SALES["y"], name="leak"))
    fitted = EvoRegressor("ga", generations=2).fit(x, SALES["y"])
    assert [column.name for column in fitted.columns_] == ["x"]
    np.testing.assert_array_equal(fitted.predict(x), fitted.predict(x.reset_index(drop=True)))
