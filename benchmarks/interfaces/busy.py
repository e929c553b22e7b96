"""Whether threads cost more than they give, beside processes that keep every core busy."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from statistics import median

import torch

from benchmarks import reporting
from neuroevo import CMAES, DE, GA, PGPE, Hybrid, Network, Settings, Stop, minimize, train
from neuroevo.bench.workloads import STANDARD

ROUNDS = 3
STOP = Stop(generations=100)
ALGORITHMS = {
    "GA": GA(population=1024),
    "Islands": GA(population=1024, islands=4),
    "Hybrid": Hybrid(),
    "DE": DE(population=1024),
    "CMA-ES": CMAES(population=128),
    "PGPE": PGPE(population=1024),
}


def main() -> None:
    args = reporting.arguments(__doc__).parse_args()
    cores, jobs = torch.get_num_threads(), all_jobs()
    for job in jobs.values():
        job()
    with ExitStack() as stack:
        for _ in range(cores):
            other = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", "while True: pass"])
            )
            stack.callback(other.kill)
        seconds = {name: on_one_and_all(job, cores) for name, job in jobs.items()}
    ratios = [every / one for one, every in seconds.values()]
    reporting.show(["", *seconds], [["Time on all threads / on one", *ratios]], name="busy")
    reporting.save(args.out, "busy", seconds)


def all_jobs() -> dict[str, Callable[[], object]]:
    workload = STANDARD["demand"]
    network = Network(hidden=workload.layers[1:-1], activation=workload.activation)
    settings = partial(Settings, network=network, stop=STOP, device="cpu")
    jobs: dict[str, Callable[[], object]] = {
        name: partial(train, *workload.data(), settings(algorithm=algorithm))
        for name, algorithm in ALGORITHMS.items()
    }
    jobs["GA on `bmm`"] = partial(train, *workload.data(), settings(backend="bmm"))
    function = settings(algorithm=ALGORITHMS["DE"])
    jobs["DE on a function"] = partial(minimize, lambda x: (x * x - x.cos()).sum(1), 300, function)
    return jobs


def on_one_and_all(job: Callable[[], object], cores: int) -> list[float]:
    def timed(threads: int) -> float:
        torch.set_num_threads(threads)
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    rounds = [(timed(1), timed(cores)) for _ in range(ROUNDS)]
    return list(map(median, zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()
