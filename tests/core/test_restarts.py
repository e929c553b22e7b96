"""Convergence, and starting again with a larger population."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

from neuroevo import (
    CMAES,
    DE,
    GA,
    PSO,
    SNES,
    Search,
    Settings,
    Snapshot,
    Stop,
    UserError,
    formula,
    identify,
    minimize,
    minimize_many,
    ops,
)
from neuroevo.engine import packing
from tests.reference import evolution, random_task, same_bits

BRIEF = CMAES(population=8, bounds=(-5, 5), restarts=2)


def steps(x):
    """Flat near its optimum, so that a search soon converges."""
    return (x * x).sum(1).floor()


def rastrigin(x):
    return (x * x + 10 - 10 * torch.cos(2 * torch.pi * x)).sum(1)


def settings(algorithm=BRIEF, seed=0, **stop):
    return Settings(algorithm=algorithm, stop=Stop(**stop), seed=seed, device="cpu")


def test_restarts_find_what_one_start_misses():
    def losses(restarts):
        search = replace(BRIEF, restarts=restarts)
        stop = {"evaluations": 10**5, "target": 1e-3, "converged": True}
        runs = [settings(search, seed, **stop) for seed in range(3)]
        return [found.loss for found in minimize_many(rastrigin, 4, runs)]

    assert max(losses(9)) <= 1e-3 < np.median(losses(0))


@pytest.mark.parametrize("algorithm", [BRIEF, SNES(population=8, restarts=2)], ids=lambda a: a.name)
@pytest.mark.parametrize("noisy", [False, True])
def test_the_population_doubles_and_every_call_is_counted(algorithm, noisy):
    sizes = []
    found = minimize(
        lambda x: sizes.append(len(x)) or steps(x), 2, settings(algorithm), noisy=noisy
    )
    assert (found.stop_reason, found.restarts) == ("converged", 2)
    assert (len(found.population["losses"]), found.evaluations) == (32, sum(sizes))
    if not noisy:
        assert list(dict.fromkeys(sizes)) == [8, 16, 32]
        assert found.snapshot.evaluations().tolist() == np.cumsum(sizes).tolist()
        assert found.loss == found.history.best.min()


def test_a_run_resumes_exactly_from_around_a_restart(tmp_path):
    whole = minimize(steps, 2, settings()).snapshot
    (first, _), (second, _) = whole.restarts
    for generation in (first - 1, first, first + 1, second, second + 2, whole.generation):
        minimize(steps, 2, settings(generations=generation)).snapshot.save(tmp_path / "part")
        part = Snapshot.load(tmp_path / "part")
        assert part.generation == generation
        assert same_bits(whole, minimize(steps, 2, settings(), resume=part).snapshot)


@pytest.mark.parametrize("room", [packing.CPU_PACK_BYTES, 40_000], ids=["roomy", "split"])
def test_a_run_is_the_same_alone_and_packed(monkeypatch, room):
    @formula
    def stairs(x):
        return ops.floor(x[0] * x[0] + x[1] * x[1])

    monkeypatch.setattr(packing, "CPU_PACK_BYTES", room)
    runs = [settings(seed=seed) for seed in range(3)] + [settings(generations=30)]
    for run, packed in zip(runs, minimize_many(stairs, 2, runs), strict=True):
        assert same_bits(minimize(stairs, 2, run).snapshot, packed.snapshot)


def test_a_pack_goes_on_from_any_block(place):
    task = random_task((1, 2), 8, loss="accuracy", device=place["device"])
    run = {"name": "cmaes", "separable": True, "population": 8, "restarts": 2, "stop": Stop()}
    runs = [run | {"seed": seed} for seed in range(3)]
    whole = evolution(task, place, *runs).run()
    assert {(end.stop_reason, len(end.restarts)) for end in whole} == {("converged", 2)}
    saved = None
    while not (saved and all(end.stopped for end in saved)):
        pack = evolution(task, place, *runs, saved=saved)
        for _ in range(4):
            pack.advance(7)
        saved = pack.snapshots()
    for expected, actual in zip(whole, saved, strict=True):
        assert expected.restarts == actual.restarts
        np.testing.assert_allclose(expected.history, actual.history, rtol=1e-3)


def test_ask_and_tell_restart_as_minimize_does():
    search, sizes = Search(2, settings()), []
    while not search.converged:
        search = pickle.loads(pickle.dumps(search))
        sizes.append(len(search.ask()))
        search.tell(steps(search.ask()))
    found = minimize(steps, 2, settings())
    assert (search.restarts, sum(sizes)) == (2, found.evaluations)
    assert (search.best.tolist(), search.mean.tolist()) == (
        found.genome.tolist(),
        found.mean.tolist(),
    )


def test_an_ensembles_members_restart_together(monkeypatch):
    monkeypatch.setattr("neuroevo.engine.convergence.TOLERANCE", 1e3)  # nothing counts as progress
    u = np.random.default_rng(0).uniform(-2, 2, 100)
    search = settings(CMAES(population=64, restarts=1, separable=True))
    found = identify(u, np.tanh(np.roll(u, 1)), search, members=2, order=1)
    assert (found.stop_reason, found.restarts) == ("converged", 1)
    assert found.snapshot.state["member_losses"].shape == (2, 128)


@pytest.mark.parametrize(
    "algorithm", [CMAES(), DE(), PSO(), GA(population=32)], ids=lambda a: a.name
)
@pytest.mark.parametrize(("scale", "least"), [(1, 0), (1e-40, 0), (1e40, -1)])
def test_a_search_stops_once_it_has_converged_at_any_scale(algorithm, scale, least):
    def bowl(x):
        return scale * (x.double().square().sum(1) + least)

    found = minimize(bowl, 2, settings(algorithm, generations=None, converged=True))
    assert found.stop_reason == "converged"
    assert found.generations < 1000
    assert abs(found.genome).max() < (1e-2 if algorithm.name == "ga" else 1e-5)


def test_a_run_that_has_converged_goes_on_without_that_stop():
    early = minimize(steps, 2, settings(DE(), converged=True))
    later = settings(DE(), generations=early.generations + 5)
    resumed = minimize(steps, 2, later, resume=early.snapshot)
    assert same_bits(resumed.snapshot, minimize(steps, 2, later).snapshot)
    again = minimize(steps, 2, settings(DE(), converged=True), resume=resumed.snapshot)
    assert again.stop_reason == "converged"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: CMAES(restarts=-1), "restarts=-1"),
        (lambda: CMAES(restarts=True), "whole number"),
        (lambda: Stop(converged=1e-8), "true or false"),
        (lambda: Stop(generations=None, converged=False), "never end"),
        (lambda: Search(10**6, settings(SNES(restarts=9))), "fewer algorithm.restarts"),
        (lambda: Search(2, settings(SNES(population=10**6, restarts=9))), "512,000,000, over"),
    ],
)
def test_mistakes_name_their_cause(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()
