from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from neuroevo import CMAES, DE, GA, PGPE, Algorithm, Search, Settings, Stop, minimize, minimize_many
from tests.reference import same_bits


def bowl(x):
    return ((x - 1) ** 2).sum(1)


def noisy_bowl(x, draws):
    return bowl(x) + 2 * draws.normal()


def seeds(algorithm, count=20, generations=60):
    stop = Stop(generations=generations)
    return [Settings(algorithm=algorithm, stop=stop, seed=seed) for seed in range(count)]


@pytest.mark.parametrize(
    "algorithm", [GA(population=64), DE(), CMAES(), PGPE()], ids=lambda a: a.name
)
@pytest.mark.parametrize(
    "options", [{"noisy": True}, {"validation": noisy_bowl}], ids=lambda o: next(iter(o))
)
def test_the_reported_loss_is_unbiased(algorithm, options):
    results = minimize_many(noisy_bowl, 4, seeds(algorithm), **options)
    true = bowl(torch.tensor(np.array([result.genome for result in results]))).numpy()
    for name in ("loss", *(["validation_loss"] if "validation" in options else [])):
        misses = np.array([getattr(result, name) for result in results]) - true
        assert abs(misses.mean()) < 3 * misses.std(ddof=1) / len(misses) ** 0.5
    assert np.median(true) < 1.5  # it starts near 5


def test_the_validation_function_chooses_the_result():
    found = minimize(
        bowl, 2, Settings(stop=Stop(generations=30)), validation=lambda x: bowl(x + 0.5)
    )
    assert found.validation_loss == pytest.approx(found.history.validation.min())
    assert found.loss > found.history.best.min()


@pytest.mark.parametrize("algorithm", [GA(population=16), CMAES()], ids=lambda a: a.name)
def test_a_function_that_takes_draws_repeats_packs_and_resumes(algorithm):
    short, runs = seeds(algorithm, 1, 4)[0], seeds(algorithm, 2, 9)
    packed = minimize_many(noisy_bowl, 4, runs, noisy=True)[0]
    half = minimize(noisy_bowl, 4, short, noisy=True).snapshot
    resumed = minimize(noisy_bowl, 4, runs[0], noisy=True, resume=half)
    assert same_bits(packed.snapshot, resumed.snapshot)
    assert (packed.loss, packed.evaluations) == (resumed.loss, resumed.evaluations)


def test_a_run_that_a_callback_ends_is_scored_afresh_too():
    found = minimize(noisy_bowl, 4, noisy=True, repeats=4096, callback=lambda so_far: True)
    assert found.stop_reason == "callback"
    assert found.loss == pytest.approx(float(bowl(torch.tensor(found.genome)[None])), abs=0.15)


@pytest.mark.parametrize("kind", [CMAES, PGPE])
def test_a_search_starts_at_a_given_mean_and_shows_its_own(kind):
    search = Search(3, Settings(algorithm=kind(mean=np.array([50, -7, 0]), step=0.01)))
    assert search.mean is None
    np.testing.assert_allclose(search.ask().cpu().mean(0), [50, -7, 0], atol=0.02)
    search.tell(bowl(search.ask()))
    assert search.mean.tolist() == [50, -7, 0]
    found = minimize(bowl, 3, Settings(algorithm=kind(bounds=(0, 0.5)), stop=Stop(generations=150)))
    np.testing.assert_allclose(found.mean, 0.5, atol=0.01)
    assert minimize(bowl, 3, Settings(stop=Stop(generations=1))).mean is None


def test_a_budget_of_evaluations_lifts_the_usual_limit_of_generations():
    found = minimize(bowl, 2, Settings(algorithm=DE(population=4), stop=Stop(evaluations=4.1e3)))
    assert (found.stop_reason, found.evaluations, found.generations) == ("evaluations", 4100, 1024)


def test_a_function_that_takes_draws_is_noisy_without_being_told():
    settings = Settings(algorithm=CMAES(), stop=Stop(generations=20))
    assert (
        minimize(noisy_bowl, 2, settings).loss == minimize(noisy_bowl, 2, settings, noisy=True).loss
    )


def test_a_state_smaller_than_the_population_is_counted_and_resumed():
    @dataclass(frozen=True)
    class Climber(Algorithm):
        def init(self, genomes, losses, generation):
            return self.State(genomes[:, :1], losses[:, :1])

        def ask(self, state, generation):
            return state.genomes + generation.normal(), None

        def tell(self, state, genomes, losses, notes):
            return self.init(genomes, losses, None)

    def counted(x):
        calls.append(len(x))
        return bowl(x)

    calls, settings = [], Settings(algorithm=Climber(population=20), stop=Stop(generations=3))
    assert minimize(counted, 2, settings, noisy=True).evaluations == sum(calls)
    early = minimize(bowl, 2, replace(settings, stop=Stop(generations=1))).snapshot
    assert minimize(bowl, 2, settings, resume=early).snapshot.evaluations().tolist() == [
        20,
        40,
        60,
        80,
    ]
