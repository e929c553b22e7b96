import random
from itertools import product

import numpy as np
import pytest
import torch

from neuroevo import Stop
from neuroevo.algorithms.ga import REPLACEMENTS
from neuroevo.engine.stopping import earlier_stop
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.operators.selection import SELECTIONS
from tests.reference import evolution, random_task, reference_loss, same_bits

FUSED_CPU = {"device": "cpu", "backend": "fused"}
BEST, MEAN, VALIDATION, DIVERSITY = range(4)
UNLIKE_RUNS = [
    {"seed": 1},
    {"seed": 2, "elites": 5, "tournament": 3, "mutation_rate": 0.5, "stop": Stop(generations=4)},
    {"seed": 2**32 - 1, "replacement": "plus", "children": 9, "bounds": (-0.5, 0.5)},
    {"seed": 1, "children": 51, "crossover_rate": 0.5, "stop": Stop(generations=40, patience=2)},
]


@pytest.fixture
def task(place):
    return random_task(validation=15, device=place["device"])


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_a_run_is_the_same_alone_and_packed(place, selection):
    task = random_task(validation=15, datasets=2, device=place["device"])
    runs = [run | {"selection": selection} for run in UNLIKE_RUNS]
    if place["backend"] == "bmm":  # its rounding depends on the batch, so one step is promised
        runs = [run | {"stop": Stop(generations=1)} for run in runs]
    packed = evolution(task, place, *runs, instance=[0, 1, 1, 0]).run()
    for run, dataset, together in zip(runs, [0, 1, 1, 0], packed, strict=True):
        (alone,) = evolution(task, place, run, instance=[dataset]).run()
        np.testing.assert_allclose(alone.history, together.history, rtol=1e-5)
        assert place["backend"] == "bmm" or same_bits(alone, together)


@pytest.mark.parametrize("runs", [1, 3])
def test_any_number_of_threads_gives_the_same_bits(threads, runs):
    task = random_task((12, 9, 1), 2500, validation=50)
    seeds = [
        {"population": 333, "seed": seed, "stop": Stop(generations=30)} for seed in range(runs)
    ]
    outcomes = []
    for count in (1, 2, 7):
        threads(count)
        outcomes.append(evolution(task, FUSED_CPU, *seeds).run())
        assert torch.get_num_threads() == count
    assert all(all(map(same_bits, outcomes[0], other)) for other in outcomes[1:])


def test_interleaved_engines_agree_and_leave_global_generators_alone(task, place):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = generators()
    first, second, other = (evolution(task, place, {"seed": seed}) for seed in (0, 0, 1))
    for _ in range(10):
        for each in (first, other, second):
            each.advance(1)
    assert same_bits(first.snapshots()[0], second.snapshots()[0])
    assert not same_bits(first.snapshots()[0], other.snapshots()[0])
    assert generators() == before


@pytest.mark.parametrize(("population", "genes"), [(2, 1), (3, 2), (25, 2)])
def test_every_operator_works_on_tiny_populations_and_genomes(place, population, genes):
    task = random_task((genes, 1), network={"bias": False}, device=place["device"])
    operators = zip((*SELECTIONS, "tournament"), CROSSOVERS, MUTATIONS, strict=True)
    for (selection, crossover, mutation), replacement in product(operators, REPLACEMENTS):
        run = {"selection": selection, "crossover": crossover, "mutation": mutation}
        run |= {"replacement": replacement, "population": population, "mutation_rate": 0.5}
        (end,) = evolution(task, place, run).run()
        assert end.state["genomes"].shape == (population, genes)
        expected = [reference_loss(task, torch.tensor(genome)) for genome in end.state["genomes"]]
        np.testing.assert_allclose(end.state["losses"], expected, rtol=1e-5)


def test_statistics_describe_the_population(task, place):
    (end,) = evolution(task, place, {"elites": 4, "selection": "rank"}).run()
    genomes, losses = end.state["genomes"], end.state["losses"]
    on_validation = reference_loss(task, torch.tensor(genomes[0]), validation=True)
    expected = [losses.min(), losses.mean(), on_validation, np.sqrt(genomes.var(0).mean())]
    np.testing.assert_allclose(end.history[-1], expected, rtol=1e-5)
    assert end.progress["evaluations"] == 24 + 10 * 20


