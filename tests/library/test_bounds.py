"""A search starts across its bounds, keeps the precision of its losses, and stays finite."""

from dataclasses import replace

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
    Network,
    OpenES,
    Search,
    Settings,
    Stop,
    UserError,
    minimize,
    minimize_many,
    train,
)

INF = np.inf
ALGORITHMS = [
    GA(),
    GA(mutation="gaussian", mutation_rate=0.3, adaptive=True, islands=2),
    DE(),
    CMAES(),
    CMAES(separable=True),
    PGPE(),
    SNES(),
    OpenES(step_decay=0.02),
    PSO(),
]
each_algorithm = pytest.mark.parametrize("algorithm", [*ALGORITHMS, Hybrid()], ids=lambda a: a.name)


def settings(algorithm, generations=150, **options):
    return Settings(algorithm=algorithm, stop=Stop(generations=generations), **options)


class Watched:
    def __init__(self, function):
        self.function, self.seen = function, []

    def __call__(self, candidates):
        self.seen.append(candidates.detach().cpu().double())
        return self.function(candidates)


@each_algorithm
@pytest.mark.parametrize(
    ("bounds", "centre", "unit"),
    [
        ((2, 10), [6, 6, 6], 8),
        ((300, 1500), [900, 400, 1400], 1200),
        (
            (np.array([0, 1e3, -1e-3]), np.array([1e-4, 9e3, 1e-3])),
            [3e-5, 8e3, 5e-4],
            [1e-4, 8e3, 2e-3],
        ),
        ((0, INF), [0.5, 2, 1], 2),
        (([-INF, 300, 0.1], [-5, INF, 0.3]), [-8, 500, 0.2], [5, 300, 0.2]),
        ([(0, 1), (10, 20), (7, 7)], [0.5, 12, 7], [1, 10, 1]),
    ],
    ids=["near", "far", "unlike", "positive", "open", "pairs and fixed"],
)
def test_the_optimum_inside_the_bounds_is_found(algorithm, bounds, centre, unit):
    centre, unit = torch.tensor(centre), torch.tensor(unit)
    bowl = Watched(lambda x: (((x.cpu() - centre) / unit) ** 2).sum(1))
    algorithm = replace(algorithm, bounds=bounds)
    found = minimize(bowl, 3, settings(algorithm))
    assert ((torch.tensor(found.genome) - centre).abs() < 0.02 * unit).all()
    seen, (low, high) = torch.cat(bowl.seen).numpy(), algorithm.bounds
    assert ((seen >= low) & (seen <= high)).all()


def first_generation(genes=200, **options):
    return Search(genes, Settings(algorithm=GA(**options))).ask()


def test_a_start_that_the_user_gives_wins():
    genes = first_generation(bounds=(2, 10), start_range=(3, 4))
    assert (genes.min(), genes.max()) == pytest.approx((3, 4), abs=0.01)


@pytest.mark.parametrize(
    ("bounds", "start"), [((-50, 50), (-1, 1)), ((0, 100), (0, 2)), ((2, 10), (2, 10))]
)
def test_a_network_starts_near_zero_where_the_bounds_allow(bounds, start):
    result = train(np.eye(9), np.arange(9), settings(GA(bounds=bounds), 0))
    genes = result.population["genomes"]
    assert (genes.min(), genes.max()) == pytest.approx(start, abs=0.01)


@each_algorithm
def test_a_networks_weights_may_have_a_bound_each(algorithm, place):
    bounded = replace(algorithm, bounds=([2, -INF], [10, -1]))
    line = {"network": Network(hidden=np.array([], int)), "scaling": "none"}
    x = np.linspace(-1, 1, 20)
    genome = train(x, 6 * x, settings(bounded, 100, **line, **place)).model.genome
    assert genome.tolist() == pytest.approx([6, -1], abs=0.15)


