"""One gene of a child: crossover, mutation and bounds."""

from neuroevo.formulas.crossovers import mates
from neuroevo.formulas.draws import STEP, draw, unit
from neuroevo.formulas.mutations import clamp, mutation_chance
from neuroevo.formulas.primitives import Array, Rule, where

LEADERS = 16  # with momentum, parents follow the centre of the best sixteenth


def share_of_move(pair_key: Array) -> Array:
    return 2.0 * unit(draw(pair_key, STEP + 1))


def child(
    own: Array,
    other: Array,
    pair_key: Array,
    key: Array,
    gene: Array,
    genes: Array,
    rates: Array,
    box: Array,
    crossover: Rule,
    mutation: Rule,
) -> Array:
    """Of the child that takes after parent `own`. `rates` and `box` are those in `state`."""
    crossover_rate, spread, mutation_rate, step = rates
    low, high, floor, ceiling, scale = box
    crossed = crossover(own, other, pair_key, gene, genes, spread)
    value = where(mates(pair_key, crossover_rate), crossed, own)
    mutates, chance = mutation_chance(key, gene, mutation_rate)
    mutated = mutation(value, chance, key, step * scale, low, high)
    return clamp(where(mutates, mutated, value), floor, ceiling)
