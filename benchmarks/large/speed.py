"""Large networks: `lowrank` beside evosax, and the hybrid beside plain batched torch."""

import json
import math
import resource
import statistics
import sys
import time
from argparse import Namespace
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
from neuroevo.bench.timing import side_by_side
from neuroevo.engine.runs import Run, start
from neuroevo.networks.examples import Examples
from neuroevo.networks.topology import Topology
from neuroevo.tasks.preparation import Prepared

LARGE, MILLION, DIGITS = (784, 256, 256, 10), (784, 700, 650, 10), (64, 256, 256, 10)
BATCH, ROWS, HYBRID_ROWS, ACCURACY, CHECK_EVERY = 256, 4096, 512, 0.97, 10
# A population, a batch and a learning rate.
TUNING = {
    "lowrank": [(512, 16, 0.03), (512, 32, 0.03), (1024, 16, 0.05), (256, 32, 0.02)],
    "OpenES": [(128, 256, 0.003), (128, 256, 0.006), (256, 128, 0.006), (64, 512, 0.002)],
    "PGPE": [(128, 256, 0.1), (128, 256, 0.25)],
}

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
    """The default hybrid's gradient steps and nothing else, by autograd and fused AdamW."""

    def __init__(self, rows: Rows, device: str) -> None:
        self._hybrid, self._rows = Hybrid(), [torch.tensor(each, device=device) for each in rows]
        normal = partial(torch.randn, self._hybrid.population, device=device)
        self._layers = [(normal(a, b) / a**0.5, 0 * normal(1, b)) for a, b in pairwise(LARGE)]
        parameters = [each.requires_grad_() for layer in self._layers for each in layer]
        self._adam = torch.optim.AdamW(parameters, fused=True)

    def advance(self, generations: int) -> None:
        (inputs, labels), count = self._rows, self._hybrid.population
        for _ in range(generations * self._hybrid.steps):
            chosen = torch.randint(len(inputs), [self._hybrid.rows_per_step], device=inputs.device)
            signal = inputs[chosen].expand(count, -1, -1)
            for depth, (weights, biases) in enumerate(self._layers):
                signal = torch.baddbmm(biases, signal.relu() if depth else signal, weights)
            loss = functional.cross_entropy(signal.flatten(0, 1), labels[chosen].repeat(count))
            self._adam.zero_grad()
            loss.backward()
            self._adam.step()
        loss.item()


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
    reporting.show(["weights", "peak GB"], [[Topology(MILLION).genes, peak / 1e9]])
    return {"bytes": peak}


def speed(args: Namespace) -> dict[str, Any]:
    rows, population = random_rows(ROWS), 128 if args.device == "cpu" else 1024
    own = {"algorithm": LowRank(population=population), "batch": BATCH}
    starts = {"lowrank": partial(OwnSearch, LARGE, rows, args, **own)}
    layouts = ("vmap", "map", "sharded") if args.device == "cpu" else ("vmap",)
    for name, layout in product(("OpenES", "PGPE"), layouts):
        shape = (population, BATCH, layout)
        starts[f"{name}, {layout}"] = partial(evosax, name, LARGE, rows, args, *shape)
    return _compared(starts, args)


def hybrid(args: Namespace) -> dict[str, Any]:
    rows = random_rows(HYBRID_ROWS)
    starts = {"hybrid": partial(OwnSearch, LARGE, rows, args, algorithm=Hybrid())}
    return _compared(starts | {"torch": partial(TorchSteps, rows, args.device)}, args)


def _compared(starts: dict[str, Any], args: Namespace) -> dict[str, Any]:
    timings = side_by_side(starts, args.seconds, args.rounds)
    ours = next(iter(timings.values())).median
    reporting.show(
        ["", "ms per generation", "fastest", "slowest", "times ours", "seconds to start"],
        [[n, *(1e3 * s for s in t[:3]), t.median / ours, t.setup] for n, t in timings.items()],
    )
    return {name: timing._asdict() for name, timing in timings.items()}


