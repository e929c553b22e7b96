"""Counter-based random numbers: a draw is a pure function of seed, generation, purpose and index.

The construction is SplitMix's, a Weyl sequence through a bit mixer, on 32 bits so that a vector
register yields 16 draws at once. The mixer is Chris Wellons's `lowbias32`. All integers are
int32 and wrap around, because torch has no unsigned arithmetic.
"""

from neuroevo.formulas.primitives import (
    Array,
    at_most,
    log,
    sqrt,
    to_float32,
    to_int32,
    to_int64,
    where,
)

GOLDEN = -0x61C88647  # 2³² / φ, as an int32

# Each purpose has its own stretch of an individual's sequence, and an index counts from there.
# The length is no power of two, or their draws would differ in a few bits only before mixing.
MUTATE, CROSS, SELECT, MATE, STEP, START = range(0, 6 * 300_000_007, 300_000_007)


def folded(bits: Array, shift: Array, mask: Array) -> Array:
    """`bits ^ bits >> shift`, in which `mask` makes the shift unsigned."""
    # A tensor op costs about half as much in place, and with typed constants.
    result = bits >> to_int32(shift)
    result &= to_int32(mask)
    result ^= bits
    return result


def mix(bits: Array) -> Array:
    bits = folded(bits, 16, 0xFFFF)
    bits *= to_int32(0x7FEB352D)
    bits = folded(bits, 15, 0x1FFFF)
    bits *= to_int32(-0x7B935975)
    return folded(bits, 16, 0xFFFF)


def draw(key: Array, index: Array) -> Array:
    """32 random bits, which can be the key of further draws."""
    return mix(key + to_int32(index) * to_int32(GOLDEN))


def generation_key(seed: Array, generation: Array) -> Array:
    # The last step keeps one seed's keys from being another's, some generations later.
    return draw(draw(seed, 1), generation) ^ seed


def episode_chance(key: Array, step: Array, index: Array) -> Array:
    """The draw of that `index` in a step of the episode with this key. Step 0 is the reset."""
    return unit(draw(draw(key, step), index))


def below(bits: Array, count: Array) -> Array:
    """An integer in [0, count)."""
    return to_int32(((to_int64(bits) & 0xFFFFFFFF) * count) >> 32)


def unit(bits: Array) -> Array:
    """A float in (0, 1). Small values keep 31 bits, so a rare event can reuse its draw."""
    odd = bits & to_int32(0x7FFFFFFF)
    odd |= to_int32(1)
    chance = to_float32(odd)
    chance *= 2.0**-31
    return at_most(chance, 1.0 - 2.0**-24)


def normal(chance: Array) -> Array:
    """The standard normal quantile of `chance` in (0, 1), after Odeh and Evans (1974)."""
    lower = chance < 0.5
    t = sqrt(-2.0 * log(where(lower, chance, 1.0 - chance)))
    top = (((4.53642210148e-5 * t + 0.0204231210245) * t + 0.342242088547) * t + 1.0) * t
    bottom = (((0.0038560700634 * t + 0.10353775285) * t + 0.531103462366) * t + 0.588581570495) * t
    tail = t - (top + 0.322232431088) / (bottom + 0.099348462606)
    return where(lower, -tail, tail)
