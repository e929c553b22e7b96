import gc
import subprocess
import sys
import weakref

import pytest
import torch

from neuroevo import threads
from neuroevo.backends.cpu import FusedCpu
from neuroevo.backends.cpu.rows import _compiled
from tests.reference import evolution, random_task, same_bits

FORKING = """
import multiprocessing, numpy as np, torch
from neuroevo import DE, GA, Hybrid, Settings, Stop, train

def losses(_):
    x = np.random.default_rng(0).normal(size=(3000, 12))
    torch.ones(1 << 20).exp()
    options = {"stop": Stop(generations=3), "device": "cpu"}
    runs = [Settings(algorithm=each(), **options) for each in (GA, DE, Hybrid)]
    return [train(x, x[:, 0], each).loss for each in runs]

torch.set_num_threads(2)
in_the_parent = losses(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(losses, range(2)) == [in_the_parent] * 2
"""


@pytest.fixture(autouse=True)
def restored():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def test_a_forked_child_trains_as_its_parent_did():
    done = subprocess.run(
        [sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("backend", ["fused", "bmm"])
@pytest.mark.parametrize("name", ["cmaes", "pgpe", "hybrid"])
def test_any_number_of_threads_gives_the_same_bits(backend, name):
    task, ends = random_task((12, 19, 1), 3000, validation=50), []
    for count in (1, 3):
        torch.set_num_threads(count)
        ends += evolution(task, {"device": "cpu", "backend": backend}, {"name": name}).run()
        assert torch.get_num_threads() == count
    assert same_bits(*ends)


@pytest.mark.parametrize(
    ("seconds", "mostly"),
    [({1: 0.01, 4: 0.003}, 4), ({1: 0.01, 4: 0.2}, 1), ({1: 1e-4, 4: 1e-5}, 1)],
)
def test_the_users_code_gets_the_threads_that_pay(monkeypatch, seconds, mostly):
    torch.set_num_threads(4)
    chooser, clock = threads.ThreadChooser(), [0.0]
    monkeypatch.setattr(threads.time, "perf_counter", lambda: clock[0])
    for _ in range(3000):
        with chooser.chosen():
            clock[0] += seconds[torch.get_num_threads()]
    assert clock[0] < 1.05 * 3000 * seconds[mostly]


def test_the_code_of_a_shape_that_is_not_in_use_is_let_go():
    backend = FusedCpu(random_task((3, 77, 1)))
    routine = weakref.ref(backend.score.scorer.routine)
    _compiled.cache_clear()
    assert routine() is not None
    del backend
    gc.collect()
    assert routine() is None
    assert _compiled.cache_info().maxsize is not None
