"""Forecast a data frame of sales, which here are generated ones."""

from pathlib import Path

import pandas as pd

from neuroevo import Forecaster

sales = pd.read_csv(Path(__file__).with_name("generated_sales.csv"))
sales.columns = ["ds", "unique_id", "y"]

forecaster = Forecaster(horizon=6, service_level=0.95, windows=1).fit(sales)
print(forecaster.predict().head(6))
print(forecaster.products())
print(forecaster.backtest())
