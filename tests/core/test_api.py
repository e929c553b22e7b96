import doctest
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

import neuroevo
from neuroevo import GA, Model, Network, Settings, Stop, UserError, train, train_many
from neuroevo.api import training as api

RNG = np.random.default_rng(0)
X = RNG.normal([100, 0, -5], [20, 0.01, 1], (90, 3))
Y = 1000 + X @ [3, 500, -20]
BRIEF = Stop(generations=20)


def test_the_docstrings_example():
    assert doctest.testmod(api) == (0, 2)


@pytest.mark.parametrize(
    ("loss", "measure"),
    [
        ("mse", lambda miss: np.mean(miss**2)),
        ("mae", lambda miss: np.mean(abs(miss))),
        ("mape", lambda miss: 100 * np.mean(abs(miss / Y))),
    ],
)
@pytest.mark.parametrize("output", ["identity", "sigmoid", "tanh", "relu"])
def test_the_reported_loss_is_the_models_in_the_users_units(place, loss, measure, output):
    settings = Settings(network=Network(output=output), loss=loss, stop=BRIEF, **place)
    result = train(X, Y, settings)
    assert result.loss == pytest.approx(measure(result.model.predict(X) - Y), rel=1e-4)
    assert result.loss < measure(Y.mean() - Y) / 2


def test_mape_leaves_out_zero_targets():
    targets = np.where(np.arange(90) % 3, Y, 0)
    result = train(X, targets, Settings(loss="mape", stop=BRIEF))
    misses = (result.model.predict(X) - targets)[targets != 0] / targets[targets != 0]
    assert result.loss == pytest.approx(100 * abs(misses).mean(), rel=1e-4)


def test_a_linear_network_gives_its_coefficients_in_the_users_units():
    model = train(X, Y, Settings(network=Network(hidden=[2], activation="identity"))).model
    coefficients, intercepts = model.linear_map()
    np.testing.assert_allclose(coefficients, [[3, 500, -20]], rtol=1e-3)
    np.testing.assert_allclose(intercepts, [1000], rtol=1e-3)


def test_without_biases_there_is_no_intercept():
    network = Network(hidden=[], bias=False)
    assert train(X, Y, Settings(network=network, stop=BRIEF)).model.linear_map()[1] == 0


def test_a_small_target_is_learnt_beside_a_large_one():
    targets = np.c_[1e6 * Y, 1e-3 * X[:, 1]]
    misses = train(X, targets).model.predict(X) - targets
    assert (misses.std(0) < 0.1 * targets.std(0)).all()


@pytest.mark.parametrize(
    ("labels", "loss"),
    [
        (["no", "yes"], "auto"),
        ([False, True], "auto"),
        ([3, 7], "cross_entropy"),
        (["a", "b"], "mse"),
    ],
)
def test_classes_come_back_as_given(labels, loss, tmp_path):
    targets = np.array(labels)[(Y.mean() < Y).astype(int)]
    train(X, targets, Settings(loss=loss, stop=Stop(generations=50))).model.save(tmp_path / "m")
    assert (Model.load(tmp_path / "m").predict(X) == targets).mean() > 0.95


def test_validation_rows_neither_train_nor_scale():
    plain, watched = (train(X, Y, Settings(stop=BRIEF), validation=v) for v in (None, (9 * X, -Y)))
    assert (plain.history.best == watched.history.best).all()
    assert plain.history.validation is None
    assert watched.validation_loss == watched.history.validation.min()


def test_a_seeded_optimum_is_returned(place):
    restless = GA(replacement="children", mutation_rate=1)
    settings = Settings(
        network=Network(hidden=[]), algorithm=restless, scaling="none", stop=BRIEF, **place
    )
    result = train(X, Y, settings, known=[3, 500, -20, 1000])
    assert result.model.genome.tolist() == [3, 500, -20, 1000]
    assert result.best_generation == 0


def test_a_callback_can_end_the_run():
    result = train(X, Y, Settings(stop=Stop(generations=10**9)), callback=lambda so_far: True)
    assert result.generations == 1


def test_many_runs_equal_single_ones_and_a_failure_spoils_none():
    linear = Network(activation="identity")
    settings = [
        Settings(stop=BRIEF, network=linear, device="cpu"),
        Settings(stop=BRIEF, network=linear, device="cpu", algorithm=GA(start_range=(1e30, 2e30))),
        Settings(stop=BRIEF, network=Network(hidden=2), device="cpu"),
        Settings(stop=BRIEF, network=linear, device="cpu", seed=1, scaling="range"),
    ]
    results = train_many(X, Y, settings)
    assert "finite" in str(results[1])
    for index in (0, 2, 3):
        assert (results[index].model.genome == train(X, Y, settings[index]).model.genome).all()


