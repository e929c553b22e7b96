"""One child from two parents: draws, crossover, mutation and bounds in one pass over the genes."""

from functools import cache, partial
from typing import Any

from numba import types

from neuroevo.backends.cpu.compiling import FLOATS, routine
from neuroevo.backends.cpu.lanes import (
    INT32,
    WIDTH,
    Floats,
    Lanes,
    constant,
    lane_numbers,
    loop,
    where,
)
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.state import Rates


@cache
def compiled_breeder(crossover: str, mutation: str) -> Any:
    signature = types.float32(FLOATS, FLOATS, FLOATS, types.int64, types.int32, types.int32, FLOATS)
    return routine(_breed, partial(_child, crossover, mutation), signature, crossover, mutation)


body: Any = None  # `routine` binds this


def _breed(child: Any, own: Any, other: Any, genes: Any, pair: Any, key: Any, rates: Any) -> Any:
    return body(child, own, other, genes, pair, key, rates)


def _child(
    crossover: str,
    mutation: str,
    child: Floats,
    own: Floats,
    other: Floats,
    genes: Lanes,
    pair_key: Lanes,
    key: Lanes,
    rate_values: Floats,
) -> Lanes:
    builder, length = genes.builder, genes.cast(INT32)
    rates: Any = Rates._make((rate_values + index).load() for index in range(len(Rates._fields)))
    with loop(builder, (genes + (WIDTH - 1)) // WIDTH) as index:
        first = index * WIDTH
        gene = lane_numbers(builder, WIDTH) + first.cast(INT32)
        inside = gene < length
        value, mate = (own + first).load(WIDTH, inside), (other + first).load(WIDTH, inside)
        crossed = getattr(formulas, crossover)(value, mate, pair_key, gene, length, rates.spread)
        value = where(formulas.mates(pair_key, rates.crossover), crossed, value)
        mutates, chance = formulas.mutation_chance(key, gene, rates.mutation)
        mutated = getattr(formulas, mutation)(value, chance, key, rates.step, rates.low, rates.high)
        value = formulas.clamp(where(mutates, mutated, value), rates.floor, rates.ceiling)
        (child + first).store(value, inside)
    return constant(builder, 0.0)
