"""Scoring, breeding and noise on their own, for algorithms whose other steps run in torch."""

from functools import cache, partial
from typing import Any

import numpy as np
from numba import float32, int32, int64

from neuroevo.backends.cpu import team
from neuroevo.backends.cpu.compiling import FLOATS, call, routine
from neuroevo.backends.cpu.generations import generation_key
from neuroevo.backends.cpu.lanes import Floats, Lanes, constant, each_vector
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw
from neuroevo.backends.cpu.scoring import Scorer, score_group

BATCH = 128  # individuals in a task of breeding or noise, an even number


@team.shared
def score_all(
    seat: int,
    tasks: range,
    scorer: Scorer,
    genomes: np.ndarray,
    dataset: np.ndarray,
    slots: np.ndarray,
    losses: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """One thread's part of scoring `genomes`, `[runs, individuals, genes]`, `slots` at a time."""
    groups = -(-genomes.shape[1] // len(slots))
    for task in tasks:
        run, first = task // groups, task % groups * len(slots)
        some = slots[: genomes.shape[1] - first]
        own, results = genomes[run][first:], losses[run][first:]
        score_group(scorer, dataset[run], own, some, results, sums[seat], scratch[seat])


@team.shared
def breed_all(
    seat: int,
    tasks: range,
    breeder: int,
    genomes: np.ndarray,
    parents: np.ndarray,
    keys: np.ndarray,
    rates: np.ndarray,
    children: np.ndarray,
) -> None:
    runs, count, genes = children.shape
    for task in tasks:
        for index in range(task * BATCH, min((task + 1) * BATCH, runs * count), 2):
            run, child = divmod(index, count)
            pair = genomes[run, parents[run, child]], genomes[run, parents[run, child + 1]]
            twins = children[run, child], children[run, child + 1]
            call(breeder, *pair, *twins, keys[run, child], keys[run, child + 1], genes, rates[run])


@team.shared
def fill_noise(
    seat: int, tasks: range, law: int, seed: np.ndarray, generation: np.ndarray, noise: np.ndarray
) -> None:
    runs, count, genes = noise.shape
    for task in tasks:
        for index in range(task * BATCH, min((task + 1) * BATCH, runs * count)):
            run, individual = divmod(index, count)
            key = draw(generation_key(seed[run], generation[run]), individual)
            call(law, noise[run, individual], key, genes)


@cache
def compiled_noise(law: str) -> Any:
    return routine(partial(_noise, law), float32(FLOATS, int32, int64))


def _noise(law: str, values: Floats, key: Lanes, genes: Lanes) -> Lanes:
    with each_vector(genes) as (offset, gene, inside):
        chance = formulas.unit(formulas.draw(key, gene))
        (values + offset).store(formulas.normal(chance) if law == "normal" else chance, inside)
    return constant(genes.builder, 0.0)
