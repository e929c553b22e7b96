"""Breeding and noise on their own, for algorithms whose other steps run in torch."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from torch import Tensor

from neuroevo.backends.cpu import breeding, queues
from neuroevo.backends.cpu.compiling import call, entry_point
from neuroevo.backends.cpu.lanes import INT32, INT64, Floats, Lanes, each_vector
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw, generation_key
from neuroevo.backends.cpu.routines import FLOATS, Routine
from neuroevo.state import ceil_div
from neuroevo.threads import share

BATCH = 16  # individuals in a task, an even number


def fill(kernel: Callable[..., None], genomes: Tensor, *arguments: Any) -> None:
    """Share a kernel that makes new `genomes` between threads."""
    queue = queues.new_queue(ceil_div(genomes.shape[0] * genomes.shape[1], BATCH))
    share(lambda _: kernel(queue, *arguments), queues.threads_for(genomes.numel() * breeding.WORK))


@entry_point
def breed_all(
    queue: np.ndarray,
    breeder: breeding.Arguments,
    genomes: np.ndarray,
    parents: np.ndarray,
    keys: np.ndarray,
    children: np.ndarray,
) -> None:
    runs, count, genes = children.shape
    while True:
        task = queues.claim(queue)
        if task < 0:
            break
        for index in range(task * BATCH, min((task + 1) * BATCH, runs * count), 2):
            run, child = divmod(index, count)
            pair = genomes[run, parents[run, child]], genomes[run, parents[run, child + 1]]
            twins = children[run, child], children[run, child + 1]
            own = keys[run, child], keys[run, child + 1]
            breeding.breed_twins(breeder, run, pair, twins, own, genes)


@entry_point
def fill_noise(
    queue: np.ndarray, law: int, seed: np.ndarray, generation: np.ndarray, noise: np.ndarray
) -> None:
    runs, count, genes = noise.shape
    while True:
        task = queues.claim(queue)
        if task < 0:
            break
        for index in range(task * BATCH, min((task + 1) * BATCH, runs * count)):
            run, individual = divmod(index, count)
            key = draw(generation_key(seed[run], generation[run]), individual)
            call(law, noise[run, individual], key, genes)


@entry_point
def fill_keys(seed: np.ndarray, generation: np.ndarray, stream: int, keys: np.ndarray) -> None:
    for run in range(len(keys)):
        keys[run] = draw(generation_key(seed[run], generation[run]), stream)


@cache
def compiled_noise(law: str) -> Routine:
    return Routine(partial(_noise, law), FLOATS, INT32, INT64)


def _noise(law: str, values: Floats, key: Lanes, genes: Lanes) -> None:
    with each_vector(genes) as (offset, gene, inside):
        chance = formulas.draws.unit(formulas.draws.draw(key, gene))
        (values + offset).store(
            formulas.draws.normal(chance) if law == "normal" else chance, inside
        )
