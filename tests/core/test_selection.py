import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import GA
from neuroevo.operators.selection import (
    SELECTIONS,
    individual_keys,
    rank_tickets,
    roulette_tickets,
    select,
)
from tests.reference import packed_ga


def parents(losses, count=60_000, **options):
    losses = torch.as_tensor(losses, dtype=torch.float32)[None]
    ga = GA(population=losses.shape[1], children=count, replacement="plus", **options)
    algorithm = packed_ga(ga)
    keys = individual_keys(torch.tensor([3], dtype=torch.int32), torch.tensor([1]), count)
    return select(losses, keys, algorithm.breeding.operators, algorithm.breeding.counts)[0]


def shares(losses, **options):
    picked = parents(losses, **options)
    return (picked.bincount(minlength=len(losses)) / len(picked)).numpy()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"selection": "tournament", "tournament": 1}, [1, 1, 1]),
        ({"selection": "tournament", "tournament": 2}, [5, 3, 1]),
        ({"selection": "tournament", "tournament": 3}, [19, 7, 1]),
        ({"selection": "truncation", "breeders": 2}, [1, 1, 0]),
        ({"selection": "rank"}, [3, 2, 1]),
        # The median trailing gap is 1, so fitness is 1 / (1 + gap)².
        ({"selection": "roulette"}, [1, 1 / 4, 1 / 100**2]),
        ({"selection": "universal"}, [1, 1 / 4, 1 / 100**2]),
    ],
)
def test_probabilities(options, expected):
    expected = np.array(expected) / sum(expected)
    np.testing.assert_allclose(shares([1, 2, 100], **options), expected, atol=0.007)


def test_a_tournament_larger_than_one_batch_of_turns():
    first = shares(list(range(100)), tournament=40)[0]
    assert first == pytest.approx(1 - 0.99**40, abs=0.007)


def test_universal_sampling_gives_each_its_share_to_within_one_and_mixes_mates():
    losses = torch.linspace(1, 2, 50)
    tickets = roulette_tickets(losses[None])[0].double()
    picked = parents(losses, count=200, selection="universal")
    assert (picked.bincount(minlength=50) - 200 * tickets / tickets.sum()).abs().max() < 1
    assert (picked[::2] - picked[1::2]).abs().double().mean() > 8


@pytest.mark.parametrize("tickets_of", [roulette_tickets, rank_tickets])
@pytest.mark.parametrize("losses", [[-2, -1], [-1, 1], [0, 0], [1, 1, 1.01], [1, 1 + 1e-6, 1e30]])
def test_tickets_are_positive_and_ordered_and_ties_are_equal(tickets_of, losses):
    tickets = tickets_of(torch.tensor([losses], dtype=torch.float32))[0].numpy()
    assert (tickets > 0).all()
    assert (np.sign(np.diff(tickets)) == -np.sign(np.diff(losses))).all()


@pytest.mark.parametrize("selection", ["roulette", "rank", "universal"])
def test_an_overflowed_individual_has_no_ticket(selection):
    assert shares([1, 2, math.inf, math.inf, math.inf], selection=selection)[2:].sum() == 0


@given(
    st.lists(st.floats(width=32, allow_nan=False, min_value=-1e6), min_size=2, max_size=9),
    st.sampled_from(SELECTIONS),
)
def test_any_losses_give_valid_parents(losses, selection):
    picked = parents(sorted(losses), count=16, selection=selection)
    assert 0 <= picked.min() <= picked.max() < len(losses)


@pytest.mark.parametrize("options", [{"tournament": 1}, {"selection": "roulette"}])
def test_a_population_past_two_to_the_24(options):
    size = 2**24 + 2**22
    beyond = parents(torch.ones(size), **options)
    beyond = beyond[beyond >= 2**24]
    assert len(beyond) / 60_000 == pytest.approx(0.2, abs=0.01)
    assert (beyond % 2).double().mean() == pytest.approx(0.5, abs=0.02)
