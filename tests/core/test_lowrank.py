"""What low-rank search does beyond the promises of every algorithm."""

import numpy as np
import pytest
import torch

from neuroevo import LowRank, Network, Settings, Stop, UserError, minimize, train, train_policy
from neuroevo.algorithms import lowrank
from neuroevo.simulators import SIMULATORS
from tests.core.test_limits import LargestTensor
from tests.reference import (
    CRITERIA,
    evolution,
    random_task,
    reference_loss,
    reference_network,
    with_rows,
)


@pytest.mark.parametrize("rank", [1, 3])
def test_the_step_follows_the_gradient_in_each_layer(place, rank):
    task = random_task((6, 5, 3), 40, device=place["device"])
    search = evolution(task, place, {"name": "lowrank", "population": 20_000, "rank": rank})
    before = torch.tensor(search.snapshots()[0].state["genomes"][0])
    search.advance(1)
    move = torch.tensor(search.snapshots()[0].state["genomes"][0]) - before
    network = reference_network(task.topology, before).requires_grad_()
    inputs, targets, _ = (columns[0].T.double().cpu() for columns in task.patterns)
    CRITERIA["mse"](network(inputs), targets).backward()
    for layer, linear in zip(task.layers, network[::2], strict=True):
        slope = torch.column_stack([linear.weight.grad, linear.bias.grad]).flatten()
        assert torch.cosine_similarity(move[layer.offset : layer.end], -slope, 0) > 0.95


def test_a_weight_moves_by_about_the_learning_rate_over_the_root_of_its_inputs(place):
    task = random_task((400, 100, 1), 20, device=place["device"])
    run = {"name": "lowrank", "population": 200, "learning_rate": 0.2, "half_life": 1}
    search, means = evolution(task, place, run), []
    for _ in range(3):
        means.append(search.snapshots()[0].state["genomes"][0, :40_100])
        search.advance(1)
    # A normal merit's root mean square is 1.25 times its mean size.
    assert np.diff(means, axis=0).std(1) == pytest.approx([0.0125, 0.00625], rel=0.15)


def test_no_tensor_grows_with_population_times_weights():
    task = random_task((300, 300, 2), 8)
    with LargestTensor() as largest:
        evolution(
            task, {"device": "cpu", "backend": "bmm"}, {"name": "lowrank", "population": 400}
        ).run()
    assert largest.elements < 400 * task.genes / 30


def test_the_result_is_scored_on_all_rows_though_the_mean_sees_a_sample(place, monkeypatch):
    monkeypatch.setattr(lowrank, "STEADY_ROWS", 10)
    task = random_task(rows=60, device=place["device"])
    (end,) = evolution(task, place, {"name": "lowrank", "batch": 8}).run()
    expected = reference_loss(task, torch.tensor(end.outcome["genome"]))
    assert end.outcome["loss"] == pytest.approx(expected, rel=1e-5)
    assert not np.isclose(end.history[:, 0], expected, rtol=1e-5).any()
    assert end.outcome["evaluations"] == 1 + 10 * 25


@pytest.mark.parametrize("loss", ["accuracy", torch.nn.functional.cross_entropy])
def test_it_classifies_under_a_loss_with_no_gradient_or_ones_own(place, loss):
    inputs = np.random.default_rng(0).normal(size=(200, 4))
    labels = (inputs[:, 0] > inputs[:, 1]).astype(int)
    search = {"algorithm": LowRank(population=64), "stop": Stop(generations=60), "loss": loss}
    result = train(inputs, labels, Settings(**search, **place))
    assert (result.model.predict(inputs) == labels).mean() > 0.95


def test_it_improves_a_policy():
    search = {"algorithm": LowRank(population=32, step=0.5, learning_rate=0.3), "device": "cpu"}
    settings = Settings(network=Network(hidden=[8]), stop=Stop(generations=30), **search)
    history = train_policy(SIMULATORS["lost_sales"](), settings, episodes=4).history
    assert history.best.min() < 0.6 * history.best[0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: LowRank(population=7), "even"),
        (lambda: LowRank(rank=17), "rank=17"),
        (lambda: LowRank(integers=True), "no whole genes"),
        (lambda: Settings(algorithm=LowRank(), stop=Stop(diversity=0.1)), "only a mean"),
        (lambda: minimize(sum, 3, Settings(algorithm=LowRank())), "Use algorithm=pgpe"),
    ],
)
def test_mistakes_name_their_cause(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()


def test_recorded_generations_are_those_of_plain_steps(monkeypatch):
    """Members that are factors are recorded, though as genomes they would be too many."""
    task = with_rows(random_task((6, 9, 2), 90), batch=20)
    place, run = {"device": "cpu", "backend": "fused"}, {"name": "lowrank", "population": 40}
    ends = []
    for most in (task.genes, 0):
        monkeypatch.setattr("neuroevo.backends.cpu.MOST_RECORDED", most)
        search = evolution(task, place, run)
        assert search.backend.records(search.pack) == bool(most)
        ends += search.run()
    np.testing.assert_allclose(*(end.state["genomes"] for end in ends), atol=1e-4)
