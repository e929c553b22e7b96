"""How many evaluations DE and CMA-ES need, beside SciPy's and the `cmaes` package's."""

from collections.abc import Callable, Iterator
from functools import partial

import cmaes
import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import ortho_group

from benchmarks import reporting
from neuroevo import CMAES, DE, Algorithm, Settings, Stop, UserError, minimize_many

GENES, SEEDS, TARGET, RANGE = 10, range(20), 1e-8, (-5.0, 5.0)
DE_POPULATION, DE_GENERATIONS = 15 * GENES, 5000  # SciPy's default population
CMA_POPULATION, CMA_GENERATIONS, CMA_STEP = 10, 10_000, 2.0  # the package's default population
ROTATION = ortho_group.rvs(GENES, random_state=0)

Function = Callable[[np.ndarray], np.ndarray]  # [candidates, genes] to [candidates]


def sphere(x: np.ndarray) -> np.ndarray:
    return (x**2).sum(-1)


def rosenbrock(x: np.ndarray) -> np.ndarray:
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def ellipsoid(x: np.ndarray) -> np.ndarray:
    return x**2 @ np.logspace(0, 6, GENES)


def rotated_ellipsoid(x: np.ndarray) -> np.ndarray:
    return ellipsoid(x @ ROTATION)


def ours(algorithm: Algorithm, generations: int, function: Function) -> Iterator[float]:
    stop = Stop(generations=generations, target=TARGET)
    common = {"algorithm": algorithm, "stop": stop, "dtype": "float64", "device": "cpu"}
    runs = [Settings(seed=seed, **common) for seed in SEEDS]
    for found in minimize_many(lambda x: function(x.numpy()), GENES, runs):
        reached = not isinstance(found, UserError) and found.loss <= TARGET
        yield found.evaluations if reached else np.inf


def scipys(strategy: str, rate: float, updating: str, function: Function) -> Iterator[float]:
    for seed in SEEDS:
        found = differential_evolution(
            lambda x: function(x.T),
            [RANGE] * GENES,
            strategy=strategy,
            recombination=rate,
            maxiter=DE_GENERATIONS,
            tol=1e-9,  # ends a run that has collapsed into a local minimum
            init="random",
            polish=False,
            updating=updating,
            vectorized=updating == "deferred",
            callback=lambda intermediate_result: intermediate_result.fun <= TARGET,
            rng=seed,
        )
        yield (found.nit + 1) * DE_POPULATION if found.fun <= TARGET else np.inf


def packages(kind: type, function: Function) -> Iterator[float]:
    """It starts as ours does, at the best of one uniform generation, which is counted."""
    for seed in SEEDS:
        first = np.random.default_rng(seed).uniform(*RANGE, (CMA_POPULATION, GENES))
        search = kind(first[function(first).argmin()], CMA_STEP, seed=seed)
        best = np.inf
        while best > TARGET and search.generation < CMA_GENERATIONS and not search.should_stop():
            candidates = np.array([search.ask() for _ in range(CMA_POPULATION)])
            losses = function(candidates)
            search.tell(list(zip(candidates, losses, strict=True)))
            best = losses.min()
        yield (search.generation + 1) * CMA_POPULATION if best <= TARGET else np.inf


def de(strategy: str, rate: float) -> partial:
    settings = DE(
        population=DE_POPULATION,
        strategy=strategy,
        weight=0.75,  # SciPy's default, from 0.5 to 1
        weight_dither=0.25,
        crossover_rate=rate,
        start_range=RANGE,
        bounds=RANGE,
    )
    return partial(ours, settings, DE_GENERATIONS)


def cma(*, separable: bool) -> partial:
    settings = CMAES(
        population=CMA_POPULATION, step=CMA_STEP, start_range=RANGE, separable=separable
    )
    return partial(ours, settings, CMA_GENERATIONS)


HARD = (sphere, rosenbrock, rotated_ellipsoid)
CASES = {
    "DE `best`, rate 0.7; SciPy": (
        de("best", 0.7),
        partial(scipys, "best1bin", 0.7, "deferred"),
        HARD[:2],
    ),
    "DE `current_to_best`, rate 0.9; SciPy": (
        de("current_to_best", 0.9),
        partial(scipys, "currenttobest1bin", 0.9, "deferred"),
        HARD,
    ),
    "DE `best`; SciPy's default updating": (
        de("best", 0.7),
        partial(scipys, "best1bin", 0.7, "immediate"),
        HARD[:1],
    ),
    "CMA-ES; `cmaes.CMA`": (cma(separable=False), partial(packages, cmaes.CMA), HARD),
    "Separable CMA-ES; `cmaes.SepCMA`": (
        cma(separable=True),
        partial(packages, cmaes.SepCMA),
        (sphere, ellipsoid),
    ),
}


def summary(search: Callable[[Function], Iterator[float]], function: Function) -> list[float]:
    """The median of the evaluations, and how many seeds reach the target."""
    counts = np.array(list(search(function)))
    return [float(np.median(counts)), int(np.isfinite(counts).sum())]


def main() -> None:
    args, rows = reporting.arguments(__doc__).parse_args(), []
    for case, (search, peers, functions) in CASES.items():
        for function in functions:
            name, of_peer = function.__name__, partial(summary, peers, function)
            own, solved = summary(search, function)
            peer, by_peer = reporting.kept("evaluations", f"{case}: {name}", of_peer)
            title = name.replace("_", " ").capitalize()
            rows.append([case, title, own, peer, f"{own / peer:.2f}", f"{solved} and {by_peer}"])
    header = [
        "Ours; the peer",
        "Function",
        "Our evaluations",
        "The peer's",
        "Ratio",
        "Seeds solved",
    ]
    reporting.show(header, rows, name="evaluations")
    reporting.save(args.out, "evaluations", rows, ["scipy", "cmaes"])


if __name__ == "__main__":
    main()
