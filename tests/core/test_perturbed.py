"""Populations that are held as low-rank changes of a mean, against explicit matrices."""

import numpy as np
import pytest
import torch

from neuroevo.backends import choose_backend
from neuroevo.operators.perturbations import Perturbed
from neuroevo.operators.variation import CHUNK_ELEMENTS
from tests.reference import random_task, reference_loss, scores, with_rows

NETWORKS = [
    ((1, 1), 1, "mse", {"bias": False}, 1),
    ((45, 5), 70, "mape", {"output": "sigmoid"}, 2),
    ((5, 7, 3), 37, "mae", {"activation": "gelu", "output": "sine", "bias": False}, 3),
    ((40, 33, 17, 4), 50, "cross_entropy", {"activation": "relu"}, 1),
    ((35, 20, 3), 21, "accuracy", {"activation": "swish"}, 2),
    ((3, 40, 1, 9, 1), 130, "mse", {"activation": "tanh"}, 1),
]


def random_members(task, runs, pairs, rank):
    generator = torch.Generator().manual_seed(0)
    width = sum(layer.units + layer.stride for layer in task.layers)
    shapes = (runs, 1, task.genes), (runs, pairs, rank, width)
    return Perturbed(*(0.3 * torch.randn(s, generator=generator).to(task.device) for s in shapes))


def genome_of(task, members, run, member):
    changes, factors = [], members.factors[run, member // 2].double()
    for layer in task.layers:
        a, b, factors = factors.tensor_split([layer.units, layer.units + layer.stride], 1)
        changes.append(sum(map(torch.outer, a, b)).flatten())
    return members.mean[run, 0] + (-1) ** member * torch.cat(changes)


def assert_losses_are_the_members(backend, members, checked, rtol=2e-5):
    task, instance = backend.task, torch.tensor([1, 0], device=backend.task.device)
    losses = backend.score_perturbed(members, instance, instance.int()).cpu()
    assert losses.shape == members.shape
    expected = [
        [reference_loss(task, genome_of(task, members, run, each), 1 - run) for each in checked]
        for run in range(2)
    ]
    np.testing.assert_allclose(losses[:, checked], expected, rtol=rtol)


@pytest.mark.parametrize(("sizes", "rows", "loss", "network", "rank"), NETWORKS)
def test_losses_match_a_float64_model(place, monkeypatch, sizes, rows, loss, network, rank):
    monkeypatch.setitem(CHUNK_ELEMENTS, place["device"], 20_000)
    task = random_task(sizes, rows, loss=loss, network=network, datasets=2, device=place["device"])
    backend, members = choose_backend(place["backend"], task), random_members(task, 2, 75, rank)
    assert_losses_are_the_members(backend, members, [0, 1, 17, 130, 149])


def test_members_meet_the_minibatch_that_genomes_do(place):
    task = with_rows(random_task((6, 9, 2), 90, datasets=2, device=place["device"]), batch=20)
    backend, members = choose_backend(place["backend"], task), random_members(task, 2, 3, 2)
    instance = torch.tensor([1, 0], device=task.device)
    losses = backend.score_perturbed(members, instance, instance.int())
    torch.testing.assert_close(losses, scores(backend, members.genomes(task.layers), [1, 0]))


def test_nan_spoils_its_own_pair_only(place):
    task = random_task((3, 20, 20, 2), network={"activation": "relu"}, device=place["device"])
    members, instance = random_members(task, 1, 3, 1), torch.tensor([0], device=task.device)
    members.factors[0, 1, 0, 0] = torch.nan
    losses = choose_backend(place["backend"], task).score_perturbed(
        members, instance, instance.int()
    )
    assert losses[0].isposinf().tolist() == [False, False, True, True, False, False]
