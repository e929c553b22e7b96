import doctest
import pickle
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch

from neuroevo import (
    CMAES,
    DE,
    GA,
    PGPE,
    PSO,
    SNES,
    Hybrid,
    OpenES,
    Search,
    Settings,
    Stop,
    UserError,
    minimize,
    minimize_many,
)
from neuroevo.algorithms.de import partners
from neuroevo.api import search

GRADIENT_FREE = [
    GA(population=25, mutation_rate=0.3),
    GA(population=24, adaptive=True, mutation="gaussian", mutation_rate=1, islands=2),
    DE(population=30),
    CMAES(population=10),
    CMAES(population=10, separable=True),
    PGPE(population=20),
    SNES(population=10),
    OpenES(population=20),
    PSO(population=20),
]
CENTRE = torch.tensor([0.5, -2, 1.5, 0])


def bowl(candidates):
    return ((candidates - CENTRE.to(candidates)) ** 2).sum(1) - 7


def test_the_docstrings_example():
    assert doctest.testmod(search) == (0, 1)


@pytest.mark.parametrize("algorithm", [*GRADIENT_FREE, Hybrid()])
@pytest.mark.parametrize("bounds", [None, (-1, 1)])
def test_each_finds_the_bottom_of_a_bowl_or_the_nearest_point_in_bounds(algorithm, bounds):
    expected = CENTRE.clamp(*bounds) if bounds else CENTRE
    stop = Stop(target=float(bowl(expected[None])) + 1e-3)
    found = minimize(bowl, 4, Settings(algorithm=replace(algorithm, bounds=bounds), stop=stop))
    assert found.stop_reason == "target"
    np.testing.assert_allclose(found.genome, expected, atol=0.04)


def test_a_search_resumes_and_packs():
    def settings(generations, seed=0):
        return Settings(algorithm=DE(), stop=Stop(generations=generations), seed=seed)

    half, whole, other = minimize_many(bowl, 4, [settings(5), settings(10), settings(10, 1)])
    assert minimize(bowl, 4, settings(10), resume=half.snapshot).loss == whole.loss != other.loss


@pytest.mark.parametrize("algorithm", GRADIENT_FREE)
def test_a_region_of_nan_is_never_the_best(algorithm):
    def holed(candidates):
        return bowl(candidates).where(candidates[:, 0] < 0.3, torch.nan)

    found = minimize(holed, 4, Settings(algorithm=algorithm, stop=Stop(generations=100)))
    assert found.genome[0] < 0.3
    assert found.loss < -6


@pytest.mark.parametrize("algorithm", GRADIENT_FREE[3:])
def test_a_converged_search_can_go_on_for_long(algorithm):
    found = minimize(bowl, 4, Settings(algorithm=algorithm, stop=Stop(generations=1500)))
    assert found.stop_reason == "generations"
    assert found.history.best[-1] < -6.999


def test_cmaes_follows_the_cmaes_package_through_a_generation():
    cmaes = pytest.importorskip("cmaes")
    loop = Search(4, Settings(algorithm=CMAES(population=12, step=0.5), dtype="float64"))
    loop.tell(bowl(loop.ask()))
    theirs = cmaes.CMA(loop.best.cpu().numpy(), 0.5, population_size=12)
    candidates = loop.ask()
    loop.tell(bowl(candidates))
    theirs.tell(list(zip(candidates.cpu().numpy(), bowl(candidates).tolist(), strict=True)))
    spread = (loop._pack.state.step * loop._pack.state.factor)[0].cpu()
    np.testing.assert_allclose(loop.mean.cpu(), theirs.mean, rtol=1e-12)
    np.testing.assert_allclose(spread.T @ spread, theirs._sigma**2 * theirs._C, rtol=1e-6)


def test_cmaes_learns_an_ill_conditioned_rotation_in_float32():
    rotation = torch.linalg.qr(torch.randn(8, 8, generator=torch.Generator().manual_seed(0))).Q
    axes = rotation * torch.logspace(0, 4, 8)
    settings = Settings(algorithm=CMAES(population=10), stop=Stop(target=1e-8), device="cpu")
    assert minimize(lambda x: (x @ axes).square().sum(1), 8, settings).evaluations < 6000


def test_pgpe_makes_headway_with_far_more_genes_than_samples():
    settings = Settings(algorithm=PGPE(population=32), stop=Stop(generations=400))
    best = minimize(lambda x: x.square().mean(1), 3000, settings).history.best
    assert best[-1] < 0.5 * best[0]


