"""Large networks: `lowrank` beside evosax, and the hybrid beside plain batched torch."""

import resource
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks import reporting
from neuroevo import Hybrid, LowRank, Network, Settings, Stop
from neuroevo.bench.timing import Timing, side_by_side
from neuroevo.engine.runs import Run, start
from neuroevo.networks.examples import Examples
from neuroevo.networks.topology import Topology
from neuroevo.tasks.preparation import Prepared

LARGE, MILLION = (784, 256, 256, 10), (784, 700, 650, 10)
BATCH, ROWS, HYBRID_ROWS = 256, 4096, 512
BLOCK = 8  # generations. One at a time, evosax takes three times as long over each

Rows = tuple[np.ndarray, np.ndarray]


class OwnSearch:
    """Whole generations, with the statistics and history that `train` keeps."""

    def __init__(self, sizes: tuple[int, ...], rows: Rows, args: Namespace, **given: Any) -> None:
        network = Network(hidden=sizes[1:-1], activation="relu")
        settings = Settings(network=network, loss="cross_entropy", scaling="none", **given)
        settings = replace(settings, device=args.device, precision=args.precision)
        settings = replace(settings, stop=Stop(generations=2**31 - 1))
        data = Prepared(Examples.from_arrays(rows).as_classes(), settings)
        self._evolution = start([Run(data, settings)])
        self.advance = self._evolution.advance

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        genome = self._evolution.snapshots()[0].state["genomes"][0]
        return self._evolution.task.topology.arrays(genome)  # type: ignore[attr-defined]


class TorchSteps:
    """The default hybrid's gradient steps, by autograd and fused AdamW, with no evolution.

    If it `scores`, each generation ends with every network's loss on all rows, as ours does.
    """

    def __init__(self, rows: Rows, device: str, *, scores: bool) -> None:
        self._scores = scores
        self._hybrid, self._rows = Hybrid(), [torch.tensor(each, device=device) for each in rows]
        normal = partial(torch.randn, self._hybrid.population, device=device)
        self._layers = [(normal(a, b) / a**0.5, 0 * normal(1, b)) for a, b in pairwise(LARGE)]
        parameters = [each.requires_grad_() for layer in self._layers for each in layer]
        self._adam = torch.optim.AdamW(parameters, fused=True)

    def advance(self, generations: int) -> None:
        inputs, hybrid = self._rows[0], self._hybrid
        for _ in range(generations):
            for _ in range(hybrid.steps):
                chosen = torch.randint(len(inputs), [hybrid.rows_per_step], device=inputs.device)
                loss = self._losses(chosen).mean()
                self._adam.zero_grad()
                loss.backward()
                self._adam.step()
            if self._scores:
                with torch.no_grad():
                    loss = self._losses(slice(None)).min()
        loss.item()

    def _losses(self, chosen: torch.Tensor | slice) -> torch.Tensor:
        signal, labels = (each[chosen] for each in self._rows)
        signal = signal.expand(self._hybrid.population, -1, -1)
        for depth, (weights, biases) in enumerate(self._layers):
            signal = torch.baddbmm(biases, signal.relu() if depth else signal, weights)
        labels = labels.repeat(len(signal))
        losses = functional.cross_entropy(signal.flatten(0, 1), labels, reduction="none")
        return losses.view(len(signal), -1).mean(1)


class InBlocks:
    def __init__(self, begin: Callable[[], Any]) -> None:
        self._search = begin()

    def advance(self, blocks: int) -> None:
        self._search.advance(BLOCK * blocks)


def random_rows(count: int) -> Rows:
    random = np.random.default_rng(0)
    return random.standard_normal((count, LARGE[0]), np.float32), np.arange(count) % LARGE[-1]


def evosax(name: str, sizes: Any, rows: Rows, args: Namespace, *shape: Any, **given: Any) -> Any:
    peer = import_module("benchmarks.peers.evosax_large")
    return peer.EvosaxSearch(peer.Shape(name, sizes, *shape), rows, args.device, **given)


def memory(args: Namespace) -> dict[str, float]:
    """It comes first, since the peak is the whole process's."""
    algorithm = LowRank(population=1024)
    OwnSearch(MILLION, random_rows(ROWS), args, algorithm=algorithm, batch=BATCH).advance(2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = peak if args.device == "cpu" else torch.cuda.max_memory_allocated(args.device)
    row = [f"{Topology(MILLION).genes:,}", f"{algorithm.population:,}", peak / 1e9, "Under 2"]
    reporting.show(["Weights", "Members", "Peak GB", "Aim"], [row], name="large-memory")
    return {"bytes": peak}


def speed(args: Namespace) -> dict[str, Any]:
    rows, population = random_rows(ROWS), args.population or (128 if args.device == "cpu" else 1024)
    own = {"algorithm": LowRank(population=population), "batch": BATCH}
    starts = {"neuroevo, `lowrank`": partial(OwnSearch, LARGE, rows, args, **own)}
    layouts = ("map", "sharded") if args.device == "cpu" else ("vmap",)  # on a CPU, vmap is slower
    for name, layout in product(("OpenES", "PGPE"), layouts):
        shape = (population, BATCH, layout)
        starts[f"evosax, {name}, `{layout}`"] = partial(evosax, name, LARGE, rows, args, *shape)
    starts = {name: partial(InBlocks, begin) for name, begin in starts.items()}
    timings = side_by_side(starts, args.seconds, args.rounds)
    ours, *theirs = (timing.median for timing in timings.values())
    if args.device == "cpu":
        reporting.headline("Large networks", min(theirs) / ours)
    return _shown("large-speed", timings, BLOCK)


def hybrid(args: Namespace) -> dict[str, Any]:
    rows = random_rows(HYBRID_ROWS)
    starts = {
        "neuroevo, `hybrid`": partial(OwnSearch, LARGE, rows, args, algorithm=Hybrid()),
        "torch, steps and scoring": partial(TorchSteps, rows, args.device, scores=True),
        "torch, steps alone": partial(TorchSteps, rows, args.device, scores=False),
    }
    return _shown("large-hybrid", side_by_side(starts, args.seconds, args.rounds), 1)


def _shown(table: str, timings: dict[str, Timing], block: int) -> dict[str, Any]:
    timings = {
        name: Timing(*(seconds / block for seconds in timing[:3]), timing.setup)
        for name, timing in timings.items()
    }
    ours = next(iter(timings.values())).median
    reporting.show(
        ["ms per generation", "Median", "Fastest", "Slowest", "Times ours"],
        [[name, *(1e3 * s for s in own[:3]), own.median / ours] for name, own in timings.items()],
        name=table,
    )
    return {name: timing._asdict() for name, timing in timings.items()}


STAGES = {each.__name__: each for each in (memory, speed, hybrid)}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("full", "fast"), default="full")
    parser.add_argument("--population", type=int, help="128 on the CPU, and 1,024 on a GPU")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of one turn")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for stage in (each for each in STAGES if each in args.stages):
        name = f"large-{stage}" + "-fast" * (args.precision == "fast")
        reporting.save(args.out, name, STAGES[stage](args), ["evosax"], args.device)


if __name__ == "__main__":
    main()
