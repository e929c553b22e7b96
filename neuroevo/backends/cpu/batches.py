"""Scoring and noise on their own, for algorithms whose other steps run in torch."""

from functools import cache, partial
from typing import Any

import numpy as np
from numba import float32, int32, int64

from neuroevo.backends.cpu import crew
from neuroevo.backends.cpu.compiling import FLOATS, call, entry_point, routine
from neuroevo.backends.cpu.generations import Desk, generation_key
from neuroevo.backends.cpu.lanes import Floats, Lanes, constant, each_vector
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw
from neuroevo.backends.cpu.scoring import Scorer, score_group


@entry_point
def score_all(
    board: np.ndarray,
    scorer: Scorer,
    genomes: np.ndarray,
    dataset: np.ndarray,
    slots: np.ndarray,
    losses: np.ndarray,
    desk: Desk,
) -> None:
    """One thread's part of scoring `genomes`, `[runs, individuals, genes]`, `slots` at a time."""
    groups = -(-genomes.shape[1] // len(slots))
    while True:
        task = crew.claim(board)
        if task < 0:
            break
        run, first = task // groups, task % groups * len(slots)
        some = slots[: genomes.shape[1] - first]
        own, results = genomes[run][first:], losses[run][first:]
        score_group(scorer, dataset[run], own, some, results, desk.sums, desk.scratch)


@entry_point
def fill_noise(law: int, seed: np.ndarray, generation: np.ndarray, noise: np.ndarray) -> None:
    for run in range(len(noise)):
        key = generation_key(seed[run], generation[run])
        for individual in range(noise.shape[1]):
            call(law, noise[run, individual], draw(key, individual), noise.shape[2])


@cache
def compiled_noise(law: str) -> Any:
    return routine(partial(_noise, law), float32(FLOATS, int32, int64))


def _noise(law: str, values: Floats, key: Lanes, genes: Lanes) -> Lanes:
    with each_vector(genes) as (offset, gene, inside):
        chance = formulas.unit(formulas.draw(key, gene))
        (values + offset).store(formulas.normal(chance) if law == "normal" else chance, inside)
    return constant(genes.builder, 0.0)
