import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from neuroevo import CMAES, GA, Hybrid, Network, Settings, Stop, TorchModule, UserError, ops, train

RNG = np.random.default_rng(0)
X = RNG.normal([100, 0, -5], [20, 0.01, 1], (90, 3))
Y = 1000 + X @ [3, 500, -20]
BRIEF = Stop(generations=20)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTM(1, 3, batch_first=True), nn.Linear(3, 1)

    def forward(self, rows):
        return self.head(self.cell(rows[:, :, None])[0][:, -1])[:, 0]


def normalised():
    module = nn.Sequential(
        nn.Linear(3, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.GELU(), nn.Linear(6, 1)
    )
    module[0].requires_grad_(False)
    return module


def convolutional():
    return nn.Sequential(nn.Unflatten(1, (1, 3)), nn.Conv1d(1, 4, 2), nn.Flatten(), nn.Linear(8, 1))


@pytest.mark.parametrize("algorithm", [GA(population=16), Hybrid(population=3, steps=3)])
@pytest.mark.parametrize("make", [Recurrent, normalised, convolutional])
def test_any_module_evolves_and_is_left_as_it_was(make, algorithm, place):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = make()
    before = copy.deepcopy(module.state_dict())
    settings = Settings(network=TorchModule(module), algorithm=algorithm, stop=BRIEF, **place)
    result = train(X, Y, settings)
    exported = result.model.to_torch()(torch.tensor(X)).detach().numpy()
    assert result.loss < 0.9 * result.history.best[0]
    assert result.loss == pytest.approx(np.mean((exported[:, 0] - Y) ** 2), rel=1e-4)
    np.testing.assert_allclose(result.model.outputs(X), exported, rtol=1e-7)
    assert len(result.model.genome) == sum(
        p.numel() for p in module.parameters() if p.requires_grad
    )
    torch.testing.assert_close(module.state_dict(), before)
    assert module.training


@pytest.mark.parametrize(
    ("loss", "algorithm"),
    [
        (nn.HuberLoss(delta=5), Hybrid()),
        (lambda outputs, targets: (outputs - targets).abs().median(), GA()),
        (lambda outputs, targets: np.abs(outputs.numpy() - targets.numpy()).max(), CMAES()),
    ],
)
def test_a_loss_sees_the_users_units(loss, algorithm, place):
    result = train(X, Y, Settings(loss=loss, algorithm=algorithm, stop=BRIEF, **place))
    again = loss(torch.tensor(result.model.outputs(X)), torch.tensor(Y[:, None]))
    assert result.loss == pytest.approx(float(again), rel=1e-3, abs=1e-3)
    assert result.loss < result.history.best[0] / 2


def test_a_loss_of_classes_gets_their_indices():
    def share_wrong(scores, classes):
        return (scores.argmax(1) != classes).float().mean()

    labels = np.where(Y.mean() < Y, "high", "low")
    result = train(X, labels, Settings(loss=share_wrong, stop=BRIEF))
    assert result.loss == pytest.approx(np.mean(result.model.predict(X) != labels))
    assert result.loss < 0.05


def test_own_operators_replace_the_built_in_ones():
    ga = GA(
        population=4,
        replacement="children",
        selection=lambda losses, draws: torch.tensor([[0, 1, 1, 1]]),
        crossover=lambda own, other, draws: 10 * own + other,
        mutation=lambda children, draws: children + 0.5,
    )
    line = Network(hidden=[], bias=False)
    settings = Settings(network=line, algorithm=ga, scaling="none", stop=Stop(generations=1))
    result = train([1.0], [0.0], settings, known=[[4], [3], [2], [1]])
    assert result.population["genomes"].ravel().tolist() == [12.5, 21.5, 22.5, 22.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": lambda outputs, targets: outputs - targets}, "one number"),
        ({"loss": lambda o, t: (o > t).float().mean(), "algorithm": Hybrid()}, "needs gradients"),
        ({"network": nn.Linear(3, 1)}, "TorchModule"),
        ({"network": TorchModule(nn.Linear(4, 1))}, "rows of 3 inputs"),
        ({"network": TorchModule(nn.Linear(3, 2))}, r"\[rows, 1\]"),
        ({"network": TorchModule(nn.ReLU())}, "no parameters"),
        ({"algorithm": GA(mutation=lambda children, draws: children[0])}, "Your mutation"),
        ({"algorithm": "hybrid"}, r"Hybrid\(\)"),
        ({"algorithm": CMAES(), "network": Network(hidden=20_000)}, "separable=true"),
    ],
)
def test_mistakes_name_their_cause(options, message):
    with pytest.raises(UserError, match=message):
        train(X, Y, Settings(stop=BRIEF, **options))


@pytest.mark.parametrize(
    "activation", [lambda x: ops.maximum(x, 0) ** 1.5, lambda x: ops.where(x > 0, ops.sqrt(x), 0)]
)
def test_an_activation_with_a_flat_side_has_a_finite_slope(activation, place):
    network = Network(hidden=[6], activation=activation)
    result = train(X, Y, Settings(network=network, algorithm=Hybrid(), stop=BRIEF, **place))
    assert result.loss < 0.3 * result.history.best[0]


def test_a_folder_is_not_reused_for_an_object_that_has_changed(tmp_path):
    def module(activation):
        torch.manual_seed(0)
        return TorchModule(nn.Sequential(nn.Linear(3, 2), activation, nn.Linear(2, 1)))

    def shifted(outputs, targets):
        return ((outputs - targets + place["shift"].value) ** 2).mean()

    place, stop = {"shift": SimpleNamespace(value=0)}, Stop(generations=1)
    pairs = [
        ({"network": module(nn.Tanh())}, {"network": module(nn.ReLU())}),
        ({"loss": nn.HuberLoss()}, {"loss": nn.HuberLoss(delta=0.01)}),
        ({"loss": shifted}, {"loss": shifted}),
    ]
    for number, (first, second) in enumerate(pairs):
        for _ in range(2):
            train(X, Y, Settings(stop=stop, **first), out=tmp_path / str(number))
        place["shift"].value += 1
        with pytest.raises(UserError, match="another out="):
            train(X, Y, Settings(stop=stop, **second), out=tmp_path / str(number))
