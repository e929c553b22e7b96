import json

import numpy as np
import pytest
import torch

from neuroevo import GA, Hybrid, Model, Network, Settings, Stop, UserError, train, train_many

RNG = np.random.default_rng(0)
X = RNG.normal([100, 0, -5], [20, 0.01, 1], (90, 3))
Y = np.c_[1000 + X @ [3, 500, -20], X[:, 1] ** 2]
LABELS = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [90, 110])]
BRIEF = Stop(generations=10)


@pytest.fixture(
    scope="module",
    params=[
        (Network(), Y),
        (Network(hidden=[5, 4], activation="relu", output="sigmoid"), Y[:, 0]),
        (Network(hidden=[], bias=False), Y),
        (Network(activation="sigmoid"), LABELS),
    ],
)
def model(request):
    network, targets = request.param
    return train(X, targets, Settings(network=network, algorithm=Hybrid(), stop=BRIEF)).model


def assert_same_outputs(outputs, model, dtype):
    """In units of each output's spread."""
    expected = model.outputs(X)
    misses = (outputs - expected) / expected.std(0)
    assert outputs.dtype == dtype
    assert abs(misses).max() < {"float32": 1e-5, "float64": 1e-12}[dtype]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_torch_module_is_plain_and_predicts_the_same(model, dtype):
    module = model.to_torch(dtype)
    assert all(type(part).__module__.startswith("torch.nn") for part in module.modules())
    assert_same_outputs(module(torch.tensor(X.astype(dtype))).detach().numpy(), model, dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_onnxruntime_predicts_the_same(model, dtype, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    path = str(tmp_path / "new folder" / "model.onnx")
    model.to_onnx(path, dtype)
    onnx.checker.check_model(path, full_check=True)
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert_same_outputs(session.run(["outputs"], {"inputs": X.astype(dtype)})[0], model, dtype)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(model.classes)


@pytest.mark.parametrize("algorithm", [GA(), Hybrid()])
def test_a_warm_start_keeps_the_scaling_and_starts_from_the_saved_model(algorithm, tmp_path):
    network = Network(hidden=[5], activation="relu")
    train(X, Y[:, 0], Settings(network=network, algorithm=Hybrid())).model.save(tmp_path / "model")
    saved, inputs, targets = Model.load(tmp_path / "model"), X[:30] + 1e-3, Y[:30, 0]
    settings = [Settings(algorithm=algorithm, stop=Stop(generations=n)) for n in (0, 200)]
    first, last = train_many(inputs, targets, settings, warm_start=saved)
    np.testing.assert_array_equal(first.model.predict(X), saved.predict(X))
    assert first.loss == pytest.approx(np.mean((saved.predict(inputs) - targets) ** 2), rel=1e-3)
    assert last.loss < first.loss


def test_a_warm_start_may_see_only_some_classes():
    saved = train(X, LABELS, Settings(algorithm=Hybrid(), stop=BRIEF)).model
    some = LABELS != "a"
    model = train(X[some], LABELS[some], Settings(stop=BRIEF), warm_start=saved).model
    assert model.classes == ("a", "b", "c")
    assert (model.predict(X[some]) == LABELS[some]).mean() > 0.9


@pytest.mark.parametrize(
    ("inputs", "targets", "network", "message"),
    [
        (X[:, :2], LABELS, Network(), "3 inputs and classes, but the data has 2"),
        (X, np.where(LABELS == "a", "z", LABELS), Network(), r"no class \['z'\]"),
        (X, LABELS, Network(hidden=7), "keeps the model's network"),
    ],
)
def test_a_warm_start_that_cannot_be_is_refused(inputs, targets, network, message):
    saved = train(X, LABELS, Settings(stop=BRIEF)).model
    with pytest.raises(UserError, match=message):
        train(inputs, targets, Settings(network=network), warm_start=saved)
