import numpy as np
import pytest
import torch

from neuroevo import Stop
from neuroevo.operators.variation import CHUNK_ELEMENTS
from neuroevo.state import Patterns
from tests.reference import evolution, random_task, same_bits, with_rows

learning = pytest.importorskip("neuroevo.backends.cuda.learning", reason="Triton is not installed")

HYBRID = {"name": "hybrid", "population": 3, "elites": 3, "steps": 2, "stop": Stop(generations=1)}
MOMENTUM = {"optimizer": "momentum", "learning_rate": 0.05}


@pytest.mark.parametrize(
    ("sizes", "rows", "loss", "network", "run"),
    [
        ((1, 1), 1, "mse", {"bias": False}, MOMENTUM),
        ((6, 3, 3, 1), 94, "mse", {"activation": "identity"}, MOMENTUM | {"bounds": (-0.2, 0.2)}),
        ((12, 9, 1), 192, "mse", {"output": "sigmoid"}, {"input_share": 0.5, "learners": 2}),
        ((67, 65, 18), 140, "mae", {"activation": "relu"}, MOMENTUM | {"rows_per_step": None}),
        ((5, 7, 3), 20, "mse", {"activation": "gelu", "output": "sine"}, MOMENTUM),
        ((9, 13, 17), 77, "cross_entropy", {}, MOMENTUM | {"rows_per_step": 20}),
    ],
)
@pytest.mark.parametrize("layerwise", [0, 1000_000], ids=["layerwise", "in one launch"])
def test_learners_step_as_autograd_does_in_float64(
    fused, monkeypatch, layerwise, sizes, rows, loss, network, run
):
    monkeypatch.setattr(learning, "LAYERWISE_GENES", layerwise)
    task = random_task(sizes, rows, loss=loss, network=network, device=fused["device"])
    exact = with_rows(task, Patterns(*(each.double().cpu() for each in task.patterns)))
    reference = evolution(exact, {"device": "cpu", "backend": "bmm"}, HYBRID | run)
    (first,), (expected,) = reference.snapshots(), reference.run()
    (actual,) = evolution(task, fused, HYBRID | run).run()
    assert actual.backend == "fused"
    assert not np.allclose(np.sort(first.state["genomes"], 0), np.sort(actual.state["genomes"], 0))
    for name, array in expected.state.items():
        np.testing.assert_allclose(actual.state[name], array, rtol=1e-4, atol=3e-6, err_msg=name)


def test_other_runs_and_padded_rows_change_no_bit(fused, monkeypatch):
    task = random_task((3, 4, 2), 20, datasets=2, device=fused["device"])
    run = HYBRID | {"population": 2, "elites": 2, "rows_per_step": None}
    (alone,) = evolution(task, fused, run, instance=[1]).run()
    padded = Patterns(*(each[:, :, torch.arange(70).clamp_max(19)] for each in task.patterns))
    padded.weights[:, :, 20:] = 0
    monkeypatch.setattr(learning, "MOST_PROGRAMS", 3)
    _, packed = evolution(with_rows(task, padded), fused, run, run, instance=[0, 1]).run()
    assert same_bits(alone, packed)


def test_layerwise_learners_keep_to_their_own_run_when_split(fused, monkeypatch):
    monkeypatch.setattr(learning, "LAYERWISE_GENES", 0)
    task = random_task((3, 4, 2), 40, datasets=2, device=fused["device"])
    runs = [HYBRID | MOMENTUM | {"rows_per_step": 9, "seed": n, "momentum": n / 2} for n in (0, 1)]
    expected = evolution(task, fused | {"backend": "bmm"}, *runs, instance=[1, 0]).run()
    for room in (1000, 10_000):
        monkeypatch.setitem(CHUNK_ELEMENTS, "cuda", room)
        actual = evolution(task, fused, *runs, instance=[1, 0]).run()
        for own, other in zip(actual, expected, strict=True):
            np.testing.assert_allclose(own.state["genomes"], other.state["genomes"], atol=1e-5)
