"""Each operation, on every backend and as a slope, beside plain Python and autograd."""

import math
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
import torch

from neuroevo import UserError, ops
from neuroevo.backends import choose_backend
from neuroevo.formulas.on_torch import run
from neuroevo.formulas.program import Program
from neuroevo.formulas.slopes import with_slope
from neuroevo.formulas.tracing import traced
from neuroevo.networks.topology import Topology
from neuroevo.state import Patterns
from neuroevo.tasks.rows import Rows
from tests.reference import scores

POINTS = [-30.5, -3.3, -1.0, -0.25, 0.1, 0.75, 2.0, 9.5, 70.25]
# Each with the same thing in plain Python.
FORMULAS = {
    "arithmetic": (lambda x: (2 - x) / (x * x + 1) * -x + 1 / x, None),
    "powers": (lambda x: x**3 + x**-2 + abs(x) ** 0.5 + abs(x) ** 1.5 + 1.1**x + x**0, None),
    "whole parts": (lambda x: x % 0.6 + x // 0.7 + 5.03 % x + ops.floor(x * 1.1), None),
    "conditions": (lambda x: ((x > 0) & (x <= 2)) * x + ((x == -1) | (x >= 9)) - (x != 2), None),
    "choices": (
        lambda x: (
            ops.where(x > 1, 2, 3) + ops.clip(x, -1, 5) + ops.minimum(3, x) * ops.maximum(x, -x)
        ),
        lambda x: (2 if x > 1 else 3) + min(max(x, -1), 5) + min(3, x) * max(x, -x),
    ),
    "circular": (lambda x: ops.sin(x) + 2 * np.cos(x), lambda x: math.sin(x) + 2 * math.cos(x)),
    "exponential": (
        lambda x: ops.exp(x / 9) + ops.log(ops.abs(x)) + ops.tanh(x) + ops.sigmoid(x),
        lambda x: math.exp(x / 9) + math.log(abs(x)) + math.tanh(x) + 1 / (1 + math.exp(-x)),
    ),
    "guarded": (lambda x: ops.where(x > 0, ops.sqrt(x), x), lambda x: x**0.5 if x > 0 else x),
}


def in_a_kernel(program, points, place):
    """As a network's output unit. Its absolute error from -100 is then the value plus 100."""
    one = torch.ones(1, 1, 1, device=place["device"])
    task = Rows(Topology((1, 1), output=program, bias=False), "mae", Patterns(one, -100 * one, one))
    genomes = one.new_tensor(points).view(1, -1, 1)
    return scores(choose_backend(place["backend"], task), genomes)[0].cpu().double() - 100


def assert_agrees(name, place):
    function, plain = FORMULAS[name]
    points = [x for x in POINTS if (plain or function)(x) > -100]
    expected = [(plain or function)(x) for x in points]
    np.testing.assert_allclose([function(x) for x in points], expected, rtol=1e-12)
    np.testing.assert_allclose(
        in_a_kernel(traced(function), points, place), expected, rtol=1e-5, atol=3e-5
    )


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_the_same_on_plain_numbers_and_in_the_kernels(name, place):
    assert_agrees(name, place)


@pytest.mark.parametrize(
    "name", ["arithmetic", "powers", "choices", "circular", "exponential", "guarded"]
)
def test_slopes_are_the_differences(name):
    function, x = FORMULAS[name][0], torch.tensor(POINTS, dtype=torch.float64) + 0.01
    value, slope = run(with_slope(traced(function)), x)
    torch.testing.assert_close(value, function(x))
    torch.testing.assert_close(
        slope, (function(x + 1e-6) - function(x - 1e-6)) / 2e-6, rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(
    "function",
    [ops.log, ops.sqrt, lambda x: ops.maximum(x, ops.sqrt(x)), lambda x: ops.cos(ops.sqrt(x))],
)
def test_what_is_undefined_is_never_a_good_loss(function, place):
    assert in_a_kernel(traced(function), [-1.0, 1.0], place).isinf().tolist() == [True, False]


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (lambda x: math.sin(x), "ops.sin"),
        (lambda x: [1, 2][x], "ops.where"),
        (lambda x: x > 0 and x, r"& \| ~"),
        (lambda x: np.maximum(x, 0), "ops.maximum"),
        (lambda x: x.mean(), "AttributeError"),
    ],
)
def test_code_that_cannot_be_traced_is_named_with_its_remedy(function, remedy):
    with pytest.raises(UserError, match=rf"test_tracing.py, line \d+: \(lambda x(.|\n)*{remedy}"):
        traced(function)


def test_a_stored_program_holds_operations_and_numbers_only():
    program = traced(partial(ops.clip, low=0, high=6))
    assert Program.from_stored(asdict(program)) == program
    for step in (("__import__", 0), ("number", "exit()"), ("abs", "x")):
        with pytest.raises(ValueError, match=r"unknown|convert|invalid"):
            Program.from_stored({"steps": [step], "outputs": [0]})
