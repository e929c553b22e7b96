"""What a user pays around the generations: logging, checkpoints and memory."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import reporting
from benchmarks.processes import python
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
    args = reporting.arguments(__doc__).parse_args()
    reporting.save(args.out, "overheads", {"logging": logging(), "memory": memory()})


def logging() -> dict[int, float]:
    """A job with its events, checkpoints and files but no plots, over the same run in memory."""
    workload = STANDARD["demand"]
    inputs, targets = (array.astype(float) for array in workload.data())
    examples = Examples.from_arrays((inputs, targets))
    network = Network(hidden=workload.layers[1:-1], activation=workload.activation)
    base = Settings(network=network, algorithm=GA(population=workload.population), device="cpu")
    costs = {}
    for generations in (1000, 10_000):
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
    header = ["Generations", *(f"{generations:,}" for generations in costs)]
    reporting.show(header, [["Time added", *map("{:+.1%}".format, costs.values())]], "logging")
    return costs


def memory() -> dict[str, tuple[float, float]]:
    """Generations 0 and 1 of 10,000 12-32-1 networks on 100,000 rows."""
    costs = {backend: python("-c", HUGE.format(backend)) for backend in ("fused", "bmm")}
    rows = [[f"`{backend}`", *cost] for backend, cost in costs.items()]
    reporting.show(["Backend", "Seconds", "Peak MB"], rows, name="memory")
    return costs


if __name__ == "__main__":
    main()
