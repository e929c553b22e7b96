"""NSGA-II, MAP-Elites and CMA-MAE through Python, on each kind of task."""

from dataclasses import dataclass, replace

import moocore
import numpy as np
import pytest
import torch

from neuroevo import (
    CMAMAE,
    GA,
    NSGA2,
    MAPElites,
    Network,
    Search,
    Settings,
    Stop,
    UserError,
    formula,
    identify,
    minimize,
    minimize_many,
    ops,
    train,
    train_policy,
)
from neuroevo.api.running import new_run, run_one
from neuroevo.engine.stopping import earlier_stop
from neuroevo.problems.config import Gym
from neuroevo.problems.policies import GymProblem

GRID = {"measures": [(-1, 1), (-1, 1)], "cells": (10, 5), "bounds": (-1, 1), "reference": 4}
ARCHIVES = [MAPElites(population=48, **GRID), CMAMAE(population=48, emitters=4, **GRID)]
each_archive = pytest.mark.parametrize("algorithm", ARCHIVES, ids=lambda each: each.name)


def settings(algorithm, generations=60, **others):
    return Settings(algorithm=algorithm, stop=Stop(generations=generations), **others)


@formula
def zdt1(x):
    g = 1 + 9 * sum(x[1:]) / (len(x) - 1)
    return x[0], g - ops.sqrt(x[0] * g)


@formula
def bowl(x):
    return sum(gene * gene for gene in x), x[0], x[1]


@pytest.mark.parametrize("function", [zdt1, lambda x: zdt1(x)], ids=["formula", "torch"])
def test_a_front_lies_on_the_true_one_and_spans_it(place, function):
    algorithm = NSGA2(population=40, bounds=(0, 1), reference=(1.1, 1.1))
    result = minimize(function, 5, settings(algorithm, 80, **place))
    front, first = result.front, np.linspace(0, 1, 100)
    assert moocore.igd(front.losses, np.stack([first, 1 - first**0.5], 1)) < 0.02
    assert moocore.is_nondominated(front.losses).all()
    np.testing.assert_allclose(np.stack(zdt1(front.genomes), 1), front.losses, atol=1e-5)
    assert front.hypervolume == pytest.approx(moocore.hypervolume(front.losses, [1.1, 1.1]))
    assert result.statistics["hypervolume"][-1] == pytest.approx(front.hypervolume)
    assert (result.loss, *result.genome) == (front.losses[0, 0], *front.genomes[0])
    assert result.evaluations == 40 * 81


def test_a_loss_whose_sign_turns_on_a_bound_leaves_no_stray_points():
    def dtlz2(x):
        radius, (up, around) = 1 + (x[:, 2:] - 0.5).square().sum(1), x[:, :2].T * torch.pi / 2
        return radius * up.cos() * around.cos(), radius * up.cos() * around.sin(), radius * up.sin()

    front = minimize(dtlz2, 7, settings(NSGA2(bounds=(0, 1)), 100)).front
    assert np.linalg.norm(front.losses, axis=1).max() < 1.15


@pytest.mark.parametrize(
    "packed",
    [
        lambda a, b: [a, b],
        lambda a, b: torch.stack([a, b], 1),
        lambda a, b: np.stack([a, b]).T,
        lambda a, b: (a[:, None], b.tolist()),
        lambda a, b: list(zip(a.tolist(), b.tolist(), strict=True)),
    ],
)
def test_losses_may_come_as_columns_or_as_rows(packed):
    own = settings(NSGA2(population=6, bounds=(0, 1)), 3, device="cpu")
    expected = minimize(lambda x: zdt1(x), 3, own).front.losses
    assert (minimize(lambda x: packed(*zdt1(x)), 3, own).front.losses == expected).all()


def test_constraints_are_met_even_if_no_first_candidate_meets_them(place):
    def disc(x):  # whose lower left quarter is the front
        return x[:, 0], x[:, 1], (x - 3).square().sum(1) - 0.01

    result = minimize(disc, 2, settings(NSGA2(population=30, constraints=1), 150, **place))
    assert result.statistics["hypervolume"][0] == 0
    assert (result.front.constraints <= 0).all()
    assert np.linalg.norm(result.front.losses - 3, axis=1) == pytest.approx([0.1] * 30, abs=0.02)
    assert result.loss == pytest.approx(2.9, abs=0.02)


