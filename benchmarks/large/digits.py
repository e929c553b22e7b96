"""The time to 97% on scikit-learn's digits, by `lowrank` and by evosax, with no gradient."""

import json
import math
import sys
import time
from argparse import Namespace
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from benchmarks import reporting
from benchmarks.large.speed import OwnSearch, Rows, evosax
from neuroevo import LowRank

SIZES, ACCURACY, CHECK_EVERY = (64, 256, 256, 10), 0.97, 10
TUNING_SEED, SEEDS = 0, (1, 2, 3)


class Setting(NamedTuple):
    search: str
    population: int
    batch: int
    rate: float
    half_life: float


class Race(NamedTuple):
    setting: Setting
    seed: int
    generations: int
    seconds: float
    validation: float  # the best accuracy so far
    test: float

    @property
    def time(self) -> float:
        return self.seconds if self.validation >= ACCURACY else math.inf


OURS = [
    Setting("lowrank", 512, 32, 0.06, 150),
    Setting("lowrank", 512, 16, 0.06, 150),
    Setting("lowrank", 1024, 16, 0.08, 100),
    Setting("lowrank", 256, 32, 0.05, 200),
]
THEIRS = [
    Setting("OpenES", 128, 256, 0.008, 100),
    Setting("OpenES", 64, 256, 0.004, 200),
    Setting("OpenES", 256, 128, 0.012, 60),
    Setting("PGPE", 128, 256, 0.2, 1e9),
]


def splits() -> list[Rows]:
    """For training, validation and the test. Pixels keep one scale, since some are nearly blank."""
    images, labels = load_digits(return_X_y=True)
    parts = np.split(np.random.default_rng(0).permutation(len(labels)), [1078, 1437])
    images = images - images[parts[0]].mean(0)
    images = (images / images[parts[0]].std()).astype(np.float32)
    return [(images[part], labels[part]) for part in parts]


def accuracy(search: Any, rows: Rows) -> float:
    signal, labels = rows
    with threadpool_limits(1, "blas"):  # or its idle threads would spin through the next turn
        for depth, (weights, biases) in enumerate(search.layers()):
            signal = (np.maximum(signal, 0) if depth else signal) @ weights.T + biases.ravel()
    return float(np.mean(signal.argmax(1) == labels))


def race(setting: Setting, seed: int, limit: float, args: Namespace) -> Race:
    """Until the mean is accurate on the validation rows. Checking and compiling are not timed."""
    (name, population, batch, rate, half_life), (train, validation, test) = setting, splits()
    if name == "lowrank":
        algorithm = LowRank(population=population, learning_rate=rate, half_life=half_life)
        begin = partial(OwnSearch, SIZES, train, args, algorithm=algorithm, batch=batch)
    else:
        shape = (population, batch, "map" if args.device == "cpu" else "vmap")
        begin = partial(evosax, name, SIZES, train, args, *shape, rate=rate, half_life=half_life)
    begin().advance(CHECK_EVERY)
    search, seconds, generations, best = begin(seed=seed), 0.0, 0, 0.0
    while (best := max(best, accuracy(search, validation))) < ACCURACY and seconds < limit:
        started = time.perf_counter()
        search.advance(CHECK_EVERY)
        seconds, generations = seconds + time.perf_counter() - started, generations + CHECK_EVERY
    found = Race(setting, seed, generations, seconds, best, accuracy(search, test))
    print(found, file=sys.stderr)
    return found


def tuned(grid: list[Setting], args: Namespace) -> list[Race]:
    """The best first. None runs for longer than an earlier one has needed."""
    races: list[Race] = []
    for setting in grid:
        limit = min([args.limit, *(each.time for each in races)])
        races.append(race(setting, TUNING_SEED, limit, args))
    return sorted(races, key=lambda each: (each.time, -each.validation))


def report(sides: list[list[Race]]) -> None:
    """A run that never got there counts as the time that it was given."""
    seconds = [median(each.seconds for each in races) for races in sides]
    header = ["", "Population × batch", "Seeds that got there", "Seconds", "Times ours"]
    table = [
        [
            "neuroevo, `lowrank`" if setting.search == "lowrank" else f"evosax, {setting.search}",
            f"{setting.population:,} × {setting.batch}",
            f"{sum(each.time < math.inf for each in races)} of {len(races)}",
            own,
            own / seconds[0],
            f"{median(each.test for each in races):.1%}",
        ]
        for races, own in zip(sides, seconds, strict=True)
        for setting in [races[0].setting]
    ]
    reporting.show([*header, "Test accuracy"], table, name="large-digits")


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("full", "fast"), default="full")
    parser.add_argument("--limit", type=float, default=35, help="seconds for one run")
    parser.add_argument("--tune", action="store_true", help="choose the settings, and store them")
    args = parser.parse_args()
    if args.tune:
        name, sides = "large-tuning", [tuned(grid, args) for grid in (OURS, THEIRS)]
    else:
        stored = reporting.path_for(reporting.RESULTS, "large-tuning", args.device)
        if not stored.exists():
            parser.error("no settings have been chosen on this hardware: run with --tune first")
        best = [Setting(*side[0]["setting"]) for side in json.loads(stored.read_text())["results"]]
        name, sides = "large-digits", [[race(s, n, args.limit, args) for n in SEEDS] for s in best]
        report(sides)
    results = [[each._asdict() for each in races] for races in sides]
    reporting.save(args.out, name, results, ["evosax"], args.device)


if __name__ == "__main__":
    main()
