"""Runs that start again, with a larger population, each time that they converge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from neuroevo.engine.evolution import Evolution
from neuroevo.engine.packing import pack_size
from neuroevo.engine.snapshot import Snapshot
from neuroevo.settings import Settings
from neuroevo.tasks import Task


class Restarts:
    """Like an `Evolution`, but with a pack for each size of population, the smallest first.

    A run that has converged waits for the rest of its pack, so that they go on as one tensor.
    """

    def __init__(
        self,
        task: Task,
        settings: Sequence[Settings],
        *,
        instance: Sequence[int] | None = None,
        saved: Sequence[Snapshot] | None = None,
        **start: Any,
    ) -> None:
        self._task, self._settings = task, settings
        self._instance = instance or [0] * len(settings)
        # Under other stop rules, any saved run may go on.
        self._waiting = dict(enumerate(saved or ()))
        self._latest = {run: replace(s, stop_reason="running") for run, s in self._waiting.items()}
        if saved:
            self._take_waiting()
        else:
            self._runs = list(range(len(settings)))
            self._evolution = Evolution(task, settings, instance=instance, **start)

    def blocks(self) -> Iterator[None]:
        yield from self._evolution.blocks()
        while self._next_pack():
            yield from self._evolution.blocks()

    def run(self) -> list[Snapshot]:
        for _ in self.blocks():
            pass
        return self.snapshots()

    def advance(self, generations: int) -> int:
        """Take one pack up to `generations` on. A restart counts as one."""
        return self._evolution.advance(generations) or int(self._next_pack())

    def snapshots(self, *, last: bool = False) -> list[Snapshot]:
        self._latest.update(zip(self._runs, self._evolution.snapshots(last=last), strict=True))
        return [self._latest[run] for run in range(len(self._settings))]

    def _next_pack(self) -> bool:
        """Once no run of this pack can take a step. Returns whether there was another."""
        ends = self.snapshots()
        self._waiting |= {run: ends[run].anew() for run in self._runs if not ends[run].stopped}
        if left := bool(self._waiting):
            self._take_waiting()
        return left

    def _take_waiting(self) -> None:
        stages = {run: (len(s.restarts), bool(s.state)) for run, s in self._waiting.items()}
        earliest = min(stages.values())
        runs = [run for run, stage in stages.items() if stage == earliest]
        self._runs = runs[: pack_size(self._settings[:1], self._task.genes, earliest[0])]
        self._evolution = Evolution(
            self._task,
            [self._settings[run] for run in self._runs],
            instance=[self._instance[run] for run in self._runs],
            saved=[self._waiting.pop(run) for run in self._runs],
        )


def evolution_of(task: Task, settings: Sequence[Settings], **options: Any) -> Evolution | Restarts:
    return (Restarts if settings[0].algorithm.restarts else Evolution)(task, settings, **options)
