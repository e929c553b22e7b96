import math
import random

import numpy as np
import pytest

from neuroevo import CMAES, Settings, Stop, UserError, ops, train_policy
from tests.simulators.test_episodes import Heater

SHORT = Settings(algorithm=CMAES(population=4), stop=Stop(generations=1))
calls, rng = [], np.random.default_rng(0)


def with_step(step):
    return type("Broken", (Heater,), {"step": lambda self, *given: step(*given)})()


ON_A_LINE = {
    "ops.where": lambda x, a, draws: (x, a[0] if a[0] > 0 else 0, False),
    "ops.maximum": lambda x, a, draws: (x, max(a[0], 0), False),
    "ops.sin": lambda x, a, draws: (x, math.sin(a[0]), False),
    "ops.take": lambda x, a, draws: (x, [1, 2][ops.floor(a[0])], False),
    "ops.clip": lambda x, a, draws: (x, np.clip(a[0], 0, 1), False),
    "read an array with": lambda x, a, draws: (x, np.ones(2)[ops.floor(a[0])], False),
    "use // and %": lambda x, a, draws: (x, ops.floor(a[0]) & 1, False),
    "IndexError": lambda x, a, draws: (x, a[1], False),
    "are tuples": lambda x, a, draws: (x, a * 2.0, False),
    "tuples: take their numbers": lambda x, a, draws: (x, 1 - a, False),
    "Comparing a whole array": lambda x, a, draws: (x, a[0], ops.clip(a, 0, 1) > 0),
    "most=": lambda x, a, draws: (x, draws.poisson(a[0]), False),
}
OTHERS = {
    "step must return the next state, the cost": lambda x, a, draws: (x, a[0]),
    "the cost comes before the end": lambda x, a, draws: (x, a[0] > 1, a[0] ** 2),
    "as a tuple of numbers": lambda x, a, draws: (x[0], a[0], False),
    "a state of 2 numbers": lambda x, a, draws: ((*x, 1), a[0], False),
    "Expected one number": lambda x, a, draws: (x, (a,), False),
    "does not depend on the action": lambda x, a, draws: (a, 1.0, False),
    "all randomness from draws": lambda x, a, draws: (x, a[0] + (random.random() < 1e-9), False),
    "all randomness from": lambda x, a, draws: (x, a[0] + (rng.random() < 1e-9), False),
    "changes in the state": lambda x, a, draws: (
        x,
        a[0] + (calls.append(0) or len(calls) > 99),
        False,
    ),
}


@pytest.mark.parametrize("remedy", ON_A_LINE)
def test_code_that_cannot_be_traced_is_shown_with_its_remedy(remedy):
    step = ON_A_LINE[remedy]
    with pytest.raises(UserError, match=remedy) as caught:
        train_policy(with_step(step), SHORT)
    assert str(caught.value).startswith(f"{__file__}, line {step.__code__.co_firstlineno}: ")


@pytest.mark.parametrize("message", OTHERS)
def test_a_step_that_breaks_the_interface_is_refused(message):
    with pytest.raises(UserError, match=message):
        train_policy(with_step(OTHERS[message]), SHORT)


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (object(), {}, "lacks steps, actions, reset"),
        (
            type("Sure", (Heater,), {"step": lambda self, x, a: (x, a[0], False)})(),
            {},
            r"Sure.step as `def step\(self, state, action, draws\)`",
        ),
        ("pendulm", {}, "pendulum"),
        (Heater(steps=10**7), {}, "steps"),
        (Heater(), {"episodes": 0}, "episodes"),
        (Heater(), {"validation": "pendulum"}, "as many observations"),
        (Heater(), {"settings": Settings(batch=8)}, "batch is for rows"),
    ],
)
def test_bad_arguments_are_named(simulator, options, message):
    with pytest.raises(UserError, match=message):
        train_policy(simulator, **options)


def test_observed_takes_a_lone_name_whole_and_needs_a_name_for_each_input(tmp_path):
    def named(observed, **more):
        return type("Named", (Heater,), {"observed": observed, **more})()

    train_policy(named("inside"), SHORT, out=tmp_path / "lone")
    assert (tmp_path / "lone/episode.csv").read_text("utf-8-sig").startswith("step,inside,")
    with pytest.raises(UserError, match="a name twice"):
        train_policy(named(("x", "x"), observe=lambda _, state: state * 2), SHORT)
    with pytest.raises(UserError, match="observe returns 1, and observed has 2"):
        train_policy(named(("x", "y")), SHORT)


def test_an_edited_simulator_never_runs_the_old_kernel_or_resumes(tmp_path):
    first = with_step(lambda x, a, draws: (x, 1 + 0 * a[0], False))
    assert train_policy(first, SHORT, out=tmp_path).loss == pytest.approx(20)
    for cost, step in (
        (40, lambda x, a, draws: (x, 2 + 0 * a[0], False)),
        (-20, lambda x, a, draws: (x, 0 * a[0] - 1, False)),
    ):
        assert train_policy(with_step(step), SHORT).loss == pytest.approx(cost)
        with pytest.raises(UserError, match="another out="):
            train_policy(with_step(step), SHORT, out=tmp_path)
