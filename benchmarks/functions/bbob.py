"""The share of BBOB's targets that each algorithm reaches, and CMA-ES's time beside pycma's.

A problem is one call of `minimize` or of `cma.fmin2`. Both give `ioh` a whole generation at once,
and stop at the last target.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import ioh
import numpy as np

from benchmarks import processes, reporting
from neuroevo import CMAES, DE, GA, PGPE, PSO, SNES, Algorithm, OpenES, Settings, Stop, minimize

GENES, BUDGET, BOUNDS = 10, 100_000, (-5.0, 5.0)
FUNCTIONS = range(1, 25)
TARGETS = np.logspace(2, -8, 51)  # above the optimum
GROUPS = {
    "Separable": range(1, 6),
    "Smooth": range(6, 10),
    "Ill-conditioned": range(10, 15),
    "Multimodal": range(15, 20),
    "Deceptive": range(20, 25),
}


class Problem:
    """A function's instance, which keeps the lowest loss within the budget."""

    def __init__(self, function: int, instance: int) -> None:
        self._function = ioh.get_problem(function, instance, GENES)
        self.optimum, self.seed = self._function.optimum.y, 100 * function + instance
        self.best, self.evaluations = np.inf, 0

    def __call__(self, candidates: object) -> np.ndarray:
        losses = np.array(self._function(np.asarray(candidates).tolist()))
        self.best = losses[: max(0, BUDGET - self.evaluations)].min(initial=self.best)
        self.evaluations += len(losses)
        return losses


Search = Callable[[Problem], None]


def ours(algorithm: Algorithm, problem: Problem, dtype: str = "float32") -> None:
    stop = Stop(evaluations=BUDGET, target=problem.optimum + TARGETS[-1])
    common = {"stop": stop, "seed": problem.seed, "dtype": dtype, "device": "cpu"}
    minimize(problem, GENES, Settings(algorithm=replace(algorithm, bounds=BOUNDS), **common))


def pycmas(problem: Problem, bounded: bool = True) -> None:
    """IPOP, from a uniform start in [-4, 4] with a step of 2."""
    import cma

    random = np.random.default_rng(problem.seed)
    options = {"maxfevals": BUDGET, "ftarget": problem.optimum + TARGETS[-1], "seed": problem.seed}
    options |= {"verbose": -9} | ({"bounds": list(BOUNDS)} if bounded else {})
    start = partial(random.uniform, -4, 4, GENES)
    cma.fmin2(None, start, 2, options, restarts=9, parallel_objective=lambda x: list(problem(x)))


IPOP: dict[str, Search] = {
    "neuroevo": partial(ours, CMAES(restarts=9)),
    "neuroevo, `dtype=float64`": partial(ours, CMAES(restarts=9), dtype="float64"),
}
KINDS: dict[str, Search] = {
    f"`{kind.name}`, `restarts=9`": partial(ours, kind(restarts=9)) for kind in (CMAES, SNES)
} | {f"`{kind.name}`": partial(ours, kind()) for kind in (CMAES, SNES, DE, PSO, GA, PGPE, OpenES)}
KINDS["`ga`, `momentum=0.8`"] = partial(ours, GA(momentum=0.8))


def reached(search: Search, function: int, instance: int) -> int:
    problem = Problem(function, instance)
    search(problem)
    return int((problem.best - problem.optimum <= TARGETS).sum())


def of_each(searches: Mapping[str, Search], instances: Sequence[int]) -> dict[str, Any]:
    """The targets that each search reaches, `[instances, functions]`."""
    cases = [(s, f, i) for s in searches.values() for i in instances for f in FUNCTIONS]
    counts = processes.on_each_core(reached, *zip(*cases, strict=True))
    tables = np.reshape(counts, (len(searches), len(instances), -1)).tolist()
    return dict(zip(searches, tables, strict=True))


def shares(counts: Any) -> list[str]:
    """Of the targets in each group of functions, and in all."""
    groups = (np.array(counts)[:, np.isin(FUNCTIONS, own)] for own in (*GROUPS.values(), FUNCTIONS))
    return [f"{each.mean() / len(TARGETS):.0%}" for each in groups]


def targets(instances: Sequence[int]) -> dict[str, Any]:
    def by_pycma(instance: int) -> list[int]:
        return of_each({"pycma": pycmas}, [instance])["pycma"][0]

    theirs = [reporting.kept("pycma", f"instance {i}", partial(by_pycma, i)) for i in instances]
    results = {"pycma": theirs} | of_each(IPOP, instances)
    reporting.show(
        ["Targets reached", *GROUPS, "All", "Beside pycma (target: 97%)"],
        (
            [name, *shares(counts), f"{np.sum(counts) / np.sum(theirs):.1%}"]
            for name, counts in results.items()
        ),
        name="bbob-targets",
    )
    return results


def kinds(instances: Sequence[int]) -> dict[str, Any]:
    results = of_each(KINDS, instances)
    rows = ([name, *shares(counts)] for name, counts in results.items())
    reporting.show(["Targets reached", *GROUPS, "All"], rows, name="bbob-kinds")
    return results


def speed(instances: Sequence[int]) -> dict[str, Any]:
    """The searches take turns at each problem. pycma is faster if it has no bounds to keep."""
    searches = {"pycma, without bounds": partial(pycmas, bounded=False)} | IPOP
    for search in searches.values():
        reached(search, 1, 1)  # which loads and compiles code
    results = {name: {"seconds": 0.0, "targets": 0} for name in searches}
    for instance, function, name in product(instances, FUNCTIONS, searches):
        started = time.perf_counter()
        results[name]["targets"] += reached(searches[name], function, instance)
        results[name]["seconds"] += time.perf_counter() - started
    theirs = next(iter(results.values()))["seconds"]
    reporting.show(
        ["", "Seconds", "Targets reached", "Times as fast (target: 3)"],
        ([name, *own.values(), theirs / own["seconds"]] for name, own in results.items()),
        name="bbob-speed",
    )
    return results


def main() -> None:
    parts = {"targets": (targets, 5), "kinds": (kinds, 2), "speed": (speed, 1)}
    parser = reporting.arguments(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--instances", type=int, help="how many of each function")
    args = parser.parse_args()
    measure, usual = parts[args.part]
    results = measure(range(1, 1 + (args.instances or usual)))
    reporting.save(args.out, f"bbob-{args.part}", results, ["cma", "ioh"])


if __name__ == "__main__":
    main()
