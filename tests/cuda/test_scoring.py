from importlib import import_module

import numpy as np
import pytest
import torch

from neuroevo.backends import choose_backend
from neuroevo.operators.variation import CHUNK_ELEMENTS
from neuroevo.state import Patterns
from tests.core import test_perturbed as perturbed
from tests.reference import random_task, reference_loss, scores, with_rows

scoring = pytest.importorskip("neuroevo.backends.cuda.scoring", reason="Triton is not installed")
spans, tiling = (import_module(f"neuroevo.backends.cuda.{name}") for name in ("spans", "tiling"))

NETWORKS = [
    ("narrow", (1, 1), 1, "mse", {"bias": False}),
    ("narrow", (6, 3, 3, 1), 94, "mse", {"activation": "identity"}),
    ("narrow", (12, 9, 1), 33, "mse", {"activation": "sigmoid", "output": "sigmoid"}),
    ("narrow", (7, 5, 3), 31, "mae", {"activation": "relu", "output": "tanh"}),
    ("narrow", (2, 3, 1, 2, 2), 64, "mape", {"bias": False}),
    ("narrow", (3, 2, 4), 45, "cross_entropy", {}),
    ("narrow", (2, 1), 1100, "mse", {"output": "relu"}),
    ("narrow", (3, 2, 4), 45, "accuracy", {"activation": "swish"}),
    ("narrow", (3, 2, 2), 45, "mse", {"activation": "sine", "output": "gelu"}),
    ("wide", (33, 70, 3), 50, "accuracy", {"activation": "gelu"}),
    ("wide", (32, 64, 32, 1), 129, "mse", {}),
    ("wide", (33, 70, 3), 5, "cross_entropy", {"activation": "sigmoid"}),
    ("wide", (5, 17, 65, 1, 19, 2), 65, "mae", {"activation": "relu", "bias": False}),
    ("wide", (45, 5), 300, "mape", {"output": "sigmoid"}),
    ("wide", (1, 300, 1), 1, "mse", {"activation": "identity"}),
    ("wide", (70, 65, 130, 67, 3), 140, "cross_entropy", {"activation": "relu"}),
    ("wide", (4, 40, 50, 60), 20, "mse", {}),
    ("wide", (4, 9, 70), 20, "cross_entropy", {}),
    ("wide", (9, 66), 20, "mae", {"bias": False, "output": "tanh"}),
]
SIZES = {"narrow": (3, 4, 2), "wide": (3, 37, 3)}
LARGE = (5, 66, 70, 2)


def genomes_for(task, runs, individuals):
    shape = (runs, individuals, task.topology.genes)
    genomes = 2 * torch.rand(shape, generator=torch.Generator().manual_seed(2)) - 1
    return genomes.to(task.patterns.inputs)


def score(task, genomes, dataset=(0,), **options):
    return scores(choose_backend("fused", task), genomes, dataset, **options).cpu()


def assert_kernel(task, kernel):
    assert scoring.is_narrow(task.topology) == (kernel == "narrow")


@pytest.mark.parametrize(("kernel", "sizes", "rows", "loss", "network"), NETWORKS)
def test_losses_match_a_float64_model(fused, kernel, sizes, rows, loss, network):
    task = random_task(sizes, rows, loss=loss, network=network, datasets=2, device=fused["device"])
    assert_kernel(task, kernel)
    genomes, dataset = genomes_for(task, 2, 3), [1, 0]
    expected = [
        [reference_loss(task, genome, own) for genome in run]
        for run, own in zip(genomes, dataset, strict=True)
    ]
    error = np.abs(score(task, genomes, dataset).numpy() / expected - 1).max()
    assert error < 1e-5


@pytest.mark.parametrize("kernel", SIZES)
@pytest.mark.parametrize(
    ("activation", "loss"),
    [("relu", "mae"), ("sigmoid", "mse"), ("tanh", "cross_entropy"), ("sine", "accuracy")],
)
def test_nan_never_becomes_a_good_loss(fused, kernel, activation, loss):
    network = {"activation": activation, "output": activation}
    task = random_task(SIZES[kernel], 9, loss=loss, network=network, device=fused["device"])
    assert_kernel(task, kernel)
    genomes = genomes_for(task, 1, 3)
    genomes[0, 1, 0] = genomes[0, 2, -1] = torch.nan
    assert score(task, genomes)[0].isposinf().tolist() == [False, True, True]


