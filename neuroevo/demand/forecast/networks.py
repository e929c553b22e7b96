"""The networks that the hybrid evolves: pooled over all series, and one series' own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from neuroevo.algorithms import Hybrid
from neuroevo.demand.forecast import evolving
from neuroevo.demand.forecast.evolving import Dataset
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.forecast.windows import INTERMITTENT, Windows
from neuroevo.networks.topology import Topology
from neuroevo.settings import Settings, Stop

VIEWS = ("networks on the mean level", "networks on the recent level", "networks on Theta")
OWN = "per-series networks"
OWN_VIEW = 0
ROWS_PER_STEP = 128
# In a product's usual errors. The mean of intermittent sales is made of large ones.
WILDEST_TARGET, WILDEST_INTERMITTENT = 3.0, 50.0
GENERATIONS = 8
REFIT_GENERATIONS = 6
REFIT_RATE = 0.4  # of their first learning rate, at which the survivors start on all rows
ALGORITHM = Hybrid(
    breeders=0.5,
    rows_per_step=ROWS_PER_STEP,
    learning_rate=0.004,
    learning_rate_spread=1.5,
    half_life=1.5,
    weight_decay=1.5,
    weight_decay_spread=5.0,
    input_share=0.9,
    input_flips=0.05,
    start_range=(-0.3, 0.3),
)


class Design(NamedTuple):
    hidden: tuple[int, ...]
    population: int
    averaged: int  # of the best
    epochs: float
    most_steps: int


POOLED = Design(hidden=(64, 64), population=4, averaged=2, epochs=12, most_steps=1300)
PER_SERIES = Design(hidden=(8,), population=4, averaged=2, epochs=20, most_steps=200)


def dataset(
    rows: Windows, chosen: np.ndarray, view: int, actuals: np.ndarray, weights: np.ndarray
) -> Dataset:
    """The `chosen` rows, weighted so that a network's squared error follows its RMSSE."""
    scale = rows.scale[chosen]
    targets = (actuals[chosen] - rows.bases[chosen, view]) / scale
    noise = np.sqrt(rows.variance[chosen] + rows.naive_error[chosen] ** 2 / 2)
    importance = scale**2 / (noise * rows.naive_error[chosen])
    weights = np.broadcast_to(weights, actuals.shape)[chosen] * importance
    weights[np.isnan(targets)] = 0
    wildest = WILDEST_TARGET * np.maximum(noise / scale, 1)
    wildest = np.where(rows.kind[chosen, None] == INTERMITTENT, WILDEST_INTERMITTENT, wildest)
    targets = np.nan_to_num(targets.clip(-wildest, wildest).astype(np.float32))
    return Dataset(rows.inputs[chosen], targets, (weights / weights.sum()).astype(np.float32))


def evolve(
    design: Design,
    early: Sequence[Dataset],
    held_out: Sequence[Dataset],
    whole: Sequence[Dataset],
    settings: ForecastSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """Genomes `[data sets, networks, genes]` that saw the early rows, and that then saw all.

    Selection is by the held-out rows. The survivors go on with the rates and inputs they evolved.
    """
    topology = _topology(design, early[0].inputs.shape[1], early[0].targets.shape[1])
    averaged = design.averaged
    steps = design.epochs * max(len(each.inputs) for each in whole) / ROWS_PER_STEP
    steps = max(5, round(min(steps, design.most_steps) / GENERATIONS))
    algorithm = replace(ALGORITHM, population=design.population, steps=steps)
    if settings.recipe == "gradients":
        algorithm, averaged = _without_evolution(algorithm), design.population

    def runs(stage: int, algorithm: Hybrid, generations: int) -> list[Settings]:
        seeds = np.random.SeedSequence([settings.seed, stage]).generate_state(len(early))
        # Held-out rows decide the ranks, so a token batch spares scoring all the others.
        shared = Settings(algorithm=algorithm, stop=Stop(generations=generations), batch=32)
        shared = replace(shared, device=settings.device, backend=settings.backend)
        return [replace(shared, seed=int(seed)) for seed in seeds]

    search = evolving.evolve(topology, "mse", early, runs(0, algorithm, GENERATIONS), held_out)
    survivors = [{name: part[:averaged] for name, part in each.state.items()} for each in search]
    for each in survivors:
        each["learning_rate"] = each["learning_rate"] * REFIT_RATE
    algorithm = replace(algorithm, population=averaged, elites=averaged)
    refit = evolving.evolve(
        topology, "mse", whole, runs(1, algorithm, REFIT_GENERATIONS), populations=survivors
    )
    validated = np.stack([each["genomes"] for each in survivors])
    return validated, np.stack([each.state["genomes"] for each in refit])


def forecast(design: Design, genomes: np.ndarray, rows: Windows, view: int) -> np.ndarray:
    """The mean forecast of `genomes`, which is `[networks, genes]`."""
    # A network reads as many inputs as it was made for: the later ones came with later versions.
    outputs = rows.scale.shape[1]
    count = 1 + (genomes.shape[1] - _topology(design, 1, outputs).genes) // design.hidden[0]
    inputs = np.pad(rows.inputs[:, :count], ((0, 0), (0, max(0, count - rows.inputs.shape[1]))))
    topology = _topology(design, count, outputs)
    networks = torch.from_numpy(genomes)[None]
    parts = [
        topology.forward(networks, some.T[None])[0].numpy().mean(0).T
        for some in torch.from_numpy(inputs).split(4096)
    ]
    return rows.bases[:, view] + rows.scale * np.concatenate(parts)


def _without_evolution(algorithm: Hybrid) -> Hybrid:
    """Everyone survives, with the same rates and every input."""
    return replace(
        algorithm,
        elites=algorithm.population,
        learning_rate_spread=1,
        weight_decay_spread=1,
        input_share=1,
        input_flips=0,
    )


def _topology(design: Design, inputs: int, outputs: int) -> Topology:
    return Topology((inputs, *design.hidden, outputs), "relu")
