"""A sweep from its checked jobs to `results.csv`. Only this machine writes to its folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from neuroevo.engine.devices import devices, on_device
from neuroevo.engine.packing import packs, require_room
from neuroevo.engine.runs import Run
from neuroevo.errors import WorkFailedError
from neuroevo.interrupts import Interrupted, deferred_signals
from neuroevo.jobs.folder import locked, score
from neuroevo.jobs.job import Job
from neuroevo.jobs.lifecycle import how_to_go_on
from neuroevo.jobs.loaded import LoadedJob
from neuroevo.jobs.sweep.hparams import hparams_by_job
from neuroevo.jobs.sweep.manifest import RESULTS, Sweep
from neuroevo.jobs.sweep.open_packs import Listener, OpenPack, SweepJob
from neuroevo.jobs.sweep.results import read_outcomes, results_csv
from neuroevo.jobs.sweep.summary import summary_writes
from neuroevo.jobs.sweep.terminal import describe_sweep
from neuroevo.jobs.sweep.workers import workers
from neuroevo.jobs.sweep.writers import Writers
from neuroevo.problems import Problem
from neuroevo.reports.progress import progress_bar
from neuroevo.storage import write_atomically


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
