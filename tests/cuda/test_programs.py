import pytest

from tests.core.test_tracing import FORMULAS, assert_agrees
from tests.simulators import test_episodes, test_formulas


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_the_same_on_plain_numbers_and_in_the_kernels(name, fused):
    assert_agrees(name, fused)


@pytest.mark.parametrize("name", test_episodes.CASES)
def test_a_score_is_the_mean_of_the_plain_episodes(name, fused):
    test_episodes.assert_agrees(name, fused, episodes=37 if name == "data" else 3)


def test_the_kernel_computes_the_users_formula(fused):
    test_formulas.assert_agrees(fused)
