"""Forecast a data frame of sales, which here are generated ones."""

from pathlib import Path

import pandas as pd

from neuroevo import Forecaster

sales = pd.read_csv(Path(__file__).parent / "sales" / "generated.csv")
sales.columns = ["ds", "unique_id", "y"]

forecaster = Forecaster(horizon=6, service_level=0.95).fit(sales)
print(forecaster.predict().head(6))
print(forecaster.products())
errors = forecaster.backtest()
print(errors)
print("Misses as a share of sales:", errors.wape["neuroevo"] / 100)
