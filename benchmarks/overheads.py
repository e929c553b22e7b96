"""What a user pays around the generations: start-up, logging, checkpoints and memory."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, python
from neuroevo import GA, Network, Settings, Stop
from neuroevo import train as train_arrays
from neuroevo.bench.workloads import STANDARD
from neuroevo.data.problems.config import Table
from neuroevo.data.problems.dataset import Dataset, Schema, Split
from neuroevo.data.tables import ReadOptions
from neuroevo.jobs.job import Job
from neuroevo.jobs.train import train as train_job

ROUNDS = 5
HUGE = """
import numpy as np, neuroevo as ne
x = np.random.default_rng(0).normal(size=(100_000, 12))
ne.train(x, x[:, 0], ne.Settings(network=ne.Network(hidden=32), stop=ne.Stop(generations=1),
         algorithm=ne.GA(population=10_000), backend="{}", device="cpu"))
"""


def main() -> None:
    parser = reporting.arguments(__doc__)
    parts = {"start": start_up, "logging": logging, "memory": memory}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    reporting.save(args.out, "overheads", {name: parts[name]() for name in args.parts})


def start_up() -> dict[str, float]:
    commands = {
        "`import torch`": ("-c", "import torch"),
        "`neuroevo train`": (*NEUROEVO, "train"),
        "`neuroevo train --help`": (*NEUROEVO, "train", "--help"),
    }
    python(*NEUROEVO, "train")
    rounds = [[python(*command).seconds for command in commands.values()] for _ in range(ROUNDS)]
    seconds = dict(zip(commands, map(median, zip(*rounds, strict=True)), strict=True))
    with tempfile.TemporaryDirectory() as cache:
        cold = python(*NEUROEVO, "train", NUMBA_CACHE_DIR=cache)
    seconds["`neuroevo train`, no kernel cached"] = cold.seconds
    reporting.show(["command", "seconds"], seconds.items())
    return seconds


def logging() -> dict[int, float]:
    """A job with its events, checkpoints and files but no plots, over the same run in memory."""
    workload = STANDARD["demand"]
    inputs, targets = (array.astype(float) for array in workload.data())
    schema = Schema("table", tuple(f"x{i}" for i in range(inputs.shape[1])), ("y",))
    dataset = Dataset(schema, {"train": Split(inputs, targets, list(map(str, range(len(inputs)))))})
    network = Network(hidden=workload.layers[1:-1], activation=workload.activation)
    base = Settings(network=network, algorithm=GA(population=workload.population), device="cpu")
    costs = {}
    for generations in (1000, 20_000):
        settings, ratios = replace(base, stop=Stop(generations=generations)), []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as out:
                job = Job(
                    settings, Table(target="y"), None, ReadOptions(), Path(out), True, False, 2, {}
                )
                started = time.perf_counter()
                train_arrays(inputs, targets, settings)
                between = time.perf_counter()
                train_job(job, dataset)
                ratios.append((time.perf_counter() - between) / (between - started))
        costs[generations] = median(ratios) - 1
    reporting.show(["generations", "extra time"], [[g, f"{cost:.1%}"] for g, cost in costs.items()])
    return costs


def memory() -> dict[str, tuple[float, float]]:
    """Generations 0 and 1 of 10,000 12-32-1 networks on 100,000 rows."""
    costs = {backend: python("-c", HUGE.format(backend)) for backend in ("fused", "bmm")}
    reporting.show(
        ["backend", "seconds", "peak MB"], [[name, *cost] for name, cost in costs.items()]
    )
    return costs


if __name__ == "__main__":
    main()
