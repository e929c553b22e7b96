"""A sweep from its checked jobs to `results.csv`. Only this machine writes to its folder."""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from neuroevo.engine.devices import devices, on_device
from neuroevo.engine.packing import packs, require_room
from neuroevo.engine.runs import Run
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, WorkFailedError
from neuroevo.interrupts import Interrupted, deferred_signals
from neuroevo.jobs.folder import ERROR, locked, score
from neuroevo.jobs.job import Job
from neuroevo.jobs.lifecycle import how_to_go_on
from neuroevo.jobs.loaded import LoadedJob
from neuroevo.jobs.recorder import Recorder
from neuroevo.jobs.sweep.hparams import hparams_by_job
from neuroevo.jobs.sweep.manifest import RESULTS, Sweep
from neuroevo.jobs.sweep.ranking import describe_sweep
from neuroevo.jobs.sweep.results import read_outcomes, results_csv
from neuroevo.jobs.sweep.summary import summary_writes
from neuroevo.jobs.sweep.workers import News, workers
from neuroevo.jobs.sweep.writers import Write, Writers
from neuroevo.problems import Problem
from neuroevo.reports.progress import progress_bar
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


def run_sweep(
    sweep: Sweep, jobs: Sequence[Job], address: str | None = None, listener: Listener | None = None
) -> None:
    """Run the jobs that have not finished, here or on the Dask cluster at `address`."""
    sweep.check()
    hparams = hparams_by_job(sweep, jobs)
    pending, finished, loaded = [], [], list(_loaded(sweep, jobs))
    # Finished jobs count too, so that those after an interruption get the same device.
    places = devices([each.new_run() for each in loaded])
    for number, (entry, each, device) in enumerate(zip(sweep.entries, loaded, places, strict=True)):
        job = SweepJob(number, entry.name, each, device, hparams[entry.name], listener)
        with entry.checking():
            if result := each.folder.finished_result():
                finished.append((job, score(result)))
            else:
                pending.append((job, _for_packing(job, local=address is None)))
    with workers(address, {run.settings.device for _, run in pending}) as pool, locked(sweep.out):
        sweep.check()  # another command may have been first
        sweep.save()
        for job, loss in finished:  # as under a launcher, which would run them to no effect
            job.started()
            job.ended(loss)
        groups = packs([run for _, run in pending], at_least=pool.count)
        due = [[pending[index][0] for index in group] for group in groups]
        bar = progress_bar("job", len(jobs), len(finished))
        with deferred_signals() as signals, bar, Writers() as writers:
            while due and not signals:
                opened, due = map(OpenPack, due), []
                for pack, news in pool.evolve(opened, should_pause=lambda: signals):
                    if isinstance(news, Exception) and len(parts := pack.parts()) > 1:
                        due += parts  # so that only the jobs that cause it fail
                    else:
                        bar.update(pack.record(news, writers, save=bool(signals)))
        outcomes = read_outcomes(sweep)
        write_atomically(sweep.out / RESULTS, results_csv(sweep, outcomes))
        if signals:
            raise Interrupted(f"Saved. {how_to_go_on(sweep.out)}", signals[0])
        logs = any(job.tensorboard for job in jobs)
        summaries = summary_writes(sweep, outcomes, hparams) if logs else []
        with Writers() as writers:
            writers.start([[write] for write in summaries], worth=len(jobs) // 4)
    print(describe_sweep(sweep, outcomes, bool(summaries)))
    if failed := [outcome for outcome in outcomes if outcome.error]:
        raise WorkFailedError(
            f"{len(failed):,} of {len(jobs):,} jobs failed; {RESULTS} has their errors. "
            f"The first is {failed[0].entry.name}: {failed[0].error}"
        )


def _loaded(sweep: Sweep, jobs: Sequence[Job]) -> Iterator[LoadedJob]:
    problems: dict[str, Problem] = {}
    for entry, job in zip(sweep.entries, jobs, strict=True):
        with entry.checking():
            source = repr((job.problem, job.file, job.reading, job.warm_start))
            if source not in problems:
                problems[source] = job.load()
            loaded = LoadedJob(job, problems[source])
            loaded.new_run()
        yield loaded


def _for_packing(job: SweepJob, *, local: bool) -> Run:
    """Populations are read again pack by pack, and a cluster's devices are not this machine's."""
    run = on_device(job.loaded.run(), job.device)
    if local:
        require_room(run)
    saved = run.saved and replace(run.saved, state={})
    return Run(run.instance, run.settings if local else replace(run.settings, device="cpu"), saved)
