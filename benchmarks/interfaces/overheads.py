"""What a user pays around the generations: start-up, logging, checkpoints and memory."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, python
from neuroevo import GA, Network, Settings, Stop
from neuroevo import train as train_arrays
from neuroevo.bench.workloads import STANDARD
from neuroevo.data.problems.config import Table
from neuroevo.jobs.job import Job
from neuroevo.jobs.loaded import LoadedJob
from neuroevo.jobs.train import train as train_job
from neuroevo.networks.examples import Examples
from neuroevo.problems.datasets import DatasetProblem

ROUNDS = 5
HUGE = """
import numpy as np, neuroevo as ne
x = np.random.default_rng(0).normal(size=(100_000, 12))
ne.train(x, x[:, 0], ne.Settings(network=ne.Network(hidden=32), stop=ne.Stop(generations=1),
         algorithm=ne.GA(population=10_000), backend="{}", device="cpu"))
"""


def main() -> None:
    parser = reporting.arguments(__doc__)
    parts = {"start": start_up, "logging": logging, "memory": memory, "shapes": shapes}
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
    examples = Examples.from_arrays((inputs, targets))
    network = Network(hidden=workload.layers[1:-1], activation=workload.activation)
    base = Settings(network=network, algorithm=GA(population=workload.population), device="cpu")
    costs = {}
    for generations in (1000, 20_000):
        settings, ratios = replace(base, stop=Stop(generations=generations)), []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as out:
                job = Job(settings, Table(target="y"), Path(out), plots=False)
                started = time.perf_counter()
                train_arrays(inputs, targets, settings)
                between = time.perf_counter()
                train_job(LoadedJob(job, DatasetProblem.of_arrays(examples, None)))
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


def shapes() -> dict[int, float]:
    """The memory that a process holds after training that many different networks."""
    inputs, process, held = STANDARD["demand"].data()[0], psutil.Process(), {}
    for count in range(1, 301):
        network = Network(hidden=[1 + count % 20, 1 + count // 20])
        train_arrays(inputs, inputs[:, 0], Settings(network=network, stop=Stop(generations=1)))
        if count % 100 == 0:
            held[count] = process.memory_info().rss / 1e6
    reporting.show(["shapes", "MB"], held.items())
    return held


if __name__ == "__main__":
    main()
