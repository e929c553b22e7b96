"""NSGA-II on ZDT1 to ZDT3 and DTLZ2: its fronts, speed and memory, beside pymoo's and EvoX's."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

from benchmarks import processes, reporting
from neuroevo import NSGA2, Settings, Stop, formula, minimize, minimize_many, ops
from neuroevo.threads import thread_count, torch_threads

GENES = {"zdt1": 30, "zdt2": 30, "zdt3": 30, "dtlz2": 12}
SEEDS, GENERATIONS = range(10), 250  # the first is random
LARGE, ROUNDS = 20_000, 3
# A target, and each problem, population and generations. The peers' large generations are slow, so
# both sides run few of them.
SMALL = [("zdt1", 100, GENERATIONS), ("dtlz2", 100, GENERATIONS)]
TIMED = {
    "pymoo": (10, [*SMALL, ("zdt1", 2000, 50), ("dtlz2", 2000, 50)]),
    "EvoX": (3, [*SMALL, ("zdt1", 2000, 4)]),
}


def losses(name: str, x: Any, total: Callable[[Any], Any]) -> tuple[Any, ...]:
    """`x` leads with the genes, and `total` adds some of them up."""
    if name == "dtlz2":
        radius, up, around = 1 + total(x[2:], True), x[0] * math.pi / 2, x[1] * math.pi / 2
        flat = radius * ops.cos(up)
        return flat * ops.cos(around), flat * ops.sin(around), radius * ops.sin(up)
    g = 1 + 9 / 29 * total(x[1:], False)
    share = x[0] / g
    fall = share * share if name == "zdt2" else ops.sqrt(share)
    return x[0], g * (1 - fall - (share * ops.sin(10 * math.pi * x[0]) if name == "zdt3" else 0))


def as_formula(name: str) -> Callable[..., Any]:
    def total(genes: Any, squared: bool) -> Any:
        return sum((gene - 0.5) ** 2 if squared else gene for gene in genes)

    return formula(lambda x: losses(name, x, total))


def in_torch(name: str) -> Callable[..., Any]:
    def total(genes: Any, squared: bool) -> Any:
        return ((genes - 0.5).square() if squared else genes).sum(0)

    return lambda x: torch.stack(losses(name, x.T, total), 1)


def settings(population: int, generations: int, seed: int = 0, **others: str) -> Settings:
    algorithm, stop = NSGA2(population=population, bounds=(0, 1)), Stop(generations=generations - 1)
    return Settings(algorithm=algorithm, stop=stop, seed=seed, device="cpu", **others)


def pymoo_problem(name: str) -> Any:
    from pymoo.problems import get_problem

    return get_problem(name, n_var=GENES[name])


def by_pymoo(name: str, population: int, generations: int, seed: int = 0, **options: bool) -> Any:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize

    algorithm = NSGA2(pop_size=population, **options)
    return minimize(pymoo_problem(name), algorithm, ("n_gen", generations), seed=seed).F


def evox_run(name: str, population: int) -> Callable[[int], None]:
    """Compiled, which is the faster at either size, and on its best number of threads."""
    import evox
    from evox.workflows import StdWorkflow

    class Problem(evox.core.Problem):
        evaluate = staticmethod(in_torch(name))

    low, objectives = torch.zeros(GENES[name]), 2 + (name == "dtlz2")
    algorithm = evox.algorithms.NSGA2(population, objectives, low, low + 1)
    workflow = StdWorkflow(algorithm, Problem())
    step = evox.compile(workflow.step, dynamic=False)

    def run(generations: int) -> None:
        with torch_threads(thread_count() if population > 1000 else 1):
            algorithm.pop.uniform_()
            workflow.init_step()
            for _ in range(generations - 1):
                step()

    return run


def pymoo_run(name: str, population: int) -> Callable[[int], None]:
    """It is faster if it keeps duplicates, which by default it does not."""
    return partial(by_pymoo, name, population, eliminate_duplicates=False)


def quality() -> dict[str, Any]:
    from pymoo.indicators.igd import IGD

    def igds(name: str, fronts: Iterable[Any]) -> list[float]:
        return list(map(IGD(pymoo_problem(name).pareto_front()), fronts))

    results: dict[str, Any] = {}
    for name, genes in GENES.items():
        runs = [settings(100, GENERATIONS, seed) for seed in SEEDS]
        own = (each.front.losses for each in minimize_many(as_formula(name), genes, runs))
        theirs = map(partial(by_pymoo, name, 100, GENERATIONS), SEEDS)
        results[name] = {
            "neuroevo": igds(name, own),
            "pymoo": reporting.kept("pymoo", name, partial(igds, name, theirs)),
        }
    means = {name: [np.mean(each) for each in both.values()] for name, both in results.items()}
    reporting.show(
        ["Mean IGD", "neuroevo", "pymoo", "Ratio (target: at most 1.05)"],
        ([name.upper(), own, peer, f"{own / peer:.2f}"] for name, (own, peer) in means.items()),
        name="fronts-quality",
    )
    return results


def timed(peer: str, name: str, population: int, generations: int) -> list[float]:
    """Median seconds of whole runs, in turns: the peer's, a formula's and a torch function's."""

    def ours(function: Callable[..., Any], length: int) -> None:
        minimize(function, GENES[name], settings(population, length))

    theirs = {"pymoo": pymoo_run, "EvoX": evox_run}[peer](name, population)
    runs = theirs, partial(ours, as_formula(name)), partial(ours, in_torch(name))

    def seconds(run: Callable[[int], None], length: int) -> float:
        started = time.perf_counter()
        run(length)
        return time.perf_counter() - started

    lengths = [2] + [generations] * (1 if population > 1000 else ROUNDS)  # the first compiles
    return np.median([[seconds(run, each) for run in runs] for each in lengths][1:], 0).tolist()


