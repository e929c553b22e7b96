"""NSGA-II on ZDT1 to ZDT3 and DTLZ2: its fronts, speed and memory, beside pymoo's and EvoX's."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import processes, reporting
from neuroevo import NSGA2, Settings, Stop, formula, minimize, minimize_many, ops
from neuroevo.threads import thread_count, torch_threads

GENES = {"zdt1": 30, "zdt2": 30, "zdt3": 30, "dtlz2": 12}
SEEDS, GENERATIONS = range(10), 250  # the first is random
SHORTER = {"pymoo": 25, "EvoX": 4, "EvoX, compiled": 4}  # generations, of a large population
LARGE = 20_000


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


def evox_run(name: str, population: int, threads: int, compiled: bool) -> Callable[[int], None]:
    import evox
    from evox.workflows import StdWorkflow

    class Problem(evox.core.Problem):
        evaluate = staticmethod(in_torch(name))

    low, objectives = torch.zeros(GENES[name]), 2 + (name == "dtlz2")
    algorithm = evox.algorithms.NSGA2(population, objectives, low, low + 1)
    workflow = StdWorkflow(algorithm, Problem())
    step = evox.compile(workflow.step, dynamic=False) if compiled else workflow.step

    def run(generations: int) -> None:
        with torch_threads(threads):
            algorithm.pop.uniform_()
            workflow.init_step()
            for _ in range(generations - 1):
                step()

    return run


def quality() -> dict[str, Any]:
    from pymoo.indicators.igd import IGD

    results: dict[str, Any] = {}
    for name, genes in GENES.items():
        igd = IGD(pymoo_problem(name).pareto_front())
        runs = [settings(100, GENERATIONS, seed) for seed in SEEDS]
        found = minimize_many(as_formula(name), genes, runs)
        results[name] = {
            "neuroevo": [igd(each.front.losses) for each in found],
            "pymoo": [igd(by_pymoo(name, 100, GENERATIONS, seed)) for seed in SEEDS],
        }
    means = {name: [np.mean(igds) for igds in both.values()] for name, both in results.items()}
    rows = ([name, ours, theirs, ours / theirs] for name, (ours, theirs) in means.items())
    reporting.show(["Mean IGD", "neuroevo", "pymoo", "ratio"], rows)
    return results


def speed(name: str, population: int, rounds: int) -> dict[str, Any]:
    """The median seconds of whole runs, taken in turns after a short one of each that compiles."""

    def ours(function: Callable[..., Any], generations: int) -> None:
        minimize(function, GENES[name], settings(population, generations))

    threads = thread_count() if population > 1000 else 1  # which is EvoX's best
    contenders = {
        "formula": partial(ours, as_formula(name)),
        "torch function": partial(ours, in_torch(name)),
        "pymoo": partial(by_pymoo, name, population),
        "pymoo, with duplicates": partial(by_pymoo, name, population, eliminate_duplicates=False),
        "EvoX": evox_run(name, population, threads, compiled=False),
        "EvoX, compiled": evox_run(name, population, threads, compiled=True),
    }
    lengths = dict.fromkeys(contenders, GENERATIONS) | (SHORTER if population > 1000 else {})
    seconds: dict[str, list[float]] = {who: [] for who in contenders}
    for turn in range(1 + rounds):
        for who, run in contenders.items():
            started = time.perf_counter()
            run(lengths[who] if turn else 2)
            seconds[who].append(time.perf_counter() - started)
    results = {
        who: {"generations": lengths[who], "seconds": float(np.median(own[1:]))}
        for who, own in seconds.items()
    }
    rows = ([who, *own.values()] for who, own in results.items())
    reporting.show([f"{name}, {population}", "generations", "seconds"], rows)
    return results


def memory() -> dict[str, Any]:
    """The peak megabytes of a whole process, through one sort of parents and children."""
    results = {}
    for name in ("zdt1", "dtlz2"):
        for backend in ("fused", "bmm"):
            run = f"as_formula('{name}'), {GENES[name]}, settings({LARGE}, 2, backend='{backend}')"
            code = f"from benchmarks.sets.fronts import *; minimize({run})"
            cost = processes.python("-c", code, PYTHONPATH=str(Path(__file__).parents[2]))
            results[f"{name}, {backend}"] = cost.megabytes
    reporting.show(["", "MB"], results.items())
    return results


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("part", choices=("quality", "speed", "memory"))
    parser.add_argument("--problem", choices=GENES, default="zdt1", help="for speed")
    parser.add_argument("--population", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.part == "speed":
        name = f"speed-{args.problem}-{args.population}"
        results = speed(args.problem, args.population, args.rounds)
    else:
        name, results = args.part, (quality if args.part == "quality" else memory)()
    reporting.save(args.out, f"fronts-{name}", results, ["pymoo", "evox"])


if __name__ == "__main__":
    main()
