"""The defaults, on inputs that invite a wrong answer."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from neuroevo import (
    GA,
    Hybrid,
    Model,
    Network,
    Settings,
    Snapshot,
    Stop,
    TorchModule,
    UserError,
    minimize,
    train,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
BRIEF = Stop(generations=20)


class RunningSum(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.head = nn.Linear(1, 256), nn.Linear(256, 1)

    def forward(self, rows):
        return self.head(self.wide(rows).tanh()).cumsum(0)


@pytest.mark.parametrize("algorithm", [GA(population=16), Hybrid(population=2, steps=1)])
def test_a_module_with_state_across_rows_sees_them_all_in_order(algorithm):
    module, inputs = RunningSum(), RNG.normal(size=(5000, 1))
    targets = module(torch.tensor(inputs).float()).detach().numpy()[:, 0]
    options = {"network": TorchModule(module), "scaling": "none", "algorithm": algorithm}
    result = train(inputs, targets, Settings(stop=Stop(generations=1), **options))
    assert result.loss < 1e-6 * targets.var()
    np.testing.assert_allclose(result.model.predict(inputs), targets, atol=1e-3 * targets.std())
    with pytest.raises(UserError, match="Leave batch out"):
        train(inputs, targets, Settings(batch=64, **options))


@pytest.mark.parametrize(
    "loss",
    [
        functional.cross_entropy,
        nn.CrossEntropyLoss(label_smoothing=0.1),
        nn.MultiMarginLoss(),
        lambda scores, labels: functional.nll_loss(scores.log_softmax(1), labels.long()),
        lambda scores, labels: (scores.argmax(1) != labels).float().mean(),
    ],
)
def test_a_loss_of_classes_makes_classes_of_whole_numbers(loss):
    labels = 10 * X.argmax(1) + 5
    model = train(X, labels, Settings(loss=loss, stop=Stop(generations=60))).model
    assert model.classes == (5, 15, 25)
    assert (model.predict(X) == labels).mean() > 0.9


def test_a_loss_of_numbers_leaves_whole_numbers_alone():
    assert not train(X, X.argmax(1), Settings(loss=functional.l1_loss, stop=BRIEF)).model.classes
    with pytest.raises(UserError, match="same value"):
        train(X, X[:, 0], Settings(loss=functional.cross_entropy))


@pytest.mark.parametrize("options", [{}, {"scaling": "none"}, {"network": Network(bias=False)}])
def test_an_input_that_never_varied_has_no_effect(options, tmp_path):
    trained, later = (np.c_[X, np.full(300, value)] for value in (1.0, 5.0))
    train(trained, X[:, 0], Settings(stop=BRIEF, **options)).model.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert (model.predict(later) == model.predict(trained)).all()
    np.testing.assert_allclose(
        model.to_torch()(torch.tensor(later)).detach(), model.outputs(trained)
    )


def least_squares(inputs, targets, new):
    line = np.linalg.lstsq(np.c_[inputs, np.ones(len(inputs))], targets)[0]
    return np.c_[new, np.ones(len(new))] @ line


@pytest.mark.parametrize(
    "network",
    [Network(), Network(hidden=[]), Network(hidden=[5, 4], activation="sigmoid")]
    + [Network(activation=name) for name in ("relu", "gelu", "swish", "sine")],
    ids=str,
)
@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_a_linear_start_is_as_good_as_least_squares(network, scaling):
    inputs = 100 + 9 * X
    targets = inputs @ [[3, 0], [-2, 1], [0, 1]] + np.random.default_rng(1).normal(0, 3, (300, 2))
    settings = Settings(network=network, scaling=scaling, start="linear", stop=Stop(generations=0))
    misses = train(inputs, targets, settings).model.predict(inputs) - targets
    best = least_squares(inputs, targets, inputs) - targets
    assert (np.mean(misses**2, 0) < 1.01 * np.mean(best**2, 0)).all()


def test_the_line_stays_unless_a_network_clearly_beats_it(tmp_path):
    def result(name, targets):
        held_out, settings = (X[250:], targets[250:]), Settings(start="linear")
        return train(X[:250], targets[:250], settings, validation=held_out, out=tmp_path / name)

    noise = np.random.default_rng(1).normal(size=300)
    straight = result("straight", X[:, 0] + noise)
    curved = result("curved", X[:, 0] ** 2 + 0.1 * noise)
    assert "a linear fit" in (tmp_path / "straight/result.json").read_text()
    assert "a linear fit" not in (tmp_path / "curved/result.json").read_text()
    assert straight.best_generation == 0 < straight.history.validation.argmin()
    misses = straight.model.predict(X[250:]) - (X[:, 0] + noise)[250:]
    assert straight.validation_loss == pytest.approx(np.mean(misses**2), rel=1e-4)
    assert curved.validation_loss < 0.2 * curved.history.validation[0]


@pytest.mark.parametrize("loss", ["mse", "mae", "mape"])
def test_a_weight_counts_as_that_many_copies_of_its_row(loss):
    weights, targets = np.arange(300) % 4, 5 + X[:, 0]
    result = train(X, targets, Settings(loss=loss, stop=BRIEF), weights=weights)
    misses = np.repeat(result.model.predict(X) - targets, weights)
    errors = {
        "mse": misses**2,
        "mae": abs(misses),
        "mape": 100 * abs(misses / targets.repeat(weights)),
    }
    assert result.loss == pytest.approx(errors[loss].mean(), rel=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 9}, {"1": 9}])
def test_class_weights_make_a_rare_class_count(class_weight, place):
    rare = (X[:, 0] + np.random.default_rng(1).normal(size=300) > 1.8).astype(int)
    options = {"network": Network(hidden=[]), "stop": Stop(generations=60), **place}
    plain = train(X, rare, Settings(loss="cross_entropy", **options)).model
    weighted = train(X, rare, Settings(class_weight=class_weight, **options)).model
    assert weighted.predict(X)[rare == 1].mean() > plain.predict(X)[rare == 1].mean() + 0.3
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(rare.mean(), abs=0.02)


@pytest.mark.parametrize("algorithm", [GA(), Hybrid()], ids=lambda a: a.name)
def test_accuracy_as_the_loss_is_the_share_that_is_wrong(algorithm, place):
    labels = X.argmax(1)
    result = train(X, labels, Settings(loss="accuracy", algorithm=algorithm, stop=BRIEF, **place))
    assert result.loss == pytest.approx(np.mean(result.model.predict(X) != labels), abs=1e-6)
    assert result.loss < 0.1
    tied = np.zeros(len(result.model.genome))
    settings = Settings(
        loss="accuracy", stop=Stop(generations=0), algorithm=GA(population=2), **place
    )
    assert train(X, labels, settings, known=[tied, tied]).loss == pytest.approx(
        np.mean(labels != 0)
    )


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_a_bowl_is_solved_wherever_its_bottom_is(scale):
    bottom = scale * torch.tensor([1.0, 20, -0.5])
    found = minimize(lambda x: (x - bottom).square().sum(1), 3)
    np.testing.assert_allclose(found.genome, bottom, rtol=1e-4)


def test_a_search_that_began_without_momentum_goes_on_without_it():
    def searched(generations, resume=None, **given):
        settings = Settings(stop=Stop(generations=generations), **given)
        return minimize(lambda x: x.square().sum(1), 3, settings, resume=resume)

    begun = searched(2, algorithm=GA()).snapshot
    assert searched(5, begun).loss == searched(5, algorithm=GA()).loss != searched(5).loss


def test_a_copy_of_settings_gets_the_same_default_search():
    for settings in (Settings(stop=BRIEF), Settings(stop=BRIEF, algorithm=GA())):
        copy = pickle.loads(pickle.dumps(settings))
        first, second = (minimize(lambda x: x.sum(1), 2, each) for each in (settings, copy))
        assert first.loss == second.loss


def test_a_snapshot_does_not_go_on_without_its_bounds(tmp_path):
    bounded, seen = Settings(algorithm=GA(bounds=(0, 5)), stop=BRIEF), []
    minimize(lambda x: x.sum(1), 2, bounded, callback=seen.append).snapshot.save(tmp_path / "last")
    for snapshot in (seen[0].snapshot, Snapshot.load(tmp_path / "last")):
        with pytest.raises(UserError, match=r"another algorithm\.bounds"):
            minimize(lambda x: x.sum(1), 2, resume=snapshot)
        equal = Settings(algorithm=GA(bounds=[0.0, 5.0], elites=1.0))
        assert minimize(lambda x: x.sum(1), 2, equal, resume=snapshot).loss == 0