def speed(peers: Sequence[str]) -> dict[str, list[float]]:
    results, rows = {}, []
    for peer in peers:
        target, cases = TIMED[peer]
        for name, population, generations in cases:
            title = f"{peer}: {name.upper()}, {population:,} × {generations}"
            theirs, *own = results[title] = timed(peer, name, population, generations)
            times = (1e3 * each for each in results[title])
            rows.append([title, *times, *(theirs / each for each in own), target])
    header = ["Population × generations", "Peer, ms", "Formula, ms", "Torch function, ms"]
    header += ["Times as fast: formula", "Torch function", "Target"]
    reporting.show(header, rows, name="fronts-speed")
    return results


def megabytes(name: str, backend: str) -> float:
    """The peak of a whole process, through one sort of parents and children."""
    run = f"as_formula('{name}'), {GENES[name]}, settings({LARGE}, 2, backend='{backend}')"
    return processes.python(
        "-c", f"from benchmarks.sets.fronts import *; minimize({run})"
    ).megabytes


def memory() -> dict[str, list[float]]:
    names, backends = ("zdt1", "dtlz2"), ("fused", "bmm")
    found = iter(processes.on_each_core(megabytes, *zip(*product(names, backends), strict=True)))
    results = {name: [next(found) for _ in backends] for name in names}
    reporting.show(
        ["Peak MB", *(f"`{backend}`" for backend in backends), "Target"],
        ([name.upper(), *own, "under 1,000"] for name, own in results.items()),
        name="fronts-memory",
    )
    return results


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("part", choices=("quality", "speed", "memory"))
    parser.add_argument("--peers", nargs="+", choices=TIMED, default=list(TIMED), help="for speed")
    args = parser.parse_args()
    measure = {"quality": quality, "speed": partial(speed, args.peers), "memory": memory}
    reporting.save(args.out, f"fronts-{args.part}", measure[args.part](), ["pymoo", "evox"])


if __name__ == "__main__":
    main()
