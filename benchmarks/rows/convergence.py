"""The time that our GA, and an evosax tuned to each workload, take to the same loss."""

from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks import reporting
from benchmarks.peers import evosax_ga
from neuroevo.bench.search import OwnSearch
from neuroevo.bench.timing import side_by_side
from neuroevo.bench.workloads import STANDARD, Workload

# Generations that evosax gets, and seeds for tuning it. `sweep` is `demand` over again.
BUDGETS = {"ar6": (30, 5), "demand": (300, 3), "large": (60, 1), "long": (60, 1), "wide": (60, 1)}
TUNED = {  # as --tune chooses
    name: evosax_ga.Tunables(std, decay, elite_ratio=elites)._asdict()
    for name, (std, decay, elites) in {
        "ar6": (0.03, 0.9, 0.02),
        "demand": (0.1, 0.99, 0.02),
        "large": (0.03, 0.99, 0.005),
        "long": (0.1, 0.97, 0.02),
        "wide": (0.01, 0.97, 0.1),
    }.items()
}
OURS = {"The default GA": {}, "With momentum": {"momentum": 0.8, "crossover_spread": 0.25}}
SEEDS = range(10)
SLACK = 1.01  # so that the target is not a plateau, which rounding decides
PATIENCE = 4  # our runs may take this many times evosax's generations


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--workloads", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--tune", action="store_true", help="choose evosax's settings again")
    args = parser.parse_args()
    results = {}
    for name in args.workloads:
        settings = tuned(STANDARD[name], *BUDGETS[name]) if args.tune else TUNED[name]
        results[name] = race(STANDARD[name], BUDGETS[name][0], settings)
    races = results.values()
    rows = [["The loss", *(each["loss"] for each in races), ""]]
    for who in ("evosax", *OURS):
        cells = (f"{each[who][1]:,.4g} ms ({each[who][0]:.0f})" for each in races)
        rows.append([who, *cells, ""])
    for who in OURS:
        ratios = [each["evosax"][1] / each[who][1] for each in races]
        rows.append([f"{who}, times sooner", *ratios, geometric_mean(ratios)])
    reporting.show(["Time (generations)", *results, "Geometric mean"], rows, "convergence")
    reporting.save(args.out, "convergence", results, ["evosax"])


def tuned(workload: Workload, budget: int, seeds: int) -> dict[str, float]:
    def loss(settings: dict[str, float]) -> float:
        start = partial(evosax_ga.start, workload, **settings)
        return np.median([curve(start(seed=100 + seed), budget)[-1] for seed in range(seeds)])

    return min(evosax_ga.TUNING_GRID, key=loss)


def race(workload: Workload, budget: int, settings: dict[str, float]) -> dict[str, Any]:
    starts = {"evosax": partial(evosax_ga.start, workload, **settings)}
    curves = {"evosax": [curve(starts["evosax"](seed=seed), budget) for seed in SEEDS]}
    target = SLACK * float(np.median([each[-1] for each in curves["evosax"]]))
    for name, options in OURS.items():
        starts[name] = partial(OwnSearch, workload, **options)
        curves[name] = [until(starts[name](seed=seed), target, PATIENCE * budget) for seed in SEEDS]
    result = {"loss": target, "evosax_settings": settings}
    for name, timing in side_by_side(starts, 0.2, 5).items():
        needed = sorted(
            next((at for at, loss in enumerate(each, 1) if loss <= target), np.inf)
            for each in curves[name]
        )
        generations = float(needed[(len(SEEDS) - 1) // 2])  # by which half of the seeds are there
        result[name] = [generations, 1e3 * generations * timing.median]
    return result


def curve(search: Any, generations: int) -> list[float]:
    search.advance(generations)
    return search.best_losses


def until(search: OwnSearch, target: float, most: int) -> list[float]:
    losses = curve(search, 5)
    while losses[-1] > target and len(losses) < most:
        losses = curve(search, 5)
    return losses


if __name__ == "__main__":
    main()
