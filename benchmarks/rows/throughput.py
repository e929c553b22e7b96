"""Whole generations of neuroevo and its peers, interleaved, on the standard workloads."""

import sys
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import pairwise
from statistics import geometric_mean

import torch

from benchmarks import reporting
from benchmarks.peers import PEERS
from neuroevo.bench.search import OwnSearch, Search
from neuroevo.bench.timing import Timing, side_by_side
from neuroevo.bench.workloads import STANDARD, Workload

OURS = {
    "fused": {"backend": "fused"},
    "fast": {"backend": "fused", "precision": "fast"},
    "bmm": {"backend": "bmm"},
}
USUAL_EVOSAX = "evosax, untuned"


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--scale", type=int, nargs="+", default=[1], help="population factors")
    parser.add_argument("--workloads", nargs="+", choices=STANDARD, default=list(STANDARD))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of one turn")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    workloads = [scaled(STANDARD[name], factor) for factor in args.scale for name in args.workloads]
    timings, seconds, rate = {}, {}, matrix_product_rate(args.device)
    for each in workloads:
        starts = contenders(each, args.device, args.peers)
        timings[each] = side_by_side(starts, args.seconds, args.rounds)
        medians = (f"{name} {1e3 * own.median:.3g} ms" for name, own in timings[each].items())
        print(f"{each.name}: {', '.join(medians)}", file=sys.stderr)
        seconds[each.name] = {name: own._asdict() for name, own in timings[each].items()}
        results = {"matrix_product_flops": rate, "seconds": seconds}
        if each == workloads[-1]:
            report(timings, rate)
        reporting.save(args.out, "throughput", results, map(str.lower, args.peers), args.device)


def scaled(workload: Workload, factor: int) -> Workload:
    axis = "runs" if workload.runs > 1 else "population"
    name = workload.name if factor == 1 else f"{workload.name} ×{factor}"
    return replace(workload, name=name, **{axis: getattr(workload, axis) * factor})


def contenders(
    workload: Workload, device: str, peers: list[str]
) -> dict[str, Callable[[], Search]]:
    ours = (name for name in OURS if device != "cpu" or name != "fast")  # which is `fused` there
    starts = {name: partial(OwnSearch, **OURS[name]) for name in ours}
    for name in peers:
        if device == "cpu" or name != "PyGAD":  # its operators are NumPy's
            starts[name] = import_module(PEERS[name]).start
    if "evosax" in starts and device == "cpu":
        starts[USUAL_EVOSAX] = partial(starts["evosax"], plain=True)
    return {name: partial(start, workload, device=device) for name, start in starts.items()}


def matrix_product_rate(device: str) -> float:
    """The FLOP/s of torch's float32 product of two large matrices."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.rand(size, size, device=device)
    return (
        2 * size**3 / min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=9))
    )


def flops(workload: Workload) -> int:
    """Of one generation's weighted sums. Activations and breeding are not counted."""
    weights = sum(inputs * units for inputs, units in pairwise(workload.layers))
    return 2 * weights * workload.rows * workload.population * workload.runs


def report(timings: dict[Workload, dict[str, Timing]], rate: float) -> None:
    titles, columns = [each.name for each in timings], list(timings.values())
    names = list(columns[0])
    reporting.show(
        ["ms per generation", *titles],
        [
            [
                name,
                *(
                    f"{reporting.plain(1e3 * t[name].median)} ±{_spread(t[name]):.0%}"
                    for t in columns
                ),
            ]
            for name in names
        ],
        "generations",
    )
    gains = {
        f"`fused` over {name}": [t[name].median / t["fused"].median for t in columns]
        for name in names
        if name not in OURS
    }
    if peers := [name for name in names if name not in OURS]:
        gains |= {
            f"`{own}` over the fastest peer": [
                min(t[name].median for name in peers) / t[own].median for t in columns
            ]
            for own in ("fused", "fast")
            if own in names
        }
    if "EvoTorch" in names:
        gains["`bmm` over EvoTorch"] = [t["EvoTorch"].median / t["bmm"].median for t in columns]
    reporting.show(
        ["Times as fast", *titles, "Geometric mean"],
        [[name, *own, geometric_mean(own)] for name, own in gains.items()],
        "generation-ratios",
    )
    if peers:
        reporting.headline(
            "Networks on rows", geometric_mean(gains["`fused` over the fastest peer"])
        )
    reached = [flops(each) / own["fused"].median for each, own in timings.items()]
    reporting.show(
        ["`fused`", *titles],
        [
            ["GFLOP/s", *(each / 1e9 for each in reached)],
            [
                f"Share of `torch.mm`'s {rate / 1e9:.0f}",
                *(f"{each / rate:.0%}" for each in reached),
            ],
        ],
        "arithmetic",
    )
    reporting.show(
        ["seconds to start", *titles], [[n, *(t[n].setup for t in columns)] for n in names]
    )


def _spread(timing: Timing) -> float:
    return (timing.slowest - timing.fastest) / 2 / timing.median


if __name__ == "__main__":
    main()