def test_tensors_lists_and_the_default_dtype_make_no_difference():
    expected = train(X, Y, Settings(stop=BRIEF)).loss
    torch.set_default_dtype(torch.float64)
    try:
        assert (
            train(torch.tensor(X, requires_grad=True), Y.tolist(), Settings(stop=BRIEF)).loss
            == expected
        )
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_data_frames_columns_go_by_name(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    result = train(frame, Y, Settings(stop=BRIEF), validation=(frame[["b", "c", "a"]], Y))
    assert result.validation_loss == result.loss
    result.model.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(frame[["c", "a", "b"]]), model.predict(X))
    with pytest.raises(UserError, match="no column b"):
        model.predict(frame.rename(columns={"b": "d"}))


def test_constant_columns_are_harmless():
    result = train(
        np.c_[X, np.full(90, 0.1)], np.full(90, 0.7), Settings(stop=Stop(generations=200))
    )
    np.testing.assert_allclose(result.model.predict(np.c_[X, np.full(90, 0.1)]), 0.7, rtol=0.01)


@pytest.mark.parametrize(
    ("rule", "layers"), [("auto", (12, 9, 1)), ("midway", (12, 7, 1)), ("double", (12, 23, 1))]
)
def test_rules_of_thumb(rule, layers):
    assert Network(hidden=rule).layers(12, 1) == layers


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: train(X, Y[:5]), "90 rows of inputs and 5"),
        (lambda: train([], []), "at least one"),
        (lambda: train([[1, 2], [3]], [1, 2]), "differ in length"),
        (lambda: train([[1, np.nan]], [1]), "nan at row 0, column 1"),
        (lambda: train([["a"]], [1]), "real numbers"),
        (lambda: train(X, Y, validation=(X[:, :2], Y)), "validation rows"),
        (lambda: train(X, ["a"] * 90), "two classes"),
        (lambda: train(X, Y * 1e30), "dtype=float64"),
        (lambda: train(X, Y * 1e-30), "dtype=float64"),
        (lambda: train(X, Y * 0, Settings(loss="mape")), "loss=mae"),
        (lambda: train(X, Y, known=[1, 2]), "genomes of 16 genes"),
        (lambda: train(X, Y, Settings(device="cuda:99")), "device=cpu"),
        (lambda: train(X, Y, Settings(network=Network(hidden=[10**5] * 3))), "GB"),
        (lambda: train(X, Y, Settings(scaling="none", network=Network(output="tanh"))), "-1 to 1"),
        (lambda: train(X, Y, Settings(stop=BRIEF)).model.predict([[1, 2]]), "takes 3 inputs"),
        (lambda: train(X, Y, GA()), "Expected Settings"),
        (lambda: train(X, Y, warm_start="m"), "Model.load"),
        (lambda: GA(selection="roulete"), "Did you mean roulette"),
        (lambda: GA(population=2.5), "whole number"),
        (lambda: GA(population=4, elites=4), "count from 0 to 3"),
        (lambda: GA(children=10), "children=10"),
        (lambda: GA(mutation_rate=float("nan")), "from 0 to 1"),
        (lambda: GA(bounds=[1, 0]), "lower first"),
        (lambda: Network(hidden=[0]), "network.hidden=0"),
        (lambda: Stop(generations=None), "never end"),
        (lambda: Settings(backend="fused", dtype="float64"), "backend=bmm"),
    ],
)
def test_mistakes_name_their_cause(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()


def test_damaged_foreign_and_newer_model_files_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    train(X, Y, Settings(stop=BRIEF)).model.save(path)
    newer = {"neuroevo": json.dumps({"format": "model", "version": 99})}
    for content, message in (
        (path.read_bytes()[:-9], "damaged"),
        (safetensors.numpy.save({"x": X}), "not a neuroevo model"),
        (safetensors.numpy.save({"x": X}, newer), "Upgrade"),
    ):
        path.write_bytes(content)
        with pytest.raises(UserError, match=message):
            Model.load(path)


def test_every_public_name_exists():
    assert all(getattr(neuroevo, name) for name in neuroevo.__all__)
