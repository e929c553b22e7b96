"""A pack of a sweep's jobs while it evolves, and what is written to their folders."""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from neuroevo.engine.devices import on_device
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError
from neuroevo.jobs.folder import ERROR, score
from neuroevo.jobs.loaded import LoadedJob
from neuroevo.jobs.recorder import Recorder
from neuroevo.jobs.sweep.workers import News
from neuroevo.jobs.sweep.writers import Write, Writers
from neuroevo.settings import TorchModule
from neuroevo.storage import write_atomically

# Jobs that take each step of their writing in a row. Its code then stays in the processor's cache,
# which saves a quarter of the time.
BATCH = 32


class Listener(Protocol):
    """Is told of each job, by its place in the sweep and its name."""

    def started(self, number: int, name: str) -> None: ...

    def ended(self, number: int, name: str, outcome: float | Exception) -> None: ...


class SweepJob(NamedTuple):
    number: int
    name: str
    loaded: LoadedJob
    device: str
    hparams: dict[str, Any]
    listener: Listener | None

    @property
    def may_end_in_users_code(self) -> bool:
        """A callback, a module or a plotted episode, any of which might not survive a fork."""
        job = self.loaded.job
        return bool(self.listener) or job.plots or isinstance(job.settings.network, TorchModule)

    def started(self) -> None:
        if self.listener:
            self.listener.started(self.number, self.name)

    def ended(self, outcome: float | Exception) -> None:
        if self.listener:
            self.listener.ended(self.number, self.name, outcome)


class OpenPack:
    """Jobs that are evolving together. A job's folder is made when there is something to record."""

    def __init__(self, jobs: Sequence[SweepJob]) -> None:
        self._jobs, self._opened = jobs, time.monotonic()
        self.runs = [on_device(job.loaded.run(), job.device) for job in jobs]
        self._running = list(range(len(jobs)))
        self._recorders: dict[int, Recorder] = {}
        self._done, self._is_claimed = 0, bool(jobs[0].listener)
        for job in jobs if self._is_claimed else ():  # a listener may write to the folder
            job.loaded.folder.claim()
            job.started()

    def record(self, news: News, writers: Writers, *, save: bool) -> int:
        """Record the snapshots, or the error that ended all runs. Returns the progress, in jobs."""
        writes = [self._writes(batch, news, save=save) for batch in self._batches()]
        stay = any(job.may_end_in_users_code for job in self._jobs)
        writers.start(writes, worth=0 if stay else len(self._running))
        remaining, indices, self._running = 0.0, self._running, []
        for index in indices:
            if not (isinstance(news, Exception) or news[index].stopped):
                self._running.append(index)
                last = self.runs[index].settings.stop.generations or math.inf
                remaining += 1 - news[index].generation / last
        before, self._done, self._is_claimed = self._done, int(len(self.runs) - remaining), True
        return self._done - before

    def parts(self) -> list[list[SweepJob]]:
        """The jobs that have not ended, by their problem or, if they have the same, one by one."""
        by_instance = defaultdict(list)
        for index in self._running:
            by_instance[self.runs[index].instance].append(self._jobs[index])
        parts = list(by_instance.values())
        return [[job] for job in parts[0]] if len(parts) == 1 else parts

    def _batches(self) -> Iterator[list[int]]:
        """The jobs that have not ended, a few of one problem at a time."""
        by_problem = defaultdict(list)
        for index in self._running:
            by_problem[self._jobs[index].loaded.problem].append(index)
        for indices in by_problem.values():
            yield from (indices[first : first + BATCH] for first in range(0, len(indices), BATCH))

    def _writes(self, batch: list[int], news: News, *, save: bool) -> list[Write]:
        folders = [self._jobs[index].loaded.folder for index in batch]
        writes: list[Write] = [] if self._is_claimed else [folder.claim for folder in folders]
        if isinstance(news, Exception):
            return writes + [partial(self._fail, index, news) for index in batch]
        stopped = {index: news[index] for index in batch if news[index].stopped}
        for index in sorted(set(batch) - set(stopped)):
            writes.append(self._recorder(index).deferred_update(news[index], save=save))
        return [*writes, partial(self._finish, stopped)] if stopped else writes

    def _recorder(self, index: int) -> Recorder:
        if index not in self._recorders:
            job, run = self._jobs[index], self.runs[index]
            self._recorders[index] = Recorder(job.loaded, run, job.hparams, self._opened)
        return self._recorders[index]

    def _finish(self, stopped: dict[int, Snapshot]) -> None:
        recorders = {self._recorder(index): snapshot for index, snapshot in stopped.items()}
        for write in [each.deferred_update(last, save=False) for each, last in recorders.items()]:
            write()
        try:
            results = Recorder.finish(list(recorders), list(stopped.values()))
        except UserError as error:
            if len(stopped) == 1:
                return self._fail(next(iter(stopped)), error)
            for index, snapshot in stopped.items():  # so that only the jobs that cause it fail
                self._finish({index: snapshot})
            return None
        for index, result in zip(stopped, results, strict=True):
            job = self._jobs[index]
            job.ended(score(job.loaded.folder.finish(result)))
        return None

    def _fail(self, index: int, error: Exception) -> None:
        text = str(error)
        if not isinstance(error, UserError):
            text = f"{error!r}\n\n{''.join(traceback.format_exception(error))}"
        write_atomically(self._jobs[index].loaded.folder.path / ERROR, f"{text}\n")
        self._jobs[index].ended(error)