def test_the_partners_of_de_are_distinct_others_and_equally_likely():
    chances = torch.rand(24_000, 5, 3, generator=torch.Generator().manual_seed(0))
    counts = Counter(map(tuple, torch.stack(partners(chances), 2)[:, 2].tolist()))
    assert set(counts) == set(permutations([0, 1, 3, 4], 3))
    assert all(850 < count < 1150 for count in counts.values())


def test_an_adaptive_step_reaches_a_precision_that_a_fixed_one_does_not():
    def reached(**options):
        ga = GA(population=32, mutation="gaussian", mutation_rate=1, crossover_rate=0, **options)
        settings = Settings(algorithm=ga, stop=Stop(generations=150))
        return minimize(lambda x: x.square().sum(1), 10, settings).loss

    assert reached(adaptive=True) < 1e-6 * reached()


def test_a_genome_reaches_the_next_island_only_by_migration():
    copying = {"crossover_rate": 0, "mutation_rate": 0, "tournament": 64}
    ga = GA(population=16, islands=4, migration_interval=5, **copying)
    for generations, islands in ((4, {0}), (5, {0, 1}), (9, {0, 1}), (10, {0, 1, 2})):
        settings = Settings(algorithm=ga, stop=Stop(generations=generations))
        state = minimize(bowl, 4, settings, known=CENTRE).snapshot.state
        assert set(state["island"][state["losses"] == -7]) == islands
        assert np.bincount(state["island"]).tolist() == [4] * 4


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: minimize(lambda x: x.sum(), 3), "one loss each"),
        (lambda: minimize(lambda x: x.sum(1) * torch.nan, 3), "No candidate had a finite loss"),
        (lambda: minimize(bowl, 0), "genes=0"),
        (lambda: minimize(bowl, 100_000, Settings(algorithm=CMAES())), "separable=true"),
        (
            lambda: minimize(
                bowl,
                4,
                resume=minimize(
                    bowl, 4, Settings(algorithm=DE(), stop=Stop(generations=0))
                ).snapshot,
            ),
            "another",
        ),
        (lambda: Search(3).tell([1, 2]), "256 candidates"),
        (lambda: Search(3, Settings(algorithm=Hybrid())), "needs gradients"),
        (lambda: DE(population=3), "from 4"),
        (lambda: PGPE(population=5), "even"),
        (lambda: CMAES(step=0), "above 0"),
        (lambda: GA(population=10, islands=3), "Use 9"),
        (lambda: GA(adaptive=True, mutation="reset"), "takes none"),
        (lambda: Hybrid(input_flips=0.1, bounds=(1, 2)), "bounds"),
    ],
)
def test_mistakes_name_their_cause(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()


@pytest.mark.parametrize(
    "algorithm", [GA(population=20), DE(population=20), PGPE()], ids=lambda each: each.name
)
def test_kernels_make_the_candidates_that_torch_would(place, algorithm):
    def found(**options):
        settings = Settings(algorithm=algorithm, stop=Stop(generations=3), **options)
        return minimize(lambda x: (x * x).sum(1), 5, settings)

    expected, actual = found(device="cpu", backend="bmm"), found(**place)
    np.testing.assert_allclose(actual.genome, expected.genome, atol=1e-5)
    names = [each.snapshot.backend for each in (expected, actual, found(device="cpu"))]
    assert names == ["bmm", {"fused": "fused+bmm", "bmm": "bmm"}[place["backend"]], "fused+bmm"]


def test_a_pickled_search_goes_on_as_the_original():
    search = Search(4, Settings(algorithm=CMAES(population=8), device="cpu"))
    for _ in range(3):
        search.tell(search.ask().square().sum(1))
    other = pickle.loads(pickle.dumps(search))
    for each in (search, other) * 3:
        each.tell(each.ask().square().sum(1))
    assert torch.equal(search.ask(), other.ask())
    assert (search.loss, search.generation) == (other.loss, other.generation)


def test_a_masked_loss_ranks_last_and_a_complex_one_is_refused():
    search = Search(2, Settings(algorithm=DE(population=4), backend="bmm"))
    with pytest.raises(UserError, match="complex"):
        search.tell(torch.tensor([1j, 2, 3, 4]))
    with pytest.raises(UserError, match="complex"):
        search.tell(np.emath.sqrt([-1, 2, 3, 4]))
    search.tell(np.ma.sqrt([-1, 16, 9, 25]))
    assert search.loss == 3
    search.tell(np.array([4, 2, 5, 6], object))
    assert search.loss == 2
