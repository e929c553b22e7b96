import numpy as np
import pytest
import torch

from neuroevo import Hybrid, Network, Settings, Stop, train
from tests.reference import CRITERIA, evolution, random_task, reference_network, same_bits

ALONE = {"name": "hybrid", "population": 1, "elites": 1, "rows_per_step": None}
FIXED = {"learning_rate_spread": 1, "weight_decay_spread": 1}


def genome_of(network):
    layers = [each for each in network if isinstance(each, torch.nn.Linear)]
    units = [torch.column_stack(list(layer.parameters())) for layer in layers]
    return torch.cat([each.flatten() for each in units]).detach()


def reference_descent(task, genome, optimizer, steps, **options):
    network = reference_network(task.topology, genome).requires_grad_()
    optimizer = optimizer(network.parameters(), **options)
    inputs, targets, _ = (columns[0].T.double().cpu() for columns in task.patterns)
    for _ in range(steps):
        optimizer.zero_grad()
        CRITERIA[task.loss](network(inputs), targets).backward()
        optimizer.step()
    return genome_of(network)


def before_and_after(task, place, run, generations):
    pack = evolution(task, place, ALONE | FIXED | run)
    first = torch.tensor(pack.snapshots()[0].state["genomes"][0])
    pack.advance(generations)
    return first, pack.snapshots()[0].state["genomes"][0]


@pytest.mark.parametrize(
    ("sizes", "rows", "loss", "network"),
    [
        ((1, 1), 1, "mse", {"bias": False}),
        ((6, 3, 3, 1), 94, "mse", {"activation": "identity"}),
        ((12, 9, 1), 192, "mse", {"activation": "sigmoid", "output": "sigmoid"}),
        ((48, 64, 18), 300, "mae", {"activation": "relu"}),
        ((7, 5, 3), 33, "mae", {"bias": False, "output": "tanh"}),
        ((9, 13, 4), 77, "cross_entropy", {}),
        ((5, 7, 6, 3), 40, "mse", {"activation": "gelu", "output": "sine"}),
        ((5, 7, 3), 40, "mse", {"activation": "swish"}),
        ((131, 83, 29, 2), 600, "mse", {}),
    ],
)
def test_momentum_steps_match_torchs_sgd(place, sizes, rows, loss, network):
    task = random_task(sizes, rows, loss=loss, network=network, device=place["device"])
    run = {"optimizer": "momentum", "steps": 2, "learning_rate": 0.05, "weight_decay": 0}
    first, last = before_and_after(task, place, run | {"momentum": 0.7}, 2)
    expected = reference_descent(task, first, torch.optim.SGD, 4, lr=0.05, momentum=0.7)
    assert (expected - first).abs().max() > 1e-3
    np.testing.assert_allclose(last, expected, atol=2e-6)


@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_adam_steps_match_torchs_adamw(place, momentum):
    task = random_task((5, 7, 2), device=place["device"])
    first, last = before_and_after(task, place, {"weight_decay": 0.3, "momentum": momentum}, 2)
    options = {"lr": 0.01, "weight_decay": 0.3, "betas": (momentum, 0.999)}
    expected = reference_descent(task, first, torch.optim.AdamW, 20, **options)
    np.testing.assert_allclose(last, expected, atol=3e-5)


def test_the_learning_rate_halves_each_half_life(place):
    task = random_task((1, 1), network={"bias": False}, device=place["device"])
    task.patterns.inputs.zero_()  # so that decay alone moves the weight
    run = {"steps": 1, "learning_rate": 0.5, "weight_decay": 1, "half_life": 1}
    first, last = before_and_after(task, place, run, 3)
    np.testing.assert_allclose(last, first * 0.5 * 0.75 * 0.875, rtol=1e-5)


@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_the_targets_unit_does_not_change_what_is_learnt(optimizer):
    inputs = np.random.default_rng(0).normal(size=(200, 3))
    settings = Settings(algorithm=Hybrid(optimizer=optimizer), stop=Stop(generations=3))
    small, large = (train(inputs, unit * inputs[:, 0] ** 2, settings) for unit in (1e-6, 1e6))
    np.testing.assert_allclose(small.model.genome, large.model.genome, atol=1e-4)


def test_only_the_best_learn(place):
    run = {"name": "hybrid", "population": 8, "elites": 8, "learners": 3}
    pack = evolution(random_task(device=place["device"]), place, run)
    before = pack.snapshots()[0].state["genomes"]
    pack.advance(1)
    after = pack.snapshots()[0].state["genomes"]
    assert [genome in after.tolist() for genome in before.tolist()] == [False] * 3 + [True] * 5


def test_validation_rows_rank_the_population_unless_told_otherwise(place):
    task = random_task(validation=15, device=place["device"])
    for rank_by, sorted_losses in (("validation", False), ("training", True)):
        (end,) = evolution(task, place, {"name": "hybrid", "rank_by": rank_by}).run()
        assert (np.diff(end.state["scores"]) >= 0).all()
        assert (np.diff(end.state["losses"]) >= 0).all() == sorted_losses
        assert end.state["scores"][0] == pytest.approx(end.history[-1, 0 if sorted_losses else 2])


def test_evolution_drops_inputs_that_only_mislead_and_their_weights_are_zero():
    rng = np.random.default_rng(0)
    inputs, held_out = rng.normal(size=(2, 40, 12))
    hybrid = Hybrid(population=32, input_flips=0.1, learning_rate=0.05, weight_decay=0)
    settings = Settings(network=Network(hidden=[]), algorithm=hybrid, stop=Stop(generations=80))
    targets = inputs[:, 0] + inputs[:, 1] + rng.normal(0, 0.5, 40)
    result = train(inputs, targets, settings, validation=(held_out, held_out[:, :2].sum(1)))
    assert result.population["inputs"][0, :2].all()
    assert result.population["inputs"][:, 2:].mean() < 0.6
    for model, in_use in zip(result.models(), result.population["inputs"], strict=True):
        assert ((model.layers()[0][0][0] != 0) == in_use).all()


def test_a_learning_rate_that_is_far_too_low_evolves_upwards():
    run = {"name": "hybrid", "learning_rate": 1e-4, "stop": Stop(generations=40)}
    (end,) = evolution(random_task(), {"device": "cpu"}, run).run()
    assert np.median(end.state["learning_rate"]) > 1e-3


def test_any_number_of_threads_gives_the_same_bits():
    task, before = random_task((48, 64, 18), 3000, validation=50), torch.get_num_threads()
    run = {"name": "hybrid", "population": 11, "stop": Stop(generations=3)}
    ends = []
    for count in (1, 2, 7, before):
        torch.set_num_threads(count)
        ends += evolution(task, {"device": "cpu"}, run).run()
    assert all(same_bits(ends[0], other) for other in ends[1:])