def dear(x):
    """Whatever meets its constraint is worse than all of generation 0."""
    return x.sum(1), (x * x).sum(1) + 5 * (1 - x[:, 0]), 18 - x.sum(1)


@pytest.mark.filterwarnings("ignore:.*add nothing")
def test_the_reference_and_patience_wait_until_the_constraints_are_met(place):
    algorithm = NSGA2(population=30, bounds=(0, 1), constraints=1)
    result = minimize(dear, 20, Settings(algorithm=algorithm, stop=Stop(patience=3), **place))
    front, curve = result.front, result.statistics["hypervolume"]
    assert not curve[:5].any()
    assert (result.stop_reason, result.generations) == ("patience", curve.argmax() + 3)
    assert curve[-1] == pytest.approx(moocore.hypervolume(front.losses, front.reference))
    assert curve[-1] > 0
    assert earlier_stop(result.snapshot, Stop(patience=3)) is None


@pytest.mark.parametrize(
    "algorithm", [NSGA2(reference=(0, 0, 0)), replace(ARCHIVES[1], reference=0)]
)
def test_a_reference_that_leaves_out_most_solutions_is_warned_of(algorithm):
    with pytest.warns(UserWarning, match=r"(\d+) of the \w+'s \1 solutions add nothing"):
        minimize(lambda x: bowl(x), 3, settings(algorithm, 2))


def test_a_candidate_with_any_number_that_is_not_finite_is_in_no_set():
    def holes(x):
        return x[:, 0], torch.where(x[:, 0] < 0, -torch.inf, x[:, 1]), x[:, 1].sqrt()

    for algorithm in (NSGA2(population=20), ARCHIVES[0]):
        result = minimize(holes, 2, settings(algorithm, 10))
        found = result.front if algorithm.name == "nsga2" else result.archive
        assert result.overflows
        assert (found.genomes >= 0).all()


def test_error_trades_against_weights_in_use(place):
    inputs = np.random.default_rng(0).normal(size=(300, 6))
    targets = 3 * inputs[:, 0] - inputs[:, 4]
    own = settings(NSGA2(population=40), 150, network=Network(hidden=[]), **place)
    result = train(inputs[:200], targets[:200], own, validation=(inputs[200:], targets[200:]))
    front = result.front
    assert front.losses[:, 1].tolist() == np.count_nonzero(front.genomes, axis=1).tolist()
    errors = [(model.predict(inputs) - targets) ** 2 for model in front.models()]
    assert front.losses[:, 0] == pytest.approx([e[:200].mean() for e in errors], 1e-3, 1e-6)
    assert front.validation[:, 0] == pytest.approx([e[200:].mean() for e in errors], 1e-3, 1e-6)
    assert result.validation_loss == pytest.approx(front.validation[:, 0].min(), abs=1e-7)
    two = front.losses[:, 1].tolist().index(2)
    assert np.flatnonzero(front.genomes[two]).tolist() == [0, 4]
    assert errors[two].mean() < 0.02
    assert len(result.models()) == 40


@each_archive
@pytest.mark.parametrize("function", [bowl, lambda x: bowl(x)], ids=["formula", "torch"])
def test_an_archive_nears_the_best_of_every_cell(place, algorithm, function):
    result = minimize(function, 4, settings(algorithm, 200, **place))
    archive, edges = result.archive, [np.linspace(-1, 1, 11), np.linspace(-1, 1, 6)]
    least = np.add.outer(*(np.clip(0, each[:-1], each[1:]) ** 2 for each in edges))
    assert archive.coverage == result.statistics["coverage"][-1] == 1
    assert -1e-6 < (archive.heat_map - least).min() < (archive.heat_map - least).mean() < 0.1
    assert (np.histogramdd(archive.measures, edges)[0] == 1).all()
    np.testing.assert_allclose(np.stack(bowl(archive.genomes), 1), archive.numbers, atol=1e-6)
    assert archive.qd_score == pytest.approx((4 - archive.heat_map).sum())
    assert result.statistics["qd_score"][-1] == pytest.approx(archive.qd_score)
    assert result.loss == archive.losses[0] == result.history.best[-1]