def test_padding_does_not_turn_an_infinite_unit_into_nan(fused):
    task = random_task((9, 20, 3, 1), 9, network={"activation": "relu"}, device=fused["device"])
    assert_kernel(task, "wide")
    genome = genomes_for(task, 1, 1)
    first, second, _ = (layer.parameters(genome[0, 0]) for layer in task.topology.layers())
    first[1][0], second[0][:, 0] = torch.inf, -1  # the second layer's units are all 0
    assert float(score(task, genome)) == pytest.approx(reference_loss(task, genome[0, 0]), rel=1e-5)


@pytest.mark.parametrize(("sizes", "rows"), [((2, 1), 500), (SIZES["wide"], 100), (LARGE, 100)])
def test_other_runs_and_padded_rows_change_no_bit(fused, sizes, rows):
    task = random_task(sizes, rows, datasets=2, device=fused["device"])
    genomes = genomes_for(task, 2, 3)
    repeated = torch.arange(2 * rows - 1).clamp_max(rows - 1)
    padded = Patterns(*(columns[:, :, repeated] for columns in task.patterns))
    padded.weights[:, :, rows:] = 0
    together = score(with_rows(task, padded), genomes, [0, 1])
    assert torch.equal(score(task, genomes[1:, 1:], [1]), together[1:, 1:])


@pytest.mark.parametrize(("sizes", "rows"), [((1, 1), 600), (SIZES["wide"], 130)])
def test_a_job_too_large_for_one_launch_is_split(fused, monkeypatch, sizes, rows):
    task = random_task(sizes, rows, datasets=2, device=fused["device"])
    genomes = genomes_for(task, 2, 2)
    whole = score(task, genomes, [1, 0])
    monkeypatch.setattr(spans, "MOST_SUMS", 6)
    assert torch.equal(score(task, genomes, [1, 0]), whole)


def test_any_number_of_spans_is_added(fused):
    sums = torch.rand(150, 37, generator=torch.Generator().manual_seed(0)).to(fused["device"])
    sums[[3, 140], 5] = 3e38
    losses = torch.full_like(sums[0], torch.nan)
    spans.launch(spans.add_spans, 2, sums, losses, 37, 150)
    assert torch.equal(losses, sums.double().sum(0).float())


@pytest.mark.parametrize(("sizes", "batch"), [((3, 4, 2), 40), ((3, 37, 3), 500), ((130, 3), 20)])
def test_minibatches_are_those_of_bmm(fused, sizes, batch):
    task = random_task(sizes, 90, datasets=2, device=fused["device"])
    task.patterns.weights[1, :, 30:] = 0
    task = with_rows(task, batch=batch)
    genomes = genomes_for(task, 2, 2)
    expected = scores(choose_backend("bmm", task), genomes, [1, 0]).cpu()
    torch.testing.assert_close(score(task, genomes, [1, 0]), expected)


@pytest.mark.parametrize(
    ("sizes", "rows", "loss", "network", "rank"),
    [*perturbed.NETWORKS, (LARGE, 20, "mse", {}, 2), ((3, 70, 66, 65, 66), 9, "mse", {}, 1)],
)
def test_perturbed_losses_match_a_float64_model(fused, sizes, rows, loss, network, rank):
    task = random_task(sizes, rows, loss=loss, network=network, datasets=2, device=fused["device"])
    members = perturbed.random_members(task, 2, 2, rank)
    perturbed.assert_losses_are_the_members(choose_backend("fused", task), members, [0, 1, 3])


def test_activations_that_do_not_fit_are_split_by_rows_and_members(fused, monkeypatch):
    monkeypatch.setitem(CHUNK_ELEMENTS, "cuda", 20_000)
    monkeypatch.setattr(tiling, "CHUNK_ROWS", 128)
    task = random_task(LARGE, 150, datasets=2, device=fused["device"])
    backend, members = choose_backend("fused", task), perturbed.random_members(task, 2, 2, 1)
    perturbed.assert_losses_are_the_members(backend, members, [0, 3])
    genomes = members.genomes(task.layers)[:, :3]
    expected = scores(choose_backend("bmm", task), genomes, [1, 0])
    torch.testing.assert_close(scores(backend, genomes, [1, 0]), expected)


@pytest.mark.parametrize("sizes", [*SIZES.values(), LARGE])
def test_fast_kernels_are_close_and_the_final_ones_exact(fused, sizes):
    task = random_task(sizes, network={"activation": "sigmoid"}, device=fused["device"])
    task, genome = task.with_fast_kernels(), genomes_for(task, 1, 1)
    expected = reference_loss(task, genome[0, 0])
    assert float(score(task, genome)) == pytest.approx(expected, rel=1e-2)
    assert float(score(task.final, genome)) == pytest.approx(expected, rel=1e-5)
