"""Evolving a pack while someone watches."""

import time
from collections.abc import Callable, Iterator, Sequence

from neuroevo.engine.preparation import Run, start
from neuroevo.engine.snapshot import Snapshot

REPORTING_SHARE = 0.05  # of the time goes to whoever takes the snapshots
LONGEST_SILENCE = 10.0  # seconds


def follow(runs: Sequence[Run], should_pause: Callable[[], object]) -> Iterator[list[Snapshot]]:
    """Snapshots every so often, and last when all runs have stopped or it is time to pause."""
    evolution = start(runs)
    due = time.monotonic() + 0.1
    for _ in evolution.blocks():
        if should_pause():
            break
        if (now := time.monotonic()) >= due:
            yield evolution.snapshots()
            due = now + min((time.monotonic() - now) / REPORTING_SHARE, LONGEST_SILENCE)
    yield evolution.snapshots()
