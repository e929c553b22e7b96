import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from neuroevo.backends import choose_backend
from neuroevo.formulas.activations import ACTIVATIONS
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.operators import variation
from neuroevo.operators.selection import SELECTIONS
from tests.reference import evolution, random_task, reference_loss, scores

NETWORKS = [
    ((1, 1), 1, "mse", {"bias": False}),
    ((6, 3, 3, 1), 94, "mse", {"activation": "identity"}),
    ((12, 9, 1), 192, "mse", {"activation": "sigmoid", "output": "sigmoid"}),
    ((7, 5, 3), 151, "mae", {"activation": "relu", "output": "tanh"}),
    ((7, 5, 3), 33, "mape", {"bias": False}),
    ((9, 13, 4), 77, "cross_entropy", {}),
    ((32, 64, 29, 1), 300, "mse", {}),
    ((3, 4, 2), 70_001, "mse", {"output": "relu"}),
    ((9, 13, 4), 77, "accuracy", {"activation": "gelu"}),
    ((5, 7, 3), 40, "mse", {"activation": "sine", "output": "swish"}),
    ((103, 3, 35, 1), 150, "mse", {}),
]


def random_genomes(task, runs, individuals):
    shape = (runs, individuals, task.topology.genes)
    genomes = 2 * torch.rand(shape, generator=torch.Generator().manual_seed(2)) - 1
    return genomes.to(task.patterns.inputs)


def assert_scores_match_reference(task, backend, tolerance):
    genomes, dataset = random_genomes(task, 3, 5), [1, 0, 1]
    for validation in (False, True):
        losses = scores(choose_backend(backend, task), genomes, dataset, validation)
        expected = [
            [reference_loss(task, genome, own, validation) for genome in run]
            for run, own in zip(genomes, dataset, strict=True)
        ]
        np.testing.assert_allclose(losses.cpu(), expected, rtol=tolerance)


@pytest.mark.parametrize(("sizes", "rows", "loss", "network"), NETWORKS)
def test_losses_match_a_float64_model(place, sizes, rows, loss, network):
    options = {"loss": loss, "network": network, "device": place["device"]}
    task = random_task(sizes, rows, validation=7, datasets=2, **options)
    assert_scores_match_reference(task, place["backend"], 1e-5)


def test_float64_is_float64_throughout():
    task = random_task(validation=7, datasets=2, dtype=torch.float64)
    assert_scores_match_reference(task, "auto", 1e-13)


def test_chunks_of_any_size_give_the_same_generation(monkeypatch):
    def children():
        task = random_task(rows=200, datasets=2)
        pack = evolution(task, {"backend": "bmm"}, {}, {"seed": 1}, {"seed": 2}, instance=[1, 0, 1])
        pack.advance(1)
        return pack.pack.state

    whole = children()
    monkeypatch.setitem(variation.CHUNK_ELEMENTS, "cpu", 100)
    torch.testing.assert_close(children(), whole)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", ["mse", "mae", "cross_entropy", "accuracy"])
def test_nan_never_becomes_a_good_loss(place, activation, loss):
    network = {"activation": activation, "output": activation}
    task = random_task((3, 4, 2), loss=loss, network=network, device=place["device"])
    genomes = random_genomes(task, 1, 3)
    genomes[0, 1, 0] = genomes[0, 2, -1] = torch.nan
    losses = scores(choose_backend(place["backend"], task), genomes)
    assert losses[0].isposinf().tolist() == [False, True, True]


def test_saturated_units_stay_exact(place):
    for activation in ("sigmoid", "tanh"):
        task = random_task(network={"activation": activation}, device=place["device"])
        genome = random_genomes(task, 1, 1)
        genome[..., :16] *= 1e6
        loss = scores(choose_backend(place["backend"], task), genome)
        assert float(loss) == pytest.approx(reference_loss(task, genome[0, 0]), rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"selection": name} for name in SELECTIONS]
    + [{"crossover": name, "crossover_rate": 0.7} for name in CROSSOVERS]
    + [{"mutation": name, "mutation_rate": 0.3} for name in MUTATIONS]
    + [
        {"tournament": 37},
        {"momentum": 1, "population": 50, "bounds": (-0.9, 1.1)},
        {"replacement": "children", "children": 41},
        {"replacement": "plus", "children": 7, "selection": "universal"},
        {"elites": 6, "children": 30, "bounds": (-0.5, 0.25)},
        {"mutation": "gaussian", "bounds": (-np.arange(1, 59) / 9, np.linspace(0.1, 3, 58))},
    ],
    ids=str,
)
def test_each_generation_matches_bmm_on_the_cpu(place, options):
    """Each step starts both from one state, as rounding would otherwise drift them apart."""
    if place == {"device": "cpu", "backend": "bmm"}:
        pytest.skip("this is the reference")
    runs = [{"population": 25, "mutation_rate": 0.5, "seed": seed} | options for seed in (0, 1)]
    tasks = {
        device: random_task((7, 5, 3), validation=9, device=device)
        for device in ("cpu", place["device"])
    }
    reference = evolution(tasks["cpu"], {"device": "cpu", "backend": "bmm"}, *runs)
    for _ in range(3):
        other = evolution(tasks[place["device"]], place, *runs, saved=reference.snapshots())
        reference.advance(1)
        other.advance(1)
        for expected, actual in zip(reference.snapshots(), other.snapshots(), strict=True):
            np.testing.assert_allclose(actual.history, expected.history, rtol=1e-5)
            # Scored again with other rounding, an elite can seem to beat itself.
            del expected.progress["champion_generation"]
            for name, array in (expected.state | expected.progress).items():
                found = (actual.state | actual.progress)[name]
                np.testing.assert_allclose(found, array, rtol=1e-5, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_AVX": "0"}])
def test_kernels_for_a_cpu_without_wide_vectors(tmp_path, setting):
    plain = setting | {"NUMBA_CACHE_DIR": str(tmp_path)}
    chosen = "fused-cpu and (float64_model or nan_never)"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        chosen,
    ]
    done = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
