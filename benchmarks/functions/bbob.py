"""The share of BBOB's targets that each algorithm reaches, and CMA-ES's time beside pycma's.

A problem is one call of `minimize` or of `cma.fmin2`. Both give `ioh` a whole generation at once,
and stop at the last target.
"""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import cma
import ioh
import numpy as np

from benchmarks import reporting
from neuroevo import CMAES, DE, GA, PGPE, PSO, SNES, Algorithm, OpenES, Settings, Stop, minimize

GENES, BUDGET, BOUNDS = 10, 100_000, (-5.0, 5.0)
TARGETS = np.logspace(2, -8, 51)  # above the optimum
GROUPS = {
    "separable": range(1, 6),
    "smooth": range(6, 10),
    "ill-conditioned": range(10, 15),
    "multimodal": range(15, 20),
    "deceptive": range(20, 25),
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


def ours(algorithm: Algorithm, problem: Problem, dtype: str = "float32") -> None:
    stop = Stop(evaluations=BUDGET, target=problem.optimum + TARGETS[-1])
    common = {"stop": stop, "seed": problem.seed, "dtype": dtype, "device": "cpu"}
    minimize(problem, GENES, Settings(algorithm=replace(algorithm, bounds=BOUNDS), **common))


def pycmas(problem: Problem) -> None:
    """IPOP from the start and step of pycma's own BBOB experiments."""
    random = np.random.default_rng(problem.seed)
    options = {"maxfevals": BUDGET, "ftarget": problem.optimum + TARGETS[-1], "seed": problem.seed}
    options |= {"bounds": list(BOUNDS), "verbose": -9}
    start = partial(random.uniform, -4, 4, GENES)
    cma.fmin2(None, start, 2, options, restarts=9, parallel_objective=lambda x: list(problem(x)))


SEARCHES: dict[str, Callable[[Problem], None]] = {
    "pycma": pycmas,
    "restarts": partial(ours, CMAES(restarts=9)),
    "restarts-float64": partial(ours, CMAES(restarts=9), dtype="float64"),
    "snes-restarts": partial(ours, SNES(restarts=9)),
} | {kind.name: partial(ours, kind()) for kind in (CMAES, SNES, DE, PSO, GA, PGPE, OpenES)}


def measured(search: Callable[[Problem], None], function: int, instance: int) -> tuple[int, float]:
    """The targets that it reaches, and its seconds."""
    problem, started = Problem(function, instance), time.perf_counter()
    search(problem)
    return int((problem.best - problem.optimum <= TARGETS).sum()), time.perf_counter() - started


def shares(reached: dict[str, int]) -> list[float | str]:
    """Percent of the targets in each group, and in all."""
    functions, counts = [int(key.split(".")[0]) for key in reached], np.array([*reached.values()])
    groups = [counts[np.isin(functions, group)] for group in GROUPS.values()]
    return [100 * each.mean() / len(TARGETS) if len(each) else "" for each in (*groups, counts)]


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    parser.add_argument("--functions", nargs="+", type=int, default=range(1, 25))
    parser.add_argument("--instances", nargs="+", type=int, default=range(1, 6))
    parser.add_argument("--timed", action="store_true", help="keep the seconds, not the targets")
    args = parser.parse_args()
    title = "bbob-timed" if args.timed else "bbob"
    path = reporting.path_for(args.out, title)  # which is added to, so that parts can run apart
    results = json.loads(path.read_bytes())["results"] if path.exists() else {}
    for function, instance, name in product(args.functions, args.instances, args.searches):
        reached, seconds = measured(SEARCHES[name], function, instance)
        results.setdefault(name, {})[f"{function}.{instance}"] = seconds if args.timed else reached
    reporting.save(args.out, title, results, ["cma", "ioh"])
    rows = [
        [name, len(runs), sum(runs.values()), *([] if args.timed else shares(runs))]
        for name, runs in results.items()
    ]
    columns = ["seconds"] if args.timed else ["targets", *(f"{g}, %" for g in (*GROUPS, "all"))]
    reporting.show(["", "runs", *columns], rows)


if __name__ == "__main__":
    main()
