"""Forecasting from Python, on data frames or files."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from neuroevo.data.tables import ReadOptions
from neuroevo.data.tables.column import first_rows
from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.backtesting import backtest
from neuroevo.demand.forecast.fitting import fit
from neuroevo.demand.forecast.model import ForecastModel
from neuroevo.demand.forecast.results import Forecast
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.output import sheets
from neuroevo.demand.output.exceptions import exceptions
from neuroevo.demand.sales import Columns, SalesOptions, newer, read_sales
from neuroevo.demand.sales.sources import open_sales
from neuroevo.errors import UserError, require, require_choice
from neuroevo.jobs.job import section
from neuroevo.storage import AnyPath

Sales: TypeAlias = pd.DataFrame | AnyPath | Sequence[pd.DataFrame | AnyPath]


class Forecaster:
    """Forecasts every series of a data frame with the columns `unique_id`, `ds` and `y`.

    The keywords are the keys of `neuroevo forecast`, and any layout that it reads will do. `ds` may
    hold step numbers if `freq` says what a step is. A file, a pattern or a list may stand for the
    frame.

    >>> months = pd.date_range("2022-01-01", periods=36, freq="MS")
    >>> sales = pd.DataFrame({"unique_id": "gauze", "ds": months, "y": 40.0})
    >>> Forecaster(horizon=2).fit(sales).predict()[["unique_id", "ds", "forecast"]]
      unique_id         ds  forecast
    0     gauze 2025-01-01      40.0
    1     gauze 2025-02-01      40.0
    """

    def __init__(
        self, horizon: int | None = None, *, columns: dict[str, Any] | None = None, **keys: Any
    ) -> None:
        settings, self._options, self._file = split_keywords(
            ForecastSettings, keys | {"columns": columns}
        )
        self.settings = ForecastSettings(horizon=horizon, **settings)
        self.notes: list[str] = []  # on how the last frame was understood, and on the model
        self._model: ForecastModel | None = None
        self._fitted: SalesFrame | None = None

    def fit(self, sales: Sales) -> Self:
        self._fitted = self._read(sales)
        model = fit(self._fitted.catalogue, self.settings)
        reading = newer.remembered(self._file, self._fitted.options, self._fitted.catalogue)
        self._model = replace(model, reading=reading)
        self.notes = self._fitted.catalogue.notes + model.notes
        return self

    def predict(self, sales: Sales | None = None, horizon: int | None = None) -> pd.DataFrame:
        """`unique_id, ds, forecast, lo-80, hi-80, lo-95, hi-95`, from the fitted or newer sales."""
        read, ahead = self._forecast(sales, horizon)
        return read.frame(sheets.forecasts(read.catalogue, ahead))

    def products(self, sales: Sales | None = None, horizon: int | None = None) -> pd.DataFrame:
        """Each product's `method`, total `forecast` and, given a service level, `stock`."""
        read, ahead = self._forecast(sales, horizon)
        return read.frame(sheets.products(read.catalogue, ahead))

    def totals(self, sales: Sales | None = None, horizon: int | None = None) -> pd.DataFrame:
        """`by, group, ds, forecast`: the sums of all products, and by store or category."""
        read, ahead = self._forecast(sales, horizon)
        return read.frame(sheets.totals(read.catalogue, ahead))

    def exceptions(self, sales: Sales | None = None, horizon: int | None = None) -> pd.DataFrame:
        """Products that are stopped or out of stock, far from recent sales, new or thin."""
        read, ahead = self._forecast(sales, horizon)
        return read.frame(exceptions(read.catalogue, ahead))

    def backtest(self, sales: Sales | None = None, by: str = "method") -> pd.DataFrame:
        """Errors on the last periods, each window forecast from the sales before it alone.

        `by` is `method` for overall errors, `product` for each product's, or `period` for every
        actual value beside each method's forecast.
        """
        views = {"method": sheets.scores, "product": sheets.product_scores, "period": sheets.trials}
        require_choice("by", by, views)
        read = self._fitted_sales() if sales is None else self._read(sales)
        trials = backtest(read.catalogue, self.settings)
        require(trials.cuts, "There is no window to test on. Add sales, or lower the horizon.")
        return read.frame(views[by](read.catalogue, trials))

    def save(self, path: AnyPath) -> None:
        """A model file for `load` and for `neuroevo predict`."""
        self._fitted_model().save(Path(path))

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        model = ForecastModel.load(Path(path))
        keys = model.reading.get("file", {}) | model.reading["sales"] | {"until": None}
        forecaster = cls(**asdict(model.settings), **keys)
        forecaster._model = model
        return forecaster

    def _forecast(self, sales: Sales | None, horizon: int | None) -> tuple["SalesFrame", Forecast]:
        model = self._fitted_model()
        if sales is None:
            read = self._fitted_sales()
        else:
            table = open_sales(sales, self._file)
            read = SalesFrame(sales, table, *newer.read_newer(table, model.reading, {}))
        ahead = model.predict(read.catalogue, horizon)
        self.notes = [*read.catalogue.notes, *ahead.doubts, *model.notes]
        return read, ahead

    def _read(self, sales: Sales) -> "SalesFrame":
        table = open_sales(sales, self._file)
        return SalesFrame(sales, table, *read_sales(table, self._options))

    def _fitted_model(self) -> ForecastModel:
        if self._model is None:
            raise UserError("Call fit(sales) first.")
        return self._model

    def _fitted_sales(self) -> "SalesFrame":
        if self._fitted is None:
            raise UserError("Pass a data frame of sales.")
        return self._fitted


