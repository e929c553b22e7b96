import pytest

from tests.core.test_tracing import FORMULAS, assert_agrees


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_the_same_on_plain_numbers_and_in_the_kernels(name, fused):
    assert_agrees(name, fused)
