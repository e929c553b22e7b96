"""What every algorithm promises. Each is tested at its defaults, unless VARIANTS has its name."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from neuroevo import Search, Settings, Stop, minimize
from neuroevo.algorithms import ALGORITHMS
from neuroevo.backends import Backend
from neuroevo.engine.snapshot import Snapshot
from neuroevo.engine.step import step_unless_stopped
from neuroevo.operators.variation import CHUNK_ELEMENTS
from neuroevo.state import map_tensors
from tests.cuda.test_graphs import OnTheDeviceOnly
from tests.reference import NEEDS, evolution, random_task, reference_loss, same_bits, with_rows


def own_selection(losses, draws):
    return (draws.uniform() ** 3 * losses.shape[1]).long()


def own_crossover(own, other, draws):
    return torch.where(draws.uniform() < 0.5, own, other)


def own_mutation(children, draws):
    return children + 0.2 * draws.normal() * (draws.uniform() < 0.2)


OWN = {"selection": own_selection, "crossover": own_crossover, "mutation": own_mutation}
HYBRID = {"name": "hybrid", "steps": 3, "rows_per_step": 16, "learning_rate": 0.05}
# Each variant's settings, and other numbers that a run in the same pack can have.
VARIANTS = {name: ({"name": name}, {}) for name in ALGORITHMS} | {
    "ga": ({}, {"mutation_rate": 0.5, "children": 31}),
    "ga on batches": ({"batch": 16, "elites": 3}, {"elites": 7}),
    "adaptive": ({"adaptive": True, "mutation": "gaussian"}, {"mutation_step": 1, "children": 31}),
    "momentum": ({"momentum": 1}, {"momentum": 0.5, "children": 31}),
    "momentum on batches": ({"momentum": 1, "batch": 16}, {"elites": 7}),
    "islands": ({"islands": 4, "migration_interval": 3}, {"migration_interval": 2}),
    "islands on batches": ({"islands": 2, "adaptive": True, "batch": 16}, {"tournament": 2}),
    "own operators": (OWN, {"crossover_rate": 0.5}),
    "hybrid": (HYBRID, {"half_life": 3, "input_flips": 0.2, "input_share": 0.7}),
    "hybrid, few learners": (
        HYBRID | {"learners": 5, "optimizer": "momentum", "mutation_rate": 0.1, "batch": 16},
        {"momentum": 0.5, "crossover_rate": 1},
    ),
    "de": ({"name": "de"}, {"weight": 0.9, "bounds": (-2, 2)}),
    "de on batches": ({"name": "de", "strategy": "random", "batch": 16}, {"crossover_rate": 0.1}),
    "cmaes": ({"name": "cmaes"}, {"step": 0.5}),
    "cmaes, separable": ({"name": "cmaes", "separable": True}, {"step": 0.5}),
    "cmaes, restarts": ({"name": "cmaes", "restarts": 2, "integers": [0]}, {"step": 0.5}),
    "pgpe": ({"name": "pgpe"}, {"momentum": 0, "step": 0.5}),
    "snes": ({"name": "snes"}, {"learning_rate": 0.5, "step": 0.5}),
    "openes": ({"name": "openes"}, {"weight_decay": 0.01, "step_decay": 0.1}),
    "lowrank": ({"name": "lowrank", "learning_rate": 0.1}, {"step": 0.5, "half_life": 3}),
    "lowrank on batches": ({"name": "lowrank", "rank": 2, "batch": 16}, {"weight_decay": 0.1}),
    "pso": ({"name": "pso"}, {"inertia": 0.4, "bounds": (-2, 2)}),
    "pso, ring": ({"name": "pso", "neighbours": "ring", "batch": 16}, {"social": 1}),
    "nsga2": ({"name": "nsga2"}, {"crossover_rate": 0.5, "mutation_rate": 0.3}),
    "nsga2 on batches": ({"name": "nsga2", "batch": 16}, {"mutation_step": 5}),
    "map_elites": ({"name": "map_elites"}, {"line": 0, "step": 0.5}),
    "cma_mae": ({"name": "cma_mae", "emitters": 3}, {"learning_rate": 1, "step": 0.5}),
}


@pytest.fixture(params=VARIANTS)
def variant(request):
    return request.param


@pytest.fixture
def run(variant):
    return VARIANTS[variant][0]


@pytest.fixture
def task(place):
    return random_task(validation=15, device=place["device"])


def held(run, population=24):
    """How many genomes its state has."""
    return 1 if ALGORITHMS[run.get("name", "ga")].HOLDS_MEAN_ONLY else population


def on_a_function(run, generations, **options):
    """Its settings, and a function with as many numbers as it needs."""
    name = run.get("name", "ga")
    if name == "lowrank":
        pytest.skip("it needs a network's layers")
    own = {"population": 24} | NEEDS.get(name, {}) | run | options
    algorithm = ALGORITHMS[name](**{key: own[key] for key in own.keys() - {"name", "batch"}})

    def bowl(x):
        loss = (x - 0.4).square().sum(1)
        return torch.stack([loss, x[:, 0]], 1) if algorithm.FINDS_SET else loss

    return bowl, Settings(algorithm=algorithm, stop=Stop(generations=generations), device="cpu")


def test_it_learns_and_reports_its_champions_loss_on_all_rows(task, place, run):
    (end,) = evolution(task, place, run | {"stop": Stop(generations=60)}).run()
    champion = torch.tensor(end.progress["champion"])
    assert end.progress["champion_loss"] == pytest.approx(reference_loss(task, champion), rel=1e-4)
    assert end.progress["champion_loss"] < task.patterns.targets.var()
    assert end.state["genomes"].shape == (held(run), task.topology.genes)
    if "batch" not in run:
        expected = [reference_loss(task, torch.tensor(genome)) for genome in end.state["genomes"]]
        np.testing.assert_allclose(
            end.state["losses"].reshape(held(run), -1)[:, 0], expected, rtol=1e-4
        )


def test_ten_generations_equal_five_and_five_from_a_file(task, place, run, tmp_path):
    (whole,) = evolution(task, place, run).run()
    evolution(task, place, run | {"stop": Stop(generations=5)}).run()[0].save(tmp_path / "half")
    (resumed,) = evolution(task, place, run, saved=[Snapshot.load(tmp_path / "half")]).run()
    assert resumed.generation == 10
    assert same_bits(whole, resumed)


def test_a_new_process_resumes_each_exactly():
    task, place = random_task(validation=15), {"device": "cpu"}
    runs = [run for run, _ in VARIANTS.values() if run is not OWN]
    halves = [evolution(task, place, run | {"stop": Stop(generations=5)}).run() for run in runs]
    program = (
        "import pickle, sys; from tests.reference import with_rows, evolution;"
        "task, place, runs, halves = pickle.load(sys.stdin.buffer);"
        "ends = [evolution(task, place, r, saved=s).run()[0] for r, s in zip(runs, halves)];"
        "pickle.dump(ends, sys.stdout.buffer)"
    )
    given = pickle.dumps((task, place, runs, halves))
    done = subprocess.run([sys.executable, "-c", program], input=given, capture_output=True)
    assert done.returncode == 0, done.stderr
    for run, resumed in zip(runs, pickle.loads(done.stdout), strict=True):
        assert same_bits(evolution(task, place, run).run()[0], resumed), run


def test_a_run_is_the_same_alone_and_packed_with_longer_data(place, variant):
    run, numbers = VARIANTS[variant]
    exact = place == {"device": "cpu", "backend": "fused"}  # elsewhere, one step is promised
    options = {"validation": 15, "datasets": 2, "device": place["device"]}
    task = random_task((7, 5, 2), 70, **options)
    task.patterns.weights[0, :, 45:] = 0
    task = with_rows(task)
    short = with_rows(task, task.patterns._make(part[:1, :, :45] for part in task.patterns))
    runs = [run | {"seed": 1}, run | numbers | {"seed": 2**32 - 1}, run | {"seed": 3}]
    stops = [10, 10, 4] if exact else [1, 1, 0]
    runs = [own | {"stop": Stop(generations=stop)} for own, stop in zip(runs, stops, strict=True)]
    pack = evolution(task, place, *runs, instance=[0, 1, 1])
    pack.advance(10)
    for own, data, together in zip(runs, [0, 1, 1], pack.snapshots(), strict=True):
        (alone,) = evolution(task if data else short, place, own, instance=[data]).run()
        np.testing.assert_allclose(alone.history, together.history, rtol=1e-5)
        assert not exact or same_bits(alone, together)


def test_a_step_agrees_with_bmm_on_the_cpu(task, place, run):
    reference = evolution(random_task(validation=15), {"device": "cpu", "backend": "bmm"}, run)
    reference.advance(2)
    other = evolution(task, place, run, saved=reference.snapshots())
    reference.advance(1)
    other.advance(1)
    expected, actual = reference.snapshots()[0], other.snapshots()[0]
    np.testing.assert_allclose(actual.history, expected.history, rtol=1e-4)


def test_nan_ranks_last_and_a_failed_run_spoils_no_other(place, run):
    task = random_task(network={"activation": "identity"}, device=place["device"])
    known = torch.full((1, task.topology.genes), torch.nan, device=place["device"])
    known = torch.cat([known, torch.ones_like(known)])
    (end,) = evolution(task, place, run | {"stop": Stop(generations=0)}, known=known).run()
    losses = end.state["losses"].reshape(held(run), -1)[end.outcome.get("order", ...), 0]
    assert 0 < end.progress["overflows"] < 24
    assert np.isinf(losses).sum() == (end.progress["overflows"] if held(run) > 1 else 0)
    ranks = np.isinf(losses) if run.get("name") == "nsga2" else losses  # which ranks by front
    assert ranks.tolist() == sorted(ranks)
    (end,) = evolution(task, place, run, known=known).run()
    assert end.generation == 10
    assert np.isfinite(end.progress["champion"]).all()

    run = run | {"integers": False}  # which may not start so far out
    pack = evolution(task, place, run | {"start_range": (1e30, 2e30)}, run)
    pack.advance(10)
    ends = [(end.stop_reason, end.generation) for end in pack.snapshots()]
    prunes = run.get("name") == "nsga2"  # and a network with few weights does not overflow
    assert ends == [("generations", 10) if prunes else ("overflow", 0), ("generations", 10)]


def test_a_generation_with_no_finite_loss_is_survived(run):
    (bowl, settings), sizes = on_a_function(run, 30), []

    def failing(x):
        sizes.append(len(x))
        return bowl(x) * (torch.nan if len(sizes) in (2, 3) and not x.requires_grad else 1)

    found = minimize(failing, 3, settings)
    assert (found.generations, found.overflows > 0) == (30, not settings.algorithm.USES_GRADIENTS)
    assert found.history.best[-1] < found.history.best[0]


def test_whole_genes_are_whole_and_all_are_within_bounds(run):
    (bowl, settings), seen = on_a_function(run, 8, integers=[0, 2], bounds=(-2.7, 3.7)), []
    found = minimize(lambda x: seen.extend([] if x.requires_grad else x) or bowl(x), 3, settings)
    results = [each for each in (found.genome, found.mean) if each is not None]
    genomes = np.vstack([*seen, *found.population["genomes"], *results])
    assert set(genomes[:, [0, 2]].flat) == set(range(-2, 4))
    assert -2.7 <= genomes[:, 1].min() < genomes[:, 1].max() <= 3.7
    assert (genomes[:, 1] % 1 != 0).mean() > 0.9


def test_ask_and_tell_take_the_course_of_minimize_through_a_pickle(run):
    bowl, settings = on_a_function(run, 5)
    if settings.algorithm.USES_GRADIENTS:
        pytest.skip("tell() has no gradients")
    search, asked, scored = Search(3, settings), [], []
    for _ in range(6):
        search = pickle.loads(pickle.dumps(search))
        asked.append(search.ask().tolist())
        search.tell(bowl(search.ask()).tolist())
    found = minimize(lambda x: scored.append(x.tolist()) or bowl(x), 3, settings)
    assert asked == scored
    if not settings.algorithm.FINDS_SET:
        assert (search.best.tolist(), search.loss) == (found.genome.tolist(), found.loss)


def test_genomes_stay_within_bounds(task, place, run):
    wild = {"ga": {"mutation_step": 10, "mutation_rate": 0.5}, "hybrid": {"learning_rate": 10}}
    wild |= {"de": {"weight": 2}, "cmaes": {"step": 10}, "pgpe": {"step": 10}}
    run = run | wild.get(run.get("name", "ga"), {}) | {"bounds": (0, 1)}
    outside = torch.full((20, task.topology.genes), 5.0, device=place["device"])
    pack = evolution(task, place, run, known=outside)
    for _ in range(5):
        (end,) = pack.snapshots()
        assert ((end.state["genomes"] >= 0) & (end.state["genomes"] <= 1)).all()
        pack.advance(1)


def test_a_seeded_optimum_is_returned(place, run):
    task = random_task((3, 1), device=place["device"])
    best = torch.tensor([[3, -2, 0.25, 1]], device=place["device"])
    task.patterns.targets[:] = best[:, :3] @ task.patterns.inputs + 1
    (end,) = evolution(task, place, run, known=best).run()
    found = end.outcome.get("genome", end.progress["champion"])
    np.testing.assert_allclose(found, best[0].cpu(), rtol=1e-6)


@pytest.mark.parametrize("genes", [1, 2])
def test_the_smallest_population_and_genome(run, genes):
    task = random_task((genes, 1), network={"bias": False})
    size = ALGORITHMS[run.get("name", "ga")].SMALLEST_POPULATION * run.get("islands", 1)
    run = {key: run[key] for key in run.keys() - {"elites", "learners", "emitters"}} | {
        "population": size
    }
    (end,) = evolution(task, {"device": "cpu"}, run).run()
    assert end.state["genomes"].shape == (held(run, size), genes)
    assert end.stop_reason == "generations"


def test_global_generators_are_left_alone(task, place, run):
    before = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    evolution(task, place, run).run()
    assert (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()) == before


def test_float64_runs_stay_float64(run):
    task = random_task(dtype=torch.float64)
    (end,) = evolution(task, {"device": "cpu", "dtype": "float64"}, run).run()
    assert {array.dtype for array in end.state.values() if array.dtype.kind == "f"} == {
        np.dtype(float)
    }


@pytest.mark.cuda
@pytest.mark.parametrize("sizes", [(3, 4, 1), (2, 3, 129, 1)], ids=["narrow", "wide"])
@pytest.mark.filterwarnings("ignore:.*too large")
def test_cuda_graphs_give_the_same_bits(run, sizes):
    task = random_task(sizes, validation=5, device="cuda")
    run, place = run | {"stop": Stop(generations=35)}, {"device": "cuda", "backend": "fused"}
    eager, replayed = evolution(task, place, run), evolution(task, place, run)
    assert [eager.advance(7) for _ in range(5)] == [7] * 5
    assert replayed.advance(35) == 35
    assert same_bits(*eager.snapshots(), *replayed.snapshots())


@pytest.mark.parametrize("integers", [False, True])
def test_a_step_never_talks_to_the_host(monkeypatch, run, integers):
    if integers and run.get("name") == "lowrank":
        pytest.skip("it has no whole genes")
    if run.get("name") == "nsga2":
        pytest.skip("without a kernel, the host counts its fronts")
    monkeypatch.setitem(CHUNK_ELEMENTS, "meta", CHUNK_ELEMENTS["cuda"])
    task = random_task(validation=5)
    run = run | {"bounds": (-9, 9), "integers": integers}
    search = evolution(task, {"device": "cpu", "backend": "bmm"}, run)
    search = getattr(search, "_evolution", search)  # the pack of a run with restarts
    task, pack = (
        map_tensors(lambda tensor: tensor.to("meta"), each) for each in (search.task, search.pack)
    )
    with OnTheDeviceOnly():
        _, row = step_unless_stopped(Backend(task), pack)
    assert row.is_meta