def test_line_mutation_steps_towards_another_elite():
    algorithm = MAPElites(population=4000, measures=(0, 2), cells=2, step=0.01, line=0.3)
    search = Search(2, Settings(algorithm=algorithm, device="cpu"), known=[[0, 0], [10, 10]])
    search.tell([(0, 0), (0, 2), *[(1, 1)] * 3998])
    children = search.ask().numpy()
    assert np.diff(children).std() == pytest.approx(0.01 * 2**0.5, rel=0.05)
    # Half take another parent than their own, and either end is the start as often.
    assert children[:, 0].var() == pytest.approx(25 + 3**2 / 2, rel=0.05)


def test_thresholds_follow_the_mean_of_the_losses_below_them():
    algorithm = CMAMAE(
        population=4, emitters=1, measures=(0, 3), cells=3, reference=10, learning_rate=0.5
    )
    scores = iter([[(0, 0)] * 4, [(2, 0.5), (6, 0.5), (11, 0.5), (8, 7)]])
    result = minimize(lambda x: torch.tensor(next(scores)), 2, settings(algorithm, 1))
    assert result.population["thresholds"].tolist() == [10 / 4 + 4 * 3 / 4, 10, 9]


@pytest.mark.parametrize("algorithm", [NSGA2(population=21), *ARCHIVES], ids=lambda a: a.name)
def test_ask_and_tell_packs_and_resumed_runs_find_the_same_set(algorithm):
    def numbers(found):
        return (found.front if algorithm.name == "nsga2" else found.archive).numbers.tolist()

    own, function = settings(algorithm, 9, device="cpu", seed=3), lambda x: bowl(x)
    expected, search = numbers(minimize(function, 3, own)), Search(3, own)
    for _ in range(10):
        search.tell(bowl(search.ask()))
    half = minimize(function, 3, replace(own, stop=Stop(generations=4))).snapshot
    _, packed = minimize_many(function, 3, [settings(algorithm, 5, device="cpu"), own])
    assert expected == numbers(packed) == numbers(minimize(function, 3, own, resume=half))
    np.testing.assert_allclose(numbers(search), expected, atol=1e-4)


def test_patience_waits_for_a_set_that_still_grows():
    algorithm = MAPElites(population=8, measures=(-1, 1), cells=30, bounds=(-1, 1))
    own = Settings(algorithm=algorithm, stop=Stop(patience=15))
    result = minimize(lambda x: (-1, x[:, 0]), 1, own)
    scores = result.statistics["qd_score"]
    assert (result.stop_reason, result.generations) == ("patience", scores.argmax() + 15)
    assert scores[-1] > scores[0] + 5


def test_a_noisy_set_is_scored_anew():
    def noisy(x, draws):
        return x[:, 0] ** 2 + draws.normal(), x[:, 0]

    algorithm = MAPElites(measures=(-1, 1), cells=100, bounds=(-1, 1))
    result = minimize(noisy, 1, settings(algorithm, 30))
    archive = result.archive
    assert abs((archive.losses - archive.measures[:, 0] ** 2).mean()) < 0.2
    assert result.population["elite_losses"][:, 0].mean() < -1
    assert result.loss == pytest.approx(result.genome[0] ** 2, abs=0.4)


@dataclass(frozen=True)
class Cart:
    """Its cost is the effort, and then the distance to the left."""

    steps: int = 4
    actions: int = 1

    def reset(self, draws):
        return (0.0,)

    def observe(self, state):
        return state

    def step(self, state, action, draws):
        push = ops.clip(action[0], -1, 1)
        return (state[0] + push,), (push**2, -push), False


def totals(model):
    place = effort = 0
    for _ in range(Cart.steps):
        push = np.clip(model.predict([[place]]).item(), -1, 1)
        place, effort = place + push, effort + push**2
    return effort, -place


@pytest.mark.parametrize(
    "algorithm",
    [NSGA2(population=16), MAPElites(population=16, measures=(-4, 4), cells=8)],
    ids=lambda each: each.name,
)
def test_each_number_of_a_simulators_cost_is_added_up(place, algorithm):
    own = settings(algorithm, 20, network=Network(hidden=[]), **place)
    result = train_policy(Cart(), own, episodes=3, test_episodes=5)
    found = result.front if algorithm.name == "nsga2" else result.archive
    assert len(found) >= 8
    np.testing.assert_allclose(list(map(totals, found.models())), found.numbers, atol=1e-4)


