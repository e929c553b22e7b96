"""A function of one candidate is either marked as such, or refused with that advice."""

import math

import numpy as np
import pytest

from neuroevo import CMAES, DE, NSGA2, Hybrid, Settings, Stop, UserError, minimize, per_candidate

BRIEF = Settings(algorithm=DE(population=8), stop=Stop(generations=10))


@per_candidate
def furthest(x):
    assert (type(x), x.dtype, x.shape) == (np.ndarray, np.float64, (3,))
    return max(math.fabs(gene - 0.5) for gene in x)


def test_it_takes_the_course_of_the_same_function_of_a_batch():
    found = minimize(furthest, 3, BRIEF)
    batched = minimize(lambda x: (x.double() - 0.5).abs().amax(1), 3, BRIEF)
    assert found.genome.tolist() == batched.genome.tolist()
    assert found.loss == batched.loss == furthest(found.genome.astype(float))


def test_a_tuple_is_one_candidates_losses():
    settings = Settings(algorithm=NSGA2(population=2, bounds=(0, 1)), stop=Stop(generations=3))
    front = minimize(per_candidate(lambda x: (x[0], 1 - x[0])), 2, settings).front
    assert front.losses[:, 0].tolist() == front.genomes[:, 0].tolist()


def test_each_call_has_new_draws_that_repeat_with_the_seed():
    drawn = []

    @per_candidate
    def measured(x, draws):
        drawn.append(draws.normal())
        return x @ x + drawn[-1]

    for _ in range(2):
        found = minimize(measured, 3, BRIEF)
    first, second = drawn[: found.evaluations], drawn[found.evaluations :]
    assert first == second
    assert len(set(first)) == len(first)


def test_a_forgotten_return_is_no_loss():
    with pytest.raises(UserError, match="Expected a loss"):
        minimize(per_candidate(lambda x: None), 3, BRIEF)


def test_the_hybrid_cannot_differentiate_it():
    with pytest.raises(UserError, match="differentiable"):
        minimize(furthest, 3, Settings(algorithm=Hybrid(), stop=Stop(generations=1)))


@pytest.mark.parametrize("genes", [5, 8])  # the second is the population, which hides the mistake
@pytest.mark.parametrize("unmarked", [lambda x: sum(v * v for v in x), lambda x: x[0] - x[1] ** 2])
def test_a_loss_per_gene_is_refused(unmarked, genes):
    with pytest.raises(UserError, match="per_candidate"):
        minimize(unmarked, genes, Settings(algorithm=CMAES(population=8)))


def test_only_a_function_that_has_never_run_is_told_how_it_is_called():
    with pytest.raises(TypeError) as unmarked:
        minimize(lambda x: np.sum(x**2), 3, BRIEF)
    assert "per_candidate" in unmarked.value.__notes__[0]
    axes = iter([1, "a later mistake"])
    with pytest.raises(TypeError) as later:
        minimize(lambda x: x.sum([next(axes)]), 3, BRIEF)
    assert not hasattr(later.value, "__notes__")
