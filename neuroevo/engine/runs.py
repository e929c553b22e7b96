"""Runs that are yet to be done, as the host holds them."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from neuroevo.backends import choose_device
from neuroevo.engine.evolution import Evolution
from neuroevo.engine.restarts import Restarts, evolution_of
from neuroevo.engine.result import Result
from neuroevo.engine.snapshot import Snapshot
from neuroevo.settings import Settings
from neuroevo.tasks import Instance

REPORTING_SHARE = 0.05  # of the time goes to whoever takes the snapshots
REPORT_SECONDS = 1e-3  # that a run's snapshot takes at least, perhaps in another process
LONGEST_SILENCE = 10.0  # seconds
BY_CALLBACK = "callback"  # a stop reason

Callback = Callable[[Result], object]


@dataclass(frozen=True)
class Run:
    """One evolution, from the start or from where it was `saved`."""

    instance: Instance
    settings: Settings
    saved: Snapshot | None = None
    given: np.ndarray | None = None  # the user's genomes for generation 0

    @property
    def known(self) -> np.ndarray | None:
        return self.instance.known if self.given is None else self.given

    @cached_property
    def shape(self) -> Hashable:
        """Runs of one shape can be a pack."""
        start: Any = "saved" if self.saved else self.known is not None and len(self.known)
        return (
            self.settings.shape(),
            self.instance.task.__qualname__,
            self.instance.shape(self.settings),
            start,
        )


def start(runs: Sequence[Run]) -> Evolution | Restarts:
    """The evolution of runs that have one `shape`."""
    first, instances = runs[0], list(dict.fromkeys(run.instance for run in runs))
    task = first.instance.task(instances, first.settings, choose_device(first.settings.device))
    index, known = {instance: place for place, instance in enumerate(instances)}, None
    if first.known is not None and not first.saved:
        known = torch.from_numpy(np.array([run.known for run in runs])).to(task.device, task.dtype)
    return evolution_of(
        task,
        [
            replace(run.settings, algorithm=run.instance.search(run.settings.algorithm))
            for run in runs
        ],
        instance=[index[run.instance] for run in runs],
        known=known,
        saved=[run.saved for run in runs if run.saved] or None,
    )


def follow(
    runs: Sequence[Run],
    should_pause: Callable[[], object] | None = None,
    callback: Callback | None = None,
) -> Iterator[list[Snapshot]]:
    """The snapshots at the end. If it may be time to pause, also some on the way.

    `callback` sees the first run's result after each block, and ends it by returning True.
    """
    evolution = start(runs)
    least_silence = min(len(runs) * REPORT_SECONDS / REPORTING_SHARE, LONGEST_SILENCE)
    due = time.monotonic() + max(0.1, least_silence)
    for _ in evolution.blocks():
        if callback:
            answer = callback(Result.of(evolution.snapshots()[0], runs[0].instance))
            # Only a truth value counts: a callback may happen to return what it logged.
            if "bool" in str(getattr(answer, "dtype", type(answer))) and answer:
                last = evolution.snapshots(last=True)
                yield [
                    each if each.stopped else replace(each, stop_reason=BY_CALLBACK)
                    for each in last
                ]
                return
        if should_pause and should_pause():
            break
        if should_pause and (now := time.monotonic()) >= due:
            yield evolution.snapshots()
            silence = max((time.monotonic() - now) / REPORTING_SHARE, least_silence)
            due = now + min(silence, LONGEST_SILENCE)
    yield evolution.snapshots()
