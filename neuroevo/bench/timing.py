"""Timing searches side by side."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from neuroevo.bench.search import Search

SETTLE_SECONDS = 0.02  # for the last contender's threads to stop spinning


class Timing(NamedTuple):
    """Seconds per generation, and for starting up, which includes compiling."""

    median: float
    fastest: float
    slowest: float
    setup: float


def side_by_side(
    contenders: Mapping[str, Callable[[], Search]], seconds: float, rounds: int
) -> dict[str, Timing]:
    """Take turns of about `seconds` each, so that a change in the machine's speed falls on all."""
    ready = {name: _warmed_up(start, seconds) for name, start in contenders.items()}
    samples: dict[str, list[float]] = {name: [] for name in ready}
    for _ in range(rounds):
        for name, (search, generations, _setup) in ready.items():
            time.sleep(SETTLE_SECONDS)
            samples[name].append(_timed(search, generations) / generations)
    return {
        name: Timing(statistics.median(own), min(own), max(own), ready[name][2])
        for name, own in samples.items()
    }


def _warmed_up(start: Callable[[], Search], seconds: float) -> tuple[Search, int, float]:
    started = time.perf_counter()
    search = start()
    search.advance(1)
    setup = time.perf_counter() - started
    generations, elapsed = 1, _timed(search, 1)
    # One generation on its own is mostly overhead, so a turn's length is estimated twice.
    for share in (0.1, 1.0):
        if (longer := round(generations * share * seconds / elapsed)) > generations:
            generations = longer
            search.advance(generations)  # a peer may compile for each new count
            elapsed = _timed(search, generations) if share < 1 else elapsed
    return search, generations, setup


def _timed(search: Search, generations: int) -> float:
    started = time.perf_counter()
    search.advance(generations)
    return time.perf_counter() - started
