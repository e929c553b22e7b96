"""statsforecast's AutoETS or AutoTheta on a matrix of series, on every core.

It pins an older pandas, so it is a script that any interpreter can run: MODEL IN.npz OUT.npz.
"""

import os
import sys
import time

import numpy as np
import pandas as pd
from statsforecast import StatsForecast, models


def main(name: str, given: str, wanted: str) -> None:
    with np.load(given) as file:
        values, season, horizon = file["values"], int(file["season"]), int(file["horizon"])
    series, periods = np.nonzero(~np.isnan(values))
    table = pd.DataFrame({"unique_id": series, "ds": periods, "y": values[series, periods]})
    model = getattr(models, name)(season_length=season)
    StatsForecast([model], freq=1).forecast(df=table[series == 0], h=horizon)  # warms up
    started = time.perf_counter()
    forecast = StatsForecast([model], freq=1, n_jobs=os.cpu_count()).forecast(df=table, h=horizon)
    seconds = time.perf_counter() - started
    np.savez(wanted, point=forecast[name].to_numpy().reshape(-1, horizon), seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
