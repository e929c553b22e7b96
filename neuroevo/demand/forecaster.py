"""Forecasting from Python, on data frames."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from neuroevo.data.tables.column import first_rows
from neuroevo.data.tables.table import Table
from neuroevo.demand import periods
from neuroevo.demand.forecast.backtesting import backtest
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.forecast.results import Forecast
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.output import sheets
from neuroevo.demand.sales import Columns, SalesOptions, read_sales
from neuroevo.errors import UserError, require, require_choice
from neuroevo.storage import AnyPath

_FIRST_YEAR = 1800  # whole numbers that start below it are steps, not years or coded dates


class Forecaster:
    """Forecasts every series of a data frame with the columns `unique_id`, `ds` and `y`.

    The keywords are the keys of `neuroevo forecast`, and any layout that it reads will do. `ds` may
    hold step numbers if `freq` says what a step is.

    >>> months = pd.date_range("2022-01-01", periods=36, freq="MS")
    >>> sales = pd.DataFrame({"unique_id": "gauze", "ds": months, "y": 40.0})
    >>> Forecaster(horizon=2).fit(sales).predict()[["unique_id", "ds", "forecast"]]
      unique_id         ds  forecast
    0     gauze 2025-01-01      40.0
    1     gauze 2025-02-01      40.0
    """

    def __init__(
        self,
        horizon: int | None = None,
        *,
        freq: str | None = None,
        until: str | None = None,
        ends: str = "auto",
        columns: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        for key in settings:
            require_choice("keyword", key, [field.name for field in fields(ForecastSettings)])
        self.settings = ForecastSettings(horizon=horizon, **settings)
        self.notes: list[str] = []  # on how the last frame was understood, and on the model
        self._options = SalesOptions(Columns(**columns or {}), freq, until, ends)
        self._model: ForecastModel | None = None
        self._fitted: _Sales | None = None

    def fit(self, sales: pd.DataFrame) -> Self:
        self._fitted = _Sales(sales, Table.from_frame(sales), self._options)
        model = fit(self._fitted.catalogue, self.settings)
        self._model = replace(model, reading={"sales": asdict(self._fitted.options)})
        self.notes = self._fitted.catalogue.notes + model.notes
        return self

    def predict(
        self, sales: pd.DataFrame | None = None, horizon: int | None = None
    ) -> pd.DataFrame:
        """`unique_id, ds, forecast, lo-80, hi-80, lo-95, hi-95`, from the fitted or newer sales."""
        read, ahead = self._forecast(sales, horizon)
        return read.frame(sheets.forecasts(read.catalogue, ahead))

    def products(
        self, sales: pd.DataFrame | None = None, horizon: int | None = None
    ) -> pd.DataFrame:
        """Each product's `method`, total `forecast` and, given a service level, `stock`."""
        read, ahead = self._forecast(sales, horizon)
        return read.frame(sheets.products(read.catalogue, ahead))

    def backtest(self, sales: pd.DataFrame | None = None, by: str = "method") -> pd.DataFrame:
        """Errors on the last periods, each window forecast from the sales before it alone.

        `by` is `method` for overall errors, `product` for each product's, or `period` for every
        actual value beside each method's forecast.
        """
        views = {"method": sheets.scores, "product": sheets.product_scores, "period": sheets.trials}
        require_choice("by", by, views)
        if sales is None:
            read = self._fitted_sales()
        else:
            read = _Sales(sales, Table.from_frame(sales), self._options)
        trials = backtest(read.catalogue, self.settings)
        require(trials.cuts, "There is no window to test on. Add sales, or lower the horizon.")
        return read.frame(views[by](read.catalogue, trials))

    def save(self, path: AnyPath) -> None:
        """A model file for `load` and for `neuroevo predict`."""
        self._fitted_model().save(Path(path))

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        model = ForecastModel.load(Path(path))
        forecaster = cls(**asdict(model.settings), **model.reading["sales"] | {"until": None})
        forecaster._model = model
        return forecaster

    def _forecast(
        self, sales: pd.DataFrame | None, horizon: int | None
    ) -> tuple["_Sales", Forecast]:
        model = self._fitted_model()
        if sales is None:
            read = self._fitted_sales()
        else:
            table = Table.from_frame(sales)
            read = _Sales(sales, table, SalesOptions.for_newer(model.reading["sales"], table, {}))
        ahead = model.predict(read.catalogue, horizon)
        self.notes = [*read.catalogue.notes, *ahead.doubts, *model.notes]
        return read, ahead

    def _fitted_model(self) -> ForecastModel:
        if self._model is None:
            raise UserError("Call fit(sales) first.")
        return self._model

    def _fitted_sales(self) -> "_Sales":
        if self._fitted is None:
            raise UserError("Pass a data frame of sales.")
        return self._fitted


class _Sales:
    """A frame's catalogue. Results get its own kind of ids and times, so that they join to it."""

    def __init__(self, frame: pd.DataFrame, table: Table, options: SalesOptions) -> None:
        time, *parts = options.columns.time or ["ds"]
        self._in_steps = not parts and _holds_steps(frame.get(time))
        if self._in_steps:
            require(
                options.freq,
                f"{time} holds step numbers. Say what a step is, which sets the season's length: "
                'freq="D" (7), "W" (52), "M" (12), "Q" (4) or "Y" (none).',
            )
            days = periods.first_days(frame[time].to_numpy(np.int64), str(options.freq))
            table = Table.from_frame(frame.assign(**{time: days}))
            table.note(f"In these notes, step {frame[time].min()} is dated {days.min()}.")
        self.catalogue, self.options = read_sales(table, options)
        self._ids = pd.Series()
        if len(keys := self.options.columns.id or ()) == 1:
            texts, index = table.column(keys[0]).distinct()
            own = frame.iloc[first_rows(index), table.names.index(keys[0])]
            self._ids = own.set_axis(texts)

    def frame(self, sheet: pd.DataFrame) -> pd.DataFrame:
        if "unique_id" in sheet:
            ids = sheet["unique_id"].astype(str)
            sheet["unique_id"] = (
                self._ids.loc[ids].array if ids.isin(self._ids.index).all() else ids
            )
        for name in sheet.select_dtypes("category"):
            if name != "unique_id":
                values = np.asarray(sheet[name])
                is_step = self._in_steps and values.dtype.kind == "M"
                sheet[name] = periods.ordinals(values, self.catalogue.freq) if is_step else values
        return sheet


def _holds_steps(times: Any) -> bool:
    is_whole = isinstance(times, pd.Series) and pd.api.types.is_integer_dtype(times)
    return is_whole and not times.hasnans and times.min() < _FIRST_YEAR