def test_arrays_serve_as_settings():
    assert Network(hidden=np.array([10, 4])) == Network(hidden=[10, 4])
    assert GA(population=np.int64(8), bounds=torch.tensor([0, 1])) == GA(
        population=8, bounds=(0, 1)
    )
    assert DE(bounds=[(-5, 5), (-5, 5)]).bounds == ((-5, -5), (5, 5))


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda a: a.name)
@pytest.mark.parametrize(
    "shaped", [lambda y: y + 1e8, lambda y: y * 1e50, lambda y: (y * 1e-60).numpy()], ids="+*/"
)
def test_losses_keep_their_precision(algorithm, shaped):
    def bowl(x):
        return shaped(((x.cpu().double() - 0.7) ** 2).sum(1))

    found = minimize(bowl, 3, settings(algorithm, 100))
    np.testing.assert_allclose(found.genome, 0.7, atol=0.01)
    assert found.loss == float(bowl(torch.tensor(found.genome)[None])[0])


def test_an_own_loss_keeps_its_precision():
    def loss(outputs, targets):
        return ((outputs - targets).double() ** 2).mean() + 1e8

    x = np.linspace(-1, 1, 20)
    result = train(x, 3 * x, settings(DE(), 60, loss=loss, network=Network(hidden=[])))
    assert result.loss - 1e8 < 1e-5


@pytest.mark.parametrize(
    "algorithm",
    [
        DE(population=8, weight=2, weight_dither=0),
        CMAES(step=1e30),
        CMAES(step=1e30, separable=True),
        PGPE(step=1e37),
        SNES(step=1e37, step_learning_rate=1e3),
        OpenES(step=1e37, learning_rate=1e3),
        PSO(inertia=1, cognitive=4, social=4),
        GA(population=8, mutation_step=1e30, mutation_rate=1, crossover_spread=9),
    ],
    ids=lambda a: a.name,
)
@pytest.mark.parametrize("loss", [lambda x: torch.zeros(len(x)), lambda x: x[:, 0]], ids="0/")
def test_candidates_stay_finite(algorithm, loss):
    watched = Watched(loss)
    assert minimize(watched, 2, settings(algorithm, 300)).generations == 300
    assert torch.cat(watched.seen).isfinite().all()


def test_equal_genomes_have_no_diversity(place):
    still = Settings(
        algorithm=GA(mutation_rate=0, crossover_rate=0), stop=Stop(diversity=0), **place
    )
    result = train(np.eye(9), np.arange(9), still)
    assert (result.stop_reason, result.history.diversity[-1]) == ("diversity", 0)


@each_algorithm
@pytest.mark.parametrize("noisy", [False, True])
def test_every_call_is_counted_and_none_is_for_a_run_that_has_stopped(algorithm, noisy):
    bowl = Watched(lambda x: (x**2).sum(1))
    runs = [settings(algorithm, 5), settings(algorithm, 30), settings(GA(elites=9), 7)]
    runs += [Settings(algorithm=algorithm, stop=Stop(target=0.01), seed=1)]
    results = minimize_many(bowl, 3, runs, noisy=noisy)
    assert sum(map(len, bowl.seen)) == sum(result.evaluations for result in results)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: GA(bounds=(0, np.nan)), "lower first"),
        (lambda: GA(bounds=([0, 1, 2], [3, 4])), "lower first"),
        (lambda: GA(bounds=("0", "1")), "lower first"),
        (lambda: GA(start_range=(0, INF)), "lower first"),
        (lambda: GA(bounds=(2, 10), start_range=(-1, 1)), "outside"),
        (lambda: GA(bounds=[(0, 1), (5, 10)]), "two ways"),
        (lambda: Search(4, settings(GA(bounds=(0, [1, 2, 3])))), "3 genes, but there are 4"),
        (lambda: Search(4, settings(CMAES(mean=[1, 2]))), "2 genes, but there are 4"),
    ],
)
def test_mistakes_name_their_cause(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()
