"""Who breeds. Losses come in ascending order, so an individual's index is its rank."""

from functools import reduce

from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.state import Headcounts, Operators

SELECTIONS = ("tournament", "truncation", "roulette", "rank", "universal")
TURNS_AT_ONCE = 16  # bounds the memory of a large tournament


def individual_keys(seed: Tensor, generation: Tensor, count: int) -> Tensor:
    """`[runs, count]`: the key of all draws that make each individual of a generation."""
    index = torch.arange(count, dtype=torch.int32, device=seed.device)
    return formulas.draws.draw(formulas.draws.generation_key(seed, generation)[:, None], index)


def select(losses: Tensor, keys: Tensor, operators: Operators, counts: Headcounts) -> Tensor:
    """One parent for each of `keys`, `[runs, parents]`. Parents 2k and 2k + 1 are a pair."""
    if operators.selection in ("tournament", "truncation"):
        return _tournament_winners(keys, operators.tournament, counts)
    tickets = rank_tickets(losses) if operators.selection == "rank" else roulette_tickets(losses)
    wheel = tickets.cumsum(1)
    if operators.selection == "universal":
        pointers = _even_pointers(keys, wheel[:, -1:], counts.children)
    else:
        pointers = formulas.ranking.ticket(keys, wheel[:, -1:])
    return torch.searchsorted(wheel, pointers, right=True)


def roulette_tickets(losses: Tensor) -> Tensor:
    """Tickets by fitness, measured against the median of the losses that trail the best."""
    gaps = losses - losses[:, :1]
    finite = gaps.isfinite()
    leaders = (gaps == 0).sum(1, keepdim=True)
    middle = (leaders + finite.sum(1, keepdim=True) - 1).clamp_min(0) // 2
    typical = gaps.gather(1, middle)
    tickets = formulas.ranking.fitness(gaps, torch.where(typical > 0, typical, 1))
    return _at_least_one(torch.where(finite, tickets, 0))


def rank_tickets(losses: Tensor) -> Tensor:
    """One ticket for each individual that is no better, itself included, so ties are equal."""
    tickets = losses.shape[1] - torch.searchsorted(losses, losses)
    return _at_least_one(torch.where(losses.isfinite(), tickets, 0))


def _at_least_one(tickets: Tensor) -> Tensor:
    # A run with no finite loss has stopped, but its lane of the pack must still index validly.
    tickets[:, 0].clamp_min_(1)
    return tickets


def _tournament_winners(keys: Tensor, largest: int, counts: Headcounts) -> Tensor:
    turns = torch.arange(largest, device=keys.device)
    # A smaller tournament repeats its last entrant.
    turns = torch.minimum(turns, counts.tournament[:, None] - 1)[:, :, None]
    entries = (
        formulas.ranking.entry(keys[:, None], some).amin(1)
        for some in turns.split(TURNS_AT_ONCE, 1)
    )
    return formulas.ranking.entrant(reduce(torch.minimum, entries), counts.breeders[:, None]).long()


def _even_pointers(keys: Tensor, tickets: Tensor, children: Tensor) -> Tensor:
    """Evenly spaced pointers from one draw, shuffled so that mates are not neighbours in rank."""
    parents = (children + children % 2)[:, None]
    unused = torch.arange(keys.shape[1], device=keys.device) >= parents
    place = torch.where(unused, 2**32, keys.long() & 0xFFFFFFFF).argsort(dim=1, stable=True)
    return formulas.ranking.even_ticket(
        keys[:, :1], torch.minimum(place, parents - 1), parents, tickets
    )
