import numpy as np
import pytest
import torch

from neuroevo.operators.sampling import SCORED_ROWS, lengths, minibatch, stream_key
from neuroevo.state import Patterns
from tests.reference import evolution, random_task, reference_loss, with_rows


@pytest.mark.parametrize(("length", "rows"), [(107, 32), (33, 32), (32, 32), (5, 32), (120, 1)])
def test_every_row_is_as_likely_and_padding_never_counts(length, rows):
    numbers = torch.arange(120.0).view(1, 1, -1)
    patterns, runs = Patterns(numbers, numbers, (numbers < length) / length), 20_000
    keys = stream_key(torch.zeros(runs, dtype=torch.int32), torch.arange(runs), SCORED_ROWS)
    dataset = torch.zeros(runs, dtype=torch.int64)
    batch = minibatch(patterns, dataset, lengths(patterns)[dataset], keys, rows)
    torch.testing.assert_close(batch.weights.sum(2), torch.ones(runs, 1))
    seen = batch.inputs.flatten().long().bincount(batch.weights.flatten().double()) / runs
    np.testing.assert_allclose(
        seen * length, np.ones(length), rtol=5 * (length / rows / runs) ** 0.5
    )


@pytest.mark.parametrize(
    "run",
    [{"elites": 8}, {"replacement": "plus"}, {"islands": 3}, {"name": "de"}, {"name": "hybrid"}],
    ids=str,
)
def test_survivors_are_scored_again_on_their_childrens_batch(place, run):
    task = random_task(rows=300, device=place["device"])
    (end,) = evolution(task, place, run | {"batch": 8}).run()
    zero = torch.zeros(1, dtype=torch.int64, device=place["device"])
    key = stream_key(zero.int(), zero + end.generation, SCORED_ROWS)
    last = with_rows(task, minibatch(task.patterns, zero, zero + 300, key, 8))
    genomes = torch.tensor(end.state["genomes"])
    expected = [reference_loss(last, genome) for genome in genomes]
    np.testing.assert_allclose(end.state["losses"], expected, rtol=1e-4)
    assert end.history[-1, 0] == pytest.approx(reference_loss(task, genomes[0]), rel=1e-4)
