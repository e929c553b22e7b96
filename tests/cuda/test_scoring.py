import numpy as np
import pytest
import torch

from neuroevo.backends import choose_backend
from neuroevo.state import Patterns
from tests.reference import random_task, reference_loss, scores, with_rows

scoring = pytest.importorskip("neuroevo.backends.cuda.scoring", reason="Triton is not installed")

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
]
SIZES = {"narrow": (3, 4, 2), "wide": (3, 37, 3)}


def genomes_for(task, runs, individuals):
    shape = (runs, individuals, task.topology.genes)
    genomes = 2 * torch.rand(shape, generator=torch.Generator().manual_seed(2)) - 1
    return genomes.to(task.patterns.inputs)


def score(task, genomes, dataset=(0,), **options):
    return scores(choose_backend("fused", task), genomes, dataset, **options).cpu()


def assert_kernel(task, kernel):
    assert scoring.choose_layout(task.topology, task.loss).kernel.__name__ == f"score_{kernel}"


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


@pytest.mark.parametrize(("sizes", "rows"), [((2, 1), 500), (SIZES["wide"], 100)])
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
    monkeypatch.setattr(scoring, "MOST_SUMS", 6)
    assert torch.equal(score(task, genomes, [1, 0]), whole)


def test_any_number_of_spans_is_added(fused):
    sums = torch.rand(150, 37, generator=torch.Generator().manual_seed(0)).to(fused["device"])
    sums[[3, 140], 5] = 3e38
    losses = torch.full_like(sums[0], torch.nan)
    scoring.launch(scoring.add_spans, 2, sums, losses, 37, 150)
    assert torch.equal(losses, sums.double().sum(0).float())


def test_a_network_too_wide_for_the_chip_is_scored_by_bmm_and_says_so(fused):
    task = random_task((2, 3, 129, 1), validation=5, device=fused["device"])
    with pytest.warns(UserWarning, match="2-3-129-1 is too large"):
        backend = choose_backend("fused", task)
    assert backend.name == "fused+bmm"
    genome = genomes_for(task, 1, 1)
    for validation in (False, True):
        loss = scores(backend, genome, validation=validation)
        expected = reference_loss(task, genome[0, 0], validation=validation)
        assert float(loss) == pytest.approx(expected, rel=1e-5)
