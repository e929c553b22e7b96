"""`recipe=classic`: a sigmoid network for each series, found by a genetic algorithm."""

from dataclasses import replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from neuroevo.algorithms import GA
from neuroevo.demand.forecast import evolving
from neuroevo.demand.forecast.arrays import stretches
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.windows import Windows
from neuroevo.networks.topology import Topology
from neuroevo.settings import Settings, Stop

NAME = "classic networks"
LAGS = 12
TOPOLOGY = Topology((LAGS, 9, 1), "sigmoid", "sigmoid")
ALGORITHM = GA(
    population=64,
    selection="roulette",
    crossover="two_point",
    crossover_rate=0.9,
    mutation="proportional",
    mutation_rate=0.1,
)
GENERATIONS = 200
FEWEST_ROWS, MOST_ROWS = 4, 512
RUNS_AT_ONCE = 1024


def evolve(demand: Demand, periods: int, settings: ForecastSettings) -> np.ndarray:
    """From the first `periods`, a row per series: its lowest value, its range, and its genome.

    A series with too little history gets NaN.
    """
    networks = np.full((len(demand.sold), 2 + TOPOLOGY.genes), np.nan)
    recent = slice(max(0, periods - LAGS - MOST_ROWS), periods)
    datasets = {}
    for series, values in enumerate(demand.filled[:, recent]):
        sold = ~np.isnan(demand.observed[series, recent][LAGS:] + values[:-LAGS])
        if sold.sum() >= FEWEST_ROWS:
            low = np.nanmin(values)
            networks[series, :2] = low, (np.nanmax(values) - low) or 1
            rows = sliding_window_view((values - low) / networks[series, 1], LAGS + 1)[sold]
            weights = np.full((len(rows), 1), 1 / len(rows))
            datasets[series] = evolving.Dataset(rows[:, :LAGS], rows[:, LAGS:], weights)
    seeds = np.random.SeedSequence(settings.seed).generate_state(len(networks)).tolist()
    shared = Settings(algorithm=ALGORITHM, stop=Stop(generations=GENERATIONS))
    for first in range(0, len(datasets), RUNS_AT_ONCE):
        pack = list(datasets)[first : first + RUNS_AT_ONCE]
        runs = [
            replace(shared, seed=seeds[series], device=settings.device, backend=settings.backend)
            for series in pack
        ]
        snapshots = evolving.evolve(TOPOLOGY, "mse", [datasets[series] for series in pack], runs)
        networks[pack, 2:] = [each.progress["champion"] for each in snapshots]
    return networks


def forecast(networks: np.ndarray, demand: Demand, rows: Windows) -> np.ndarray:
    """With one of `networks` for each row. Each step's forecast is the next step's last lag."""
    low, span, genomes = np.split(networks, [1, 2], 1)
    values = (stretches(demand.filled, rows.series, rows.seen - LAGS, LAGS) - low) / span
    for _ in range(demand.horizon):
        given = (genomes[:, None], values[:, -LAGS:, None])
        output = TOPOLOGY.forward(*map(torch.from_numpy, given))
        values = np.hstack([values, output.numpy().reshape(-1, 1)])
    return low + span * values[:, LAGS:]
