"""Breeding, noise and keys on their own, for the algorithms' steps."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu import breeding
from neuroevo.backends.cpu.compiling import call, entry_point
from neuroevo.backends.cpu.lanes import INT32, INT64, WIDTH, Lanes, Pointer, each_vector, where
from neuroevo.backends.cpu.launching import launch
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw, generation_key
from neuroevo.backends.cpu.routines import FLOATS, Routine
from neuroevo.state import Breeding

NOISE_WORK = {"uniform": 12, "normal": 60}  # multiply-adds that take as long as one draw


def breed(genomes: Tensor, parents: Tensor, keys: Tensor, settings: Breeding) -> Tensor:
    children = genomes.new_empty(*parents.shape, genomes.shape[2])
    given = breeding.breeder_of(settings), genomes, parents, keys
    launch(_breed_pairs, parents.numel() // 2, breeding.WORK * children.numel(), children, *given)
    return children


def noise(seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
    values = torch.empty(len(seed), count, genes, dtype=torch.float32, device="cpu")
    given = _compiled_noise(), int(law == "normal"), seed, generation
    launch(_fill_noise, len(seed) * count, NOISE_WORK[law] * values.numel(), values, *given)
    return values


def stream_key(seed: Tensor, generation: Tensor, stream: int) -> Tensor:
    keys = torch.empty_like(seed)
    launch(_fill_keys, len(keys), 0, keys, seed, generation, stream)
    return keys


@entry_point
def _breed_pairs(
    first: int,
    last: int,
    thread: int,
    children: np.ndarray,
    breeder: breeding.Breeder,
    genomes: np.ndarray,
    parents: np.ndarray,
    keys: np.ndarray,
) -> None:
    _, count, genes = children.shape
    for index in range(2 * first, 2 * last, 2):
        run, child = divmod(index, count)
        pair = genomes[run, parents[run, child]], genomes[run, parents[run, child + 1]]
        twins = children[run, child], children[run, child + 1]
        own = keys[run, child], keys[run, child + 1]
        breeding.breed_twins(breeder, run, pair, twins, own, genes)


@entry_point
def _fill_noise(
    first: int,
    last: int,
    thread: int,
    values: np.ndarray,
    routines: tuple[int, int],
    is_normal: int,
    seed: np.ndarray,
    generation: np.ndarray,
) -> None:
    _, count, genes = values.shape
    for run in range(first // count, (last + count - 1) // count):
        key = generation_key(seed[run], generation[run])
        start, end = max(0, first - run * count), min(count, last - run * count)
        for individual in range(start, end):
            call(routines[0], values[run, individual], draw(key, individual), genes)
        if is_normal:
            call(routines[1], values[run, start], (end - start) * genes)


@entry_point
def _fill_keys(
    first: int,
    last: int,
    thread: int,
    keys: np.ndarray,
    seed: np.ndarray,
    generation: np.ndarray,
    stream: int,
) -> None:
    for run in range(first, last):
        keys[run] = draw(generation_key(seed[run], generation[run]), stream)


@cache
def _compiled_noise() -> tuple[Routine, Routine]:
    return Routine(_uniform, FLOATS, INT32, INT64), Routine(_made_normal, FLOATS, INT64)


def _uniform(values: Pointer, key: Lanes, genes: Lanes) -> None:
    with each_vector(genes) as (offset, gene, inside):
        (values + offset).store(formulas.draws.unit(formulas.draws.draw(key, gene)), inside)


def _made_normal(values: Pointer, count: Lanes) -> None:
    """Each op waits for the one before, so several vectors go side by side."""
    with each_vector(count, 2 * WIDTH) as (offset, _, inside):
        chance = where(inside, (values + offset).load(2 * WIDTH, inside), 0.5)
        (values + offset).store(formulas.draws.normal(chance), inside)
