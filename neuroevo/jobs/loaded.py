"""A job with its problem loaded. Making one checks its folder, and writes nothing."""

import numpy as np

from neuroevo.digests import digest_of
from neuroevo.engine.runs import Run
from neuroevo.engine.snapshot import Snapshot
from neuroevo.engine.stopping import earlier_stop
from neuroevo.errors import require
from neuroevo.jobs.folder import ANOTHER_FOLDER, CHECKPOINT, SET_PLOTS, SET_TABLES, JobFolder
from neuroevo.jobs.job import Job
from neuroevo.problems import LOSS_PLOT, Problem
from neuroevo.reports.event_files import EVENTS


class LoadedJob:
    """`known` genomes start in generation 0."""

    def __init__(self, job: Job, problem: Problem, known: np.ndarray | None = None) -> None:
        self.job, self.problem, self._known = job, problem, known
        finds_set = job.settings.algorithm.FINDS_SET
        plots = (LOSS_PLOT, *problem.plots, *SET_PLOTS * finds_set)
        code = [each for each in (*job.code, *problem.code) if each is not None]
        self.folder = JobFolder(
            job.out,
            job.identity,
            problem.digest if known is None else digest_of(problem.digest, known),
            job.config,
            names=(CHECKPOINT, *problem.files, *SET_TABLES * finds_set, *plots),
            stale=plots,
            stop=vars(job.settings.stop),
            expected=[*problem.files, *[LOSS_PLOT] * job.plots, *[f"{EVENTS}.*"] * job.tensorboard],
            code=digest_of(*code) if code else None,
        )
        self.folder.check()

    def new_run(self) -> Run:
        return Run(self.problem.instance(self.job.settings), self.job.settings, given=self._known)

    def run(self) -> Run:
        """The run from where its checkpoint left off, if it has one."""
        out, run = self.job.out, self.new_run()
        if not out.exists():
            return run
        if not (out / CHECKPOINT).exists():
            require(
                not (out / self.problem.files[0]).exists(),
                f"{out} holds a model but no {CHECKPOINT}, so its run cannot go on. "
                + ANOTHER_FOLDER,
            )
            return run
        saved = Snapshot.load(out / CHECKPOINT)
        passed = earlier_stop(saved, run.settings.stop)
        require(
            passed is None,
            f"The run in {out} is at generation {saved.generation}, but these stop rules end it "
            f"at {passed}. Give a later stop, or choose another out=.",
        )
        return Run(run.instance, run.settings, saved)
