"""Checkpoints of searches at generation 80, as version 2 first wrote them."""

from pathlib import Path

import pytest

from neuroevo import CMAES, PSO, SNES, OpenES, Settings, Snapshot, Stop, minimize

FOLDER = Path(__file__).parent / "v2" / "searches"
SEARCHES = [CMAES(population=4, restarts=2, integers=True)]
SEARCHES += [kind(population=6) for kind in (SNES, OpenES, PSO)]


def searched(algorithm, generations, **options):
    settings = Settings(algorithm=algorithm, stop=Stop(generations=generations), device="cpu")
    return minimize(lambda x: (x - 3).square().sum(1), 2, settings, **options)


@pytest.mark.parametrize("algorithm", SEARCHES, ids=lambda each: each.name)
def test_a_search_goes_on(algorithm):
    before = Snapshot.load(FOLDER / f"{algorithm.name}.safetensors")
    assert (before.generation, len(before.restarts)) == (80, min(algorithm.restarts, 1))
    after = searched(algorithm, 500, resume=before)
    assert (after.loss < 1e-3, after.restarts) == (True, algorithm.restarts)
    assert after.snapshot.history[:81].tolist() == before.history.tolist()
    assert after.snapshot.evaluations()[:81].tolist() == before.evaluations().tolist()
