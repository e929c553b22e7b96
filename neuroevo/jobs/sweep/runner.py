"""A sweep from its checked jobs to `results.csv`. Only this process writes to its folder."""

import math
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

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
from neuroevo.jobs.sweep.summary import write_summary
from neuroevo.jobs.sweep.workers import workers
from neuroevo.problems import Problem
from neuroevo.reports.progress import progress_bar
from neuroevo.storage import write_atomically


class Listener(Protocol):
    """Is told of each job, by its place in the sweep and its name."""

    def started(self, number: int, name: str) -> None: ...

    def ended(self, number: int, name: str, outcome: float | Exception) -> None: ...


class SweepJob(NamedTuple):
    number: int
    name: str
    loaded: LoadedJob
    hparams: dict[str, Any]
    listener: Listener | None

    def started(self) -> None:
        if self.listener:
            self.listener.started(self.number, self.name)

    def ended(self, outcome: float | Exception) -> None:
        if self.listener:
            self.listener.ended(self.number, self.name, outcome)


class OpenPack:
    """Jobs that are evolving together, each with its recorder until it ends."""

    def __init__(self, jobs: Sequence[SweepJob]) -> None:
        self._jobs = jobs
        self.runs = [job.loaded.run() for job in jobs]
        self._recorders = {}
        for index, job in enumerate(jobs):
            job.loaded.folder.claim()
            job.started()
            self._recorders[index] = Recorder(job.loaded, self.runs[index], job.hparams)
        self._done = 0

    def record(self, news: Sequence[Snapshot] | Exception, *, save: bool) -> int:
        """Record the snapshots, or the error that ended all runs. Returns the progress, in jobs."""
        remaining = 0.0
        for index, recorder in list(self._recorders.items()):
            if isinstance(news, Exception):
                self._fail(index, news)
                continue
            recorder.update(news[index], save=save)
            if not news[index].stopped:
                last = self.runs[index].settings.stop.generations or math.inf
                remaining += 1 - news[index].generation / last
                continue
            try:
                result = recorder.finish(news[index])
                self._jobs[index].loaded.folder.finish(result)
            except UserError as error:
                self._fail(index, error)
            else:
                self._end(index, score(result))
        before, self._done = self._done, int(len(self.runs) - remaining)
        return self._done - before

    def parts(self) -> list[list[SweepJob]]:
        """The jobs that have not ended, by their problem or, if they have the same, one by one."""
        by_instance = defaultdict(list)
        for index in self._recorders:
            by_instance[self.runs[index].instance].append(self._jobs[index])
        parts = list(by_instance.values())
        return [[job] for job in parts[0]] if len(parts) == 1 else parts

    def _fail(self, index: int, error: Exception) -> None:
        text = str(error)
        if not isinstance(error, UserError):
            text = f"{error!r}\n\n{''.join(traceback.format_exception(error))}"
        write_atomically(self._jobs[index].loaded.folder.path / ERROR, f"{text}\n")
        self._end(index, error)

    def _end(self, index: int, outcome: float | Exception) -> None:
        del self._recorders[index]
        self._jobs[index].ended(outcome)


def run_sweep(
    sweep: Sweep, jobs: Sequence[Job], address: str | None = None, listener: Listener | None = None
) -> None:
    """Run the jobs that have not finished, here or on the Dask cluster at `address`."""
    sweep.check()
    hparams = hparams_by_job(sweep, jobs)
    pending, finished = [], []
    for number, (loaded, state) in enumerate(_checked(sweep, jobs, local=address is None)):
        name = sweep.entries[number].name
        job = SweepJob(number, name, loaded, hparams[name], listener)
        if isinstance(state, Run):
            pending.append((job, state))
        else:
            finished.append((job, state))
    devices = {job.settings.device for job in jobs}
    with workers(address, devices) as pool, locked(sweep.out):
        sweep.check()  # another command may have been first
        sweep.save()
        for job, loss in finished:  # as under a launcher, which would run them to no effect
            job.started()
            job.ended(loss)
        groups = packs([run for _, run in pending], at_least=pool.count)
        due = [[pending[index][0] for index in group] for group in groups]
        with deferred_signals() as signals, progress_bar("job", len(jobs), len(finished)) as bar:
            while due and not signals:
                opened, due = map(OpenPack, due), []
                for pack, news in pool.evolve(opened, should_pause=lambda: signals):
                    if isinstance(news, Exception) and len(parts := pack.parts()) > 1:
                        due += parts  # so that only the jobs that cause it fail
                    else:
                        bar.update(pack.record(news, save=bool(signals)))
        outcomes = read_outcomes(sweep)
        write_atomically(sweep.out / RESULTS, results_csv(sweep, outcomes))
        if signals:
            raise Interrupted(f"Saved. {how_to_go_on(sweep.out)}", signals[0])
        summarised = any(job.tensorboard for job in jobs) and write_summary(
            sweep, outcomes, hparams
        )
    print(describe_sweep(sweep, outcomes, summarised))
    if failed := [outcome for outcome in outcomes if outcome.error]:
        raise WorkFailedError(
            f"{len(failed):,} of {len(jobs):,} jobs failed; {RESULTS} has their errors. "
            f"The first is {failed[0].entry.name}: {failed[0].error}"
        )


def _checked(
    sweep: Sweep, jobs: Sequence[Job], *, local: bool
) -> Iterator[tuple[LoadedJob, Run | float]]:
    """Each job with its score if it has finished, or a run that is good for deciding its pack."""
    problems: dict[str, Problem] = {}
    for entry, job in zip(sweep.entries, jobs, strict=True):
        with entry.checking():
            source = repr((job.problem, job.file, job.reading, job.warm_start))
            if source not in problems:
                problems[source] = job.load()
            loaded = LoadedJob(job, problems[source])
            if result := loaded.folder.finished_result():
                yield loaded, score(result)
                continue
            run = loaded.run()
            if local:
                require_room(run)
        # Populations are read again pack by pack, and a cluster's devices are not this machine's.
        saved = run.saved and replace(run.saved, state={})
        settings = run.settings if local else replace(run.settings, device="cpu")
        yield loaded, Run(run.instance, settings, saved)
