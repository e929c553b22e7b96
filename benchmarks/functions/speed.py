"""Generations on Rastrigin's function: a formula beside evosax, and plain code beside pycma."""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks import reporting
from benchmarks.peers import evosax_strategies
from neuroevo import CMAES, DE, GA, PGPE, Search, Settings, Stop, formula, minimize, ops
from neuroevo.bench.timing import side_by_side
from neuroevo.engine.runs import Run, start
from neuroevo.tasks.formulas import function_instance

STEP = 0.5
OURS = {
    "cmaes": partial(CMAES, step=STEP),
    "de": partial(DE, strategy="best", weight=0.8, weight_dither=0),  # as evosax's
    "ga": GA,
    "pgpe": partial(PGPE, step=STEP),
}
POPULATIONS = {10: (16, 64, 256, 64), 100: (64, 1024, 1024, 1024)}
GENES, POPULATION, GENERATIONS = 10, 10, 1000  # beside pycma


class Cell(NamedTuple):
    population: int
    genes: int
    runs: int = 1


@formula
def rastrigin(x: Any) -> Any:
    return sum(gene * gene + 10 - 10 * ops.cos(2 * math.pi * gene) for gene in x)


def of_rows(x: Any, cos: Callable[[Any], Any] = np.cos) -> Any:
    return (x * x + 10 - 10 * cos(2 * math.pi * x)).sum(1)


class OwnSearch:
    def __init__(self, name: str, cell: Cell, device: str) -> None:
        algorithm, stop = OURS[name](population=cell.population), Stop(generations=2**31 - 1)
        settings = Settings(algorithm=algorithm, stop=stop, device=device)
        self._evolution = start([Run(function_instance(rastrigin, cell.genes), settings)])

    def advance(self, generations: int) -> None:
        if self._evolution.advance(generations) < generations:
            raise RuntimeError("The run stopped, so its time would be too short.")


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of one turn")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--genes", type=int, nargs="*", choices=POPULATIONS, default=[10, 100])
    args = parser.parse_args()
    results = {"formula": beside_evosax(args)} if args.genes else {}
    if args.device == "cpu":
        results["plain"] = beside_pycma(args.rounds)
    reporting.save(args.out, "functions", results, ["evosax", "cma"], args.device)


def beside_evosax(args: Any) -> dict[str, Any]:
    layouts, results = evosax_strategies.LAYOUTS if args.device == "cpu" else ["plain"], {}
    for genes in args.genes:
        for name, population in zip(OURS, POPULATIONS[genes], strict=True):
            cell, theirs = Cell(population, genes), evosax_strategies.start_on_rastrigin
            starts = {"neuroevo": partial(OwnSearch, name, cell, args.device)} | {
                each: partial(theirs, name, cell, each, STEP, args.device) for each in layouts
            }
            timings = side_by_side(starts, args.seconds, args.rounds)
            results[f"{name}, {population:,} × {genes}"] = {
                who: timing._asdict() for who, timing in timings.items()
            }
    rows = []
    for name, timings in results.items():
        own, *others = (1e6 * timing["median"] for timing in timings.values())
        rows.append([name, own, min(others), min(others) / own])
    mean = statistics.geometric_mean(row[3] for row in rows)
    header = ["µs per generation, population × genes", "neuroevo", "evosax", "Times as fast"]
    reporting.show(header, [*rows, ["Geometric mean", "", "", mean]], "formulas")
    reporting.headline("Functions", mean)
    return results


def beside_pycma(rounds: int) -> dict[str, list[float]]:
    """Whole searches, each with its setting up. The first round, which loads code, is left out."""
    import cma

    algorithm = CMAES(population=POPULATION, step=STEP, mean=0.0)
    settings = Settings(algorithm=algorithm, stop=Stop(generations=GENERATIONS), device="cpu")

    def asked_and_told() -> None:
        search = Search(GENES, settings)
        for _ in range(GENERATIONS):
            search.tell(of_rows(search.ask().numpy()))

    def pycma() -> None:
        options = {"popsize": POPULATION, "seed": 1, "verbose": -9}
        search = cma.CMAEvolutionStrategy(np.zeros(GENES), STEP, options)
        for _ in range(GENERATIONS):
            candidates = search.ask()
            search.tell(candidates, of_rows(np.array(candidates)).tolist())

    searches: dict[str, Callable[[], object]] = {
        "pycma": pycma,
        "minimize": partial(minimize, lambda x: of_rows(x, torch.cos), GENES, settings),
        "Search": asked_and_told,
    }
    seconds: dict[str, list[float]] = {name: [] for name in searches}
    for _ in range(1 + rounds):
        for name, search in searches.items():
            started = time.perf_counter()
            search()
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(own[1:]) for name, own in seconds.items()}
    reporting.show(
        ["", f"ms for {GENERATIONS:,} generations", "Times as fast as pycma"],
        [[name, 1e3 * own, medians["pycma"] / own] for name, own in medians.items()],
        "plain-functions",
    )
    return seconds


if __name__ == "__main__":
    main()
