"""The time that the default GA, and an evosax tuned to each workload, take to the same loss."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import reporting
from benchmarks.peers import evosax_ga
from neuroevo.bench.search import OwnSearch
from neuroevo.bench.timing import side_by_side
from neuroevo.bench.workloads import STANDARD, Workload

# Generations that evosax gets, and seeds for tuning it. `sweep` is `demand` over again.
BUDGETS = {"ar6": (30, 5), "demand": (300, 3), "large": (60, 1), "long": (60, 1), "wide": (60, 1)}
SEEDS = range(10)
SLACK = 1.01  # so that the target is not a plateau, which rounding decides
PATIENCE = 4  # our runs may take this many times evosax's generations


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--workloads", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    args = parser.parse_args()
    results = {name: race(STANDARD[name], *BUDGETS[name]) for name in args.workloads}
    reporting.show(
        [
            "",
            "loss",
            "evosax, generations",
            "evosax, ms",
            "ours, generations",
            "ours, ms",
            "times sooner",
        ],
        [
            [
                name,
                each["loss"],
                *each["evosax"],
                *each["ours"],
                each["evosax"][1] / each["ours"][1],
            ]
            for name, each in results.items()
        ],
    )
    reporting.save(args.out, "convergence", results, ["evosax"])


def race(workload: Workload, budget: int, tuning_seeds: int) -> dict[str, Any]:
    def tuning_loss(settings: dict[str, float]) -> float:
        start = partial(evosax_ga.start, workload, **settings)
        return np.median([curve(start, 100 + seed, budget)[-1] for seed in range(tuning_seeds)])

    tuned = min(evosax_ga.TUNING_GRID, key=tuning_loss)
    starts = {
        "evosax": partial(evosax_ga.start, workload, **tuned),
        "ours": partial(OwnSearch, workload),
    }
    curves = {
        "evosax": np.array([curve(starts["evosax"], seed, budget) for seed in SEEDS]),
        "ours": np.array([curve(starts["ours"], seed, PATIENCE * budget) for seed in SEEDS]),
    }
    target = SLACK * float(np.median(curves["evosax"][:, -1]))
    result = {"loss": target, "evosax_settings": tuned}
    for name, timing in side_by_side(starts, 0.3, 5).items():
        reached = curves[name] <= target
        needed = np.sort(np.where(reached.any(1), reached.argmax(1) + 1, np.inf))
        generations = float(needed[(len(SEEDS) - 1) // 2])  # by which half of the seeds are there
        result[name] = [generations, 1e3 * generations * timing.median]
    return result


def curve(start: Callable[..., Any], seed: int, generations: int) -> list[float]:
    search = start(seed=seed)
    search.advance(generations)
    return search.best_losses


if __name__ == "__main__":
    main()
