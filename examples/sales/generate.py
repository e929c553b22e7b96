"""Writes generated.csv beside this file. The sales are made up, by the rules below."""

from pathlib import Path

import numpy as np
import pandas as pd

random = np.random.default_rng(0)
months = pd.date_range("2021-01-01", periods=60, freq="MS")
PRODUCTS = {  # units a month, growth a year, the season's swing, its peak month, and the launch
    "Paracetamol 500 mg": (900, 0.04, 0.30, 1, 0),
    "Ibuprofen 400 mg": (600, 0.02, 0.10, 12, 0),
    "Cough syrup": (220, 0.00, 0.70, 1, 0),
    "Loratadine 10 mg": (260, 0.06, 0.60, 5, 0),
    "Sunscreen SPF 50": (140, 0.10, 0.90, 7, 0),
    "Omeprazole 20 mg": (400, -0.05, 0.00, 1, 0),
    "Vitamin D drops": (90, 0.25, 0.35, 11, 40),
    "Crutches": (0.5, 0.00, 0.00, 1, 0),
}

tables = []
for name, (level, growth, swing, peak, launch) in PRODUCTS.items():
    trend = level * (1 + growth) ** (np.arange(len(months)) / 12)
    season = np.exp(swing * np.cos(2 * np.pi * (months.month - peak) / 12))
    units = random.poisson(trend * season * random.lognormal(0, 0.04, len(months)))
    tables.append(pd.DataFrame({"month": months, "product": name, "units": units})[launch:])
pd.concat(tables).to_csv(Path(__file__).with_name("generated.csv"), index=False)
