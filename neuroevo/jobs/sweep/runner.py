"""A sweep from its checked jobs to `results.csv`. Only this process writes to its folder."""

import math
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace

from neuroevo.engine.packing import packs, require_room
from neuroevo.engine.preparation import Run
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, WorkFailedError
from neuroevo.interrupts import Interrupted, deferred_signals
from neuroevo.jobs.assignment import Assignment, Material
from neuroevo.jobs.folder import ERROR, locked
from neuroevo.jobs.job import Job
from neuroevo.jobs.lifecycle import how_to_go_on
from neuroevo.jobs.recorder import Recorder
from neuroevo.jobs.sweep.plan import RESULTS, Plan
from neuroevo.jobs.sweep.ranking import describe_sweep
from neuroevo.jobs.sweep.results import read_outcomes, results_csv
from neuroevo.jobs.sweep.summary import write_summary
from neuroevo.jobs.sweep.workers import workers
from neuroevo.reports.progress import progress_bar
from neuroevo.storage import write_atomically


class OpenPack:
    """Jobs that are evolving together, each with its recorder until it ends."""

    def __init__(self, assignments: Sequence[Assignment]) -> None:
        self.runs = [assignment.run() for assignment in assignments]
        self._folders = [assignment.folder for assignment in assignments]
        for folder in self._folders:
            folder.claim()
        self._recorders = dict(enumerate(map(Recorder, assignments, self.runs)))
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
                self._folders[index].finish(recorder.finish(news[index]))
                del self._recorders[index]
            except UserError as error:
                self._fail(index, error)
        before, self._done = self._done, int(len(self.runs) - remaining)
        return self._done - before

    def _fail(self, index: int, error: Exception) -> None:
        text = str(error)
        if not isinstance(error, UserError):
            text = f"{error!r}\n\n{''.join(traceback.format_exception(error))}"
        write_atomically(self._folders[index].path / ERROR, f"{text}\n")
        del self._recorders[index]


def run_sweep(plan: Plan, jobs: Sequence[Job], address: str | None = None) -> None:
    """Run the jobs that have not finished, here or on the Dask cluster at `address`."""
    plan.check()
    pending = list(_checked(plan, jobs, local=address is None))
    devices = {job.settings.device for job in jobs}
    with workers(address, devices) as crew, locked(plan.out):
        plan.check()  # another command may have been first
        plan.save()
        groups = packs([run for _, run in pending], at_least=crew.count)
        opened = (OpenPack([pending[index][0] for index in group]) for group in groups)
        done = len(jobs) - len(pending)
        with deferred_signals() as signals, progress_bar("job", len(jobs), done) as bar:
            for pack, news in crew.evolve(opened, should_pause=lambda: signals):
                bar.update(pack.record(news, save=bool(signals)))
        outcomes = read_outcomes(plan)
        write_atomically(plan.out / RESULTS, results_csv(plan, outcomes))
        if signals:
            raise Interrupted(f"Saved. {how_to_go_on(plan.out)}", signals[0])
        summarised = any(job.tensorboard for job in jobs) and write_summary(plan, outcomes)
    print(describe_sweep(plan, outcomes, summarised))
    if failed := [outcome for outcome in outcomes if outcome.error]:
        raise WorkFailedError(
            f"{len(failed):,} of {len(jobs):,} jobs failed; {RESULTS} has their errors. "
            f"The first is {failed[0].entry.name}: {failed[0].error}"
        )


def _checked(plan: Plan, jobs: Sequence[Job], *, local: bool) -> Iterator[tuple[Assignment, Run]]:
    """The unfinished jobs, each with a run that is good for deciding its pack."""
    materials: dict[str, Material] = {}
    for entry, job in zip(plan.entries, jobs, strict=True):
        with entry.checking():
            source = repr((job.problem, job.file, job.reading, job.warm_start))
            if source not in materials:
                materials[source] = Material(job.load(), job.warm_start)
            assignment = Assignment(job, materials[source])
            if assignment.folder.finished_result():
                continue
            run = assignment.run()
            if local:
                require_room(run)
        # Populations are read again pack by pack, and a cluster's devices are not this machine's.
        saved = run.saved and replace(run.saved, state={})
        settings = run.settings if local else replace(run.settings, device="cpu")
        yield assignment, Run(run.data, settings, saved)
