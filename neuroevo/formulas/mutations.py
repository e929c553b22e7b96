"""Mutations: the new value of a gene that mutates.

`chance` is the gene's own uniform draw, `key` is the child's, and [`low`, `high`] is the starting
range. A new mutation is a function here and its name in MUTATIONS.
"""

from neuroevo.formulas.draws import MUTATE, START, STEP, draw, normal, unit
from neuroevo.formulas.primitives import Array, at_least, at_most, exp, log, where

# Each with its default `step`. None stands for the mutation rate.
MUTATIONS = {
    "proportional": None,
    "creep": 0.1,
    "reset": 0.0,
    "gaussian": 0.1,
    "multiscale": 0.5,
    "polynomial": 20.0,
}

STEP_RANGE = 4.605170  # ln 100


def proportional(
    value: Array, chance: Array, key: Array, step: Array, low: Array, high: Array
) -> Array:
    return value + where(chance < 0.5, -step, step) * value


def creep(value: Array, chance: Array, key: Array, step: Array, low: Array, high: Array) -> Array:
    return value + (2.0 * chance - 1.0) * (step * (high - low))


def reset(value: Array, chance: Array, key: Array, step: Array, low: Array, high: Array) -> Array:
    return low + chance * (high - low)


def gaussian(
    value: Array, chance: Array, key: Array, step: Array, low: Array, high: Array
) -> Array:
    return value + step * normal(chance)


def multiscale(
    value: Array, chance: Array, key: Array, step: Array, low: Array, high: Array
) -> Array:
    """Creep, with each child's own size, log-uniform from `step` down to a hundredth of it.

    Some children then always take steps of the size that the search needs, with no schedule.
    """
    size = step * exp(-STEP_RANGE * unit(draw(key, STEP)))
    return creep(value, chance, key, size, low, high)


def polynomial(
    value: Array, chance: Array, key: Array, step: Array, low: Array, high: Array
) -> Array:
    """Deb's, with `step` as the distribution index η: the larger, the smaller the change."""
    lower = chance < 0.5
    share = 1.0 - exp(log(2.0 * where(lower, chance, 1.0 - chance)) / (step + 1.0))
    return value + where(lower, -share, share) * (high - low)


def mutation_chance(key: Array, gene: Array, rate: Array) -> tuple[Array, Array]:
    """Whether a gene mutates and, from the same draw, a fresh uniform number if it does."""
    chance = unit(draw(key, MUTATE + gene))
    return chance < rate, at_most(chance * (1.0 / rate), 1.0 - 2.0**-24)


def clamp(value: Array, floor: Array, ceiling: Array) -> Array:
    return at_most(at_least(value, floor), ceiling)


def first_value(key: Array, gene: Array, low: Array, high: Array) -> Array:
    """A gene of generation 0."""
    return reset(low, unit(draw(key, START + gene)), key, low, low, high)
