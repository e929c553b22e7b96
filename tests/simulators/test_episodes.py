"""Each backend beside the simulator's own code, run on plain floats with the same draws."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest
import torch

from neuroevo import CMAES, DE, GA, PGPE, Hybrid, Network, Settings, Stop, ops, train_policy
from neuroevo.api.running import new_run, run_many
from neuroevo.backends import choose_backend
from neuroevo.backends.cpu import episodes, pieces
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.variation import CHUNK_ELEMENTS
from neuroevo.simulators import SIMULATORS, Draws
from neuroevo.simulators.dynamics import trace_simulator
from neuroevo.tasks.episodes import PolicyInstance


@dataclass(frozen=True)
class Heater:
    steps: int = 20
    actions: int = 1
    leak: float = 0.1

    def reset(self, draws):
        return (10 + 5 * draws.normal(),)

    def observe(self, state):
        return ((state[0] - 20) / 5,)

    def step(self, state, action, draws):
        heat = ops.clip(action[0], 0, 3)
        warmth = state[0] - self.leak * (state[0] - 5) + heat + 0.1 * draws.normal()
        return (warmth,), (warmth - 20) ** 2, False


class Place(NamedTuple):
    row: float
    level: float
    wet: float


class Reservoir:
    """Rows of data, a table that the policy's own state looks into, and an end that it does not."""

    steps, actions = 12, 2
    rain = np.random.default_rng(0).uniform(0, 2, (40, 2))

    def reset(self, draws):
        return Place(3 * draws.episode + draws.integer(3), 1.0, False)

    def observe(self, state):
        return state.level, state.wet, ops.take(self.rain, state.row)[1], 0.5

    def step(self, state, action, draws):
        rain, price = ops.take(self.rain, state.row)
        level = ops.where(rain > 1, state.level + rain, state.level) - ops.tanh(action[0])
        cost = (
            ops.take([4.0, 1.0, 0.0, 2.0], level) + price * action[1] ** 2 + draws.poisson(rain, 8)
        )
        return Place(state.row + 1, level, rain > 1), cost, state.row >= 30


class Arrays(Heater):
    def reset(self, draws):
        return np.array([draws.normal(), 1.0])

    def observe(self, state):
        return state / 2

    def step(self, state, action, draws):
        state = np.array([[0.4, 0.1], [0.0, 0.3]]) @ (2 * state) + ops.clip(action, -0.2, 0.2)
        return state, state @ state, False


CASES = {
    name: (
        replace(
            kind(), steps=12, **({"warm_up": 2} if name in ("lost_sales", "perishable") else {})
        ),
        [5],
        0,
    )
    for name, kind in SIMULATORS.items()
}
CASES |= {
    "memory": (Heater(), [3], 2),
    "arrays": (Arrays(5), [3], 0),
    "data": (Reservoir(), [], 0),
    "wide": (Reservoir(), [40], 0),
    "deep": (Heater(steps=5), [20, 33], 1),
}


class SameDraws(Draws):
    def __init__(self, key, episode, step):
        self.episode, self._key = float(episode), formulas.draws.draw(key, episode)
        self._step, self._indices = step, iter(range(100))

    def _chance(self):
        return float(formulas.draws.episode_chance(self._key, self._step, next(self._indices)))


def total_cost(simulator, model, memory, key, episode):
    state, total, kept = simulator.reset(SameDraws(key, episode, 0)), 0.0, [0.0] * memory
    for step in range(simulator.steps):
        signal = np.array([*simulator.observe(state), *kept], float)
        for depth, (weights, biases) in enumerate(model.layers()):
            signal = weights @ (np.tanh(signal) if depth else signal) + biases
        action, kept = signal[: simulator.actions], signal[simulator.actions :]
        action = (action.argmax(),) if getattr(simulator, "discrete", False) else tuple(action)
        state, cost, done = simulator.step(state, action, SameDraws(key, episode, step + 1))
        total += cost
        if done:
            break
    return total


def assert_agrees(name, place, episodes=5):
    simulator, hidden, memory = CASES[name]
    settings = Settings(network=Network(hidden=hidden), **place)
    instance = PolicyInstance(trace_simulator(simulator, memory), settings, episodes)
    task = instance.task([instance], settings, torch.device(place["device"]))
    genomes = 0.4 * torch.randn(2, 2, task.genes, generator=torch.Generator().manual_seed(0))
    keys = torch.tensor([7, -8], dtype=torch.int32)
    given = (each.to(task.device) for each in (genomes, torch.zeros(2, dtype=torch.int64), keys))
    backend = choose_backend(place["backend"], task)
    expected = [
        np.mean(
            [total_cost(simulator, instance.model(genome), memory, key, e) for e in range(episodes)]
        )
        for key, own in zip(keys, genomes.numpy(), strict=True)
        for genome in own
    ]
    assert backend.name == place["backend"]
    assert backend.score(*given).flatten().tolist() == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("name", CASES)
