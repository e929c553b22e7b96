"""The networks that the hybrid evolves: pooled over all series, and one series' own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from neuroevo.backends import choose_device
from neuroevo.engine.evolution import Evolution
from neuroevo.forecast.settings import ForecastSettings
from neuroevo.forecast.windows import Windows
from neuroevo.network import Topology
from neuroevo.settings import Hybrid, Settings, Stop
from neuroevo.state import Patterns, Task

VIEWS = ("networks on the cycle's level", "networks on the recent level", "networks on Theta")
OWN = "per-series networks"
OWN_VIEW = 0
ROWS_PER_STEP = 128
WILDEST_TARGET = 50.0
O = dict(
    gens=8,
    lr=0.004,
    lrs=2.0,
    hl=2.0,
    wd=0.5,
    wds=10.0,
    share=0.9,
    flips=0.03,
    re=3,
    init=0.3,
    el=0.75,
)


class Plan(NamedTuple):
    hidden: int
    populations: int  # for each data set
    population: int
    averaged: int  # the best of each population
    epochs: float
    most_steps: int


POOLED = Plan(hidden=64, populations=1, population=8, averaged=4, epochs=8, most_steps=3000)
PER_SERIES = Plan(hidden=8, populations=1, population=4, averaged=2, epochs=20, most_steps=200)


class Lesson(NamedTuple):
    """One data set: `[rows, columns]`. A weight is 0 where the target is unknown."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def lesson(
    rows: Windows, chosen: np.ndarray, view: int, actuals: np.ndarray, weights: np.ndarray
) -> Lesson:
    """The `chosen` rows, weighted so that a network's absolute error is its forecast's MASE."""
    scale = rows.scale[chosen]
    targets = (actuals[chosen] - rows.bases[chosen, view]) / scale
    weights = np.broadcast_to(weights, actuals.shape)[chosen] * scale / rows.naive_error[chosen]
    weights[np.isnan(targets)] = 0
    targets = np.nan_to_num(targets.clip(-WILDEST_TARGET, WILDEST_TARGET).astype(np.float32))
    return Lesson(rows.inputs[chosen], targets, (weights / weights.sum()).astype(np.float32))


def evolve(
    plan: Plan,
    early: Sequence[Lesson],
    held_out: Sequence[Lesson],
    whole: Sequence[Lesson],
    settings: ForecastSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """Genomes `[data sets, networks, genes]` that saw the early rows, and that then saw all.

    Selection is by the held-out rows. The survivors go on with the rates and inputs they evolved.
    """
    device = choose_device(settings.device)
    topology = _topology(plan, early[0].inputs.shape[1], early[0].targets.shape[1])
    datasets = np.arange(len(early)).repeat(plan.populations).tolist()
    G = O["gens"]
    steps = min(
        plan.most_steps, plan.epochs * max(len(each.inputs) for each in whole) / ROWS_PER_STEP
    )
    algorithm = Hybrid(
        population=plan.population,
        elites=O["el"],
        breeders=0.5,
        steps=max(5, round(steps / G)),
        rows_per_step=ROWS_PER_STEP,
        learning_rate=O["lr"],
        learning_rate_spread=O["lrs"],
        half_life=O["hl"],
        weight_decay=O["wd"],
        weight_decay_spread=O["wds"],
        input_share=O["share"],
        input_flips=O["flips"],
        start_range=(-O["init"], O["init"]),
    )
    averaged = plan.averaged
    if settings.recipe == "gradients":
        averaged = plan.population
        fixed = {"learning_rate_spread": 1, "weight_decay_spread": 1, "input_share": 1}
        algorithm = replace(algorithm, elites=averaged, input_flips=0, **fixed)  # type: ignore[arg-type]

    def runs(stage: int, algorithm: Hybrid) -> list[Settings]:
        seeds = np.random.SeedSequence([settings.seed, stage]).generate_state(len(datasets))
        stop, backend = Stop(generations=G), settings.backend
        return [
            Settings(algorithm=algorithm, stop=stop, batch=32, seed=int(seed), backend=backend)
            for seed in seeds
        ]

    def genomes(evolution: Evolution) -> np.ndarray:
        best = evolution.pack.state.genomes[:, :averaged]
        return best.reshape(len(early), -1, topology.genes).cpu().numpy().copy()

    task = Task(topology, "mae", patterns(early, device), patterns(held_out, device))
    search = Evolution(task, runs(0, algorithm), dataset=datasets)
    survivors = [
        replace(
            each,
            state={name: array[:averaged] for name, array in each.state.items()},
            progress=each.progress | {"generation": np.array(O["re"])},
        )
        for each in search.run()
    ]
    validated = genomes(search)
    del search, task
    algorithm = replace(algorithm, population=averaged, elites=averaged)
    task = Task(topology, "mae", patterns(whole, device))
    refit = Evolution(task, runs(1, algorithm), dataset=datasets, saved=survivors)
    refit.run()
    return validated, genomes(refit)


def forecast(plan: Plan, genomes: np.ndarray, rows: Windows, view: int) -> np.ndarray:
    """The mean forecast of `genomes`, which is `[networks, genes]`."""
    topology = _topology(plan, rows.inputs.shape[1], rows.scale.shape[1])
    networks = torch.from_numpy(genomes)[None]
    outputs = [
        topology.forward(networks, some.T[None])[0].numpy().mean(0).T
        for some in torch.from_numpy(rows.inputs).split(4096)
    ]
    return rows.bases[:, view] + rows.scale * np.concatenate(outputs)


def patterns(lessons: Sequence[Lesson], device: torch.device) -> Patterns:
    """Side by side, the shorter ones padded with rows of no weight."""
    longest, parts = max(len(each.inputs) for each in lessons), []
    for arrays in zip(*lessons, strict=True):
        part = np.zeros((len(arrays), longest, arrays[0].shape[1]), np.float32)
        for padded, array in zip(part, arrays, strict=True):
            padded[: len(array)] = array
        parts.append(torch.from_numpy(part).to(device).mT)
    return Patterns(*parts)


def _topology(plan: Plan, inputs: int, outputs: int) -> Topology:
    return Topology((inputs, plan.hidden, outputs), "relu")
