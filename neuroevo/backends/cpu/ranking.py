"""Selection and replacement for one run. They mirror `neuroevo.operators`, draw for draw."""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64

from neuroevo.backends.cpu.compiling import inlined, kernel
from neuroevo.backends.cpu.lanes import INT32, WIDTH, Lanes, Variable, each_vector, where
from neuroevo.backends.cpu.primitives import at_most, formulas
from neuroevo.operators.selection import SELECTIONS

TOURNAMENT, TRUNCATION, ROULETTE, RANK, UNIVERSAL = range(len(SELECTIONS))

draw = inlined(formulas.draws.draw, int32(int32, int32))
generation_key = inlined(formulas.draws.generation_key, int32(int32, int32))
fitness = inlined(formulas.ranking.fitness, int64(float32, float32))
ticket = inlined(formulas.ranking.ticket, int64(int32, int64))
even_ticket = inlined(formulas.ranking.even_ticket, int64(int32, int64, int64, int64))
_SIGN = np.uint32(1 << 31)
COUNTS = 4 * 256  # of each value of each byte, in a radix sort
MOST_TO_COMPARE = 96  # keys, each with all the others, which vectors do sooner than radix passes


class Sorter(NamedTuple):
    """Room for `sort`."""

    items: np.ndarray  # uint64 [2 × count]
    counts: np.ndarray  # uint32 [COUNTS]


def new_sorter(count: int) -> Sorter:
    return Sorter(np.empty(2 * count, np.uint64), np.empty(COUNTS, np.uint32))


@kernel
def sort(sorter: Sorter, keys: np.ndarray, order: np.ndarray) -> None:
    """A stable argsort of uint32 `keys`, with no branch to mispredict."""
    items, spare, counts = sorter.items[: len(keys)], sorter.items[len(keys) :], sorter.counts
    for i in range(len(keys)):
        items[i] = (np.uint64(keys[i]) << 31) | np.uint64(i)
    if len(keys) <= MOST_TO_COMPARE:
        for i in range(len(keys)):
            own, lower = np.int64(items[i]), np.int64(0)
            for other in range(len(keys)):
                lower += np.int64(items[other]) < own
            order[lower] = i
        return
    for place in range(COUNTS):
        counts[place] = 0
    for i in range(len(keys)):
        for digit in range(4):
            counts[256 * digit + np.uint8(keys[i] >> 8 * digit)] += 1
    for digit in range(4):
        starts, before = counts[256 * digit :], np.uint32(0)
        if starts[np.uint8(keys[0] >> 8 * digit)] == len(keys):  # all have this digit
            continue
        for value in range(256):
            starts[value], before = before, np.uint32(before + starts[value])
        for i in range(len(keys)):
            byte = np.uint8(items[i] >> (31 + 8 * digit))
            spare[starts[byte]] = items[i]
            starts[byte] += 1
        items, spare = spare, items
    for i in range(len(keys)):
        order[i] = np.uint32(items[i]) & ~_SIGN


@kernel
def sort_losses(sorter: Sorter, losses: np.ndarray, keys: np.ndarray, order: np.ndarray) -> None:
    for i in range(len(losses)):
        # Flipping bits this way orders floats as integers. Adding 0 makes -0 equal to 0.
        bits = np.float32(losses[i] + np.float32(0)).view(np.uint32)
        keys[i] = ~bits if bits & _SIGN else bits | _SIGN
    sort(sorter, keys[: len(losses)], order)


@kernel
def fill_wheel(selection: int, losses: np.ndarray, wheel: np.ndarray) -> None:
    """The running sum of tickets, for the selections that have any. `losses[0]` is finite."""
    finite = leaders = 0
    for loss in losses:
        finite += loss < np.inf
        leaders += loss == losses[0]
    typical = losses[(leaders + finite - 1) // 2] - losses[0]
    total = better = 0
    for i in range(len(losses)):
        if i < finite and selection == RANK:
            better = better if losses[i] == losses[better] else i
            total += len(losses) - better
        elif i < finite:
            total += fitness(losses[i] - losses[0], typical if typical > 0 else np.float32(1))
        wheel[i] = total


@kernel
def shuffle(sorter: Sorter, key: int, parents: int, keys: np.ndarray, places: np.ndarray) -> None:
    """Each parent's place among the evenly spaced pointers of universal sampling."""
    for parent in range(parents):
        keys[parent] = draw(key, parent)
    sort(sorter, keys[:parents], places)


def _tournament_winner(key: Lanes, size: Lanes, breeders: Lanes) -> Lanes:
    lowest = Variable(key.like(INT32(2**31 - 1)).spread(WIDTH))
    with each_vector(size) as (_, turn, inside):
        lower = at_most(lowest.get(), formulas.ranking.entry(key, turn))
        lowest.set(where(inside, lower, lowest.get()))
    return formulas.ranking.entrant(lowest.get().fold(at_most), breeders)


tournament_winner = inlined(_tournament_winner, int32(int32, int64, int64))


@kernel
def ticket_holder(wheel: np.ndarray, ticket: int) -> int:
    low, count = 0, len(wheel)
    while count > 1:
        half = count >> 1
        low += half * (wheel[np.uint64(low + half - 1)] <= ticket)
        count -= half
    return low


@kernel
def replace(
    slots: np.ndarray,
    losses: np.ndarray,
    child_losses: np.ndarray,
    order: np.ndarray,
    kept_parents: int,
    kept_children: int,
    merged_slots: np.ndarray,
    merged_losses: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Merge the ranked parents and children. Genomes stay where they are; only `slots` move.

    `slots` lists the population by rank and then the children by birth. Afterwards it lists the
    survivors by rank and then the slots that are free for the next children.
    """
    size = len(losses)
    parent = child = 0
    for rank in range(size):
        if child == kept_children or (
            parent < kept_parents and losses[parent] <= child_losses[order[child]]
        ):
            merged_slots[rank], merged_losses[rank] = slots[parent], losses[parent]
            parent += 1
        else:
            merged_slots[rank] = slots[size + order[child]]
            merged_losses[rank] = child_losses[order[child]]
            child += 1
    for slot in range(len(taken)):
        taken[slot] = 0
    for rank in range(size):
        slots[rank], losses[rank] = merged_slots[rank], merged_losses[rank]
        taken[merged_slots[rank]] = 1
    # In ascending order, so that each thread keeps writing its children to the same memory.
    slot, place = 0, size
    while place < len(slots):
        slots[place] = slot
        place += 1 - taken[slot]
        slot += 1
