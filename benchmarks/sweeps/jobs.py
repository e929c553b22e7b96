"""A whole sweep, process and files included, beside a stock Hydra sweep over EvoTorch."""

from pathlib import Path
from statistics import median

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, Cost, python

TARGET = "N02BE"
RATES = "0.01,0.03,0.1,0.3"
FILE_HELP = f"a CSV with a column {TARGET}: the weekly pharmacy sales"
BASELINE = Path(__file__).parents[1] / "peers" / "evotorch_sweep.py"
BASELINE_JOBS = 32


def arguments(file: Path, jobs: int, population: int = 128) -> tuple[str, ...]:
    return (
        *("train", "-m", str(file), "problem=series", f"problem.target={TARGET}"),
        *("network.activation=sigmoid", f"algorithm.population={population}"),
        *("stop.generations=100", f"seed=range({jobs // 4})", f"algorithm.mutation_rate={RATES}"),
    )


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("file", type=Path, help=FILE_HELP)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--jobs", type=int, nargs="+", default=[100, 1000, 4000])
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    file = args.file.absolute()

    def ours(jobs: int) -> Cost:
        place = f"device={args.device}", f"backend={args.backend}"
        return python(*NEUROEVO, *arguments(file, jobs), *place)

    def baseline(*rest: str, threads: int = 1) -> float:
        return python(BASELINE, f"file='{file}'", *rest, OMP_NUM_THREADS=str(threads)).seconds

    def stock() -> float:
        """Seconds per job, less the imports, which asking for the config alone also pays."""
        sweep = (f"seed=range({BASELINE_JOBS // 4})", f"mutation_rate={RATES}", "-m")
        whole = min(baseline(*sweep, threads=threads) for threads in (1, 2))
        return (whole - baseline("--cfg", "job")) / BASELINE_JOBS

    ours(4)  # compiles the kernels
    rounds = [(stock(), *map(ours, args.jobs)) for _ in range(args.rounds)]
    stocks, *costs = zip(*rounds, strict=True)
    theirs, table = 1e3 * median(stocks), []
    for jobs, own in zip(args.jobs, costs, strict=True):
        seconds, megabytes = map(median, zip(*own, strict=True))
        each = 1e3 * seconds / jobs
        table.append([f"{jobs:,}", seconds, megabytes, each, theirs, theirs / each])
    header = ["Jobs", "Seconds", "Peak MB", "ms per job", "Stock, ms per job", "Times as fast"]
    reporting.show(header, table, name="sweep")
    results = {"stock_seconds_per_job": stocks, "costs": dict(zip(args.jobs, costs, strict=True))}
    reporting.save(args.out, "sweep", results, ["evotorch"], args.device)


if __name__ == "__main__":
    main()
