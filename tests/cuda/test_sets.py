from functools import partial

import numpy as np
import pytest

from neuroevo import NSGA2, MAPElites, Settings, Stop, formula, minimize_many
from neuroevo.backends import graphs


@formula
def bowl(x):
    return x[0] * x[0] + x[1] * x[1], x[0]


@pytest.mark.parametrize(
    "algorithm",
    [NSGA2(population=4), MAPElites(population=4, measures=(-1, 1), cells=9, step=0.5)],
    ids=lambda each: each.name,
)
def test_a_set_is_that_of_bmm_and_stays_as_it_was_when_its_run_stopped(
    fused, recordings, monkeypatch, algorithm
):
    monkeypatch.setattr(graphs, "LENGTHS", (2, 1))
    own = partial(Settings, algorithm=algorithm)
    stops = [Stop(generations=2), Stop(generations=5)]
    expected, actual = (
        minimize_many(bowl, 2, [own(stop=stop, **place) for stop in stops])
        for place in ({"device": "cpu", "backend": "bmm"}, fused)
    )
    for one, other in zip(expected, actual, strict=True):
        sets = (each.snapshot.outcome["set.losses"] for each in (one, other))
        np.testing.assert_allclose(*sets, rtol=1e-4, atol=1e-6)
