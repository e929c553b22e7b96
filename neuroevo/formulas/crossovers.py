"""Crossovers: one gene of the child that takes after parent `own`.

Its sibling is the same call with the parents exchanged and the same `key`. `gene` counts from 0
to `genes` - 1. A new crossover is a function here and its name in CROSSOVERS.
"""

from neuroevo.formulas.draws import CROSS, MATE, below, draw, unit
from neuroevo.formulas.primitives import Array, exp, log, where

# Each with its default `spread`, which only the real-valued ones read.
CROSSOVERS = {
    "one_point": 0.0,
    "two_point": 0.0,
    "uniform": 0.0,
    "blend": 0.4,
    "simulated_binary": 2.0,
    "uniform_binary": 15.0,
}


def mates(key: Array, rate: Array) -> Array:
    """Whether a pair recombines. If not, its children are copies."""
    return unit(draw(key, MATE)) < rate


def one_point(
    own: Array, other: Array, key: Array, gene: Array, genes: Array, spread: Array
) -> Array:
    return where(gene > below(draw(key, CROSS), genes - 1), other, own)


def two_point(
    own: Array, other: Array, key: Array, gene: Array, genes: Array, spread: Array
) -> Array:
    first = below(draw(key, CROSS), genes - 1)
    second = below(draw(key, CROSS + 1), genes - 2)
    second = where(second >= first, second + 1, second)  # the cuts differ
    return where((gene > first) ^ (gene > second), other, own)


def uniform(
    own: Array, other: Array, key: Array, gene: Array, genes: Array, spread: Array
) -> Array:
    return where(draw(key, CROSS + gene) < 0, other, own)


def blend(own: Array, other: Array, key: Array, gene: Array, genes: Array, spread: Array) -> Array:
    """BLX-α: uniform between the parents, and `spread` times their distance past each."""
    share = unit(draw(key, CROSS + gene)) * (1.0 + 2.0 * spread) - spread
    return own + share * (other - own)


def simulated_binary(
    own: Array, other: Array, key: Array, gene: Array, genes: Array, spread: Array
) -> Array:
    """SBX, with `spread` as the distribution index η."""
    chance = unit(draw(key, CROSS + gene))
    base = where(chance < 0.5, 2.0 * chance, 0.5 / (1.0 - chance))
    beta = exp(log(base) / (spread + 1.0))
    return own + 0.5 * (1.0 - beta) * (other - own)


def uniform_binary(
    own: Array, other: Array, key: Array, gene: Array, genes: Array, spread: Array
) -> Array:
    """NSGA-II's SBX: half of the genes are crossed, and the children exchange half of those."""
    choice = unit(draw(key, MATE + 1 + gene))
    crossed = simulated_binary(own, other, key, gene, genes, spread)
    return where(choice < 0.5, own, where(choice < 0.75, crossed, own - crossed + other))
