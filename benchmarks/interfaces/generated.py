"""Generated input files of any size."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.systems.plants import pendulum


def sales(path: Path, products: int, periods: int, freq: str = "MS", wide: bool = False) -> Path:
    """Seasonal counts: a row per product and period, or a column `p0`, `p1`… per product."""
    rng, dates = np.random.default_rng(0), pd.date_range("2015-01-01", periods=periods, freq=freq)
    season = np.sin(2 * np.pi * (dates.dayofyear.to_numpy()[:, None] / 365 + rng.random(products)))
    counts = rng.poisson(rng.lognormal(4, 1, products) * (1 + 0.3 * season))
    frame = pd.DataFrame(counts, pd.Index(dates, name="ds"), [f"p{i}" for i in range(products)])
    if not wide:
        frame = frame.melt(var_name="unique_id", value_name="y", ignore_index=False)
    frame.to_csv(path)
    return path


def stock(path: Path, products: int) -> Path:
    """For the products of `sales`, with lead times of one to three periods."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"unique_id": [f"p{i}" for i in range(products)]})
    frame["on_hand"], frame["on_order"] = rng.poisson(rng.lognormal(4, 1, (2, products)))
    frame["lead_time"] = rng.integers(1, 4, products)
    frame.to_csv(path, index=False)
    return path


def record(path: Path, rows: int) -> Path:
    """A plant's input `u` and output `y`."""
    u, y = pendulum(np.random.default_rng(0), rows)
    pd.DataFrame({"u": u, "y": y}).to_csv(path, index=False)
    return path


def table(path: Path, rows: int, columns: int) -> Path:
    """Inputs `x0`, `x1`… and a smooth function `y` of them."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(rows, columns))
    frame = pd.DataFrame(inputs).add_prefix("x")
    frame["y"] = np.tanh(inputs @ rng.normal(size=columns) / columns**0.5) + rng.normal(
        0, 0.1, rows
    )
    frame.to_csv(path, index=False, float_format="%.4f")
    return path
