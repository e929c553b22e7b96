"""What a population's losses decide: who breeds."""

from neuroevo.formulas.draws import SELECT, below, draw
from neuroevo.formulas.primitives import Array, to_int64


def entry(key: Array, turn: Array) -> Array:
    """A draw that stands for a rank. The lowest of a tournament's entries is its winner's."""
    return draw(key, SELECT + turn) & 0x7FFFFFFF


def entrant(drawn: Array, count: Array) -> Array:
    """The rank among the best `count` that an entry stands for."""
    return below(drawn << 1, count)


def fitness(gap: Array, typical_gap: Array) -> Array:
    """Roulette tickets for a loss `gap` above the best: the typical gap gets a quarter as many.

    They are integers, so that their running sum is exact in any order and on any device.
    """
    share = 1.0 / (1.0 + gap / typical_gap)
    return to_int64(share * share * 2.0**24) + 1


def ticket(key: Array, tickets: Array) -> Array:
    """One of `tickets` tickets, which may be more than 2³²."""
    bits = to_int64(draw(key, SELECT)) & 0x7FFFFFFF
    return (tickets >> 31) * bits + (((tickets & 0x7FFFFFFF) * bits) >> 31)


def even_ticket(key: Array, place: Array, count: Array, tickets: Array) -> Array:
    """Number `place` of `count` evenly spaced tickets, which one draw shifts together."""
    whole = tickets // count
    return place * whole + (place * (tickets - whole * count) + ticket(key, tickets)) // count