def test_the_champion_is_the_leader_that_did_best_on_validation_rows(task, place):
    restless = {"replacement": "children", "mutation": "reset", "mutation_rate": 1}
    (end,) = evolution(task, place, restless | {"stop": Stop(generations=30)}).run()
    generation, champion = (
        end.history[:, VALIDATION].argmin(),
        torch.tensor(end.progress["champion"]),
    )
    assert end.progress["champion_generation"] == generation < 30
    assert end.progress["champion_loss"] == end.history[generation, BEST]
    assert end.progress["champion_loss"] == pytest.approx(reference_loss(task, champion), rel=1e-5)


def test_one_elite_keeps_the_best_loss_from_rising(task, place):
    wild = {"crossover_rate": 1, "mutation_rate": 1, "elites": 1, "stop": Stop(generations=50)}
    best = evolution(task, place, wild).run()[0].history[:, BEST]
    assert (np.diff(best) <= 0).all()
    assert best[-1] < best[0]


@pytest.mark.parametrize(("crossover", "mutation"), list(zip(CROSSOVERS, MUTATIONS, strict=True)))
def test_children_stay_within_bounds(task, place, crossover, mutation):
    run = {"crossover": crossover, "mutation": mutation, "mutation_step": 10, "mutation_rate": 0.5}
    outside = torch.full((24, task.topology.genes), 5.0, device=place["device"])
    (end,) = evolution(task, place, run | {"bounds": (0, 1)}, known=outside).run()
    for genes in (end.state["genomes"], end.progress["champion"]):
        assert ((genes >= 0) & (genes <= 1)).all()


def test_overflows_rank_last_and_are_counted(place):
    task = random_task(network={"activation": "identity"}, device=place["device"])
    run = {"mutation": "gaussian", "mutation_step": 1e30, "stop": Stop(generations=1)}
    (end,) = evolution(task, place, run).run()
    losses = end.state["losses"]
    assert 0 < end.progress["overflows"] == np.isinf(losses).sum() < 24
    assert losses.tolist() == sorted(losses)
    assert np.isfinite(end.history[:, [BEST, MEAN]]).all()


@pytest.mark.parametrize("selection", SELECTIONS)
def test_only_a_run_that_never_had_a_finite_loss_stops(place, selection):
    task = random_task(network={"activation": "identity"}, device=place["device"])
    at_once = {"start_range": (1e30, 2e30)}
    later = {"mutation_rate": 1, "mutation_step": 1e30, "replacement": "children"}
    runs = [run | {"selection": selection} for run in (at_once, later, {})]
    pack = evolution(task, place, *runs)
    pack.advance(10)
    ends = [(end.stop_reason, end.generation) for end in pack.snapshots()]
    assert ends == [("overflow", 0), ("generations", 10), ("generations", 10)]
    overflowed = pack.snapshots()[1]
    assert np.isinf(overflowed.history[1, BEST])
    assert earlier_stop(overflowed, Stop(generations=20)) is None


def test_each_rule_stops_at_the_first_generation_at_which_it_holds(task, place):
    (free,) = evolution(task, place, {"stop": Stop(generations=60)}).run()
    best, _, score, diversity = free.history.T
    stalled = [g - score[: g + 1].argmin() for g in range(61)]
    cases = {
        "target": (Stop(target=float(best[7])), np.argmax(best <= best[7])),
        "patience": (Stop(patience=2), stalled.index(2)),
        "diversity": (Stop(diversity=float(diversity[5])), np.argmax(diversity <= diversity[5])),
        "evaluations": (Stop(evaluations=24 + 3 * 23), 3),
        "generations": (Stop(generations=0), 0),
    }
    for reason, (stop, generation) in cases.items():
        (end,) = evolution(task, place, {"stop": stop}).run()
        assert (end.stop_reason, end.generation) == (reason, generation)
        assert earlier_stop(free, stop) == generation
        assert earlier_stop(end, stop) is None


def test_a_time_limit_ends_a_run_that_nothing_else_would(task, place):
    (end,) = evolution(task, place, {"stop": Stop(generations=None, seconds=0.05)}).run()
    assert end.stop_reason == "seconds"
    assert end.seconds >= 0.05
