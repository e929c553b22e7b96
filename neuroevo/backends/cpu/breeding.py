"""Two children of two parents: draws, crossover, mutation and bounds in one pass over the genes."""

from functools import cache, partial
from typing import Any

from numba import float32, int32, int64

from neuroevo.backends.cpu.compiling import FLOATS, routine
from neuroevo.backends.cpu.lanes import INT32, WIDTH, Floats, Lanes, constant, each_vector, where
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.state import Rates


@cache
def compiled_breeder(crossover: str, mutation: str) -> Any:
    signature = float32(FLOATS, FLOATS, FLOATS, FLOATS, int32, int32, int64, FLOATS)
    return routine(partial(_twins, crossover, mutation), signature)


def _twins(
    crossover: str,
    mutation: str,
    mother: Floats,
    father: Floats,
    first: Floats,
    second: Floats,
    first_key: Lanes,
    second_key: Lanes,
    genes: Lanes,
    rate_values: Floats,
) -> Lanes:
    cross, mutate = getattr(formulas, crossover), getattr(formulas, mutation)
    rates: Any = Rates._make((rate_values + index).load() for index in range(len(Rates._fields)))
    with each_vector(genes) as (offset, gene, inside):
        parents = (mother + offset).load(WIDTH, inside), (father + offset).load(WIDTH, inside)
        # The twins' crossover draws are the same expressions, which LLVM computes once.
        for child, key, (own, other) in (
            (first, first_key, parents),
            (second, second_key, parents[::-1]),
        ):
            crossed = cross(own, other, first_key, gene, genes.cast(INT32), rates.spread)
            value = where(formulas.mates(first_key, rates.crossover), crossed, own)
            mutates, chance = formulas.mutation_chance(key, gene, rates.mutation)
            mutated = mutate(value, chance, key, rates.step, rates.low, rates.high)
            value = formulas.clamp(where(mutates, mutated, value), rates.floor, rates.ceiling)
            (child + offset).store(value, inside)
    return constant(genes.builder, 0.0)