def test_a_score_is_the_mean_of_the_plain_episodes(name, place):
    assert_agrees(name, place)


def test_episodes_that_do_not_fit_at_once_give_the_same(place, monkeypatch):
    monkeypatch.setattr("neuroevo.backends.cpu.episodes.TAPE_FLOATS", 1)
    monkeypatch.setitem(CHUNK_ELEMENTS, "cpu", 200)
    assert_agrees("data", place, episodes=37)


@pytest.mark.parametrize("name", ["memory", "data"])
def test_a_step_that_is_compiled_in_pieces_gives_the_same(name, monkeypatch):
    monkeypatch.setattr(episodes, "LONGEST_WHOLE", 0)
    monkeypatch.setattr(pieces, "PIECE", 2 if name == "memory" else 15)
    for cached in ("_compiled", "_compiled_writer"):
        monkeypatch.setattr(episodes, cached, getattr(episodes, cached).__wrapped__)
    assert_agrees(name, {"backend": "fused", "device": "cpu"})


def settings_for(algorithm, generations=6, **others):
    return Settings(
        network=Network(hidden=[3]),
        algorithm=algorithm,
        stop=Stop(generations=generations),
        **others,
    )


ALGORITHMS = [
    GA(population=8),
    DE(population=8),
    CMAES(population=8),
    PGPE(population=8),
    Hybrid(population=4, elites=2, steps=1),
]


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda each: each.name)
def test_a_run_is_the_same_alone_packed_and_resumed(algorithm):
    simulators = [Heater(4, leak=leak) for leak in (0.1, 0.3, 1)]
    settings = [settings_for(algorithm, seed=seed, device="cpu") for seed in range(3)]
    runs = [
        new_run(PolicyInstance(trace_simulator(each), own, 5), own)
        for each, own in zip(simulators, settings, strict=True)
    ]
    assert len({run.shape for run in runs}) == 1
    for simulator, own, packed in zip(simulators, settings, run_many(runs), strict=True):
        early = train_policy(simulator, replace(own, stop=Stop(generations=2)), episodes=5)
        for resume in (None, early.snapshot):
            alone = train_policy(simulator, own, episodes=5, resume=resume)
            assert (alone.loss, alone.genome.tolist()) == (packed.loss, packed.genome.tolist())


def test_the_reported_loss_is_what_the_model_costs_on_new_episodes(place):
    heater = Heater()
    result = train_policy(heater, settings_for(CMAES(), 60, **place), episodes=4)
    key = torch.tensor(12345, dtype=torch.int32)
    costs = [total_cost(heater, result.model, 0, key, episode) for episode in range(100)]
    assert abs(result.loss - np.mean(costs)) < 3.5 * np.std(costs) / 10
    assert result.loss < 0.2 * result.history.mean[0]


def test_a_validation_simulator_chooses_and_is_reported():
    result = train_policy(Heater(), settings_for(CMAES(), 30), validation=Heater(leak=0.4))
    assert result.validation_loss > 2 * result.loss


def test_episodes_that_go_by_number_cover_the_same_rows_in_every_score():
    class Rows(Heater):
        def step(self, state, action, draws):
            return state, ops.take([1, 2, 9], draws.episode) + 0 * action[0], False

    result = train_policy(Rows(1), settings_for(CMAES(), 1), episodes=3)
    assert [result.loss, *result.history.best] == pytest.approx([4] * 3)


def test_memory_solves_what_no_reflex_can():
    class Recall:
        steps, actions = 3, 1

        def reset(self, draws):
            cue = 2 * draws.integer(2) - 1
            return cue, cue

        def observe(self, state):
            return state[1:]

        def step(self, state, action, draws):
            return (state[0], 0.0), (action[0] - state[0]) ** 2, False

    losses = [train_policy(Recall(), settings_for(CMAES(), 150), memory=n).loss for n in (0, 1)]
    assert losses == pytest.approx([2, 0], abs=0.1)


def test_a_discrete_model_plays_gymnasiums_cartpole():
    env = pytest.importorskip("gymnasium").make("CartPole-v1")
    model = train_policy("cartpole", Settings(stop=Stop(generations=60))).model
    seen, _ = env.reset(seed=0)
    for _ in range(500):
        seen, _, fell, *_ = env.step(model.predict([seen])[0])
        assert not fell


def test_a_long_sum_keeps_its_precision():
    class Steady(Heater):
        def step(self, state, action, draws):
            return state, 0.1 + 0 * action[0], False

    result = train_policy(
        Steady(1_000_000), settings_for(CMAES(population=4), 0), episodes=1, test_episodes=1
    )
    assert result.loss == pytest.approx(100_000, rel=1e-6)
