"""Two children of two parents: draws, crossover, mutation and bounds in one pass over the genes."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from neuroevo.backends.cpu.compiling import call, kernel
from neuroevo.backends.cpu.lanes import INT32, INT64, WIDTH, Lanes, Pointer, each_vector
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.routines import FLOATS, Routine, remembered
from neuroevo.state import Box, Breeding, Rates

WORK = 64  # multiply-adds that take as long as breeding one gene


class Breeder(NamedTuple):
    routine: Any  # in a kernel, its address
    numbers: Any  # [runs, the fields of Rates and then of Box]


def breeder_of(breeding: Breeding) -> Breeder:
    operators, _, rates, box = breeding
    routine = _compiled(operators.crossover, operators.mutation, box.low.shape[2] > 1)
    numbers = [*(each[:, None] for each in rates), *(each[:, 0] for each in box)]
    return Breeder(routine, torch.cat(numbers, 1))


@kernel
def breed_twins(
    breeder: Breeder,
    run: int,
    parents: tuple[np.ndarray, np.ndarray],
    twins: tuple[np.ndarray, np.ndarray],
    keys: tuple[int, int],
    genes: int,
) -> None:
    call(breeder.routine, *parents, *twins, *keys, genes, breeder.numbers[run])


@remembered
def _compiled(crossover: str, mutation: str, per_gene: bool) -> Routine:
    emit = partial(_twins, crossover, mutation, per_gene)
    return Routine(emit, *[FLOATS] * 4, INT32, INT32, INT64, FLOATS)


def _twins(
    crossover: str,
    mutation: str,
    per_gene: bool,
    mother: Pointer,
    father: Pointer,
    first: Pointer,
    second: Pointer,
    first_key: Lanes,
    second_key: Lanes,
    genes: Lanes,
    numbers: Pointer,
) -> None:
    rules = getattr(formulas.crossovers, crossover), getattr(formulas.mutations, mutation)
    rates = [(numbers + index).load() for index in range(len(Rates._fields))]
    ends = [
        numbers + len(rates) + at * (genes if per_gene else 1) for at in range(len(Box._fields))
    ]
    box = [each.load() for each in ends]
    with each_vector(genes) as (offset, gene, inside):
        parents = (mother + offset).load(WIDTH, inside), (father + offset).load(WIDTH, inside)
        if per_gene:
            box = [(each + offset).load(WIDTH, inside) for each in ends]
        # The twins' crossover draws are the same expressions, which LLVM computes once.
        for child, key, pair in ((first, first_key, parents), (second, second_key, parents[::-1])):
            place = (first_key, key, gene, genes.cast(INT32))
            (child + offset).store(
                formulas.breeding.child(*pair, *place, rates, box, *rules), inside
            )
