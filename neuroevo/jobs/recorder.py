"""Turns a run's snapshots into its folder's files."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.digests import digest_of
from neuroevo.engine.result import Result
from neuroevo.engine.runs import BY_CALLBACK, Run
from neuroevo.engine.sets import SolutionSet
from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.folder import CHECKPOINT
from neuroevo.jobs.job import flattened
from neuroevo.jobs.loaded import LoadedJob
from neuroevo.problems import LOSS_PLOT
from neuroevo.reports.event_files import event_files
from neuroevo.reports.events import EventLog
from neuroevo.reports.spreadsheet import to_csv
from neuroevo.storage import write_atomically

CHECKPOINT_SHARE = 0.05  # of the time, at most, however large the population
YARDSTICK = 16  # digits of a problem's measure


class Recorder:
    def __init__(
        self,
        loaded: LoadedJob,
        run: Run,
        hparams: dict[str, Any] | None = None,
        started: float | None = None,
    ) -> None:
        self._job, self._problem, self._instance = loaded.job, loaded.problem, run.instance
        self._checkpoint_due = (started or time.monotonic()) + self._job.checkpoint_seconds
        self._events = None
        if self._job.tensorboard:
            logged = run.saved if run.saved and event_files(self._job.out) else None
            hparams = hparams or self._job.hyperparameters
            curves = run.instance.validates, run.settings.algorithm.STATISTICS
            self._events = EventLog(self._job.out, hparams, logged, *curves)

    def update(self, snapshot: Snapshot, *, save: bool = False) -> None:
        """`save` is for a pause: it writes the checkpoint, and the best so far."""
        self.deferred_update(snapshot, save=save)()

    def deferred_update(self, snapshot: Snapshot, *, save: bool) -> Callable[[], None]:
        """The writing that `update` does, for another process to do."""
        if self._events:
            self._events.curves(snapshot)
        append_curves = self._events and self._events.deferred_flush()
        if is_due := save or snapshot.stopped or time.monotonic() >= self._checkpoint_due:
            self._checkpoint_due = time.monotonic() + self._job.checkpoint_seconds

        def write() -> None:
            if append_curves:  # before the checkpoint, so that a resumed run leaves no gap in them
                append_curves()
            if is_due:
                started = time.monotonic()
                snapshot.save(self._job.out / CHECKPOINT)
                rest = (time.monotonic() - started) / CHECKPOINT_SHARE
                self._checkpoint_due = max(self._checkpoint_due, started + rest)
            if save and np.isfinite(snapshot.progress["champion_score"]):
                self._problem.save(self._job.out, Result.of(snapshot, self._instance))

        return write

    @staticmethod
    def finish(
        recorders: Sequence["Recorder"], snapshots: Sequence[Snapshot]
    ) -> list[dict[str, Any]]:
        """Write what stopped runs of one problem leave, and return each one's `result.json`."""
        jobs = [each._job for each in recorders]
        results = list(map(Result.of, snapshots, (each._instance for each in recorders)))
        outs, settings = [job.out for job in jobs], [job.settings for job in jobs]
        facts = recorders[0]._problem.finish_all(outs, results, settings)
        return list(map(Recorder._reported, recorders, results, facts))

    def _reported(self, result: Result, facts: dict[str, Any]) -> dict[str, Any]:
        job, problem, facts = self._job, self._problem, {"metrics": {}, "notes": []} | facts
        images, files, measure = {}, list(problem.files), problem.measure(job.settings)[:YARDSTICK]
        statistics = {name: float(curve[-1]) for name, curve in result.statistics.items()}
        if (found := SolutionSet.of(result.snapshot)) is not None:
            files.append(f"{found.KIND}.csv")
            write_atomically(job.out / files[-1], to_csv(found.table()))
            statistics = found.statistics()
            measure = digest_of(measure, found.names, found.grid)[:YARDSTICK]
            reference = found.reference.tolist()
            facts["set"] = {"kind": found.KIND, "solutions": len(found), "reference": reference}
            if found.uncounted and getattr(job.settings.algorithm, "reference", None) is None:
                facts["set"]["outgrown"] = True
            facts["notes"] = [*facts["notes"], *found.doubts()]
        facts |= {"statistics": statistics} if statistics else {}
        if job.plots:
            problem.illustrate(job.out, result, job.settings)
            images = draw_run(job.out, problem, result.facts())
        if self._events:
            scores = {"loss": result.loss, "validation_loss": result.validation_loss} | statistics
            scalars = flattened({"result": scores, "metrics": facts["metrics"]})
            self._events.finish(result.generations, scalars, dict(list(images.items())[:1]))
        # A run that its callback ended has met no stop rule, so it may go on.
        stop = {"callback": True} if result.stop_reason == BY_CALLBACK else vars(job.settings.stop)
        about = {"problem": job.problem.name, "yardstick": measure, "stop": stop}
        return result.facts() | about | facts | {"files": [*files, *images]}


def draw_run(folder: Path, problem: Any, result: dict[str, Any]) -> dict[str, bytes]:
    """Write a finished run's plots, and return them by file name."""
    from neuroevo.reports import plots, set_plots  # matplotlib is slow to import

    snapshot, validates = Snapshot.load(folder / CHECKPOINT), result["validation_loss"] is not None
    curves = plots.losses(snapshot.history, result["best_generation"], validates=validates)
    images: dict[str, bytes] = problem.draw(folder) | {LOSS_PLOT: plots.png(curves)}
    if (found := SolutionSet.of(snapshot)) is not None:
        figure = set_plots.figure(found, snapshot.statistics)
        images = {f"{found.KIND}.png": plots.png(figure)} | images
    for name, image in images.items():
        write_atomically(folder / name, image)
    return images
