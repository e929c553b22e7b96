"""The built-in simulators on plain floats, beside Gymnasium and models written from the papers."""

from collections import deque

import numpy as np
import pytest
from scipy import stats

from neuroevo.simulators import SIMULATORS, Draws, LostSales, Perishable, SwingUp

GYMNASIUM = {
    "cartpole": "CartPole-v1",
    "acrobot": "Acrobot-v1",
    "mountain_car": "MountainCar-v0",
    "pendulum": "Pendulum-v1",
}


class Given(Draws):
    def __init__(self, chance):
        self._chance = lambda: chance


@pytest.mark.parametrize("name", GYMNASIUM)
def test_each_step_is_gymnasiums(name):
    env, ours = pytest.importorskip("gymnasium").make(GYMNASIUM[name]), SIMULATORS[name]()
    assert ours.steps == env.spec.max_episode_steps
    rng, ends, firsts = np.random.default_rng(0), 0, []
    for seed in range(4):
        env.reset(seed=seed)
        for _ in range(ours.steps):
            state = tuple(map(float, env.unwrapped.state))
            # Pushing along with the motion reaches the walls, the speed limits and the goals.
            action = rng.uniform(-3, 3) if name == "pendulum" else int(rng.integers(ours.actions))
            if name != "pendulum" and seed % 2:
                action = (ours.actions - 1) * int(state[-1] > 0)
            seen, reward, ended, *_ = env.step(np.array([action]) if name == "pendulum" else action)
            state, cost, done = ours.step(state, (action,), None)
            assert state == pytest.approx(tuple(env.unwrapped.state), abs=1e-5)
            assert (cost, done) == (pytest.approx(-reward), ended)
            if name != "mountain_car":
                assert ours.observe(state) == pytest.approx(tuple(seen), abs=1e-5)
            if ended:
                ends += 1
                break
    assert ends or name == "pendulum"
    for seed in range(300):
        env.reset(seed=seed)
        firsts.append(env.unwrapped.state)
    for extreme, chance in ((np.min, 0), (np.max, 1)):
        assert ours.reset(Given(chance)) == pytest.approx(extreme(firsts, 0), rel=0.05)


def test_the_swing_up_solves_its_equations_of_motion():
    rng = np.random.default_rng(0)
    for *state, action in rng.uniform(-1, 1, (50, 5)) * (2.6, 10, 7, 10, 1.5):
        _, speed, angle, spin = state
        # A cart and a rod of 0.5 kg each; the rod's centre is 0.3 m from its pivot.
        masses = [[1.0, -0.15 * np.cos(angle)], [-0.15 * np.cos(angle), 0.5 * 0.6**2 / 3]]
        push = 10 * np.clip(action, -1, 1) - 0.1 * speed - 0.15 * spin**2 * np.sin(angle)
        moving, turning = np.linalg.solve(masses, [push, 0.15 * 9.82 * np.sin(angle)])
        after = np.array(state) + 0.01 * np.array([speed, moving, spin, turning])
        reward = (np.cos(after[2]) + 1) / 2 * np.cos(np.pi * after[0] / 4.8)
        found, cost, done = SwingUp().step(tuple(state), (action,), None)
        assert (*found, cost, done) == pytest.approx((*after, -reward, abs(after[0]) > 2.4))


@pytest.mark.parametrize(
    ("lead_time", "demand"), [(1, "poisson"), (4, "poisson"), (3, "geometric")]
)
def test_lost_sales_keeps_its_books(lead_time, demand):
    ours, rng = (
        LostSales(lead_time, 9, demand=demand, steps=60, warm_up=10),
        np.random.default_rng(1),
    )
    state, shelf, coming = ours.reset(None), 0, deque([5] * lead_time)
    for period in range(60):
        order, chance = int(rng.integers(10)), rng.random()
        wanted = (
            stats.poisson(5).ppf(chance)
            if demand == "poisson"
            else stats.geom(1 / 6).isf(chance) - 1
        )
        shelf += coming.popleft()
        assert state[1:] == (shelf, *coming)
        coming.append(order)
        lost, shelf = max(wanted - shelf, 0), max(shelf - wanted, 0)
        state, cost, _ = ours.step(state, (order / 5 - 1,), Given(chance))
        assert cost == pytest.approx((period >= 10) * (shelf + 9 * lost) / 50)


@pytest.mark.parametrize(("life", "lead_time"), [(2, 1), (2, 2), (4, 2)])
def test_perishable_stock_keeps_its_books(life, lead_time):
    ours, rng = Perishable(life, lead_time, warm_up=5), np.random.default_rng(2)
    state, units = ours.reset(None), []  # the first day on which each can be sold
    for day in range(60):
        order, chance = int(rng.integers(11)), rng.random()
        wanted = round(stats.gamma(4).ppf(chance))
        units += [day + lead_time] * order
        sold = min(wanted, sum(first <= day for first in units))
        wasted = units[sold:].count(day - life + 1)
        units = units[sold + wasted :]
        cost = 3 * order + 5 * (wanted - sold) + 7 * wasted + sum(first <= day for first in units)
        state, found, _ = ours.step(state, (order / 2 - 2,), Given(chance))
        assert found == pytest.approx((day >= 5) * 0.99 ** (day - 5) * cost)


def test_draws_follow_their_laws():
    for chance in (0.001, 0.3, 0.77, 0.9999):
        draws = Given(chance)
        assert draws.normal(1, 2) == pytest.approx(stats.norm(1, 2).ppf(chance), abs=1e-5)
        assert draws.integer(10) == int(10 * chance)
        for mean in (0.2, 300):
            assert draws.poisson(mean) == stats.poisson(mean).ppf(chance)
