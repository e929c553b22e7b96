import numpy as np
import pytest
import torch

from neuroevo import Stop
from neuroevo.backends import choose_backend
from neuroevo.engine.snapshot import Snapshot
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.operators import sampling, selection, variation
from neuroevo.operators.replacement import replace
from neuroevo.operators.selection import SELECTIONS
from neuroevo.state import Population, map_tensors
from tests.reference import evolution, random_task, same_bits

kernels = pytest.importorskip("neuroevo.backends.cuda", reason="Triton is not installed")

BMM_CPU = {"device": "cpu", "backend": "bmm"}
UNLIKE_RUNS = [
    {"seed": 1, "stop": Stop(generations=3)},
    {"seed": 2**32 - 1, "replacement": "plus", "children": 3, "stop": Stop(generations=1)},
    {
        "seed": 1,
        "elites": 2,
        "children": 9,
        "tournament": 2,
        "stop": Stop(generations=3, patience=1),
    },
]


def packed(*runs):
    return evolution(random_task(), BMM_CPU, *runs).pack.algorithm.breeding


def on(place, *trees):
    return [map_tensors(lambda tensor: tensor.to(place["device"]), tree) for tree in trees]


def uniform(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", SELECTIONS)
def test_keys_and_parents_are_the_cpus(fused, name):
    shared = {"population": 131, "selection": name}
    ga = packed(shared | {"tournament": 1, "children": 133}, shared | {"breeders": 7})
    losses = uniform(2, 131).sort().values
    seed, generation = torch.tensor([0, -1], dtype=torch.int32), torch.tensor([0, 2**31 - 2])
    keys = selection.individual_keys(seed, generation + 1, 134)
    parents = selection.select(losses, keys, ga.operators, ga.counts)
    found = kernels.choose_parents(*on(fused, losses, seed, generation, ga.operators, ga.counts))
    assert [each.tolist() for each in found] == [parents.tolist(), keys.tolist()]


@pytest.mark.parametrize(
    ("crossover", "mutation", "genes"),
    [
        *zip(CROSSOVERS, MUTATIONS, (1, 2, 33, 259, 40, 35), strict=True),
        ("one_point", "gaussian", 31),
        ("two_point", "reset", 32),
    ],
)
def test_children_are_the_cpus(fused, crossover, mutation, genes):
    shared = {"crossover": crossover, "mutation": mutation, "population": 5}
    other = {"crossover_rate": 0.5, "mutation_rate": 0, "bounds": (0.25, 0.75)}
    ga = packed(shared | {"mutation_rate": 0.4}, shared | other)
    keys = selection.individual_keys(torch.tensor([3, 4]).int(), torch.tensor([1, 9]), 18)
    arguments = (uniform(2, 5, genes), keys.long() % 5, keys, ga)
    children = choose_backend("fused", random_task(device=fused["device"])).breed(
        *on(fused, *arguments)
    )
    torch.testing.assert_close(children.cpu(), variation.breed(*arguments), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("law", "count", "genes"), [("uniform", 5, 259), ("normal", 9, 31)])
def test_noise_is_the_cpus(fused, law, count, genes):
    keys = torch.tensor([0, -1], dtype=torch.int32), torch.tensor([1, 2**31 - 2])
    found = kernels.noise(*on(fused, *keys), count, genes, law)
    exact = {"rtol": 0, "atol": 0} if law == "uniform" else {}
    torch.testing.assert_close(found.cpu(), sampling.noise(*keys, count, genes, law), **exact)


@pytest.mark.parametrize("comparisons", [0, 1 << 29], ids=["sorted", "counted"])
@pytest.mark.parametrize(("size", "born", "genes"), [(2, 2, 257), (19, 133, 2)])
def test_ties_and_infinities_survive_as_on_the_cpu(
    fused, monkeypatch, comparisons, size, born, genes
):
    monkeypatch.setattr("neuroevo.backends.cuda.replacement.DIVERSITY_SAMPLE", 4)
    monkeypatch.setattr("neuroevo.backends.cuda.replacement.MOST_COUNTED", 0)
    monkeypatch.setattr("neuroevo.backends.cuda.replacement.MOST_COMPARISONS", comparisons)
    runs = [
        {"population": size, "replacement": "plus", "children": born - 1},
        {"population": size, "replacement": "children", "children": born},
        {"population": size, "elites": size // 2},
    ]
    pack = evolution(random_task(), BMM_CPU, *runs).pack
    losses = 1 / (uniform(3, size + born) * 4).floor()
    genomes = uniform(3, size + born, genes)
    parents = Population(genomes[:, :size].clone(), losses[:, :size].sort().values)
    children = Population(genomes[:, size:].clone(), losses[:, size:].clone())
    counts = pack.algorithm.breeding.counts
    found, tally = kernels.Survivors.of(*on(fused, parents), born), pack.progress.tally
    for _ in range(2):  # the second time, parents are among the earlier children
        found = kernels.survivors(found, *on(fused, children, counts, tally, pack.runs.limits))
        parents = replace(parents, *children, counts)
        assert [each.tolist() for each in found.gathered()] == [each.tolist() for each in parents]
        assert found.sample.tolist() == parents.genomes[:, :: found.spacing].tolist()
        children = Population(children.genomes + 1, children.losses.flip(1))


@pytest.mark.parametrize(
    ("sizes", "validation", "runs"),
    [
        ((2, 2, 1), 5, [run | {"population": 5} for run in UNLIKE_RUNS]),
        ((1, 1), 0, [{"population": 67, "mutation_step": 1e30, "mutation_rate": 0.2}]),
        ((2, 1), 5, [{"population": 8, "islands": 2}]),
        ((2, 1), 5, [{"population": 5, "batch": 4}]),
        ((2, 1), 5, [{"population": 5, "name": "de"}]),
        ((2, 1), 5, [{"population": 6, "mutation_rate": 0.5, "bounds": ([-1, 2, -9], [0, 3, 9])}]),
        ((1040, 1), 0, [{"population": 2, "replacement": "children", "stop": Stop(generations=1)}]),
    ],
    ids=[
        "unlike runs",
        "overflows",
        "islands",
        "minibatches",
        "de",
        "bounds by gene",
        "many genes",
    ],
)
def test_generations_match_bmm_on_the_cpu(fused, sizes, validation, runs):
    tasks = [
        random_task(sizes, 9, validation=validation, device=place["device"])
        for place in (BMM_CPU, fused)
    ]
    reference = evolution(tasks[0], BMM_CPU, *runs)
    other = evolution(tasks[1], fused, *runs)
    assert reference.advance(3) == other.advance(3)
    for expected, actual in zip(reference.snapshots(), other.snapshots(), strict=True):
        assert actual.stop_reason == expected.stop_reason
        np.testing.assert_allclose(actual.history, expected.history, rtol=1e-5)
        for name, array in (expected.state | expected.progress).items():
            found = (actual.state | actual.progress)[name]
            np.testing.assert_allclose(found, array, rtol=1e-5, atol=1e-6, err_msg=name)


def test_a_run_is_the_same_alone_and_packed(fused, monkeypatch):
    monkeypatch.setattr("neuroevo.backends.cuda.replacement.DIVERSITY_SAMPLE", 2)  # few are copied
    task = random_task((2, 1), 9, validation=5, datasets=2, device=fused["device"])
    runs, datasets = [run | {"population": 5} for run in UNLIKE_RUNS], [1, 0, 1]
    pack = evolution(task, fused, *runs, instance=datasets)
    for run, dataset, start, end in zip(runs, datasets, pack.snapshots(), pack.run(), strict=True):
        (alone,) = evolution(task, fused, run, instance=[dataset], saved=[start]).run()
        assert same_bits(alone, end)


@pytest.mark.parametrize("direction", [1, -1], ids=["to the card", "from the card"])
def test_a_checkpoint_moves_between_devices(fused, direction, tmp_path):
    first, second = (BMM_CPU, fused)[::direction]

    def run(place, generations, **options):
        task = random_task((2, 1), 9, validation=5, device=place["device"])
        settings = {"population": 6, "stop": Stop(generations=generations)}
        return evolution(task, place, settings, **options).run()[0]

    run(first, 1).save(tmp_path / "checkpoint")
    moved = run(second, 2, saved=[Snapshot.load(tmp_path / "checkpoint")])
    assert (moved.backend, torch.device(moved.device).type) == (second["backend"], second["device"])
    np.testing.assert_allclose(moved.history, run(first, 2).history, rtol=1e-5)
