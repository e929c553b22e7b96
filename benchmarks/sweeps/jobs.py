"""A whole sweep, process and files included, beside a stock Hydra sweep over EvoTorch."""

import time
from pathlib import Path
from statistics import median

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, Cost, python
from neuroevo import GA, Network, Settings, Stop
from neuroevo.data.problems.config import Series
from neuroevo.data.tables import ReadOptions
from neuroevo.engine.packing import packs
from neuroevo.engine.runs import Run, start
from neuroevo.problems.config import load

TARGET = "N02BE"
RATES = "0.01,0.03,0.1,0.3"
BASELINE = Path(__file__).parents[1] / "peers" / "evotorch_sweep.py"
BASELINE_JOBS = 64
SLOPE_JOBS = (4, 1004)


def command(file: Path, jobs: int, population: int = 128) -> tuple[object, ...]:
    return (
        *(*NEUROEVO, "train", "-m", file, "problem=series", f"problem.target={TARGET}"),
        *("network.activation=sigmoid", f"algorithm.population={population}"),
        *("stop.generations=100", f"seed=range({jobs // 4})", f"algorithm.mutation_rate={RATES}"),
    )


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument(
        "file", type=Path, help="a CSV with a column N02BE: the weekly pharmacy sales"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--jobs", type=int, nargs="*", default=[100, 1000, 10_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--outside", action="store_true", help="only the cost outside evolution, without EvoTorch"
    )
    args = parser.parse_args()
    file = args.file.absolute()

    def ours(jobs: int) -> Cost:
        return python(*command(file, jobs), f"device={args.device}", f"backend={args.backend}")

    def in_memory(jobs: int) -> float:
        """Seconds that the same packs take to evolve."""
        problem = load(Series(target=TARGET), file, ReadOptions(), None)
        settings = [
            Settings(
                network=Network(activation="sigmoid"),
                algorithm=GA(population=128, mutation_rate=float(rate)),
                stop=Stop(generations=100),
                start="linear",
                seed=seed,
                device=args.device,
                backend=args.backend,
            )
            for seed in range(jobs // 4)
            for rate in RATES.split(",")
        ]
        runs = [Run(problem.instance(each), each) for each in settings]
        groups, started = packs(runs), time.perf_counter()
        for group in groups:
            start([runs[index] for index in group]).run()
        return time.perf_counter() - started

    def slopes() -> list[float]:
        """Milliseconds for each job between a small sweep and a large one, so without start-up."""
        few, many = SLOPE_JOBS
        whole = (ours(many).seconds - ours(few).seconds) / (many - few)
        evolving = (in_memory(many) - in_memory(few)) / (many - few)
        return [1e3 * whole, 1e3 * evolving, 1e3 * (whole - evolving)]

    def stock(threads: int) -> float:
        """Seconds per job, less the imports, which asking for the config alone also pays."""
        sweep = (f"seed=range({BASELINE_JOBS // 4})", f"mutation_rate={RATES}", "-m")
        whole, imports = (
            python(BASELINE, f"file='{file}'", *rest, OMP_NUM_THREADS=str(threads)).seconds
            for rest in (sweep, ("--cfg", "job"))
        )
        return (whole - imports) / BASELINE_JOBS

    ours(4)  # compiles the kernels
    if args.outside:
        in_memory(4)
        rows = [slopes() for _ in range(args.rounds)]
        reporting.show(["ms per job", "evolution", "outside evolution"], rows)
        return
    rounds = [(ours(1000).seconds / 1000, stock(1), stock(2)) for _ in range(args.rounds)]
    packed, *baselines = (1e3 * median(column) for column in zip(*rounds, strict=True))
    per_job = {"packed": packed, "stock": min(baselines)}
    reporting.show(
        ["ms per job, packed", "stock", "times as fast"],
        [[*per_job.values(), min(baselines) / packed]],
    )
    growth = {jobs: ours(jobs) for jobs in args.jobs}
    reporting.show(["jobs", "seconds", "peak MB"], [[jobs, *cost] for jobs, cost in growth.items()])
    reporting.save(
        args.out, "sweep", {"ms_per_job": per_job, "growth": growth}, ["evotorch"], args.device
    )


if __name__ == "__main__":
    main()