def race(name: str, tunables: Any, seed: int, limit: float, args: Namespace) -> dict[str, Any]:
    """Until the mean is accurate on the validation rows. Checking and compiling are not timed."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    parts = np.split(np.random.default_rng(0).permutation(len(labels)), [1078, 1437])
    centre, spread = images[parts[0]].mean(0), images[parts[0]].std(0)
    images = ((images - centre) / np.where(spread > 0, spread, np.inf)).astype(np.float32)
    (population, batch, rate), rows = tunables, (images[parts[0]], labels[parts[0]])
    if name == "lowrank":
        algorithm = LowRank(population=population, learning_rate=rate)
        begin = partial(OwnSearch, DIGITS, rows, args, algorithm=algorithm, batch=batch, seed=seed)
    else:
        shape = (population, batch, "map" if args.device == "cpu" else "vmap")
        begin = partial(evosax, name, DIGITS, rows, args, *shape, seed=seed, rate=rate)

    def accuracy(part: np.ndarray) -> float:
        signal = images[part]
        for depth, (weights, biases) in enumerate(search.layers()):
            signal = (np.maximum(signal, 0) if depth else signal) @ weights.T + biases.ravel()
        return float(np.mean(signal.argmax(1) == labels[part]))

    begin().advance(CHECK_EVERY)
    search, seconds, generations, best = begin(), 0.0, 0, 0.0
    while (best := max(best, accuracy(parts[1]))) < ACCURACY and seconds < limit:
        started = time.perf_counter()
        search.advance(CHECK_EVERY)
        seconds, generations = seconds + time.perf_counter() - started, generations + CHECK_EVERY
    found = {"name": name, "tunables": tunables, "seed": seed, "generations": generations}
    found |= {"seconds": seconds, "validation": best, "test": accuracy(parts[2])}
    print(found, file=sys.stderr)
    return found


def tuning(args: Namespace) -> list[dict[str, Any]]:
    """Each setting on seed 0, for no longer than its side's best has taken."""
    races, limits = [], {}
    for name, tunables in ((name, each) for name, grid in TUNING.items() for each in grid):
        limit = limits.get(name == "lowrank", args.limit)
        races.append(race(name, tunables, 0, limit, args))
        limits[name == "lowrank"] = min(limit, _time_to_accuracy(races[-1]))
    return races


def digits(args: Namespace) -> list[dict[str, Any]]:
    """Each side's best setting from `tuning`, on other seeds."""
    tuned = reporting.path_for(args.out, _file("tuning", args), args.device).read_text()
    ranked = sorted(
        json.loads(tuned)["results"], key=lambda r: (_time_to_accuracy(r), -r["validation"])
    )
    best = [next(r for r in ranked if (r["name"] == "lowrank") == ours) for ours in (True, False)]
    races = [
        [race(each["name"], each["tunables"], seed, args.limit, args) for seed in (1, 2, 3)]
        for each in best
    ]
    reporting.show(
        ["", "median seconds to 97%", "median test accuracy"],
        [
            [
                own[0]["name"],
                *(statistics.median(map(of, own)) for of in (_time_to_accuracy, _test)),
            ]
            for own in races
        ],
    )
    return [each for own in races for each in own]


def _time_to_accuracy(race: dict[str, Any]) -> float:
    return race["seconds"] if race["validation"] >= ACCURACY else math.inf


def _test(race: dict[str, Any]) -> float:
    return race["test"]


def _file(stage: str, args: Namespace) -> str:
    return f"large-{stage}" + "-fast" * (args.precision == "fast")


STAGES = {each.__name__: each for each in (memory, speed, hybrid, tuning, digits)}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("full", "fast"), default="full")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES)[:3])
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of one turn")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--limit", type=float, default=60, help="seconds for one run on the digits")
    args = parser.parse_args()
    for stage in (each for each in STAGES if each in args.stages):
        reporting.save(args.out, _file(stage, args), STAGES[stage](args), ["evosax"], args.device)


if __name__ == "__main__":
    main()