def split_keywords(
    kind: Any, keys: dict[str, Any]
) -> tuple[dict[str, Any], SalesOptions, ReadOptions]:
    """Those that are the fields of `kind`, and those that say how to read the sales."""
    names = [[field.name for field in fields(each)] for each in (kind, SalesOptions, ReadOptions)]
    for key in keys:
        require_choice("keyword", key, [name for some in names for name in some])
    own, sales, file = ({key: keys[key] for key in keys if key in some} for some in names)
    columns = section(Columns, "columns", {"columns": sales.pop("columns", None) or {}})
    return own, SalesOptions(columns, **sales), ReadOptions(**file)


class SalesFrame:
    """A frame's catalogue. Results get its own kind of ids and times, so that they join to it."""

    def __init__(
        self, sales: Any, table: Table, catalogue: Catalogue, options: SalesOptions
    ) -> None:
        self.catalogue, self.options = catalogue, options
        self._ids, self._zone = pd.Series(), options.timezone
        if not isinstance(sales, pd.DataFrame):
            return

        def own(name: str) -> pd.Series:
            flat = sales if len(table.names) == sales.shape[1] else sales.reset_index()
            return flat.iloc[:, table.names.index(name) - len(table.names)]

        if len(keys := options.columns.id or ()) == 1:
            texts, index = table.column(keys[0]).distinct()
            self._ids = own(keys[0]).iloc[first_rows(index)].set_axis(texts)
        for name in options.columns.time or ():
            self._zone = self._zone or getattr(own(name).dtype, "tz", None)

    def frame(self, sheet: pd.DataFrame) -> pd.DataFrame:
        for name in sheet.select_dtypes("category"):
            sheet[name] = np.asarray(sheet[name])
            if self._zone and sheet[name].dtype.kind == "M":
                earlier = np.ones(len(sheet), bool)  # of two midnights, when summer time ends
                sheet[name] = sheet[name].dt.tz_localize(self._zone, earlier, "shift_forward")
        if "unique_id" in sheet and sheet["unique_id"].isin(self._ids.index).all():
            sheet["unique_id"] = self._ids.loc[sheet["unique_id"]].array
        return sheet
