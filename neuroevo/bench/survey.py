"""Every device and backend of this machine, across population sizes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from matplotlib.figure import Figure

from neuroevo.backends import cuda_obstacle
from neuroevo.bench import machine
from neuroevo.bench.search import OwnSearch
from neuroevo.bench.timing import Timing, side_by_side
from neuroevo.bench.workloads import Workload
from neuroevo.reports.plots import png
from neuroevo.reports.terminal import table
from neuroevo.state import ceil_div
from neuroevo.storage import write_atomically

ROUNDS = 3
SLOWEST = 0.25  # seconds per generation, after which a backend sits out the larger sizes


class Row(NamedTuple):
    workload: Workload
    timings: dict[str, Timing]  # by "device backend"

    def gpu_gain(self) -> float | None:
        """How many times as fast the best GPU backend is as the best CPU one."""
        best: dict[bool, float] = {}
        for name, timing in self.timings.items():
            on_gpu = name.startswith("cuda")
            best[on_gpu] = min(timing.median, best.get(on_gpu, timing.median))
        return best[False] / best[True] if len(best) == 2 else None


def survey(
    workloads: Sequence[Workload],
    populations: Sequence[int],
    seconds: float,
    out: Path,
    say: Callable[[str], None] = print,
) -> None:
    """Measure `populations`, or sizes around each workload's own, and write to `out`."""
    out.mkdir(parents=True, exist_ok=True)
    hardware = machine.describe()
    say(f"{machine.headline(hardware)}\nMilliseconds per whole generation, median of {ROUNDS}.")
    measured = []
    for workload in workloads:
        measured.append(list(_across_sizes(workload, populations, seconds)))
        say(f"\n{describe(measured[-1])}")
    results = [
        asdict(row.workload) | {"seconds": {name: t._asdict() for name, t in row.timings.items()}}
        for rows in measured
        for row in rows
    ]
    write_atomically(
        out / "bench.json", json.dumps({"machine": hardware, "results": results}, indent=1)
    )
    write_atomically(out / "bench.png", png(_plot(measured, machine.headline(hardware))))
    say(f"\nWrote bench.json and bench.png in {out}")


def describe(rows: Sequence[Row]) -> str:
    workload, names = rows[0].workload, list(rows[0].timings)
    shape = "-".join(map(str, workload.layers))
    runs = f", {workload.runs} runs" if workload.runs > 1 else ""
    cells = [
        [row.workload.population]
        + [f"{1e3 * row.timings[name].median:.3g}" if name in row.timings else "" for name in names]
        for row in rows
    ]
    lines = [
        f"{workload.name}: {shape}, {workload.activation}, {workload.rows:,} rows{runs}",
        table([["population", *names], *cells], left=0),
    ]
    gains = {row.workload.population: gain for row in rows if (gain := row.gpu_gain())}
    if gains:
        lost = max((size for size, gain in gains.items() if gain <= 1), default=0)
        ahead = [size for size in gains if size > lost]
        lines.append(
            f"The GPU is ahead from population {ahead[0]:,}, and {gains[ahead[-1]]:.3g} times as "
            f"fast at {ahead[-1]:,}."
            if ahead
            else "The GPU does not overtake the CPU at these sizes."
        )
    return "\n".join(lines)


def _across_sizes(workload: Workload, populations: Sequence[int], seconds: float) -> Iterator[Row]:
    places = ["cpu fused", "cpu bmm"]
    factors = [1 / 16, 1 / 4, 1, 4]
    if torch.cuda.is_available():
        places += (
            ["cuda bmm"] if cuda_obstacle(torch.device("cuda")) else ["cuda fused", "cuda bmm"]
        )
        factors += [16, 64]
    for population in sorted(populations or [round(workload.population * f) for f in factors]):
        sized = replace(workload, population=population)
        contenders = {
            f"{device} {backend}": partial(OwnSearch, sized, 0, device, backend)
            for device, backend in map(str.split, places)
        }
        timings = side_by_side(contenders, seconds, ROUNDS)
        yield Row(sized, timings)
        if not (places := [place for place in places if timings[place].median < SLOWEST]):
            return


def _plot(measured: Sequence[Sequence[Row]], title: str) -> Figure:
    columns = min(3, len(measured))
    lines = ceil_div(len(measured), columns)
    figure = Figure(figsize=(max(7, 4 * columns), 3.6 * lines), layout="constrained")
    figure.suptitle(title, size=10)
    for index, rows in enumerate(measured, start=1):
        axes = figure.add_subplot(lines, columns, index)
        for name in rows[0].timings:
            own = [(row.workload, row.timings[name]) for row in rows if name in row.timings]
            rates = [each.runs * each.population / timing.median for each, timing in own]
            axes.loglog([each.population for each, _ in own], rates, "o-", label=name)
        axes.set(title=rows[0].workload.name, xlabel="population", ylabel="networks per second")
        axes.legend(frameon=False)
    return figure
