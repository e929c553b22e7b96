"""Which of the user's functions a graph may stand for."""

import math
import random
from functools import partial

import numpy as np
import pytest
import torch

from neuroevo import DE, GA, Settings, Stop, minimize
from neuroevo.backends import graphs
from neuroevo.tasks.functions import Function
from tests.reference import same_bits

calls, counter, penalty = 0, [0], 1.0
generator = np.random.default_rng(0)


def rastrigin(x, height=10):
    return (x**2 - height * torch.cos(2 * np.pi * x)).sum(1) + height * x.shape[1]


def penalised(x):
    return rastrigin(x) + penalty * x.abs().sum(1)


def counting(x):
    global calls
    calls += 1
    return x.sum(1)


def counting_in_a_list(x):
    counter[0] += 1
    return x.sum(1)


def counting_in_a_closure():
    count = 0

    def function(x):
        nonlocal count
        count += 1
        return x.sum(1) * count

    return function


def counting_in_a_tensor(x, held):
    held[:1] += 1
    return x.sum(1)


def branching(x):
    return x.sum(1) if len(x) < 100 else x.sum(1) + torch.rand(len(x), device=x.device)


def task_of(function, device):
    return Function([function], 4, torch.float32, torch.device(device))


DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.mark.parametrize("device", [*DEVICES, "meta"])  # which, like a card, is not the host
@pytest.mark.parametrize(
    "function",
    [
        rastrigin,
        partial(penalised),
        lambda x: (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(dim=1),
        lambda x: sum(math.sqrt(i) * x[:, i] for i in range(x.shape[1])),
        lambda x: x.mul_(torch.arange(4, device=x.device)).max(1).values,
        lambda x: (torch.linalg.vector_norm(x, dim=1), torch.where(x > 0, x, 0.0).mean(1)),
        lambda x, draws: torch.nn.functional.relu(x).sum(1) + draws.normal(),
    ],
)
def test_a_function_that_only_computes_is_replayed(function, device):
    assert task_of(function, device).can_be_replayed()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "function",
    [
        counting,
        counting_in_a_list,
        counting_in_a_closure(),
        branching,
        lambda x: counting(x),
        lambda x, seen=[]: seen.append(x) or x.sum(1),
        lambda x: x.sum(1) + random.random(),
        lambda x: x.sum(1) + np.random.normal(),
        lambda x: x.sum(1) + generator.normal(),
        lambda x: x.sum(1) + torch.randn_like(x[:, 0]),
        lambda x: (print(x), x.sum(1))[1],
        lambda x: (torch.manual_seed(0), x.sum(1))[1],
        lambda x: x.sum(1) / float(x.max() + 1),
        lambda x: x.sum(1) + x[x > 0].sum(),
        lambda x: x.numpy().sum(1),
        lambda x: x @ torch.tensor([1.0, 2, 3, 4], device=x.device),
        torch.nn.Linear(4, 1),
    ],
)
def test_one_with_state_or_a_need_of_the_host_is_called(function, device, capsys):
    def state():
        return calls, counter[0], torch.get_rng_state().tolist(), random.getstate()

    before = state()
    assert not task_of(function, device).can_be_replayed()
    assert state() == before
    assert not capsys.readouterr().out


@pytest.mark.parametrize("device", DEVICES)
def test_a_tensor_from_outside_may_be_read_but_not_written(device):
    held = torch.ones(4, device=device)
    assert task_of(lambda x: x @ held, device).can_be_replayed()
    assert not task_of(partial(counting_in_a_tensor, held=held), device).can_be_replayed()
    assert held.tolist() == [1] * 4


@pytest.mark.parametrize("algorithm", [GA(population=4), DE(population=4)], ids=["ga", "de"])
def test_a_search_is_the_same_replayed_and_called(fused, recordings, monkeypatch, algorithm):
    settings = Settings(algorithm=algorithm, stop=Stop(generations=4), **fused)
    monkeypatch.setattr(graphs, "LENGTHS", (1,))
    replayed = minimize(rastrigin, 2, settings)
    assert recordings or fused["device"] == "cuda"
    monkeypatch.setattr(Function, "trial", lambda task: None)
    called = minimize(rastrigin, 2, settings)
    assert replayed.loss == float(
        rastrigin(torch.tensor(replayed.genome[None], device=fused["device"]))
    )
    np.testing.assert_allclose(replayed.snapshot.history, called.snapshot.history, rtol=1e-12)
    assert same_bits(replayed.snapshot, called.snapshot)


@pytest.mark.parametrize(
    "function", [lambda x: (x * torch.ones(4).to(x.device)).sum(1), lambda x: x.cpu().sum(1)]
)
def test_a_copy_to_or_from_the_host_is_not_replayed(function):
    assert not task_of(function, "meta").can_be_replayed()


def test_a_value_that_changes_during_a_search_ends_the_replays(monkeypatch):
    task = task_of(penalised, "cpu")
    assert task.can_be_replayed()
    monkeypatch.setitem(globals(), "penalty", 2.0)
    assert not task.can_be_replayed()
