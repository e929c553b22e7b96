"""Each search without gradients, at its defaults and equal evaluations, on three kinds of task."""

from dataclasses import replace
from math import inf, isfinite
from statistics import median

import torch

from benchmarks import processes, reporting
from neuroevo import (
    CMAES,
    DE,
    GA,
    PGPE,
    PSO,
    SNES,
    Network,
    OpenES,
    Settings,
    Stop,
    minimize,
    train,
    train_policy,
)
from neuroevo.bench.workloads import Workload
from neuroevo.simulators import SIMULATORS

SEEDS = range(3)
ALGORITHMS = {"`cmaes`, `separable=true`": CMAES(separable=True)} | {
    f"`{kind.name}`": kind() for kind in (CMAES, SNES, DE, PSO, GA, PGPE, OpenES)
}
ALGORITHMS["`ga` with momentum"] = GA(momentum=0.8, crossover_spread=0.25)


def whole_numbers(settings: Settings) -> float:
    """Evaluations to reach 1e-4 on an ellipsoid in 20 genes, of which every other one is whole."""
    centre, weights = torch.arange(-10, 10), torch.logspace(0, 3, 20)
    mixed = replace(settings.algorithm, bounds=(-20, 20), integers=range(0, 20, 2))
    settings = replace(settings, algorithm=mixed, stop=Stop(evaluations=50_000, target=1e-4))
    found = minimize(lambda x: (x - centre).square() @ weights, 20, settings)
    return float(found.evaluations) if found.stop_reason == "target" else inf


def network(settings: Settings) -> float:
    """100 × the training MSE of 20-20-1, which has 441 weights."""
    rows = Workload("", (20, 20, 1), "tanh", 1, 1, 1000).data()
    settings = replace(settings, network=Network(hidden=[20]), stop=Stop(evaluations=30_000))
    return 100 * train(*rows, settings).loss


def policy(settings: Settings) -> float:
    return train_policy(
        SIMULATORS["swingup"](), replace(settings, stop=Stop(evaluations=10_000))
    ).loss


TASKS = {
    "Whole numbers: evaluations": whole_numbers,
    "Network: 100 × MSE": network,
    "Policy: cost": policy,
}


def measured(name: str) -> dict[str, list[float]]:
    runs = [Settings(algorithm=ALGORITHMS[name], device="cpu", seed=seed) for seed in SEEDS]
    return {title: list(map(task, runs)) for title, task in TASKS.items()}


def main() -> None:
    args = reporting.arguments(__doc__).parse_args()
    results = dict(zip(ALGORITHMS, processes.on_each_core(measured, ALGORITHMS), strict=True))
    rows = [
        [name, *(each if isfinite(each) else "Not reached" for each in map(median, own.values()))]
        for name, own in results.items()
    ]
    reporting.show(["Lower is better", *TASKS], rows, name="choices")
    reporting.save(args.out, "choices", results)


if __name__ == "__main__":
    main()