def test_whole_genes_stay_whole():
    for algorithm in (NSGA2(population=12), *ARCHIVES):
        algorithm = replace(algorithm, bounds=(-3, 3), integers=[0])
        result = minimize(bowl, 3, settings(algorithm, 15))
        genes = (result.front if algorithm.name == "nsga2" else result.archive).genomes[:, 0]
        assert set(genes) <= set(range(-3, 4))


def search(function, algorithm):
    return lambda: minimize(function, 3, settings(algorithm, 2))


MISTAKES = {
    "algorithm=nsga2": search(bowl, GA()),
    "2 to 16 losses, but a candidate has 1": search(lambda x: x.sum(1), NSGA2()),
    "and then 2 constraints": search(bowl, NSGA2(constraints=2)),
    "each of 3 losses": search(bowl, NSGA2(reference=[1, 1])),
    "1,000,000 for 3 losses": lambda: NSGA2(population=2_000_000).check_numbers(3),
    "met all the constraints": search(lambda x: (x[:, :2], 1), NSGA2(constraints=1)),
    "read in two ways": search(lambda x: [x[:, 0], x[:, 1]], NSGA2(population=2)),
    "each of its 1 algorithm.measures": search(bowl, MAPElites(measures=(0, 1))),
    "No candidate had a finite loss": search(lambda x: x * torch.nan, ARCHIVES[1]),
    "a low and a high": MAPElites,
    r"measures=\(\(1, 0\),\) must": lambda: MAPElites(measures=[(1, 0)]),
    "one for each measure": lambda: MAPElites(measures=(0, 1), cells=[2, 2]),
    "the limit is 16,777,216": lambda: MAPElites(measures=[(0, 1)] * 5),
    "fewer algorithm.cells": lambda: Search(
        10**6, settings(MAPElites(measures=(0, 1), cells=10**7))
    ),
    "needs algorithm.reference": lambda: CMAMAE(measures=(0, 1)),
    "an equal share": lambda: CMAMAE(emitters=7, **GRID),
    "stop.target is for one loss": lambda: Settings(algorithm=NSGA2(), stop=Stop(target=0)),
    "a system needs one fit": lambda: identify(*np.random.rand(2, 200), settings(NSGA2())),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_name_their_cause(message):
    with pytest.raises(UserError, match=message):
        MISTAKES[message]()


def test_a_policy_in_gymnasium_trades_its_cost_against_its_weights():
    pytest.importorskip("gymnasium")
    problem = GymProblem(Gym(env="CartPole-v1", episodes=1, test_episodes=2, steps=30))
    own = settings(NSGA2(population=6), 2, network=Network(hidden=[]))
    front = run_one(new_run(problem.instance(own), own), None).front
    assert front.losses[:, 1].tolist() == np.count_nonzero(front.genomes, axis=1).tolist()


@pytest.mark.parametrize(
    ("algorithm", "change"),
    [
        (ARCHIVES[0], {"measures": [(0, 1), (-1, 1)]}),
        (ARCHIVES[0], {"cells": (5, 10)}),
        (ARCHIVES[1], {"reference": 5}),
        (NSGA2(population=8), {"constraints": 1}),
        (NSGA2(population=8), {"reference": (9, 9, 9)}),
    ],
)
def test_a_set_is_not_resumed_under_other_measures(algorithm, change):
    saved = minimize(bowl, 3, settings(algorithm, 1)).snapshot
    with pytest.raises(UserError, match="were measured with other"):
        minimize(bowl, 3, settings(replace(algorithm, **change)), resume=saved)


def test_an_archive_is_not_resumed_on_another_grid():
    saved = minimize(bowl, 3, settings(ARCHIVES[0], 1)).snapshot
    saved = replace(saved, labels={})  # as in a damaged file
    with pytest.raises(UserError, match="has 50 cells, not 81"):
        minimize(bowl, 3, settings(replace(ARCHIVES[0], cells=9)), resume=saved)
